//! Lifts machine code to the lane IR, a block at a time.

mod alu;
mod dpp;
mod lifter;
mod modifiers;
mod rules;
mod table;
mod trace;

use rj_isa::{DecodeError, Format, Generation, Instruction, Target, WaveSize};

use crate::Mode;
use crate::ir::{Block, Builder, Exit, Stop};
use crate::typed::Ir;
pub use dpp::Dpp;
use lifter::Lifter;
pub use trace::{Touch, Trace, register_of, trace};

/// Long enough for an unrolled loop's body to pay off, short enough to lift in microseconds.
const MAX_INSTRUCTIONS: usize = 256;

/// What a kernel's descriptor settles for all of its code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Environment {
    pub target: Target,
    pub wave: WaveSize,
    /// How many vector registers a wave has, accumulation registers included.
    pub vector_registers: u16,
    /// Where among them the accumulation registers start.
    pub accum_offset: u16,
}

/// What is known of a wave as it enters a block. The block is right only for such a wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Precondition {
    pub mode: Mode,
    pub all_lanes_active: bool,
}

/// Whether the lifter knows what the instruction with this mnemonic means.
pub fn is_lifted(name: &str) -> bool {
    table::find(name).is_some()
}

/// Lifts the block at the start of `code`, which lies at `address`.
///
/// An instruction that cannot run becomes the block's last, with [`Exit::Stop`].
pub fn lift_block(environment: &Environment, known: Precondition, address: u64, code: &[u8]) -> Block {
    let mut known_stop = None;
    loop {
        match try_lift(environment, known, address, code, known_stop) {
            Ok(block) => return block,
            // Start again, so that nothing of the refused instruction stays.
            Err(stop) => known_stop = Some(stop),
        }
    }
}

/// An instruction's address, and why it cannot run.
type Refusal = (u64, Stop);

fn try_lift(
    environment: &Environment,
    known: Precondition,
    start: u64,
    code: &[u8],
    known_stop: Option<Refusal>,
) -> Result<Block, Refusal> {
    let ir = Ir::new(Builder::new(environment.wave, known), known.mode);
    let (mut address, mut count) = (start, 0);
    let exit = loop {
        let bytes = &code[(address - start) as usize..];
        let decoded = rj_isa::decode(environment.target, environment.wave, bytes);
        let Some(mode) = ir.builder().mode() else { break Exit::Jump(address) };
        let alone = decoded.as_ref().is_ok_and(|instruction| indexes_registers(instruction, mode));
        let needs_new_block = match &decoded {
            Ok(instruction) => alone || !is_scalar(instruction.format()) && ir.builder().exec_was_written(),
            // The caller may have cut the code short.
            Err(error) => *error == DecodeError::Truncated,
        };
        if count == MAX_INSTRUCTIONS || count > 0 && needs_new_block {
            break Exit::Jump(address);
        }
        ir.builder().begin_instruction(address);
        let here = address;
        address += decoded.map_or(bytes.len().min(8), |instruction| instruction.size()) as u64;
        count += 1;
        let instruction = match (decoded, &known_stop) {
            (_, Some((at, stop))) if *at == here => break Exit::Stop(stop.clone()),
            (Ok(instruction), _) => instruction,
            (Err(DecodeError::Truncated), _) => break Exit::Stop(Stop::Truncated),
            (Err(_), _) => {
                break Exit::Stop(Stop::Illegal(
                    bytes.first_chunk().map_or(0, |word| u32::from_le_bytes(*word)),
                ));
            }
        };
        if is_skipped(&instruction, mode) {
            continue;
        }
        ir.mode.set(effective_mode(environment.target, mode));
        match lift_instruction(&ir, environment, instruction, address, None) {
            Ok(Some(exit)) => break exit,
            Ok(None) if alone => break Exit::Jump(address),
            Ok(None) => {}
            Err(what) => return Err((here, Stop::Unsupported(what))),
        }
    };
    Ok(ir.into_builder().finish(exit, address))
}

/// `next` is the address of the following instruction.
fn lift_instruction(
    ir: &Ir,
    environment: &Environment,
    instruction: Instruction,
    next: u64,
    log: Option<&trace::Log>,
) -> Result<Option<Exit>, String> {
    let halves = instruction.dual().map_or_else(|| vec![instruction], Vec::from);
    let lifters: Vec<Lifter> =
        halves.into_iter().map(|half| Lifter::new(ir, environment, half, next, log)).collect();
    // Read all sources first: each half of a dual-issue pair may overwrite the other's input.
    for lifter in &lifters {
        let name = lifter.name();
        table::find(name).ok_or(name)?.lift(lifter);
    }
    lifters.into_iter().try_fold(None, |_, lifter| lifter.commit())
}

fn is_scalar(format: Format) -> bool {
    matches!(format, Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp | Format::Smem)
}

/// After `s_setvskip`, gfx9 issues no vector instruction, whatever EXEC says.
fn is_skipped(instruction: &Instruction, mode: Mode) -> bool {
    mode.0 & Mode::SKIPS_VECTORS != 0
        && instruction.target().generation() == Generation::Gfx9
        && !is_scalar(instruction.format())
}

/// Such an instruction gets a block of its own, where no register has a write pending.
fn indexes_registers(instruction: &Instruction, mode: Mode) -> bool {
    let name = instruction.name();
    name.contains("movrel") || name.contains("swaprel") || lifter::uses_gpr_indexing(instruction, mode)
}

/// gfx12 dropped two mode bits, and behaves as if DX10_CLAMP were set and IEEE clear.
fn effective_mode(target: Target, mode: Mode) -> Mode {
    if target.generation() >= Generation::Gfx12 { Mode(mode.0 & !(1 << 9) | 1 << 8) } else { mode }
}
