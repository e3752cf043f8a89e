//! Changes one table, section or instruction of an ELF file, so that padding takes no share of the cases.

use std::ops::Range;

use fastrand::Rng;
use object::LittleEndian as LE;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, SectionHeader};
use rj_code::CodeObject;

use super::{bytes, in_place, pick};

const S_NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

fn range_in<T>(file: &[u8], part: &[T]) -> Range<usize> {
    let start = part.as_ptr().addr().wrapping_sub(file.as_ptr().addr());
    if part.is_empty() { 0..0 } else { start..start + size_of_val(part) }
}

fn parts(file: &[u8]) -> Option<Vec<Range<usize>>> {
    let header = FileHeader64::<LE>::parse(file).ok()?;
    let (segments, sections) =
        (header.program_headers(LE, file).ok()?, header.section_headers(LE, file).ok()?);
    let tables = [
        0..size_of_val(header),
        range_in(file, segments),
        range_in(file, sections),
        range_in(file, sections),
    ];
    let contents = sections.iter().filter_map(|section| Some(range_in(file, section.data(LE, file).ok()?)));
    Some(tables.into_iter().chain(contents).collect())
}

/// Where an instruction of some function lies, and a valid one or a damaged copy to put there.
fn other_instruction(random: &mut Rng, file: &[u8]) -> Option<(usize, Vec<u8>)> {
    let object = CodeObject::parse(file).ok()?;
    let target = object.target_id.target()?;
    let wave = object.kernels.first()?.descriptor.wave_size(target);
    let functions = object.symbols.iter().filter(|symbol| symbol.kind == rj_code::SymbolKind::Function);
    let function = random.choice(Vec::from_iter(functions))?;
    let code =
        object.sections[function.section?].bytes_from(function.address)?.get(..function.size as usize)?;
    let next = |&at: &usize| Some(at + rj_isa::decode(target, wave, code.get(at..)?).ok()?.size());
    let starts: Vec<usize> = std::iter::successors(Some(0), next).collect();
    let old = *random.choice(Vec::from_iter(starts.windows(2)))?.first()?;
    let mut new = if random.bool() {
        random.choice(Vec::from_iter(rj_isa::opcodes(target)))?.sample(wave, random.u64(..))?.to_bytes()
    } else {
        let mut own = code[old..next(&old)?].to_vec();
        in_place(random, &mut own);
        own
    };
    let end = *starts.iter().find(|&&start| start >= old + new.len())?;
    new.extend(S_NOP.repeat((end - old - new.len()) / 4));
    Some((range_in(file, code).start + old, new))
}

pub fn elf(random: &mut Rng, input: &mut Vec<u8>, seeds: &[Vec<u8>]) {
    if let Some((at, code)) = random.bool().then(|| other_instruction(random, input)).flatten() {
        return input[at..][..code.len()].copy_from_slice(&code);
    }
    match parts(input).filter(|_| random.u8(..32) != 0).map(|parts| pick(random, &parts).clone()) {
        Some(part) => in_place(random, &mut input[part]),
        None => bytes(random, input, seeds),
    }
}
