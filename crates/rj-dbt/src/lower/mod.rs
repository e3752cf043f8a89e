//! Lowers an instruction that the host lacks from its lane IR.
//!
//! This knows the host's instructions for the IR's operations, and nothing of the guest's.

mod float;
mod helpers;
mod integer;
mod lanes;
mod patterns;
mod small;
mod value;
mod versions;

use rj_isa::{Instruction, Location, Special};
use rj_lane::ir::{Block, Lanes, Op, Register, Scalar, Value};
pub use value::Val;

use self::versions::Versions;
use crate::code::{Arg, Code, Result};
use crate::memory;

/// While an instruction is lifted, the pair from here stands for an aperture, whose address only the host knows.
const APERTURE: u8 = 14;

struct Lowering<'a, 'c> {
    code: &'a mut Code<'c>,
    block: &'a Block,
    values: Vec<Option<Val>>,
    /// The results of accesses and helpers.
    tuples: Vec<(Value, Vec<Val>)>,
    /// Where the guest's EXEC is, while the host's has every lane.
    saved_exec: Option<Arg>,
    aperture: Option<Arg>,
    /// It has met something that takes every lane.
    needs_all_lanes: bool,
}

pub fn lower(code: &mut Code, instruction: &Instruction) -> Result<()> {
    let (instruction, aperture) = without_aperture(instruction)?;
    let versions = Versions::of(code, &instruction)?;
    // Gives whether it has met something that takes every lane.
    let run = |code: &mut Code, block: &Block, in_all_lanes| {
        let run = |code: &mut Code| {
            let aperture = aperture.map(|special| code.snapshot(Arg::host(Location::Special(special), 2)));
            let (values, tuples) = (vec![None; block.nodes.len()], Vec::new());
            let mut lowering =
                Lowering { code, block, values, tuples, saved_exec: None, aperture, needs_all_lanes: false };
            lowering.run(&instruction, in_all_lanes).map(|()| lowering.needs_all_lanes)
        };
        // Where the IR says what the mode does, the host's float instructions must not do it too.
        let is_exact = code.needs_real_mode(&instruction) && patterns::follows_mode(code.rules, block);
        if is_exact { code.in_exact_mode(run) } else { run(code) }
    };
    let mut in_all_lanes = false;
    for (_, block) in &versions.blocks {
        code.restart();
        in_all_lanes |= run(code, block, false)? || code.reads_first_lane;
    }
    if let ([_], false) = (&versions.blocks[..], in_all_lanes) {
        return Ok(());
    }
    code.restart();
    let lower = |code: &mut Code, place: usize| run(code, &versions.blocks[place].1, in_all_lanes).map(drop);
    if versions.blocks.len() == 1 { lower(code, 0) } else { versions.choose(code, lower) }
}

fn without_aperture(instruction: &Instruction) -> Result<(Instruction, Option<Special>)> {
    use Special::{PrivateBase, PrivateLimit, SharedBase, SharedLimit};
    let (mut changed, mut found) = (*instruction, None);
    for (role, operand) in instruction.operands() {
        let Location::Special(special @ (SharedBase | SharedLimit | PrivateBase | PrivateLimit)) =
            operand.location
        else {
            continue;
        };
        if found.replace(special).is_some_and(|other| other != special) || instruction.dual().is_some() {
            return Err("it reads apertures in a way that cannot be lowered".into());
        }
        changed = changed
            .edit()
            .operand(role, Location::Ttmp(APERTURE))
            .build()
            .map_err(|error| error.to_string())?;
    }
    Ok((changed, found))
}

impl Lowering<'_, '_> {
    fn run(&mut self, instruction: &Instruction, in_all_lanes: bool) -> Result<()> {
        let (block, live) = (self.block, self.block.live_nodes());
        if let Some(read) = block
            .values()
            .find(|&value| live[value.index()] && block.node(value).op == Op::Read(Scalar::SCC.into()))
        {
            self.values[read.index()] = Some(self.code.flag());
        }
        let effects: Vec<Value> = block.values().filter(|&value| block.node(value).has_effects()).collect();
        if let [only] = effects[..]
            && let Op::Memory(access) = block.node(only).op
            && let Some(name) = memory::namesake(self.code, instruction, access)
        {
            let address = self.values_of(&block.node(only).args[1..=access.space.address_arguments()]);
            return memory::reissue(self.code, instruction, name, access, &address);
        }
        let exec = self.code.exec();
        if in_all_lanes {
            self.saved_exec = Some(self.code.snapshot(exec));
            self.code.copy(exec, Arg::constant(u64::MAX, exec.dwords));
        }
        for effect in effects {
            let results = self.effect(effect)?;
            self.tuples.push((effect, results));
        }
        let (mut everywhere, mut others, mut scc) = (Vec::new(), Vec::new(), None);
        for write in block.writes.iter().filter(|write| write.register != Scalar::MODE.into()) {
            let (to, value) = (Arg::guest(write.register), self.value(write.value));
            match write.register {
                Register::Scalar(Scalar::SCC) => scc = Some(value),
                Register::Scalar(_) => others.push((to, self.code.uniform(value))),
                Register::Vector(_) if write.lanes == Lanes::All => {
                    everywhere.push((to, self.code.word(value)))
                }
                Register::Vector(_) => others.push((to, self.code.word(value))),
            }
        }
        self.needs_all_lanes |= !everywhere.is_empty();
        scc.into_iter().for_each(|condition| self.code.set_scc(condition));
        self.code.assign(everywhere);
        self.saved_exec.into_iter().for_each(|saved| self.code.copy(exec, saved));
        self.code.assign(others);
        Ok(())
    }

    fn values_of(&mut self, values: &[Value]) -> Vec<Val> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn value(&mut self, value: Value) -> Val {
        if let Some(known) = self.values[value.index()] {
            return known;
        }
        let result = self.fused(value).unwrap_or_else(|| self.plain(value));
        self.values[value.index()] = Some(result);
        result
    }

    fn plain(&mut self, value: Value) -> Val {
        let node = self.block.node(value);
        if let Op::Result(index) = node.op {
            let tuple =
                self.tuples.iter().find(|tuple| tuple.0 == node.args[0]).expect("effects come in order");
            return tuple.1[usize::from(index)];
        }
        let args = self.values_of(&node.args);
        let code = &mut *self.code;
        match node.op {
            Op::Constant(bits) => Val::constant(node.ty, bits),
            Op::Lanes(ref table) => code.table(table),
            Op::Read(register) => self.read(register).into(),
            Op::Pure(op) => code.pure(op, &args),
            Op::Pack => Val::Pair([code.word(args[0]), code.word(args[1])]),
            Op::Low => code.halves(args[0])[0].into(),
            Op::High => code.halves(args[0])[1].into(),
            Op::Ballot => {
                let mask = code.lane_mask(args[0]);
                code.guest_mask(mask)
            }
            Op::FromMask => Val::Mask(code.uniform(args[0])),
            Op::ReadLane => {
                self.needs_all_lanes |= !matches!(self.block.node(node.args[0]).op, Op::Read(_));
                let (value, lane) = (
                    code.word(args[0]),
                    code.apply(rj_lane::ops::PureOp::And, args[1], code.rules.wave.lanes() as u32 - 1),
                );
                let lane = code.uniform(lane);
                if value.is_vector() { code.compute("v_readlane_b32", 1, &[value, lane], &[]) } else { value }
                    .into()
            }
            Op::Permute => {
                self.needs_all_lanes = true;
                let lane = code.wrapped(args[1], 1);
                code.permute(args[0], lane)
            }
            Op::Memory(_) | Op::Helper(_) | Op::Result(_) => unreachable!("a tuple is no operand"),
        }
    }

    fn read(&self, register: Register) -> Arg {
        let Register::Scalar(scalar) = register else { return Arg::guest(register) };
        let among = |first: Scalar, home: Option<Arg>| {
            let dword = scalar.index().checked_sub(first.index())?;
            home.filter(|home| dword < home.dwords.into()).map(|home| home.dword(dword as u8))
        };
        let exec = self.saved_exec.map(|saved| saved.part(0, self.code.guest_exec().dwords));
        among(Scalar::EXEC_LO, exec)
            .or(among(Scalar::ttmp(APERTURE), self.aperture))
            .unwrap_or(Arg::guest(register))
    }
}
