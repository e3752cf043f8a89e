//! Drops the instructions that speak of their neighbours by position, where those have changed.

use rj_analysis::Op;
use rj_isa::{Field, Format, Generation};

use super::{Item, Stream};
use crate::Result;
use crate::assembler::Assembler;

const LONGEST_REACH: usize = 64;
const DEALLOCATE_VGPRS: usize = 3;

/// How many of the following instructions a hint describes.
fn reach(op: &Op) -> Option<usize> {
    if op.instruction.format() != Format::Sopp {
        return None;
    }
    let immediate = || op.instruction.field(Field::Simm16).unwrap_or(0) as usize;
    match op.name() {
        "s_clause" => Some((immediate() & 63) + 1),
        "s_delay_alu" => Some((immediate() >> 4 & 7) + 1),
        // Nothing but the end of the program may follow.
        "s_sendmsg"
            if immediate() == DEALLOCATE_VGPRS
                && op.instruction.target().generation() >= Generation::Gfx11 =>
        {
            Some(1)
        }
        _ => None,
    }
}

/// A NOP takes the hint's place, so that no hazard's distance shrinks.
pub(super) fn drop_false(stream: &mut Stream, assembler: &mut Assembler) -> Result<()> {
    // A translation keeps none.
    if assembler.target.generation() == Generation::Gfx9 || assembler.translates {
        return Ok(());
    }
    let nop = assembler.control("s_nop", 0)?;
    let mut originals_ahead = 0;
    for item in stream.items.iter_mut().rev() {
        let Item::Code(code) = item else { continue };
        if code.is_original
            && originals_ahead < LONGEST_REACH
            && reach(&code.op).is_some_and(|reach| reach > originals_ahead)
        {
            code.op = nop.clone();
        }
        originals_ahead = if code.is_original { originals_ahead + 1 } else { 0 };
    }
    Ok(())
}
