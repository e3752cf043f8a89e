//! Finds the code that one entry reaches without calling.

use std::collections::BTreeMap;

use rj_code::{CodeObject, SymbolKind};
use rj_isa::{Format, Location, Role, Target, WaveSize};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{FlowError, Placed};
use crate::effects::Flow;
use crate::sweep::{Stretch, StretchKind};
use crate::{Addressing, Op, OpCache, pc_relative};

/// How many bytes after a read of the program counter are searched for its uses.
const WINDOW: usize = 256;
/// Transfers that keep addresses where we do not follow them.
const UNFOLLOWED: [&str; 6] =
    ["s_cbranch_i_fork", "s_cbranch_g_fork", "s_cbranch_join", "s_rfe_b64", "s_rfe_i64", "s_rfe_restore_b64"];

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

pub(super) struct Traced {
    /// In the order of their addresses.
    pub code: Vec<Placed>,
    /// The addresses at which blocks must start.
    pub leaders: FxHashSet<u64>,
    pub aims: BTreeMap<u64, Aim>,
    /// By the address of a jump or call through registers, the read that gave their value.
    pub sources: FxHashMap<u64, u64>,
    /// The targets of `s_call`.
    pub calls: Vec<u64>,
}

pub(super) struct Tracer<'a> {
    pub object: &'a CodeObject<'a>,
    pub target: Target,
    pub cache: &'a mut OpCache,
    /// Each function's name and size, by its address.
    pub functions: FxHashMap<u64, (&'a str, u64)>,
    /// By section and dword, the number of the last trace that passed.
    visits: Vec<Vec<u32>>,
    traces: u32,
}

impl<'a> Tracer<'a> {
    pub fn new(object: &'a CodeObject<'a>, target: Target, cache: &'a mut OpCache) -> Self {
        let symbols = object
            .symbols
            .iter()
            .filter(|symbol| symbol.kind == SymbolKind::Function && symbol.section.is_some());
        let functions = symbols.map(|symbol| (symbol.address, (symbol.name, symbol.size))).collect();
        let dwords =
            |section: &rj_code::Section| if section.is_executable { section.bytes.len() / 4 } else { 0 };
        let visits = object.sections.iter().map(|section| vec![0; dwords(section)]).collect();
        Self { object, target, cache, functions, visits, traces: 0 }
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

    pub fn trace(&mut self, entries: &[u64], wave: WaveSize) -> Result<Traced, FlowError> {
        self.traces += 1;
        let index = self.code_section(entries[0]).ok_or(FlowError::Stray(entries[0]))?;
        let section = &self.object.sections[index];
        // A call that does not return may be a function's last instruction.
        let end = self
            .functions
            .get(&entries[0])
            .filter(|function| function.1 > 0)
            .map(|function| entries[0].saturating_add(function.1));
        let mut traced = Traced {
            code: Vec::new(),
            leaders: entries.iter().copied().collect(),
            aims: BTreeMap::new(),
            sources: FxHashMap::default(),
            calls: Vec::new(),
        };
        let mut pending = entries.to_vec();
        while let Some(mut address) = pending.pop() {
            loop {
                let offset = address.wrapping_sub(section.address) as usize;
                let visit = self.visits[index].get_mut(offset / 4).filter(|_| offset.is_multiple_of(4));
                if std::mem::replace(visit.ok_or(FlowError::Stray(address))?, self.traces) == self.traces {
                    break;
                }
                let bytes = &section.bytes[offset..];
                let op = self.cache.decode(self.target, wave, Addressing::default(), bytes);
                let placed =
                    Placed { address, op: op.map_err(|error| FlowError::Undecodable { address, error })? };
                let (flow, next) = (placed.op.flow, placed.end());
                let mut reached = None;
                if matches!(placed.op.instruction.format(), Format::Sop1 | Format::Sop2 | Format::Sopk) {
                    if UNFOLLOWED.contains(&placed.op.name()) {
                        return Err(unresolved(&placed));
                    } else if flow == Flow::Next && placed.op.name().contains("pc_") {
                        reached = self.follow_pc(&placed, bytes, &mut traced);
                    }
                }
                match flow {
                    Flow::Jump(distance) | Flow::Branch(distance) => {
                        reached = Some(address.wrapping_add_signed(distance))
                    }
                    Flow::Call(Some(distance)) => traced.calls.push(address.wrapping_add_signed(distance)),
                    _ => {}
                }
                pending.extend(reached.filter(|&reached| traced.leaders.insert(reached)));
                traced.code.push(placed);
                if !matches!(flow, Flow::Next | Flow::Branch(_) | Flow::Call(_)) || Some(next) == end {
                    break;
                }
                address = next;
            }
        }
        traced.code.sort_by_key(|placed| placed.address);
        match traced.code.windows(2).find(|pair| pair[0].end() > pair[1].address) {
            Some(overlap) => Err(FlowError::Stray(overlap[1].address)),
            None => Ok(traced),
        }
    }

    /// Records what `read` becomes, if it is a read of the program counter. Gives the target of a long branch.
    fn follow_pc(&mut self, read: &Placed, bytes: &[u8], traced: &mut Traced) -> Option<u64> {
        let wave = read.op.instruction.wave_size();
        let bytes = &bytes[..bytes.len().min(WINDOW)];
        let window = Stretch { name: "", kind: StretchKind::Function, address: read.address, bytes, wave };
        let items: Vec<_> = window
            .items(self.target, wave)
            .take(pc_relative::WINDOW)
            .take_while(|item| item.instruction.is_some())
            .collect();
        if !pc_relative::reads_pc(&items[0]) {
            return None;
        }
        let ops: Vec<_> = items
            .iter()
            .map_while(|item| {
                Some(Placed {
                    address: item.address,
                    op: self.cache.get(item.instruction.as_ref()?, Addressing::default()),
                })
            })
            .collect();
        let transfers = transfers_through(&ops);
        let aim = match pc_relative::destination(&items, 0) {
            None => Aim::Unknown,
            Some(address) if self.code_section(address).is_none() => Aim::Data,
            Some(address) => {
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
