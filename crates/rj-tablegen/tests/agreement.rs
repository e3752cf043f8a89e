//! Holds the decoder, the printer and the encoder to `llvm-mc`, on every opcode of every target.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rj_isa::{
    Builder, DecodeError, Field, Format, Instruction, Location, Opcode, Role, Target, Variant, WaveSize,
    decode, opcodes,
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
            (Location::Vgpr(index), Some(half)) => builder.half_operand(role, index, half),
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
    samples.retain(|(_, sample)| !llvm_misreads(sample));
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
        let has_same_bits = assembled.as_ref().is_ok_and(|listing| listing.words == sample.words());
        same_bits += usize::from(has_same_bits);
        // Random operands can break a rule that spans several, and LLVM prints those as it likes.
        let is_refused = assembled.is_err() && *seed != 0;
        match &disassembled[index] {
            Ok(listing) if listing.text.replace("  ", " ") == *text => {}
            Ok(listing) if is_refused && (has_remark(&listing.text) || sample.format() == Format::Image) => {}
            // In some DPP forms its disassembler confuses constants with codes, and contradicts its assembler.
            Ok(listing)
                if (has_same_bits || is_refused) && listing.words != sample.words() && is_dpp(sample) => {}
            // It closes the bars of a DPP select's second source after the mask.
            Ok(listing)
                if has_same_bits
                    && listing.text.replace('|', "") == text.replace('|', "")
                    && is_dpp(sample) => {}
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

/// Whether LLVM's disassembler objects to what it has just decoded.
fn has_remark(text: &str) -> bool {
    text.contains("/*") || text.contains(';')
}

fn is_dpp(instruction: &Instruction) -> bool {
    matches!(instruction.opcode().variant(), Variant::Dpp16 | Variant::Dpp8)
}

/// Whether LLVM's text stands for several values of an immediate, or its assembler turns an inline constant into
/// a literal.
fn text_is_lossy(instruction: &Instruction) -> bool {
    let text = instruction.to_string();
    let packed = ["swizzle(", "TH_ATOMIC_CASCADE", "sendmsg(", "s_waitcnt ", "s_delay_alu ", " compr"];
    let spelled_out = ["v_pk_fmac_f16", "v_cvt_pk_fp8_f16", "v_cvt_pk_bf8_f16"];
    let has_inline = instruction
        .operands()
        .any(|(_, operand)| matches!(operand.location, Location::Integer(_) | Location::Float(_)));
    packed.iter().any(|part| text.contains(part))
        || (has_inline && spelled_out.contains(&instruction.name()))
        || (instruction.format() == Format::Vopd && text.contains("neg("))
}

/// LLVM has no `sc1` for the AGPR forms of the 64-bit float atomics, and it takes some DPP controls and
/// constants for the code of a literal.
fn llvm_misreads(instruction: &Instruction) -> bool {
    let has =
        |wanted: fn(Location) -> bool| instruction.operands().any(|(_, operand)| wanted(operand.location));
    let is_flat_f64 =
        matches!(instruction.format(), Format::Flat | Format::Global) && instruction.name().ends_with("f64");
    (is_flat_f64
        && instruction.field(Field::Dlc) == Some(1)
        && has(|place| matches!(place, Location::Agpr(_))))
        || matches!(instruction.field(Field::DppCtrl).or(instruction.field(Field::Dpp8)), Some(254 | 255))
        || has(|place| matches!(place, Location::Literal(254 | 255)))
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
        if may_crash_llvm(&words, &ours) {
            continue;
        }
        let Some((text, dwords)) = disassembler.disassemble(&words) else { continue };
        let text = text.replace("  ", " ");
        // Where a stray bit spoils a scaled matrix instruction, LLVM reads its first half alone.
        let is_spoiled = text.contains("_ld_scale") && sample.words().len() > dwords;
        if !is_spoiled
            && !has_remark(&text)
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

/// Its disassembler can crash on an illegal operand or an SDWA selector of 7.
fn may_crash_llvm(words: &[u32], ours: &Result<Instruction, DecodeError>) -> bool {
    let has_bad_selector =
        words[0] & 0x1ff == 249 && [8, 16, 24].iter().any(|shift| words[1] >> shift & 7 == 7);
    has_bad_selector
        || matches!(ours, Err(DecodeError::IllegalOperand { .. }))
        || ours.as_ref().is_ok_and(llvm_misreads)
}

/// Whatever operand the assembler takes in place of a register, we decode.
fn check_operand_classes(
    target: Target,
    wave: WaveSize,
    samples: &[(u64, Instruction)],
    problems: &mut Problems,
) {
    let mut random = fastrand::Rng::with_seed(target as u64);
    let substitute = |(_, sample): &(u64, Instruction)| {
        let (role, operand) = random.choice(sample.operands().collect::<Vec<_>>())?;
        let name = |file: &str, first: u16| match u16::from(operand.dwords) {
            1 => format!(" {file}{first}"),
            dwords => format!(" {file}[{first}:{}]", first + dwords - 1),
        };
        let old = match operand.location {
            Location::Sgpr(first) => name("s", first.into()),
            Location::Vgpr(first) => {
                name("v", first) + operand.half.map_or("", |half| [".l", ".h"][half as usize])
            }
            _ => return None,
        };
        // The assembler takes some constants and special registers for which the encoding has no room.
        let is_narrow_source = matches!(role, Role::Src0 | Role::Src1 | Role::Src2 | Role::ScalarOffset)
            && operand.dwords <= 2
            && !sample.name().contains("wmma");
        let new = match random.usize(..if is_narrow_source { 10 - usize::from(is_dpp(sample)) } else { 4 }) {
            file @ ..4 => name(["v", "a", "s", "ttmp"][file], 0),
            other => [" 7", " 1.0", " null", " m0", " exec", " 0x1234"][other - 4].to_owned(),
        };
        let text = sample.to_string();
        let (before, after) = text
            .split_once(&old)
            .filter(|(_, after)| !after.starts_with(|next: char| next.is_ascii_digit()))?;
        Some((*sample, format!("{before}{new}{after}")))
    };
    let (origins, texts): (Vec<_>, Vec<_>) = samples.iter().filter_map(substitute).unzip();
    for (sample, outcome) in origins.iter().zip(llvm_mc::assemble(target, wave, &texts).unwrap()) {
        let Some(listing) = outcome.ok().filter(|listing| !has_remark(&listing.text)) else { continue };
        let ours = decode(target, wave, &bytes(&listing.words));
        if !ours.is_ok_and(|ours| ours.words() == listing.words) {
            problems.add("operand class", sample, &format!("{} is not {ours:?}", listing.text));
        }
    }
}

fn check(target: Target) {
    let mut problems = Problems::default();
    for wave in llvm_mc::wave_sizes(target) {
        let samples = samples(target, wave);
        check_samples(target, wave, &samples, &mut problems);
        check_mutants(target, wave, &samples, &mut problems);
        check_operand_classes(target, wave, &samples, &mut problems);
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
