//! The tools that read code objects and do not run them.

use std::fs;
use std::io::sink;

use anyhow::Result;
use rj_analysis::hazards::{self, RuleSet};
use rj_analysis::{OpCache, flow, waits};
use rj_code::CodeObject;
use rj_dbi::{Instrumenter, Rewriter, Variables, names};
use rj_dbt::Translator;
use rj_guest::{Loader, Settings};
use rj_isa::{Target, WaveSize};
use rj_listing::{Assembly, Disassembly, Selection, Summary};

use super::choices;
use crate::{mutate, seeds};

const TOOLS_SECTION: &str = ".rocjitsu.tools";
const PATCHED: &[u8] = include_bytes!("../../../../compatibility/patched-gfx950.co");

/// `inspect`.
pub fn bundle(input: &[u8]) -> Result<()> {
    Ok(Summary::new(input, &Selection::default()).map(|summary| drop(summary.to_string()))?)
}

/// What a loader and a report do.
pub fn code_object(input: &[u8]) -> Result<()> {
    let object = CodeObject::parse(input)?;
    for kernel in &object.kernels {
        object.locate(kernel.entry + 16);
        object.target_id.target().map(|target| kernel.descriptor.initial_sgprs(target).count());
    }
    let size = object.image_size()?;
    object.load(1 << 40, |offset, bytes| assert!(offset + bytes.len() as u64 <= size))?;
    Ok(object.metadata().map(drop)?)
}

/// `inspect`, `disasm` and `co2asm`.
pub fn listing(input: &[u8]) -> Result<()> {
    let object = CodeObject::parse(input)?;
    let disassemble = || {
        let mut disassembly = Disassembly::new(input, Selection::default())?;
        disassembly.with_lines = true;
        if choices(input).bool() {
            disassembly.write_text(&mut sink())
        } else {
            disassembly.write_json(&mut sink())
        }
    };
    let assembly = Assembly::new(&object, object.target_id.clone());
    bundle(input).and(disassemble().and(assembly.map(drop)).map_err(Into::into))
}

/// The start of each seed's first kernel.
pub fn texts() -> Vec<Vec<u8>> {
    let text = |elf: &Vec<u8>| {
        let object = CodeObject::parse(elf).unwrap();
        object.sections[object.kernels[0].section].bytes_from(object.kernels[0].entry).unwrap()[..128]
            .to_vec()
    };
    seeds::code_objects().iter().map(text).collect()
}

/// Any bytes are code for any target: they are decoded from each dword on, printed, encoded and lifted.
pub fn instructions(input: &[u8]) -> Result<()> {
    let mut choices = choices(input);
    let target = Target::ALL[choices.usize(..Target::ALL.len())];
    let has_both = target.has(rj_isa::Feature::Wave64);
    let wave = if has_both && choices.bool() { WaveSize::Wave64 } else { target.default_wave_size() };
    let environment = rj_lane::Environment { target, wave, vector_registers: 256, accum_offset: 128 };
    for code in (0..input.len().min(256)).step_by(4).map(|at| &input[at..]) {
        let Ok(instruction) = rj_isa::decode(target, wave, code) else { continue };
        assert!(code.starts_with(&instruction.to_bytes()) && !instruction.to_string().is_empty());
        let _ = rj_lane::trace(&environment, rj_lane::Mode(choices.u32(..)), &instruction);
    }
    Ok(())
}

/// `rj_waitcheck --hazards`.
pub fn waitcheck(input: &[u8]) -> Result<()> {
    let object = CodeObject::parse(input)?;
    let target: Target = object.target_id.processor.parse()?;
    for unit in flow::units(&object, target, &mut OpCache::default()) {
        let unit = unit.map_err(|refused| anyhow::anyhow!("{}", refused.error))?;
        waits::check(&unit.graph).iter().for_each(|(_, missing)| drop(missing.to_string()));
        let hazards = hazards::check(&unit.graph, RuleSet::of(target).within_functions());
        hazards.iter().for_each(|(_, hazard)| drop(hazard.to_string()));
    }
    Ok(())
}

/// Patches a file, and has the tools read noise as what its kernels have recorded.
fn patch(elf: &[u8], tools: &[&str]) -> Result<()> {
    let mut variables = Variables::default();
    tools.iter().for_each(|name| variables.set(name, 1));
    variables.set(names::TRACE_LIMIT, 16);
    let (mut instrumenter, mut noise) = (Instrumenter::from_variables(&variables)?, choices(elf));
    if let Some(mut patched) = instrumenter.patch(&mut Rewriter::default(), elf)? {
        let mut data = vec![0; patched.data_size.min(1 << 16)];
        data.iter_mut().for_each(|byte| *byte = if noise.bool() { noise.u8(..) } else { 0 });
        rj_dbi::bind_data(&mut patched.elf, 1 << 40)?;
        instrumenter.collect(&patched.elf, &data);
    }
    instrumenter.finish();
    Ok(())
}

pub fn instrument(input: &[u8]) -> Result<()> {
    let tools = [names::PROFILE, names::SUPERCOLLIDER, names::GLOBAL, names::TRACE];
    patch(input, &tools[choices(input).usize(..tools.len())..])
}

pub fn tools_manifests() -> Vec<Vec<u8>> {
    vec![CodeObject::parse(PATCHED).unwrap().section(TOOLS_SECTION).unwrap().bytes.into()]
}

pub fn tools_manifest(input: &[u8]) -> Result<()> {
    let mut elf = PATCHED.to_vec();
    let name = CodeObject::parse(PATCHED)?.section(TOOLS_SECTION).unwrap().name;
    elf[name.as_ptr().addr() - PATCHED.as_ptr().addr()] = b'_';
    patch(&rj_rewrite::add_section(elf, TOOLS_SECTION, input)?, &[])
}

pub fn translate(input: &[u8]) -> Result<()> {
    let mut choices = choices(input);
    let mut translator = Translator::new(Target::ALL[choices.usize(..Target::ALL.len())]);
    translator.lds_in_global = choices.u8(..4) == 0;
    Ok(rj_guest::translate(&mut translator, input).map(drop)?)
}

/// The input only seeds the damage, as an entry is sealed by the build that made it.
#[allow(unsafe_code)]
pub fn cache(input: &[u8]) -> Result<()> {
    for (name, value) in [(rj_guest::names::HOST, "gfx942"), (rj_guest::names::CACHE_DIR, "cache")] {
        // SAFETY: the translator's threads have ended.
        unsafe { std::env::set_var(name, value) };
    }
    let loader = Loader::new(Settings::from_environment().unwrap().unwrap());
    let load = || loader.prepare(super::machines::KERNELS).unwrap().unwrap().elf;
    let (translation, entry) = (load(), fs::read_dir("cache")?.next().unwrap()?.path());
    let mut damaged = fs::read(&entry)?;
    mutate::bytes(&mut choices(input), &mut damaged, std::slice::from_ref(&translation));
    fs::write(&entry, damaged)?;
    assert!(load() == translation, "a damaged entry was used");
    Ok(())
}
