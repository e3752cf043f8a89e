//! Recognises the loads that are meant to see other waves' stores, though their encoding may not say so.
//!
//! An atomic load of LDS compiles to a plain one, as does the first guess of a compare-and-swap loop. Only
//! the code that follows tells them from a load that races.

use std::ops::Deref;

use rj_isa::{Field, Format, Role};
use rj_lane::ir::{Register, Scalar};
use rustc_hash::FxHashSet;

use crate::effects::{Flow, MemoryKind, MemorySpace, RegisterUse};
use crate::flow::{Graph, Placed};
use crate::{Effects, RegisterSet};

/// How many instructions after a load are looked at. Loops that wait are short.
pub const HORIZON: usize = 96;

/// Whether the load or atomic at `pc` waits for a value or guesses one. That is so if
/// - a loop with no store or barrier repeats it at one address, and its value decides whether;
/// - it is the first round of such a loop, which the compiler has moved before it; or
/// - its value goes unchanged into the compare-and-swap of a loop.
///
/// `fetch` gives the instruction at an address.
pub fn polls<E: Deref<Target = Effects>>(pc: u64, fetch: &mut impl FnMut(u64) -> Option<E>) -> bool {
    let Some(onward) = Onward::from(pc, fetch) else { return false };
    if onward.repeats_until_changed() {
        return true;
    }
    let load = &*onward.nodes[0].effects;
    let is_twin = |other: &Effects| {
        let key = |it: &Effects| (it.instruction.name(), it.instruction.field(Field::Offset));
        key(other) == key(load)
    };
    let mut find = |wanted: &dyn Fn(&Effects) -> bool| {
        let index = (1..onward.nodes.len()).find(|&index| wanted(&onward.nodes[index].effects))?;
        Some((onward.path_to(index), Onward::from(onward.nodes[index].pc, fetch)?))
    };
    find(&is_twin).is_some_and(|(path, twin)| {
        let mut decides = false;
        follow(load, &path, |_| true, |it, is_fed| decides |= is_fed && matches!(it.flow, Flow::Branch(_)));
        decides && twin.repeats_until_changed()
    }) || find(&compares_and_swaps).is_some_and(|(path, swap)| {
        let mut feeds = false;
        follow(load, &path, only_moves, |_, is_fed| feeds = is_fed);
        feeds && !swap.cycle().is_empty()
    })
}

/// Tells at little cost that most loads of a graph are no polls: they do not come soon to a loop that could wait.
pub struct Candidates<'a> {
    graph: &'a Graph,
    /// For each block, how many instructions lie between its end and such a loop, up to [`Self::FAR`].
    distances: Vec<usize>,
}

impl<'a> Candidates<'a> {
    /// Beyond the way to a second load, and then round its loop.
    const FAR: usize = 2 * HORIZON + 2;

    pub fn of(graph: &'a Graph) -> Self {
        let is_quiet = |block: usize| graph.code(block).len() < Self::FAR && is_quiet(graph.code(block));
        let mut distances = vec![Self::FAR; graph.blocks.len()];
        // Every loop has an edge back.
        let goes_back =
            |&block: &usize| graph.blocks[block].target.is_some_and(|to| to <= block && is_quiet(to));
        let mut pending =
            Vec::from_iter((0..graph.blocks.len()).filter(goes_back).filter(|&block| is_quiet(block)));
        pending.iter().for_each(|&block| distances[block] = 0);
        let predecessors = if pending.is_empty() { Vec::new() } else { graph.predecessors() };
        while let Some(block) = pending.pop() {
            let distance = distances[block] + graph.code(block).len();
            for &before in &predecessors[block] {
                if distance < distances[before] {
                    distances[before] = distance;
                    pending.extend(is_quiet(before).then_some(before));
                }
            }
        }
        Self { graph, distances }
    }

    /// Whether [`polls`] may hold for the instruction with this index, in this block.
    pub fn holds(&self, block: usize, index: usize) -> bool {
        let rest = &self.graph.instructions[index + 1..self.graph.blocks[block].instructions.end];
        rest.len() <= HORIZON && rest.len() + self.distances[block] < Self::FAR && is_quiet(rest)
    }
}

fn is_quiet(code: &[Placed]) -> bool {
    // Only a store through a buffer needs its own registers looked at, to tell whether it is a spill.
    !code.iter().any(|placed| {
        let is_buffer = placed.op.instruction.format() == Format::Buffer;
        ends_search(if is_buffer { placed.op.effects() } else { placed.op.shape() })
    })
}

fn ends_search(effects: &Effects) -> bool {
    let stores = effects.memory.iter().any(|used| used.kind == MemoryKind::Store);
    effects.barrier.is_some() || stores && !is_spill(effects, MemoryKind::Store)
}

fn compares_and_swaps(effects: &Effects) -> bool {
    ["cmpswap", "cmpst"].iter().any(|part| effects.instruction.name().contains(part))
}

fn only_moves(effects: &Effects) -> bool {
    ["_mov_", "lane_"].iter().any(|part| effects.instruction.name().contains(part))
}

/// Unoptimised code keeps its values in scratch memory, which older targets reach as a buffer.
pub fn is_spill(effects: &Effects, kind: MemoryKind) -> bool {
    let is_stack =
        |read: &RegisterUse| read.role == Some(Role::Resource) && read.register == Scalar::sgpr(0).into();
    let is_frame =
        || effects.reads.iter().any(is_stack) && effects.instruction.operand(Role::Address).is_none();
    effects.memory.iter().any(|used| used.kind == kind && (used.space == MemorySpace::Scratch || is_frame()))
}

/// EXEC masks a vector instruction, but is none of its values.
fn inputs(effects: &Effects) -> impl Iterator<Item = &RegisterUse> {
    let is_vector = !effects.instruction.name().starts_with("s_");
    let is_exec = |register| [Scalar::EXEC_LO, Scalar::EXEC_HI].map(Register::from).contains(&register);
    effects.reads.iter().filter(move |read| !(is_vector && read.role.is_none() && is_exec(read.register)))
}

fn is_address(read: &RegisterUse) -> bool {
    matches!(read.role, Some(Role::Address | Role::Base | Role::ScalarOffset | Role::Resource))
}

fn assign(set: &mut RegisterSet, effects: &Effects, is_member: bool) {
    for write in &effects.writes {
        match is_member {
            true => set.insert(write.register),
            false if write.kills(true) => set.remove(write.register),
            false => {}
        }
    }
}

/// Follows a load's value along `path`, through spills and the instructions that `pass` it on, and tells
/// `each` whether an instruction takes it as data.
fn follow(
    load: &Effects,
    path: &[&Effects],
    pass: impl Fn(&Effects) -> bool,
    mut each: impl FnMut(&Effects, bool),
) {
    let (mut holders, mut is_spilled) = (RegisterSet::default(), false);
    assign(&mut holders, load, true);
    for effects in path {
        let is_fed = inputs(effects).any(|read| !is_address(read) && holders.contains(read.register));
        each(effects, is_fed);
        is_spilled |= is_fed && is_spill(effects, MemoryKind::Store);
        assign(
            &mut holders,
            effects,
            is_fed && pass(effects) || is_spilled && is_spill(effects, MemoryKind::Load),
        );
    }
}

struct Node<E> {
    pc: u64,
    effects: E,
    /// The node that the search came from.
    parent: usize,
}

impl<E: Deref<Target = Effects>> Node<E> {
    fn successors(&self) -> [Option<u64>; 2] {
        let next = self.pc + self.effects.instruction.size() as u64;
        match self.effects.flow {
            Flow::Next => [Some(next), None],
            Flow::Jump(distance) => [Some(self.pc.wrapping_add_signed(distance)), None],
            Flow::Branch(distance) => [Some(next), Some(self.pc.wrapping_add_signed(distance))],
            _ => [None; 2],
        }
    }
}

/// The first node is a load, and the others are what it reaches with no store or barrier on the way.
struct Onward<E> {
    nodes: Vec<Node<E>>,
}

impl<E: Deref<Target = Effects>> Onward<E> {
    fn from(pc: u64, fetch: &mut impl FnMut(u64) -> Option<E>) -> Option<Self> {
        let effects = fetch(pc).filter(|load| !load.memory.is_empty() && !load.writes.is_empty())?;
        let mut nodes = vec![Node { pc, effects, parent: 0 }];
        // Until a branch, each instruction is new.
        let (mut has_branched, mut seen) = (false, FxHashSet::default());
        for parent in 0..HORIZON {
            let Some(node) = nodes.get(parent) else { break };
            let successors = node.successors();
            if node.effects.flow != Flow::Next && !std::mem::replace(&mut has_branched, true) {
                seen.extend(nodes.iter().map(|node| node.pc));
            }
            for pc in successors.into_iter().flatten() {
                if !has_branched || seen.insert(pc) {
                    nodes.extend(fetch(pc).filter(|it| !ends_search(it)).map(|effects| Node {
                        pc,
                        effects,
                        parent,
                    }));
                }
            }
        }
        Some(Self { nodes })
    }

    /// From after the load, to the node at `index`.
    fn path_to(&self, index: usize) -> Vec<&Effects> {
        let back = std::iter::successors(Some(index), |&index| Some(self.nodes[index].parent));
        let mut path: Vec<_> =
            back.take_while(|&index| index != 0).map(|it| &*self.nodes[it].effects).collect();
        path.reverse();
        path
    }

    /// The nodes that lead back to the load, in the order of their addresses from it.
    fn cycle(&self) -> Vec<&Node<E>> {
        let (mut cycle, mut targets) = (Vec::<&Node<E>>::new(), vec![self.nodes[0].pc]);
        while let Some(target) = targets.pop() {
            for node in self.nodes.iter().filter(|node| node.successors().contains(&Some(target))) {
                if !cycle.iter().any(|known| known.pc == node.pc) {
                    cycle.push(node);
                    targets.push(node.pc);
                }
            }
        }
        cycle.sort_by_key(|node| node.pc.wrapping_sub(self.nodes[0].pc));
        cycle
    }

    fn repeats_until_changed(&self) -> bool {
        let cycle = self.cycle();
        let Some((load, rest)) = cycle.split_first() else { return false };
        let mut varying: RegisterSet =
            cycle.iter().flat_map(|node| &node.effects.writes).map(|it| it.register).collect();
        // Twice, so that a constant that is set up again in each round stops counting.
        for effects in cycle.iter().chain(&cycle).map(|node| &*node.effects) {
            let varies =
                !effects.counts.is_empty() || inputs(effects).any(|read| varying.contains(read.register));
            assign(&mut varying, effects, varies);
        }
        if load.effects.reads.iter().any(|read| is_address(read) && varying.contains(read.register)) {
            return false;
        }
        let is_inside = |pc: &u64| cycle.iter().any(|node| node.pc == *pc);
        let mut exits = rest.iter().map(|node| !node.successors().iter().flatten().all(is_inside));
        let (path, mut decides) = (Vec::from_iter(rest.iter().map(|node| &*node.effects)), false);
        follow(&load.effects, &path, |_| true, |_, is_fed| decides |= exits.next() == Some(true) && is_fed);
        decides
    }
}
