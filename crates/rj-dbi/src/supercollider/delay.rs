//! The pause between an access and the second look.

use rj_code::{InitialSgpr, KernelDescriptor};
use rj_isa::Location::{Integer, Literal, Sgpr, Ttmp, Vgpr};
use rj_isa::{Feature, Location, Opcode, Role};

use crate::{Class, Editor, Request, Result};

/// A longer delay repeats this many NOPs in a loop.
const UNROLLED: u32 = 256;
/// A linear congruential generator, whose top bits are good.
const MULTIPLIER: Location = Literal(0x2c92_77b5);
const INCREMENT: Location = Literal(0xac56_4b05);
/// A wave sleeps for a random number of this many bits, in units of 64 clocks.
const SLEEP_BITS: i8 = 4;
/// When these bits are all clear it sleeps far longer, for races across a long computation.
const LONG_SLEEP_BITS: Location = Literal(0xf << 24);
const LONG_SLEEP: [u16; 3] = [127; 3];
const ADD: &str = "s_add_co_u32|s_add_u32";

pub(super) enum Delay {
    Nops(u32),
    /// A fixed delay slows all waves alike, so their order holds. `state` is each wave's generator.
    Random {
        seed: u64,
        state: Option<Location>,
    },
}

fn mix(seed: u64, more: u64) -> Location {
    Literal(((seed ^ more << 20).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32)
}

impl Delay {
    pub fn begin(&mut self, editor: &mut Editor) {
        if let Self::Random { state, .. } = self {
            *state = editor.dedicate(Class::Sgpr, 1);
        }
    }

    /// Starts the wave's generator from its first work-item, its workgroup and the seed.
    pub fn enter(&self, editor: &mut Editor, descriptor: &KernelDescriptor) -> Result<()> {
        let Self::Random { seed, state: Some(state) } = *self else { return Ok(()) };
        let target = editor.target();
        editor.reserve(Request::new(Class::Scc))?;
        editor.copy(mix(seed, 0), state);
        let stir = |editor: &mut Editor, value| {
            editor.alu("s_xor_b32", [state, state, value]);
            editor.alu("s_mul_i32", [state, state, MULTIPLIER]);
        };
        let in_sgprs = descriptor
            .initial_sgprs(target)
            .filter(|(_, value)| matches!(value, InitialSgpr::WorkgroupId(_)));
        let in_ttmps =
            [Ttmp(9), Ttmp(7)].into_iter().filter(|_| target.has(Feature::ArchitectedWorkgroupIds));
        in_sgprs.map(|(register, _)| Sgpr(register as u8)).chain(in_ttmps).for_each(|id| stir(editor, id));
        let first = editor.reserve(Request::new(Class::Sgpr))?.location();
        for register in
            0..if target.has(Feature::PackedWorkItemIds) { 1 } else { descriptor.workitem_id_dimensions() }
        {
            editor.alu("v_readfirstlane_b32", [first, Vgpr(register as u16)]);
            stir(editor, first);
        }
        Ok(())
    }

    /// `address` is a VGPR that tells waves apart, for a kernel that has no SGPR to spare for a generator.
    pub fn emit(&self, editor: &mut Editor, address: Location) -> Result<()> {
        editor.scope(|editor| match *self {
            Self::Nops(count) => {
                let nops = |editor: &mut Editor, count| (0..count).for_each(|_| editor.control("s_nop", 0));
                let rounds = if count > 2 * UNROLLED { count / UNROLLED } else { 0 };
                nops(editor, count - rounds * UNROLLED);
                if rounds > 0 {
                    let counter = reserve_counter(editor)?;
                    editor.copy(Literal(rounds - 1), counter);
                    repeat(editor, counter, |editor| nops(editor, UNROLLED));
                }
                Ok(())
            }
            Self::Random { seed, state } => {
                let units = reserve_counter(editor)?;
                if state.is_none() {
                    editor.alu("v_readfirstlane_b32", [units, address]);
                    editor.alu("s_xor_b32", [units, units, mix(seed, editor.instruction().address)]);
                }
                let state = state.unwrap_or(units);
                editor.alu("s_mul_i32", [state, state, MULTIPLIER]);
                editor.alu(ADD, [state, state, INCREMENT]);
                let (short, spare) = (editor.label(), editor.reserve(Request::new(Class::Sgpr))?.location());
                editor.alu("s_and_b32", [spare, state, LONG_SLEEP_BITS]);
                editor.branch("s_cbranch_scc1", short);
                LONG_SLEEP.into_iter().for_each(|units| editor.control("s_sleep", units));
                editor.place(short);
                editor.alu("s_lshr_b32", [units, state, Integer(32 - SLEEP_BITS)]);
                if Opcode::named(editor.target(), "s_sleep_var").next().is_some() {
                    editor.emit("s_sleep_var", &[(Role::Src0, units)], &[]);
                } else {
                    let awake = editor.label();
                    editor.alu("s_sub_co_u32|s_sub_u32", [units, units, Integer(1)]);
                    editor.branch("s_cbranch_scc1", awake);
                    repeat(editor, units, |editor| editor.control("s_sleep", 1));
                    editor.place(awake);
                }
                Ok(())
            }
        })
    }
}

fn reserve_counter(editor: &mut Editor) -> Result<Location> {
    editor.reserve(Request::new(Class::Scc))?;
    Ok(editor.reserve(Request::new(Class::Sgpr))?.location())
}

/// Runs `body` once more than `counter` says.
fn repeat(editor: &mut Editor, counter: Location, body: impl FnOnce(&mut Editor)) {
    let again = editor.label();
    editor.place(again);
    body(editor);
    editor.alu("s_sub_co_u32|s_sub_u32", [counter, counter, Integer(1)]);
    editor.branch("s_cbranch_scc0", again);
}
