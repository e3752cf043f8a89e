//! What is loaded and then run for a few steps: code objects, devices, checkpoints and RISC-V programs.

use std::io::{Read, Write};
use std::sync::atomic::AtomicBool;

use anyhow::Result;
use fastrand::Rng;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use rj_code::CodeObject;
use rj_config::Config;
use rj_launch::{Call, Geometry, Session, parse_arguments};
use rj_riscv::Hart;
use rj_vm::{Device, Machine, Vm};
use serde_json::json;

use super::choices;
use crate::{mutate, seeds};

/// `seeds/kernels.hip`, as it is and translated.
pub const KERNELS: &[u8] = include_bytes!("../../../../compatibility/kernels-gfx950.co");
const TRANSLATED: &[u8] = include_bytes!("../../../../compatibility/translated-gfx1201.co");
const TRANSLATION_SECTION: &str = ".rocjitsu.translation";
/// The magic and the version, which come before the compressed part.
const CHECKPOINT_HEADER: &[u8; 24] = b"rocjitsu checkpoint\n\x01\0\0\0";

fn config_for(elf: &[u8]) -> Result<Config> {
    Ok(Config {
        threads: Some(1),
        ..Config::for_target(CodeObject::parse(elf)?.target_id.processor.parse()?)
    })
}

/// Each kernel of the file is enqueued, with the arguments that the seeds take.
fn gpu(config: &Config, elf: &[u8], rounds: u32) -> Result<Vm> {
    let mut device = Device::new(config, Session::new(config)?);
    for kernel in device.session.load(elf)? {
        let words = ["out:out.npy:u32:64".into(), format!("u32:{rounds}")];
        let Call { values, outputs, .. } = Call::new(&device.session, parse_arguments(&words)?)?;
        let launch = device.session.prepare(&kernel, &Geometry::new([2, 1, 1], [64, 1, 1]), &values)?;
        device.enqueue(launch);
        device.outputs.extend(outputs);
    }
    Ok(Machine::Gpu(Box::new(device)).into())
}

fn run(vm: &mut Vm) -> Result<()> {
    let steps = if matches!(vm.machine, Machine::Gpu(_)) { 3 } else { 200 };
    vm.run(steps, &AtomicBool::new(false))?;
    if let Machine::Gpu(device) = &vm.machine {
        for output in &device.outputs {
            output.read(&device.session)?.write(&mut std::io::sink())?;
        }
    }
    Ok(())
}

pub fn launch(input: &[u8]) -> Result<()> {
    let mut config = config_for(input)?;
    match choices(input).u8(..4) {
        0 => config.seed = Some(1),
        1 => config.strict = true,
        2 => config.timing.clocked = true,
        _ => {}
    }
    run(&mut gpu(&config, input, 3)?)
}

pub fn devices() -> Vec<Vec<u8>> {
    vec![config_for(KERNELS).unwrap().device.to_json().to_string().into()]
}

/// The figures of a device, as the driver shows them and as clocked mode uses them.
pub fn device(input: &[u8]) -> Result<()> {
    let device: serde_json::Value = serde_json::from_slice(input)?;
    let config = json!({"device": device, "num_gpus": 2, "threads": 1, "exec_mode": "clocked"});
    let config = Config::from_json(&config.to_string())?;
    rj_kfd::topology::files(&config);
    run(&mut gpu(&config, KERNELS, 3)?)
}

pub fn translation_manifests() -> Vec<Vec<u8>> {
    vec![CodeObject::parse(TRANSLATED).unwrap().section(TRANSLATION_SECTION).unwrap().bytes.into()]
}

pub fn translation_manifest(input: &[u8]) -> Result<()> {
    let elf = rj_rewrite::add_section(TRANSLATED.into(), TRANSLATION_SECTION, input)?;
    run(&mut gpu(&config_for(&elf)?, &elf, 3)?)
}

fn load_hart(program: &[u8]) -> Result<Vm> {
    Ok(Machine::RiscV(rj_riscv::Machine::new(Hart::for_program(program, &[b"program".into()], &[])?)).into())
}

pub fn hart(input: &[u8]) -> Result<()> {
    run(&mut load_hart(input)?)
}

/// They are not compressed, as gzip's checksum would stop every mutant.
pub fn checkpoints() -> Vec<Vec<u8>> {
    let on_gpu = |elf: &Vec<u8>| gpu(&config_for(elf).unwrap(), elf, u32::MAX).unwrap();
    let machines = seeds::code_objects().into_iter().skip(1).step_by(2).map(|elf| on_gpu(&elf));
    let save = |mut vm: Vm| {
        let (mut file, mut contents) = (Vec::new(), Vec::new());
        vm.run(1, &AtomicBool::new(false)).and_then(|()| vm.save(&mut file)).unwrap();
        GzDecoder::new(file.strip_prefix(CHECKPOINT_HEADER).unwrap()).read_to_end(&mut contents).unwrap();
        contents
    };
    machines.chain([load_hart(&seeds::hart_program()).unwrap()]).map(save).collect()
}

pub fn mutate_checkpoint(random: &mut Rng, input: &mut Vec<u8>, seeds: &[Vec<u8>]) {
    let line = |bytes: &[u8]| bytes.iter().position(|&byte| byte == b'\n').unwrap_or(bytes.len());
    let mut memory = input.split_off(line(input));
    if random.u8(..8) == 0 {
        mutate::bytes(random, &mut memory, seeds);
    } else {
        mutate::json(random, input, &Vec::from_iter(seeds.iter().map(|seed| seed[..line(seed)].into())));
    }
    input.extend(memory);
}

pub fn checkpoint(input: &[u8]) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(".")?;
    file.write_all(CHECKPOINT_HEADER)?;
    let mut stream = GzEncoder::new(&mut file, Compression::none());
    stream.write_all(input).and_then(|()| stream.finish())?;
    run(&mut Vm::restore(file.path(), |config| config.threads = Some(1))?)
}
