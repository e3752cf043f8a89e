//! Holds the decoder, the printer and the encoder to `llvm-mc`, on every opcode of every target.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rj_isa::{
    Builder, DecodeError, Format, Instruction, Opcode, Role, Target, Variant, WaveSize, decode, opcodes,
};
use rj_tablegen::disassembler::Llvm;
use rj_tablegen::llvm_mc;

static LLVM: LazyLock<Llvm> = LazyLock::new(|| Llvm::load().unwrap());

/// Literals that have inline forms, or nearly.
const EDGE_LITERALS: [u32; 12] =
    [0, 1, 64, 65, 0xfff0, 0x3c00, 0x3f80, 0x3118, 0x3f80_0000, 0x3ff0_0000, 0x8000_0000, 0xffff_fff0];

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

/// From our side: whatever we encode and print, LLVM reads and writes alike.
fn check_samples(target: Target, wave: WaveSize, samples: &[(u64, Instruction)], problems: &mut Problems) {
    let texts: Vec<_> = samples.iter().map(|(_, sample)| sample.to_string()).collect();
    let codes: Vec<_> = samples.iter().map(|(_, sample)| sample.to_bytes()).collect();
    let assembled = llvm_mc::assemble(target, wave, &texts).unwrap();
    let disassembled = llvm_mc::disassemble(target, wave, &codes).unwrap();
    let mut same_bits = 0;
    for (index, (seed, sample)) in samples.iter().enumerate() {
        let (text, assembled) = (&texts[index], &assembled[index]);
        assert_eq!(decode(target, wave, &codes[index]), Ok(*sample));
        let rebuilt = rebuild(sample);
        if !rebuilt.as_ref().is_ok_and(|rebuilt| rebuilt.to_string() == *text) {
            problems.add("encoder", sample, &format!("{rebuilt:?}"));
        }
        if llvm_drops_a_bit(sample) {
            continue;
        }
        let has_same_bits = assembled.as_ref().is_ok_and(|listing| listing.words == sample.words());
        same_bits += usize::from(has_same_bits);
        // Random operands can break a rule that spans several, and LLVM prints those as it likes.
        let is_refused = assembled.is_err() && *seed != 0;
        match &disassembled[index] {
            Ok(listing) if listing.text.replace("  ", " ") == *text => {}
            Ok(listing)
                if is_refused && (listing.text.contains("/*") || sample.format() == Format::Image) => {}
            // Its disassembler takes some DPP controls for inline constants; its assembler sides with us.
            Ok(listing) if has_same_bits && listing.words != sample.words() && is_dpp(sample) => {}
            Ok(listing) => problems.add("text", sample, &listing.text),
            Err(_) if is_refused => {}
            Err(complaint) => problems.add("not disassembled", sample, complaint),
        }
        match assembled {
            Ok(_) if has_same_bits || text_is_lossy(sample) => {}
            Ok(listing) => match decode(target, wave, &bytes(&listing.words)) {
                Ok(other) if other.to_string() == *text && other.opcode() != sample.opcode() => {}
                other => problems.add("bits", sample, &format!("{other:?}")),
            },
            Err(complaint) if !is_refused && !sample.opcode().is_alias() => {
                problems.add("refused", sample, complaint)
            }
            Err(_) => {}
        }
    }
    println!("{target} {wave:?}: {same_bits} of {} samples assemble to the same bits", samples.len());
    assert!(same_bits * 10 > samples.len() * 8, "only {same_bits} of {} samples assemble", samples.len());
}

fn is_dpp(instruction: &Instruction) -> bool {
    matches!(instruction.opcode().variant(), Variant::Dpp16 | Variant::Dpp8)
}

/// Whether LLVM's text stands for more than one value of an immediate.
fn text_is_lossy(instruction: &Instruction) -> bool {
    let text = instruction.to_string();
    ["swizzle(", "TH_ATOMIC_CASCADE", "sendmsg(", "s_waitcnt ", "s_delay_alu "]
        .iter()
        .any(|part| text.contains(part))
}

/// LLVM has no `sc1` for the AGPR forms of the flat 64-bit float atomics.
fn llvm_drops_a_bit(instruction: &Instruction) -> bool {
    let text = instruction.to_string();
    text.starts_with("flat_atomic") && text.contains("f64 ") && text.contains("a[") && text.contains("sc1")
}

/// From LLVM's side: if damaged bits are an instruction that it reads and writes back, we read it alike.
fn check_mutants(target: Target, wave: WaveSize, samples: &[(u64, Instruction)], problems: &mut Problems) {
    let disassembler = LLVM.disassembler(target, wave).unwrap();
    let mut random = fastrand::Rng::with_seed(target as u64);
    let (mut disputed, mut texts) = (Vec::new(), Vec::new());
    for (_, sample) in samples.iter().flat_map(|sample| [sample; 2]) {
        let mut words = [0; 8].map(|_| EDGE_LITERALS[random.usize(..EDGE_LITERALS.len())]);
        words[..sample.words().len()].copy_from_slice(sample.words());
        let bit = random.usize(..sample.size() * 8);
        words[bit / 32] ^= if random.bool() { 1 } else { random.u32(..512) } << (bit % 32);
        let ours = decode(target, wave, &bytes(&words));
        if crashes_llvm(&words[..sample.words().len().max(2)], &ours) {
            continue;
        }
        let Some((text, dwords)) = disassembler.disassemble(&words) else { continue };
        let text = text.replace("  ", " ");
        if !text.contains("/*")
            && !is_beyond_hardware(&text, &ours)
            && !ours.is_ok_and(|ours| ours.to_string() == text && ours.words().len() == dwords)
        {
            disputed.push((sample, words[..dwords].to_vec(), ours));
            texts.push(text);
        }
    }
    for ((sample, words, ours), outcome) in
        disputed.iter().zip(llvm_mc::assemble(target, wave, &texts).unwrap())
    {
        if let Some(listing) = outcome.ok().filter(|listing| listing.words == *words) {
            problems.add("mutant", sample, &format!("{words:08x?} is {}, not {ours:?}", listing.text));
        }
    }
}

/// LLVM lets some instructions write a read-only value, or read one that their target has dropped.
fn is_beyond_hardware(text: &str, ours: &Result<Instruction, DecodeError>) -> bool {
    let Err(DecodeError::IllegalOperand { role, .. }) = ours else { return false };
    text.contains("src_lds_direct") || (text.contains(" src_") && matches!(role, Role::Dst | Role::CarryOut))
}

/// Its disassembler crashes on an SDWA selector of 7, and on some literals where none can be.
fn crashes_llvm(words: &[u32], ours: &Result<Instruction, DecodeError>) -> bool {
    let has_bad_selector =
        words[0] & 0x1ff == 249 && [8, 16, 24].iter().any(|shift| words[1] >> shift & 7 == 7);
    let names_literal = |word: &u32| [0, 9, 18, 24].iter().any(|shift| word >> shift & 0xff == 255);
    has_bad_selector
        || (matches!(ours, Err(DecodeError::IllegalOperand { .. })) && words.iter().any(names_literal))
}

fn check(target: Target) {
    let mut problems = Problems::default();
    for wave in llvm_mc::wave_sizes(target) {
        let samples = samples(target, wave);
        check_samples(target, wave, &samples, &mut problems);
        check_mutants(target, wave, &samples, &mut problems);
    }
    problems.assert_none();
}

macro_rules! for_targets {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name).parse().unwrap());
        }
    )*
        const _: () = assert!([$(stringify!($name)),*].len() == Target::ALL.len());
    };
}

for_targets!(gfx908 gfx90a gfx942 gfx950 gfx1010 gfx1030 gfx1100 gfx1150 gfx1151 gfx1200 gfx1201 gfx1250);
