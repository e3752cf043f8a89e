//! `s_getreg`, `s_setreg`, and the instructions that change parts of MODE.

use rj_isa::{Feature, Field, Generation, Role};

use crate::ir::{Helper, Scalar};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::typed::Num::*;
use crate::typed::Val;
use crate::{LDS_APERTURE, Mode, SCRATCH_APERTURE};

enum HardwareRegister {
    Stored(Scalar),
    Status,
    Apertures,
    /// `IB_STS2`, which tells whether the workgroup is in a cluster, and where.
    Cluster,
    /// One dword of the cycle counter.
    Cycles(usize),
    /// Says where the wave runs, or records exceptions and tunes scheduling, which we do not model.
    /// It reads as zero, and ignores writes.
    Zero,
}

/// The register that the instruction names, and the offset and width of its field.
fn named_field(l: &Lifter) -> Option<(HardwareRegister, u32, u32)> {
    use Generation::*;
    use HardwareRegister::*;
    let immediate = l.field(Field::Simm16);
    let (id, offset) = (immediate & 63, immediate >> 6 & 31);
    let register = match (id, l.generation()) {
        (1, _) => Stored(Scalar::MODE),
        (2, _) => Status,
        (15, Gfx9 | Gfx10 | Gfx11) => Apertures,
        (20, Gfx10 | Gfx11) => Stored(Scalar::FLAT_SCRATCH_LO),
        (21, Gfx10 | Gfx11) => Stored(Scalar::FLAT_SCRATCH_HI),
        (29, Gfx10 | Gfx11 | Gfx12) => Cycles(0),
        (30, Gfx12) => Cycles(1),
        (28, Gfx12) if l.target_has(Feature::Clusters) => Cluster,
        (3 | 4 | 7, _) | (20, Gfx9) | (23 | 24 | 28, Gfx10 | Gfx11 | Gfx12) | (17..=19 | 26, Gfx12) => Zero,
        _ => {
            l.refuse(&format!("hardware register {id}"));
            return None;
        }
    };
    Some((register, offset, ((immediate >> 11 & 31) + 1).min(32 - offset)))
}

pub(super) fn rules(t: &mut Table) {
    t.custom("s_getreg_b32", |l| {
        let Some((register, offset, width)) = named_field(l) else { return };
        let whole = match register {
            HardwareRegister::Stored(register) => l.scalar(register),
            HardwareRegister::Status => {
                let flags =
                    [(l.scalar(Scalar::SCC), 0), (l.exec().eq(0), 9), (l.mask(Scalar::VCC_LO).eq(0), 10)];
                let valid = l.ir.u32(1 << 16);
                flags.into_iter().fold(valid, |status, (flag, bit)| status | flag.to(U32) << bit)
            }
            HardwareRegister::Apertures => l.ir.u32((LDS_APERTURE >> 32 | SCRATCH_APERTURE >> 48) as u32),
            HardwareRegister::Cycles(dword) => l.helper(Helper::Clock, &[], 2)[dword],
            HardwareRegister::Cluster => {
                // TTMP6 has the workgroup's position, the cluster's sides less one, and its size less one.
                let nibble = |index: u32| l.scalar(Scalar::ttmp(6)).field(4 * index, 4);
                let rank = nibble(0) + (nibble(3) + 1) * (nibble(1) + (nibble(4) + 1) * nibble(2));
                nibble(6).ne(0).to(U32) << 6 | rank << 21
            }
            HardwareRegister::Zero => l.ir.u32(0),
        };
        l.set_result(whole.field(offset, width));
    });
    t.custom("s_setreg_{,imm32_}b32", |l| match named_field(l) {
        Some((HardwareRegister::Stored(register), offset, width)) => {
            l.set_scalar(register, l.scalar(register).insert(offset, width, l.dword(Role::Src0, 0)));
        }
        Some((HardwareRegister::Zero, ..)) | None => {}
        Some(_) => _ = l.refuse("a read-only hardware register"),
    });

    t.custom("s_round_mode", |l| set_mode(l, Mode::ROUNDING, l.field(Field::Simm16)));
    t.custom("s_denorm_mode", |l| set_mode(l, Mode::DENORMALS, l.field(Field::Simm16)));
    t.custom("s_set_vgpr_msb", |l| {
        debug_assert!(l.target_has(Feature::VgprBanks));
        // The immediate has the destination's bank last, and MODE has it first.
        set_mode(l, Mode::VGPR_BANKS, (l.field(Field::Simm16) as u8).rotate_left(2).into());
    });

    t.custom("s_setvskip", |l| {
        let [bits, which] = l.sources(U32);
        set_mode_to(l, Mode::SKIPS_VECTORS, bits >> which);
    });

    t.custom("s_set_gpr_idx_on", |l| {
        let m0 = l.scalar(Scalar::M0).insert(0, 8, l.dword(Role::Src0, 0));
        index_operands(l, m0);
        set_mode(l, Mode::GPR_INDEXING, 1);
    });
    t.custom("s_set_gpr_idx_off", |l| set_mode(l, Mode::GPR_INDEXING, 0));
    t.custom("s_set_gpr_idx_mode", |l| index_operands(l, l.scalar(Scalar::M0)));
    t.custom("s_set_gpr_idx_idx", |l| {
        l.set_scalar(Scalar::M0, l.scalar(Scalar::M0).insert(0, 8, l.dword(Role::Src0, 0)))
    });
}

fn set_mode(l: &Lifter, mask: u32, value: u32) {
    set_mode_to(l, mask, l.ir.u32(value));
}

pub(super) fn set_mode_to<'a>(l: &Lifter<'a>, mask: u32, value: Val<'a>) {
    let mode = l.scalar(Scalar::MODE).insert(mask.trailing_zeros(), mask.count_ones(), value);
    l.set_scalar(Scalar::MODE, mode);
}

/// Records in M0 which operands the index applies to.
fn index_operands<'a>(l: &Lifter<'a>, m0: Val<'a>) {
    l.set_scalar(Scalar::M0, m0.insert(12, 4, l.ir.u32(l.field(Field::Simm16))));
}
