//! Every code of every small float keeps its value in a translated matrix product.

use rj_isa::Location::{Integer, Vgpr};
use rj_isa::{Builder, Field, Role};

use super::container::Container;
use super::harness::Room;
use super::pairs;
use super::twins::Twins;

/// Through `f16`, through `bf16`, and through ordinary arithmetic.
const USUAL_PAIRS: &str = "gfx942:gfx1201 gfx950:gfx942 gfx942:gfx90a gfx950:gfx1030";
const ROOM: Room = Room { vgprs: 20, sgprs: 4 };

/// A mnemonic, the number of its format if it has several, and the bits of an element.
const PRODUCTS: [(&str, Option<i32>, u32); 5] = [
    ("v_mfma_f32_16x16x32_fp8_bf8", None, 8),
    ("v_mfma_f32_16x16x32_bf8_fp8", None, 8),
    ("v_mfma_f32_16x16x128_f8f6f4", Some(2), 6),
    ("v_mfma_f32_16x16x128_f8f6f4", Some(3), 6),
    ("v_mfma_f32_16x16x128_f8f6f4", Some(4), 4),
];

#[test]
fn every_small_float_is_multiplied_exactly() {
    for pair in pairs(USUAL_PAIRS) {
        let container = Container::new(pair.guest);
        for (name, format, bits) in PRODUCTS {
            let operands = [
                (Role::Dst, Vgpr(0)),
                (Role::Src0, Vgpr(4)),
                (Role::Src1, Vgpr(12)),
                (Role::Src2, Integer(0)),
            ];
            let mut builder = Builder::new(pair.guest, pair.wave, name);
            if let Some(format) = format {
                builder = builder.field(Field::Cbsz, format).field(Field::Blgp, format);
            }
            let builder = operands.into_iter().fold(builder, |builder, (role, at)| builder.operand(role, at));
            let Ok(product) = builder.build() else {
                assert!(rj_isa::Opcode::named(pair.guest, name).next().is_none(), "{pair}: {name}");
                continue;
            };
            let mut twins = Twins::new(pair, &container, ROOM, &product, &[Role::Src0, Role::Src1]);
            let dwords = usize::from(product.operand(Role::Src0).unwrap().dwords);
            // Each sum has one term that is not zero, at a depth that changes.
            for launch in 0..(1 << bits) / 16 {
                let mut rows = vec![0; 2 * 64 * dwords];
                for (lane, line) in (0..16).enumerate() {
                    rows[lane] = (16 * launch + line) << (launch % 4 * bits);
                    rows[64 * dwords + lane] = (line * ((1 << bits) / 16) + launch) << (launch % 4 * bits);
                }
                let [expected, actual] = twins.run(&rows).map(Result::unwrap);
                let is_same = |(&a, &b): (&u32, &u32)| {
                    let [a, b] = [a, b].map(f32::from_bits);
                    a == b || a.is_nan() && b.is_nan()
                };
                assert!(expected.iter().any(|&bits| f32::from_bits(bits).is_normal()));
                assert!(
                    expected.iter().zip(&actual).all(is_same),
                    "{pair}: `{product}`: {expected:x?} {actual:x?}"
                );
            }
        }
    }
}
