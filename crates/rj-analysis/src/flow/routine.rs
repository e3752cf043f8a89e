//! Finds the code that one entry reaches without calling.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use rj_code::{CodeObject, SymbolKind};
use rj_isa::{Format, Location, Role, Target, WaveSize};
use rustc_hash::FxHashMap;

use super::{FlowError, Placed};
use crate::effects::Flow;
use crate::sweep::Item;
use crate::{Addressing, Op, OpCache, RegisterSet, pc_relative};

/// How many bytes after a read of the program counter are searched for its uses.
const WINDOW: usize = 256;
/// Transfers that keep addresses where we do not follow them.
const UNFOLLOWED: [&str; 6] =
    ["s_cbranch_i_fork", "s_cbranch_g_fork", "s_cbranch_join", "s_rfe_b64", "s_rfe_i64", "s_rfe_restore_b64"];

/// Whether the tracer must look closer at a scalar instruction.
pub(crate) fn handles_pc(name: &str) -> bool {
    name.ends_with("64") && name.contains("pc_") || UNFOLLOWED.contains(&name)
}

/// What a read of the program counter becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Aim {
    /// Code of the same routine.
    Local(u64),
    /// Another routine, or something else among the code.
    Foreign(u64),
    Data,
    Unknown,
}

#[derive(Default)]
pub(super) struct Traced {
    /// In the order of their addresses.
    pub code: Vec<Placed>,
    /// The addresses at which blocks must start, in order. The last may lie beyond the code.
    pub leaders: Vec<u64>,
    /// Its jumps and calls through registers.
    pub transfers: Vec<Placed>,
    pub aims: BTreeMap<u64, Aim>,
    /// By the address of a jump or call through registers, the read that gave their value.
    pub sources: FxHashMap<u64, u64>,
    /// The targets of `s_call`.
    pub calls: Vec<u64>,
    /// Where each of its [subroutines](super::Graph::subroutines) starts and returns, with the pair that it returns through.
    pub subroutines: BTreeMap<u64, (u64, Option<Location>)>,
    pub changes_addressing: bool,
}

pub(super) struct Tracer<'a> {
    pub object: &'a CodeObject<'a>,
    pub target: Target,
    /// Each function's name and size, by its address.
    pub functions: FxHashMap<u64, (&'a str, u64)>,
}

impl<'a> Tracer<'a> {
    pub fn new(object: &'a CodeObject<'a>, target: Target) -> Self {
        let symbols = object
            .symbols
            .iter()
            .filter(|symbol| symbol.kind == SymbolKind::Function && symbol.section.is_some());
        let functions = symbols.map(|symbol| (symbol.address, (symbol.name, symbol.size))).collect();
        Self { object, target, functions }
    }

    pub fn is_rewritten(&self) -> bool {
        self.object.section(rj_code::Origin::SECTION).is_some()
    }

    /// The section of an address that could be that of an instruction.
    pub fn code_section(&self, address: u64) -> Option<usize> {
        let index =
            self.object.section_at(address).filter(|&index| self.object.sections[index].is_executable)?;
        let symbols = self.object.symbols_in(index);
        let nearest = symbols[..symbols.partition_point(|symbol| symbol.address <= address)].last();
        let is_data = nearest.is_some_and(|symbol| {
            symbol.kind == SymbolKind::Object && address - symbol.address < symbol.size
        });
        (address.is_multiple_of(4) && !is_data).then_some(index)
    }

    pub fn trace(&self, entries: &[u64], wave: WaveSize, cache: &mut OpCache) -> Result<Traced, FlowError> {
        let index = self.code_section(entries[0]).ok_or(FlowError::Stray(entries[0]))?;
        let section = &self.object.sections[index];
        // A call that does not return may be a function's last instruction.
        let end = self
            .functions
            .get(&entries[0])
            .filter(|function| function.1 > 0)
            .map(|function| entries[0].saturating_add(function.1));
        let mut traced = Traced { leaders: entries.to_vec(), ..Traced::default() };
        let size = end.map_or(0, |end| end - entries[0]).min(section.bytes.len() as u64);
        traced.code.reserve(size as usize / 4);
        let (mut pending, mut runs) = (entries.to_vec(), Vec::new());
        let (root, mut looks) = (cache.root(self.target, wave, Addressing::default()), Vec::new());
        // By where each run of instructions starts, where it ends.
        let mut covered = BTreeMap::<u64, u64>::new();
        while let Some(start) = pending.pop() {
            if covered.range(..=start).next_back().is_some_and(|run| start < *run.1) {
                continue;
            }
            let limits = covered
                .range(start..)
                .next()
                .map(|run| *run.0)
                .into_iter()
                .chain(end.filter(|&end| end > start));
            let limit = limits.min().unwrap_or(u64::MAX);
            let (first, mut address, mut goes_on) = (traced.code.len(), start, true);
            while goes_on {
                let offset = address.wrapping_sub(section.address) as usize;
                if !offset.is_multiple_of(4) || offset >= section.bytes.len() / 4 * 4 {
                    return Err(FlowError::Stray(address));
                }
                looks.clear();
                let take = |op: &Rc<Op>, size: usize| {
                    traced.code.push(Placed { address, op: op.clone() });
                    address += size as u64;
                    goes_on = address < limit;
                    if !matches!(op.flow, Flow::Next) | op.handles_pc | op.changes_addressing {
                        looks.push(traced.code.len() - 1);
                        goes_on &= matches!(op.flow, Flow::Next | Flow::Branch(_) | Flow::Call(_));
                    }
                    goes_on
                };
                let decoded = cache.decode_some(root, &section.bytes[offset..], take);
                for &index in &looks {
                    let placed = traced.code[index].clone();
                    traced.changes_addressing |= placed.op.changes_addressing;
                    let bytes = &section.bytes[(placed.address - section.address) as usize..];
                    let reached = self.follow(&placed, bytes, &mut traced, cache)?;
                    pending.extend(reached.filter(|target| !(start..address).contains(target)));
                    traced.leaders.extend(reached);
                }
                decoded.map_err(|error| FlowError::Undecodable { address, error })?;
            }
            covered.insert(start, address);
            runs.push(first..traced.code.len());
        }
        traced.leaders.sort_unstable();
        put_in_order(&mut traced.code, runs).map(|()| traced)
    }

    /// Records what an instruction does with the program counter. Gives the code of this routine that it leads to.
    #[inline(never)]
    fn follow(
        &self,
        placed: &Placed,
        bytes: &[u8],
        traced: &mut Traced,
        cache: &mut OpCache,
    ) -> Result<Option<u64>, FlowError> {
        if placed.op.handles_pc && UNFOLLOWED.contains(&placed.op.name()) {
            return Err(unresolved(placed));
        }
        let at = |distance| placed.address.wrapping_add_signed(distance);
        traced.leaders.extend((placed.op.flow != Flow::Next).then(|| placed.end()));
        match placed.op.flow {
            Flow::Next if !placed.op.handles_pc => {}
            Flow::Next => return Ok(self.follow_pc(placed, bytes, traced, cache)),
            Flow::Jump(distance) | Flow::Branch(distance) => return Ok(Some(at(distance))),
            Flow::Call(Some(distance)) => {
                let (start, pair) = (at(distance), location(&placed.op, Role::Dst));
                match traced
                    .subroutines
                    .get(&start)
                    .copied()
                    .or_else(|| self.subroutine(placed, start, cache))
                {
                    Some(found) if found.1 == pair && start < placed.address => {
                        return Ok(traced.subroutines.insert(start, found).is_none().then_some(start));
                    }
                    Some(_) if traced.subroutines.contains_key(&start) => return Err(unresolved(placed)),
                    _ => traced.calls.push(start),
                }
            }
            Flow::Indirect if traced.subroutines.values().any(|found| found.0 == placed.address) => {}
            Flow::Call(None) | Flow::Indirect => traced.transfers.push(placed.clone()),
            Flow::End | Flow::Stop => {}
        }
        Ok(None)
    }

    /// Where the code from `start` returns and through what, if it runs straight there in a file that we have written.
    fn subroutine(&self, call: &Placed, start: u64, cache: &mut OpCache) -> Option<(u64, Option<Location>)> {
        (self.is_rewritten() && !self.functions.contains_key(&start)).then_some(())?;
        let section =
            self.code_section(start).filter(|&section| Some(section) == self.code_section(call.address))?;
        let (bytes, mut offset) = (self.object.sections[section].bytes_from(start)?, 0);
        let root = cache.root(self.target, call.op.instruction.wave_size(), Addressing::default());
        let mut pair = RegisterSet::default();
        pair.add(&call.op.uses().writes);
        loop {
            let op = cache.decode_in(root, &bytes[offset..]).ok()?;
            match op.flow {
                Flow::Indirect => return Some((start + offset as u64, location(&op, Role::Src0))),
                Flow::Next if !pair.meets(&op.uses().writes) => offset += op.instruction.size(),
                _ => return None,
            }
        }
    }

    /// Records what `read` becomes, if it is a read of the program counter. Gives the target of a long branch.
    fn follow_pc(
        &self,
        read: &Placed,
        bytes: &[u8],
        traced: &mut Traced,
        cache: &mut OpCache,
    ) -> Option<u64> {
        let (wave, bytes) = (read.op.instruction.wave_size(), &bytes[..bytes.len().min(WINDOW)]);
        let item = |placed: &Placed| Item {
            address: placed.address,
            bytes: &bytes[(placed.address - read.address) as usize..][..placed.op.instruction.size()],
            instruction: Some(placed.op.instruction),
        };
        if !pc_relative::reads_pc(&item(read)) {
            return None;
        }
        let (root, mut offset) = (cache.root(self.target, wave, Addressing::default()), 0);
        let mut window = std::iter::from_fn(|| {
            let op = cache.decode_in(root, &bytes[offset..]).ok()?;
            let address = read.address + offset as u64;
            offset += op.instruction.size();
            Some(Placed { address, op })
        })
        .take(pc_relative::WINDOW);

        // The address is complete at the last scalar instruction to touch its low half, before that is given up.
        let low = read.op.effects().writes.first().map(|write| write.register);
        let (mut ops, mut complete) = (Vec::with_capacity(pc_relative::WINDOW), 1);
        ops.extend(window.next());
        for placed in window.by_ref() {
            let (op, uses) = (&placed.op, placed.op.uses());
            let is_step = op.instruction.format() < Format::Smem && low.is_some_and(|low| uses.touches(low));
            let is_lost =
                low.is_some_and(|low| uses.kills.contains(low)) && !pc_relative::is_step(&op.instruction);
            ops.push(placed);
            if is_lost {
                break;
            } else if is_step {
                complete = ops.len();
            }
        }
        let aim = match pc_relative::destination(&Vec::from_iter(ops[..complete].iter().map(item)), 0) {
            None => Aim::Unknown,
            Some((address, _)) if self.code_section(address).is_none() => Aim::Data,
            // Added code may hide a step that the original shows.
            Some((address, true)) if self.is_rewritten() => Aim::Foreign(address),
            Some((_, true)) => Aim::Unknown,
            Some((address, false)) => {
                ops.extend(window);
                let transfers = transfers_through(&ops);
                traced.sources.extend(transfers.iter().map(|transfer| (transfer.address, read.address)));
                let jumps = transfers.iter().any(|transfer| transfer.op.flow == Flow::Indirect);
                if jumps && !self.functions.contains_key(&address) {
                    Aim::Local(address)
                } else {
                    Aim::Foreign(address)
                }
            }
        };
        traced.aims.insert(read.address, aim);
        if let Aim::Local(address) = aim { Some(address) } else { None }
    }
}

/// Sorts code that is made of runs of consecutive instructions, none of which may overlap.
fn put_in_order(code: &mut Vec<Placed>, mut runs: Vec<Range<usize>>) -> Result<(), FlowError> {
    let is_in_order = runs.is_sorted_by_key(|run| code[run.start].address);
    runs.sort_unstable_by_key(|run| code[run.start].address);
    if let Some(pair) = runs.windows(2).find(|pair| code[pair[0].end - 1].end() > code[pair[1].start].address)
    {
        return Err(FlowError::Stray(code[pair[1].start].address));
    }
    if !is_in_order {
        // From the end, so that each run is cut off the traced code without moving the rest.
        let mut by_place = Vec::from_iter(runs.iter().cloned().zip(0..));
        by_place.sort_unstable_by_key(|run| std::cmp::Reverse(run.0.start));
        let (mut pieces, length) = (vec![Vec::new(); runs.len()], code.len());
        by_place.into_iter().for_each(|(run, rank)| pieces[rank] = code.split_off(run.start));
        code.reserve(length);
        pieces.iter_mut().for_each(|piece| code.append(piece));
    }
    Ok(())
}

pub(super) fn unresolved(placed: &Placed) -> FlowError {
    FlowError::Unresolved { address: placed.address, instruction: placed.op.instruction.to_string() }
}

pub(super) fn location(op: &Op, role: Role) -> Option<Location> {
    Some(op.instruction.operand(role)?.location)
}

/// The jumps and calls, in a window of code, to the address that its first instruction begins to compute.
fn transfers_through(window: &[Placed]) -> Vec<&Placed> {
    let pair = location(&window[0].op, Role::Dst);
    let halves = &window[0].op.effects().writes;
    let (mut transfers, mut branches, mut holds) = (Vec::new(), Vec::new(), true);
    for placed in &window[1..] {
        holds |= branches.contains(&placed.address);
        if !holds {
            continue;
        }
        match placed.op.flow {
            Flow::Next => {
                let changes = halves.iter().any(|half| placed.op.uses().writes.contains(half.register));
                holds = !changes || pc_relative::is_step(&placed.op.instruction);
            }
            Flow::Branch(distance) => branches.push(placed.address.wrapping_add_signed(distance)),
            flow => {
                holds = false;
                if matches!(flow, Flow::Indirect | Flow::Call(None))
                    && location(&placed.op, Role::Src0) == pair
                {
                    transfers.push(placed);
                }
            }
        }
    }
    transfers
}
