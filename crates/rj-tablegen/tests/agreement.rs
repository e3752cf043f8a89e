//! Holds the decoder, the printer and the encoder to `llvm-mc`, on every opcode of every target.

use std::collections::BTreeMap;

use rj_isa::{Builder, Format, Instruction, Opcode, Target, WaveSize, decode, opcodes};
use rj_tablegen::llvm_mc;

/// Samples for each opcode and wave size. `RJ_ISA_SEEDS` asks for a longer run.
fn seeds() -> u64 {
    std::env::var("RJ_ISA_SEEDS").map_or(4, |count| count.parse().expect("RJ_ISA_SEEDS is a number"))
}

/// Examples of each kind of disagreement.
#[derive(Default)]
struct Problems(BTreeMap<String, Vec<String>>);

impl Problems {
    fn add(&mut self, kind: &str, instruction: &Instruction, detail: &str) {
        let key = format!("{kind} in {}", instruction.opcode().encoding());
        self.0.entry(key).or_default().push(format!("{instruction:?}\n    {detail}"));
    }

    fn assert_none(&self) {
        let describe =
            |(kind, list): (&String, &Vec<String>)| format!("{} x {kind}: {}\n", list.len(), list[0]);
        assert!(self.0.is_empty(), "\n{}", self.0.iter().map(describe).collect::<String>());
    }
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// Builds the instruction anew from nothing but what its accessors say.
fn rebuild(instruction: &Instruction) -> Result<Instruction, rj_isa::EncodeError> {
    if let Some([first, second]) = instruction.dual() {
        return Instruction::pair(&rebuild(&first)?, &rebuild(&second)?);
    }
    let mut builder = Builder::for_opcode(instruction.opcode(), instruction.wave_size());
    for (role, operand) in instruction.operands() {
        builder = match (operand.location, operand.half) {
            (rj_isa::Location::Vgpr(index), Some(half)) => builder.half_operand(role, index, half),
            (location, _) => builder.operand(role, location),
        };
    }
    instruction.fields().fold(builder, |builder, (field, value)| builder.field(field, value)).build()
}

/// Pairs of real operations, where a sample has only one and a placeholder.
fn dual_pairs(samples: &[(u64, Instruction)]) -> Vec<(u64, Instruction)> {
    let pairs: Vec<_> = samples.iter().filter_map(|(_, sample)| sample.dual()).collect();
    let crossed = pairs.iter().zip(pairs.iter().rev()).map(|(a, b)| Instruction::pair(&a[0], &b[1]));
    crossed.filter_map(|pair| Some((1, pair.ok()?))).collect()
}

fn samples(target: Target, wave: WaveSize) -> Vec<(u64, Instruction)> {
    let of_opcode = |opcode: Opcode| {
        let sample =
            move |seed| opcode.sample(wave, seed).unwrap_or_else(|| panic!("no sample of {opcode:?}"));
        (0..seeds()).map(move |seed| (seed, sample(seed)))
    };
    let mut samples: Vec<_> =
        opcodes(target).filter(|opcode| opcode.exists_in(wave)).flat_map(of_opcode).collect();
    samples.extend(dual_pairs(&samples));
    samples
}

fn check(target: Target, wave: WaveSize, problems: &mut Problems) {
    let samples = samples(target, wave);
    let texts: Vec<_> = samples.iter().map(|(_, sample)| sample.to_string()).collect();
    let codes: Vec<_> = samples.iter().map(|(_, sample)| sample.to_bytes()).collect();
    let assembled = llvm_mc::assemble(target, wave, &texts).unwrap();
    let disassembled = llvm_mc::disassemble(target, wave, &codes).unwrap();
    let mut accepted = 0;
    for (index, (seed, sample)) in samples.iter().enumerate() {
        assert_eq!(decode(target, wave, &codes[index]), Ok(*sample));
        let rebuilt = rebuild(sample);
        if rebuilt.as_ref().map(ToString::to_string).as_ref() != Ok(&texts[index]) {
            problems.add("encoder", sample, &format!("{rebuilt:?}"));
        }
        // LLVM prints arbitrary sizes for image operands that do not go together.
        let is_meaningful = sample.format() != Format::Image || assembled[index].is_ok();
        match &disassembled[index] {
            _ if !is_meaningful => {}
            Ok(listing) if listing.text == texts[index] => {}
            // It has remarks on operands that it decodes and its assembler refuses.
            Ok(listing) if listing.text.contains("/*") && assembled[index].is_err() => {}
            Ok(listing) => problems.add("text", sample, &listing.text),
            Err(_) if assembled[index].is_err() && *seed != 0 => {}
            Err(complaint) => problems.add("not disassembled", sample, complaint),
        }
        match &assembled[index] {
            Ok(listing) if listing.words == sample.words() => accepted += 1,
            // Some texts have several encodings, and some immediates have bits that the text leaves out.
            Ok(listing) => match decode(target, wave, &bytes(&listing.words)) {
                Ok(other) if other.to_string() == texts[index] && may_differ(sample, &other) => {}
                other => problems.add("bits", sample, &format!("{other:?}")),
            },
            Err(complaint) if *seed == 0 && !sample.opcode().is_alias() => {
                problems.add("refused", sample, complaint)
            }
            Err(_) => {}
        }
    }
    println!("{target} {wave:?}: {accepted} of {} samples assemble to the same bits", samples.len());
    assert!(accepted * 10 > samples.len() * 8, "only {accepted} of {} samples assemble", samples.len());
}

fn may_differ(ours: &Instruction, theirs: &Instruction) -> bool {
    ours.opcode() != theirs.opcode() || matches!(ours.format(), Format::Sopp)
}

macro_rules! for_targets {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let target = stringify!($name).parse().unwrap();
            let mut problems = Problems::default();
            llvm_mc::wave_sizes(target).for_each(|wave| check(target, wave, &mut problems));
            problems.assert_none();
        }
    )*
        const _: () = assert!([$(stringify!($name)),*].len() == Target::ALL.len());
    };
}

for_targets!(gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1150 gfx1151 gfx1200 gfx1201 gfx1250);
