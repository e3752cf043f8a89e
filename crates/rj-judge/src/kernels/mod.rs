//! Random kernels, which clang compiles for the host and for each target, must give the same bits on both.
//!
//! `KERNEL_SEEDS=100..120` runs those seeds on every build in place of the fixed ones.

mod generate;
mod grammar;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Command;

use rj_code::CodeObject;
use rj_exec::{Permissions, Strict, VectorUnit};
use rj_isa::{Opcode, Target, WaveSize};

use crate::machine::{Engine, Machine};
use generate::{GROUP, Program, THREADS, generate};

const COMMON_FLAGS: &str = "-std=c++20 -w -fwrapv -fno-strict-aliasing -fno-math-errno -ffp-contract=off \
    -Xclang -ffloat16-excess-precision=none -Xclang -fbfloat16-excess-precision=none";
/// Room for the calls that the descriptor cannot count.
const STACK_BYTES: u32 = 4096;

/// Compiles `source`, unless an earlier run has, and returns the path of the result.
fn compile(source: &str, flags: &str) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    (source, flags, COMMON_FLAGS).hash(&mut hasher);
    let folder = rj_testkit::target_dir().join("random-kernels");
    let output = folder.join(format!("{:016x}", hasher.finish()));
    if !output.exists() {
        fs::create_dir_all(&folder).unwrap();
        let (input, partial) = (output.with_extension("cpp"), output.with_extension("partial"));
        fs::write(&input, source).unwrap();
        let mut clang = Command::new(concat!("clang-", env!("LLVM_MAJOR")));
        clang.arg(&input).args(COMMON_FLAGS.split_whitespace()).args(flags.split_whitespace());
        let result = clang.arg("-o").arg(&partial).output().expect("clang");
        assert!(result.status.success(), "{clang:?}: {}", String::from_utf8_lossy(&result.stderr));
        fs::rename(partial, &output).unwrap();
    }
    output
}

fn on_host(program: &Program) -> Vec<u64> {
    let executable = compile(&program.source, "-O0 -lm");
    let inputs = executable.with_extension("inputs");
    fs::write(&inputs, program.inputs.iter().flat_map(|input| input.to_le_bytes()).collect::<Vec<_>>())
        .unwrap();
    let result = Command::new(&executable).stdin(File::open(inputs).unwrap()).output().unwrap();
    assert!(result.status.success(), "{} fails: {}", executable.display(), result.status);
    result.stdout.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect()
}

fn dwords(values: &[u64]) -> Vec<u32> {
    values.iter().flat_map(|&value| [value as u32, (value >> 32) as u32]).collect()
}

/// Maps a code object, and gives the address of its first kernel's descriptor.
pub fn load(machine: &Machine, object: &CodeObject) -> u64 {
    assert!(object.relocations.is_empty(), "the code must run at any address");
    let mut image = vec![0; object.image_size().unwrap().next_multiple_of(4) as usize];
    object.load(0, |at, bytes| image[at as usize..][..bytes.len()].copy_from_slice(bytes)).unwrap();
    let image: Vec<u32> = image.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect();
    machine.map(&image, Permissions { write: false, execute: true })
        + object.kernels[0].descriptor_symbol.address
}

/// `factor` is how many work-items a translated kernel takes for each of the original's.
pub fn on_gpu(program: &Program, mut machine: Machine, elf: &[u8], factor: u32) -> Result<Vec<u64>, String> {
    let object = CodeObject::parse(elf).unwrap();
    let (descriptor, kernel) = (load(&machine, &object), &object.kernels[0]);
    machine.launch.grid[0] = factor * THREADS as u32;
    machine.launch.workgroup[0] = (factor as usize * GROUP) as u16;
    machine.launch.lds_bytes = kernel.descriptor.group_segment_size();
    machine.launch.scratch_bytes = kernel.descriptor.private_segment_size() + STACK_BYTES;
    // Code that keeps private arrays in LDS reads the workgroup's size from the dispatch packet.
    let mut packet = vec![0, GROUP as u32 | 1 << 16, 1, THREADS as u32, 1, 1];
    packet.resize(16, 0);
    machine.launch.packet_address = machine.buffer(&packet);
    let outputs = machine.buffer(&vec![0; 2 * THREADS * program.statements.len()]);
    let mut arguments =
        dwords(&[machine.buffer(&dwords(&program.inputs)), outputs, machine.buffer(&[0; 4096])]);
    arguments.resize(128, 0);
    machine.dispatch(descriptor, machine.buffer(&arguments)).map_err(|fault| format!("{fault:x?}"))?;
    let outputs = machine.read(outputs);
    Ok(outputs.as_chunks().0.iter().map(|&[low, high]| u64::from(high) << 32 | u64::from(low)).collect())
}

/// A random kernel, compiled for one target.
pub struct Build {
    pub seed: u64,
    pub program: Program,
    pub code_object: PathBuf,
}

impl Build {
    pub fn new(target: Target, wave: WaveSize, level: u32, round: u64) -> Self {
        // No two builds share a kernel.
        let build = crate::machines().position(|machine| machine == (target, wave)).unwrap();
        let seed = round * 1000 + u64::from(level) * 100 + build as u64;
        // Unoptimised code is long, and has little variety.
        let program = generate(seed, wave.lanes(), if level == 0 { 10 } else { 30 });
        let wave64 = if wave == target.default_wave_size() { "" } else { "-mwavefrontsize64" };
        let reduction = if seed.is_multiple_of(2) { "DPP" } else { "Iterative" };
        // With these instructions, clang 22 loses the sign of a zero product.
        let mixes = Opcode::named(target, "v_fma_mixlo_bf16").next().is_some();
        let unmixed = if mixes { " -Xclang -target-feature -Xclang -fma-mix-bf16-insts" } else { "" };
        let flags = format!(
            "--target=amdgcn-amd-amdhsa -nogpulib -nostdlib -mcpu={target} {wave64} -O{level} \
         -mllvm -amdgpu-atomic-optimizer-strategy={reduction}{unmixed}"
        );

        Self { seed, code_object: compile(&program.source, &flags), program }
    }

    /// Names the first statement whose value is not the one that `judge` gives.
    pub fn compare(&self, actual: &[u64], expected: &[u64], judge: &str) -> Result<(), String> {
        assert_eq!(actual.len(), expected.len());
        let Some(at) = (0..actual.len()).find(|&at| actual[at] != expected[at]) else { return Ok(()) };
        let (thread, statement) = (at % THREADS, &self.program.statements[at / THREADS]);
        Err(format!(
            "thread {thread} has {:#x}, and {judge} {:#x}, for {statement}",
            actual[at], expected[at]
        ))
    }
}

fn check(target: Target, wave: WaveSize, level: u32, round: u64) -> Result<(), String> {
    let build = Build::new(target, wave, level, round);
    let (seed, expected, elf) = (build.seed, on_host(&build.program), fs::read(&build.code_object).unwrap());
    // Compiled code must also pass strict mode, and give the same bits when accesses take time.
    let careful = (Engine::Interpreter(VectorUnit::best()), Some(seed));
    for (engine, schedule) in Engine::all().into_iter().map(|engine| (engine, None)).chain([careful]) {
        let place = format!(
            "{target} {wave:?} -O{level}, seed {seed}, {engine:?}, {schedule:?} ({})",
            build.code_object.display()
        );
        let mut machine = Machine::new(target, wave);
        (machine.engine, machine.seed, machine.strict) =
            (engine, schedule, schedule.map(|_| Strict::default()));
        let actual = on_gpu(&build.program, machine, &elf, 1).map_err(|fault| format!("{place}: {fault}"))?;
        build
            .compare(&actual, &expected, "the host")
            .map_err(|difference| format!("{place}: {difference}"))?;
    }
    Ok(())
}

pub fn chosen_rounds() -> std::ops::Range<u64> {
    std::env::var("KERNEL_SEEDS").map_or(0..1, |range| {
        let bounds = range.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
        bounds.expect("KERNEL_SEEDS is a range such as 100..120")
    })
}

fn check_every_target(level: u32) {
    let mut failures = Vec::new();
    for (target, wave) in crate::machines() {
        failures.extend(chosen_rounds().filter_map(|round| check(target, wave, level, round).err()));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn optimised_kernels_agree_with_the_host() {
    check_every_target(3);
}

#[test]
fn unoptimised_kernels_agree_with_the_host() {
    check_every_target(0);
}
