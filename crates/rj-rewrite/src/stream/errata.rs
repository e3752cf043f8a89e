//! Cures, wherever they could arise, the hazards that [`rj_analysis::hazards`] has no rule for.

use rj_isa::{Feature, Field, Format, Generation, WaveSize};

use super::{Item, Link, Stream};
use crate::Result;
use crate::assembler::Assembler;

/// The immediate of `s_waitcnt_depctr` for `va_vdst(0)`.
const VECTOR_RESULTS_LANDED: u16 = 0x0fff;
/// The number of MODE, in the low bits of the immediate of `s_setreg`.
const MODE: i32 = 1;

pub(super) fn cover(stream: &mut Stream, assembler: &mut Assembler) -> Result<()> {
    // It may forward only some lanes of two results between which the scalar unit has written EXEC.
    let forwards_partly =
        assembler.target.generation() == Generation::Gfx11 && assembler.wave == WaveSize::Wave64;
    // It wants two vector instructions that do nothing before a write to MODE.
    let sets_mode_early = assembler.target.has(Feature::VgprBanks) && assembler.translates;
    if !forwards_partly && !sets_mode_early {
        return Ok(());
    }
    let mut insertions = Vec::new();
    for (position, item) in stream.items.iter().enumerate() {
        let Item::Code(code) = item else { continue };
        let (instruction, added) = (&code.op.instruction, |op| Item::added(op, Link::None, code.origin));
        if instruction.format() >= Format::Smem {
            continue;
        } else if forwards_partly && code.op.uses().writes_exec {
            insertions
                .push((position + 1, added(assembler.control("s_waitcnt_depctr", VECTOR_RESULTS_LANDED)?)));
        } else if sets_mode_early
            && instruction.name().starts_with("s_setreg")
            && instruction.field(Field::Simm16).is_some_and(|immediate| immediate & 63 == MODE)
        {
            insertions.extend(std::iter::repeat_n((position, added(assembler.op("v_nop", &[], &[])?)), 2));
        }
    }
    stream.insert(insertions);
    Ok(())
}
