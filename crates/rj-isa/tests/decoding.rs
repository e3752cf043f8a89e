//! The decoder on damaged, random and short input.

use rj_isa::{DecodeError, Field, Instruction, Role, Target, WaveSize, decode, opcodes};

const WAVES: [WaveSize; 2] = [WaveSize::Wave32, WaveSize::Wave64];

fn decode_words(target: Target, words: &[u32]) -> Result<Instruction, DecodeError> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    decode(target, target.default_wave_size(), &bytes)
}

/// Whatever decodes must survive every accessor, and must not depend on the bytes after it.
fn exercise(target: Target, wave: WaveSize, bytes: &[u8]) -> bool {
    let Ok(instruction) = decode(target, wave, bytes) else { return false };
    assert_eq!(instruction.to_bytes(), bytes[..instruction.size()]);
    assert_eq!(decode(target, wave, &bytes[..instruction.size()]), Ok(instruction));
    assert!(instruction.with_expression("x").to_string().starts_with(instruction.name()));
    for half in instruction.dual().map_or(vec![instruction], Vec::from) {
        let copy = half.edit().build().unwrap_or_else(|error| panic!("{half:?}: {error}"));
        assert!(copy.operands().eq(half.operands()), "{half:?} became {copy:?}");
        assert_eq!(copy.to_string(), half.to_string());
    }
    true
}

#[test]
fn mutants_never_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for target in Target::ALL {
        let mut decoded = 0;
        for opcode in opcodes(target) {
            let wave = WAVES[random.usize(..2)];
            let Some(sample) = opcode.sample(wave, random.u64(..)) else { continue };
            let mut bytes = sample.to_bytes();
            bytes.resize_with(24, || random.u8(..));
            for _ in 0..6 {
                bytes[random.usize(..sample.size())] ^= 1 << random.u8(..8);
                decoded += usize::from(exercise(target, wave, &bytes));
            }
        }
        assert!(decoded > 1000, "{target}: only {decoded} mutants decode");
    }
}

#[test]
fn noise_never_panics() {
    let mut random = fastrand::Rng::with_seed(2);
    for target in Target::ALL {
        let attempt = |index: &usize| {
            let bytes: Vec<_> = (0..random.usize(..=24)).map(|_| random.u8(..)).collect();
            exercise(target, WAVES[index % 2], &bytes)
        };
        assert!((0..10_000).filter(attempt).count() > 1000);
    }
}

#[test]
fn every_cut_is_reported_as_truncated() {
    for target in Target::ALL {
        let wave = target.default_wave_size();
        for sample in opcodes(target).filter_map(|opcode| opcode.sample(wave, 1)) {
            let bytes = sample.to_bytes();
            for length in 0..bytes.len() {
                // The first half of a scaled matrix instruction is an instruction in itself.
                match decode(target, wave, &bytes[..length]) {
                    Ok(prefix) => {
                        assert!(prefix.name().contains("_ld_scale"), "{sample:?} cut to {prefix:?}")
                    }
                    Err(error) => assert_eq!(error, DecodeError::Truncated, "{sample:?} cut at {length}"),
                }
            }
        }
    }
}

#[test]
fn errors_name_their_cause() {
    let error = |target, words: &[u32]| decode_words(target, words).unwrap_err().to_string();
    assert_eq!(error(Target::Gfx950, &[0xffff_ffff]), "0xffffffff is not a gfx950 instruction");
    // Code 209 is reserved.
    assert_eq!(error(Target::Gfx950, &[0xbe80_00d1]), "s_mov_b32 has an illegal Src0 operand");
    // The pair would end in v256.
    assert_eq!(error(Target::Gfx950, &[0x7ffe_7100]), "v_mov_b64 has an illegal Dst operand");
    assert_eq!(error(Target::Gfx950, &[0x7e00_02f9, 0x0006_1701]), "v_mov_b32 has an illegal DstSel field");
    assert_eq!(
        decode(Target::Gfx1201, WaveSize::Wave64, &[0x80, 0x00, 0x10, 0xca, 0x80, 0, 0, 0])
            .unwrap_err()
            .to_string(),
        "v_dual_mov_b32 does not exist in waves of 64 lanes"
    );
}

#[test]
fn stray_bits_are_ignored() {
    // v_and_b32_e64 v0, v1, v2 with a third source and every neg and abs bit.
    let and = decode_words(Target::Gfx950, &[0xd113_0700, 0xe3fe_0501]).unwrap();
    assert_eq!(and.to_string(), "v_and_b32_e64 v0, v1, v2");
    assert_eq!((and.size(), and.operand(Role::Src2), and.field(Field::Neg)), (8, None, None));
}

#[test]
fn branches_and_literals_take_expressions() {
    let branch = decode_words(Target::Gfx950, &[0xbf84_fffd]).unwrap();
    assert_eq!(branch.branch_offset(), Some(-8));
    assert_eq!(branch.with_expression(".Lloop").to_string(), "s_cbranch_scc0 .Lloop");
    let add = decode_words(Target::Gfx950, &[0x8004_ff04, 0]).unwrap();
    assert_eq!(add.branch_offset(), None);
    assert_eq!(add.to_string(), "s_add_u32 s4, s4, lit(0x0)");
    assert_eq!(add.with_expression("f@rel32@lo+4").to_string(), "s_add_u32 s4, s4, f@rel32@lo+4");
}
