//! The registers that an instruction reads and writes, to the lane and the byte.

use rj_isa::{Format, Instruction, Location, Role};
use rj_lane::ir::{Lanes, Node, Op, Register, Scalar, Value};
use rj_lane::{Dpp, Environment, Mode, Touch, Trace};

use super::Effects;
use super::bits::Demand;

/// The byte mask of a whole register.
pub const WHOLE: u8 = 0xf;

/// Beyond any allocation, and within a [`crate::RegisterSet`].
const HIGHEST_VECTOR: u32 = 1024;

/// Which lanes of a vector register are meant. [`Effects::lane_mask`] gives them for a value of EXEC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneSet {
    Active,
    /// Whatever EXEC holds. A scalar register has this.
    All,
    /// The lowest active lane, or lane 0 if there is none.
    FirstActive,
    One(u8),
    /// The lane whose number is in this register.
    NamedBy(Scalar),
    /// Those that DPP fetches from.
    DppSources,
    /// The active lanes that DPP lets write.
    DppEnabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegisterUse {
    pub register: Register,
    /// The operand that names it, unless it is implicit.
    pub role: Option<Role>,
    /// A bit for each byte. A scalar register is always used whole.
    pub bytes: u8,
    pub lanes: LaneSet,
    /// A write that may leave the old value in some of those bytes and lanes, as `s_cmov_b32` may.
    pub conditional: bool,
    /// The register meant is this one or a later one, as M0 says.
    pub indexed: bool,
}

impl RegisterUse {
    /// Whether nothing of the register's old value outlives this write.
    pub fn kills(&self, all_lanes_active: bool) -> bool {
        let every_lane = self.lanes == LaneSet::All || self.lanes == LaneSet::Active && all_lanes_active;
        every_lane && self.bytes == WHOLE && !self.conditional && !self.indexed
    }
}

impl Effects {
    /// The lanes of a set, given EXEC and the scalar registers as they were before the instruction.
    #[inline]
    pub fn lane_mask(&self, lanes: LaneSet, exec: u64, scalar: impl FnOnce(Scalar) -> u32) -> u64 {
        let wave = self.instruction.wave_size();
        let exec = exec & wave.all_lanes();
        let dpp = || Dpp::of(&self.instruction).map_or((exec, exec), |dpp| dpp.lanes(exec));
        match lanes {
            LaneSet::Active => exec,
            LaneSet::All => wave.all_lanes(),
            LaneSet::FirstActive => 1 << (exec.trailing_zeros() % 64),
            LaneSet::One(lane) => 1 << lane,
            LaneSet::NamedBy(register) => 1 << (scalar(register) as usize % wave.lanes()),
            LaneSet::DppSources => dpp().0,
            LaneSet::DppEnabled => dpp().1,
        }
    }
}

fn byte_mask(bits: u32) -> u8 {
    (0..4).fold(0, |mask, byte| mask | u8::from(bits >> (8 * byte) & 0xff != 0) << byte)
}

fn is_result(role: Role) -> bool {
    matches!(role, Role::Dst | Role::CarryOut)
}

fn merge(uses: &mut Vec<RegisterUse>, new: RegisterUse) {
    let key = |used: &RegisterUse| (used.register, used.role, used.lanes);
    match uses.iter_mut().find(|used| key(used) == key(&new)) {
        Some(used) => (used.bytes, used.indexed) = (used.bytes | new.bytes, used.indexed || new.indexed),
        None => uses.push(new),
    }
}

/// The one lane that `v_readlane_b32` or `v_writelane_b32` moves.
fn selected_lane(instruction: &Instruction, trace: &Trace) -> LaneSet {
    let lanes = instruction.wave_size().lanes() as u32;
    let selector = trace.reads.iter().find(|read| read.role == Some(Role::Src1)).map(|read| read.register);
    match (selector, instruction.operand(Role::Src1).map(|operand| operand.location)) {
        (Some(Register::Scalar(register)), _) => LaneSet::NamedBy(register),
        (_, Some(Location::Integer(lane))) => LaneSet::One((lane as u32 % lanes) as u8),
        (_, Some(Location::Literal(lane))) => LaneSet::One((lane % lanes) as u8),
        _ => LaneSet::All,
    }
}

fn lane_set(instruction: &Instruction, trace: &Trace, touch: &Touch, is_write: bool) -> LaneSet {
    match (touch.register, instruction.name(), Dpp::of(instruction)) {
        (Register::Scalar(_), ..) => LaneSet::All,
        (_, "v_readfirstlane_b32", _) => LaneSet::FirstActive,
        (_, "v_readlane_b32" | "v_writelane_b32", _) => selected_lane(instruction, trace),
        (.., Some(_)) if !is_write && touch.role == Some(Role::Src0) => LaneSet::DppSources,
        (.., Some(dpp)) if dpp.can_disable() => LaneSet::DppEnabled,
        _ if touch.lanes == Lanes::All => LaneSet::All,
        _ => LaneSet::Active,
    }
}

/// The value of an index, which depends on nothing but M0.
fn evaluate(nodes: &[Node], index: Value, m0: u32) -> u64 {
    let node = &nodes[index.index()];
    match node.op {
        Op::Constant(bits) => bits,
        Op::Pure(op) => {
            op.evaluate(std::array::from_fn(|i| node.args.get(i).map_or(0, |&arg| evaluate(nodes, arg, m0))))
        }
        _ => m0.into(),
    }
}

/// Moves each indexed register to where M0 puts it, or as far as a register can be named.
pub(super) fn apply_indices(trace: &mut Trace, m0: u32) {
    // `v_movrels_b32` also looks at its source unindexed, for nothing.
    let indexed: Vec<_> =
        trace.reads.iter().filter(|read| read.index.is_some()).map(|read| read.role).collect();
    trace.reads.retain(|read| read.index.is_some() || !indexed.contains(&read.role));
    for touch in trace.reads.iter_mut().chain(&mut trace.writes) {
        let Some(index) = touch.index.map(|index| evaluate(&trace.nodes, index, m0) as u32) else { continue };
        touch.register = match touch.register {
            Register::Scalar(first) => first.offset(index).unwrap_or(Scalar::sgpr(Scalar::SGPRS - 1)).into(),
            Register::Vector(first) => {
                Register::Vector(index.saturating_add(first.into()).min(HIGHEST_VECTOR) as u16)
            }
        };
    }
}

type Uses = Box<[RegisterUse]>;

/// The reads and the writes. Without a trace they are guessed from the operands.
pub(super) fn derive(
    environment: &Environment,
    mode: Mode,
    instruction: &Instruction,
    trace: Option<&Trace>,
) -> (Uses, Uses) {
    let (mut reads, mut writes) = trace.map(|trace| traced(instruction, trace)).unwrap_or_default();
    // A rule ignores the operands of what only affects timing, such as a prefetch.
    let is_traced = |role| {
        trace.is_some_and(|trace| is_result(role) || trace.reads.iter().any(|read| read.role == Some(role)))
    };
    for half in instruction.dual().as_ref().map_or(std::slice::from_ref(instruction), |halves| halves) {
        for (role, operand) in half.operands().filter(|&(role, _)| !is_traced(role)) {
            let dwords = 0..operand.dwords.into();
            for register in
                dwords.filter_map(|dword| rj_lane::register_of(environment, mode, half, role, dword))
            {
                let is_known = trace.is_some() && matches!(register, Register::Vector(_));
                let lanes = if is_known { LaneSet::Active } else { LaneSet::All };
                let used = RegisterUse {
                    register,
                    role: Some(role),
                    bytes: WHOLE,
                    lanes,
                    conditional: false,
                    indexed: false,
                };
                match is_result(role) {
                    true => merge(&mut writes, RegisterUse { conditional: true, ..used }),
                    false => merge(&mut reads, used),
                }
            }
        }
    }
    let is_masked = |used: &RegisterUse| matches!(used.lanes, LaneSet::Active | LaneSet::DppEnabled);
    let is_unknown_vector = trace.is_none() && instruction.format() > Format::Smem;
    if is_unknown_vector || reads.iter().chain(&writes).any(is_masked) {
        for half in &[Scalar::EXEC_LO, Scalar::EXEC_HI][..environment.wave.lanes() / 32] {
            let (register, lanes) = ((*half).into(), LaneSet::All);
            merge(
                &mut reads,
                RegisterUse { register, role: None, bytes: WHOLE, lanes, conditional: false, indexed: false },
            );
        }
    }
    (reads.into(), writes.into())
}

fn traced(instruction: &Instruction, trace: &Trace) -> (Vec<RegisterUse>, Vec<RegisterUse>) {
    let (demand, kept) = Demand::of(trace);
    let describe = |touch: &Touch, bits: u32, is_write| RegisterUse {
        register: touch.register,
        role: touch.role,
        bytes: if matches!(touch.register, Register::Vector(_)) { byte_mask(bits) } else { WHOLE },
        lanes: lane_set(instruction, trace, touch, is_write),
        conditional: false,
        indexed: touch.index.is_some(),
    };
    let (mut reads, mut writes) = (Vec::new(), Vec::new());
    for read in trace.reads.iter().filter(|read| demand.bits_of(read.value) != 0) {
        merge(&mut reads, describe(read, demand.bits_of(read.value), false));
    }
    // A source is read even if the result does not depend on it, as in `v_cmp_f_f32`. MODE is a constant.
    let is_source =
        |read: &&Touch| read.role.map_or(read.register == Scalar::MODE.into(), |role| !is_result(role));
    for read in trace.reads.iter().filter(is_source) {
        if !reads.iter().any(|used| (used.register, used.role) == (read.register, read.role)) {
            reads.push(describe(read, u32::MAX, false));
        }
    }
    for (write, kept) in trace.writes.iter().zip(kept) {
        let used = describe(write, !kept.bits, true);
        // The other sets say exactly which lanes keep their values.
        let conditional = kept.sometimes && matches!(used.lanes, LaneSet::Active | LaneSet::All);
        merge(&mut writes, RegisterUse { conditional, ..used });
    }
    (reads, writes)
}
