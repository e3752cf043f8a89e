//! Groups kernels by the functions that they share, and joins each group's code in one graph.

use std::collections::BTreeMap;
use std::ops::Range;

use rj_code::{CodeObject, RelocationKind};
use rj_isa::{Feature, Location, Role, Target, WaveSize};
use rustc_hash::FxHashMap;

use super::routine::{Aim, Traced, Tracer, location, unresolved};
use super::{Block, FlowError, Graph, Placed, addressing};
use crate::OpCache;
use crate::effects::Flow;

/// Where the calling convention keeps the return address.
const RETURN_ADDRESS: Location = Location::Sgpr(30);

/// Kernels that may share code, with all that they can reach.
pub struct Unit {
    pub wave: WaveSize,
    pub graph: Graph,
    pub kernels: Vec<Kernel>,
    /// The kernels' own come first, in the same order.
    pub routines: Vec<Routine>,
    /// By the index of the instruction.
    pub pc_reads: BTreeMap<usize, PcRead>,
}

impl Unit {
    /// What the instruction with this index reads the program counter for, if it does.
    #[inline]
    pub fn pc_read(&self, index: usize) -> Option<PcRead> {
        self.graph.instructions[index].op.handles_pc.then(|| self.pc_reads.get(&index).copied())?
    }
}

pub struct Kernel {
    /// Its place in [`CodeObject::kernels`].
    pub index: usize,
    /// Its first block, then the one at which firmware that preloads arguments enters.
    pub entries: Vec<usize>,
}

/// The code that one entry reaches without calling. Code that two entries reach is in both.
pub struct Routine {
    pub name: String,
    pub address: u64,
    pub entry: usize,
    pub blocks: Range<usize>,
    /// The kernels that can reach it, by their places in [`Unit::kernels`].
    pub kernels: Vec<usize>,
}

/// What a read of the program counter is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PcRead {
    /// To reach the start of this block.
    Code(usize),
    Data,
}

/// Kernels whose code cannot be followed, by their places in [`CodeObject::kernels`].
pub struct Refused {
    pub kernels: Vec<usize>,
    pub error: FlowError,
}

struct Found {
    entries: Vec<u64>,
    wave: WaveSize,
    traced: Result<Traced, FlowError>,
    /// The routines that it calls, or whose address it takes.
    links: Vec<usize>,
    /// It calls or jumps through an address that is not known.
    is_open: bool,
    /// It never runs: see [`Units::where_refused_kernels_trap`].
    is_lost: bool,
}

impl Found {
    fn stands_alone(&self) -> bool {
        !self.is_open && self.links.is_empty()
    }
}

/// Every kernel of `object` is in one of the results, which are in the order of their first kernels.
pub fn units(object: &CodeObject, target: Target, cache: &mut OpCache) -> Vec<Result<Unit, Refused>> {
    let mut units = Units::new(object, target);
    let mut all = Vec::from_iter(std::iter::from_fn(|| units.next(cache)));
    all.sort_by_key(|unit| {
        unit.as_ref().map_or_else(|refused| refused.kernels[0], |unit| unit.kernels[0].index)
    });
    all
}

/// The results of [`units`] one at a time, so that a library is never in memory whole. Kernels that call nothing
/// come first, each as soon as it is traced.
pub struct Units<'a> {
    tracer: Tracer<'a>,
    /// The entries of each routine: the kernels in their order, and then every function that they may call.
    roots: Vec<(Vec<u64>, WaveSize)>,
    /// The functions' places among those, by their addresses.
    numbers: FxHashMap<u64, usize>,
    has_all_functions: bool,
    /// For each kernel, whether it is left out.
    is_skipped: Vec<bool>,
    refused_kernels_trap: bool,
    found: Vec<Found>,
    /// The groups that are still to come, the next one last, once everything is traced.
    groups: Option<Vec<Vec<usize>>>,
}

impl<'a> Units<'a> {
    pub fn new(object: &'a CodeObject<'a>, target: Target) -> Self {
        let root = |kernel: &rj_code::Kernel| {
            (entry_addresses(kernel, target).collect(), kernel.descriptor.wave_size(target))
        };
        Self {
            tracer: Tracer::new(object, target),
            roots: object.kernels.iter().map(root).collect(),
            numbers: FxHashMap::default(),
            has_all_functions: false,
            is_skipped: Vec::new(),
            refused_kernels_trap: false,
            found: Vec::new(),
            groups: None,
        }
    }

    /// Leaves out the kernels for which this is true.
    pub fn without(self, is_skipped: Vec<bool>) -> Self {
        Self { is_skipped, ..self }
    }

    /// A kernel that never runs cannot hand others a function's address. So if those that are refused never do, code
    /// that cannot be followed refuses only the kernels that lead to it.
    pub fn where_refused_kernels_trap(self, refused_kernels_trap: bool) -> Self {
        Self { refused_kernels_trap, ..self }
    }

    /// The unit of one kernel, if that calls nothing. It has no bearing on [`Self::next`].
    pub fn alone(&self, kernel: usize, cache: &mut OpCache) -> Option<Result<Unit, Refused>> {
        let (mut found, callees) = self.trace(kernel, cache);
        if found.is_open || !callees.is_empty() {
            return None;
        }
        let unit = join(&self.tracer, [(kernel, &mut found)], 1, cache);
        Some(unit.map_err(|error| Refused { kernels: vec![kernel], error }).map(|mut unit| {
            unit.routines[0].kernels.push(0);
            unit
        }))
    }

    pub fn next(&mut self, cache: &mut OpCache) -> Option<Result<Unit, Refused>> {
        let kernel_count = self.tracer.object.kernels.len();
        while self.found.len() < self.roots.len() {
            let index = self.found.len();
            if self.is_skipped.get(index) == Some(&true) {
                let (entries, wave) = self.roots[index].clone();
                self.found.push(Found {
                    entries,
                    wave,
                    traced: Ok(Traced::default()),
                    links: Vec::new(),
                    is_open: false,
                    is_lost: false,
                });
                continue;
            }
            self.trace_next(cache);
            if index < kernel_count && self.found[index].stands_alone() {
                return Some(self.build(&[index], cache));
            }
        }
        if std::mem::take(&mut self.refused_kernels_trap) {
            let pointed_at =
                relocated(&self.tracer).filter_map(|address| self.numbers.get(&address).copied());
            spread_errors(&mut self.found, &Vec::from_iter(pointed_at));
        }
        let members = self.groups.get_or_insert_with(|| groups(&self.found, kernel_count)).pop()?;
        Some(self.build(&members, cache))
    }

    /// Gives a routine, which has no links yet, and the addresses that it links to.
    fn trace(&self, index: usize, cache: &mut OpCache) -> (Found, Vec<u64>) {
        let ((entries, wave), tracer) = (self.roots[index].clone(), &self.tracer);
        let mut traced = tracer.trace(&entries, wave, cache);
        let is_kernel = index < tracer.object.kernels.len();
        // Code that cannot be followed may call anything.
        let is_open = match traced.as_mut().map_or(Ok(true), |traced| check_transfers(traced, is_kernel)) {
            Ok(is_open) => is_open,
            Err(error) => {
                traced = Err(error);
                true
            }
        };
        let callees = traced.as_ref().map_or(Vec::new(), |traced| callees(tracer, traced, is_open));
        (Found { entries, wave, traced, links: Vec::new(), is_open, is_lost: false }, callees)
    }

    fn trace_next(&mut self, cache: &mut OpCache) {
        let (new @ Found { wave, is_open, .. }, mut callees) = self.trace(self.found.len(), cache);
        let Self { tracer, roots, numbers, has_all_functions, found, .. } = self;
        let linked = callees.len();
        if is_open && !std::mem::replace(has_all_functions, true) {
            callees.extend(possible_callees(tracer));
        }
        let mut number = |address: u64| {
            *numbers.entry(address).or_insert_with(|| {
                roots.push((vec![address], wave));
                roots.len() - 1
            })
        };
        let mut links: Vec<_> = callees.into_iter().map(&mut number).collect();
        links.truncate(linked);
        found.push(Found { links, ..new });
    }

    fn build(&mut self, members: &[usize], cache: &mut OpCache) -> Result<Unit, Refused> {
        let kernel_count = self.tracer.object.kernels.len();
        let kernels: Vec<_> = members.iter().copied().take_while(|&member| member < kernel_count).collect();
        let mut routines = Vec::from_iter(
            self.found
                .iter_mut()
                .enumerate()
                .skip(members[0])
                .take(members[members.len() - 1] + 1 - members[0]),
        );
        routines.retain(|routine| members.binary_search(&routine.0).is_ok());
        let mut unit = join(&self.tracer, routines, kernels.len(), cache)
            .map_err(|error| Refused { kernels: kernels.clone(), error })?;
        for (place, &kernel) in kernels.iter().enumerate() {
            let reached = reach(&self.found, kernel, kernel_count);
            for routine in reached.iter().filter_map(|routine| members.binary_search(routine).ok()) {
                unit.routines[routine].kernels.push(place);
            }
        }
        Ok(unit)
    }
}

/// Gives each routine's error to those that may call it. Data holds the addresses of the routines in `pointed_at`.
fn spread_errors(found: &mut [Found], pointed_at: &[usize]) {
    let error_of = |found: &[Found], routine: &Found| {
        let callees = routine.links.iter().chain(pointed_at.iter().filter(|_| routine.is_open));
        std::iter::once(routine)
            .chain(callees.map(|&callee| &found[callee]))
            .find_map(|callee| callee.traced.as_ref().err().cloned())
    };
    let mut has_spread = true;
    while std::mem::take(&mut has_spread) {
        for index in 0..found.len() {
            if let Some(error) = error_of(found, &found[index]).filter(|_| !found[index].is_lost) {
                (found[index].traced, found[index].is_lost, has_spread) = (Err(error), true, true);
            }
        }
    }
}

/// The routines of each group of kernels that call something, from the last group to the first.
fn groups(found: &[Found], kernel_count: usize) -> Vec<Vec<usize>> {
    let mut parents: Vec<usize> = (0..found.len()).collect();
    let root = |parents: &[usize], mut index: usize| {
        while parents[index] != index {
            index = parents[index];
        }
        index
    };
    for kernel in 0..kernel_count {
        for routine in reach(found, kernel, kernel_count) {
            let (a, b) = (root(&parents, kernel), root(&parents, routine));
            parents[a.max(b)] = a.min(b);
        }
    }
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    (0..found.len()).for_each(|index| groups.entry(root(&parents, index)).or_default().push(index));
    groups
        .into_values()
        .rev()
        .filter(|members| members[0] < kernel_count && !found[members[0]].stands_alone())
        .collect()
}

/// Where a kernel's waves start: at its entry, and with firmware that preloads arguments, further on.
pub fn entry_addresses(kernel: &rj_code::Kernel, target: Target) -> impl Iterator<Item = u64> + use<> {
    let has_second = target.has(Feature::KernargPreload)
        && !target.has(Feature::ArchitectedWorkgroupIds)
        && !kernel.descriptor.kernarg_preload().is_empty();
    [kernel.entry].into_iter().chain(has_second.then_some(kernel.entry + 256))
}

/// Forgets the source of each transfer that other code can reach too. Tells whether any target is unknown.
fn check_transfers(traced: &mut Traced, is_kernel: bool) -> Result<bool, FlowError> {
    let Traced { code, sources, aims, transfers, .. } = traced;
    if transfers.is_empty() {
        return Ok(false);
    }
    let mut edges = Vec::new();
    for placed in code.iter() {
        if let Flow::Jump(distance) | Flow::Branch(distance) = placed.op.flow {
            edges.push((placed.address, placed.address.wrapping_add_signed(distance)));
        }
    }
    edges.extend(
        aims.iter()
            .filter_map(|(&read, aim)| if let Aim::Local(to) = aim { Some((read, *to)) } else { None }),
    );
    sources.retain(|&transfer, &mut read| {
        edges
            .iter()
            .all(|&(from, to)| (read..=transfer).contains(&from) || !(read + 1..=transfer).contains(&to))
    });
    let is_open =
        |placed: &&Placed| !sources.contains_key(&placed.address) && is_open_transfer(placed, is_kernel);
    let Some(open) = transfers.iter().find(is_open) else { return Ok(false) };
    // An address that we could not follow might be the one that an open transfer takes.
    let has_lost_address = aims.iter().any(|(read, aim)| match aim {
        Aim::Local(_) => !sources.values().any(|source| source == read),
        aim => *aim == Aim::Unknown,
    });
    if has_lost_address { Err(unresolved(open)) } else { Ok(true) }
}

fn is_open_transfer(placed: &Placed, is_kernel: bool) -> bool {
    match placed.op.flow {
        Flow::Call(None) => true,
        Flow::Indirect => is_kernel || location(&placed.op, Role::Src0) != Some(RETURN_ADDRESS),
        _ => false,
    }
}

/// An address among the code that is no function's is taken for code only if something could go there.
fn callees(tracer: &Tracer, traced: &Traced, is_open: bool) -> Vec<u64> {
    // Added code may hide the later steps of a computation, and leave an address that means nothing.
    let is_open = is_open && !tracer.is_rewritten();
    let is_used = |read: u64| traced.sources.values().any(|&source| source == read);
    let taken = traced.aims.iter().filter_map(|(&read, aim)| match *aim {
        Aim::Foreign(address) if is_open || tracer.functions.contains_key(&address) || is_used(read) => {
            Some(address)
        }
        _ => None,
    });
    taken.chain(traced.calls.iter().copied()).collect()
}

fn relocated<'a>(tracer: &Tracer<'a>) -> impl Iterator<Item = u64> + use<'a> {
    tracer.object.relocations.iter().filter_map(|relocation| match relocation.kind {
        RelocationKind::Relative64 => Some(relocation.addend as u64),
        _ => relocation.symbol?.address.checked_add_signed(relocation.addend),
    })
}

/// The functions, and the code that relocations point at.
fn possible_callees(tracer: &Tracer) -> Vec<u64> {
    let mut addresses: Vec<_> = relocated(tracer).chain(tracer.functions.keys().copied()).collect();
    addresses.retain(|&address| {
        tracer.code_section(address).is_some()
            && tracer.object.kernels.iter().all(|kernel| kernel.entry != address)
    });
    addresses.sort_unstable();
    addresses
}

fn reach(found: &[Found], kernel: usize, kernel_count: usize) -> Vec<usize> {
    let mut reached = vec![kernel];
    let mut next = 0;
    while let Some(&routine) = reached.get(next).filter(|_| !found[kernel].is_lost) {
        if found[routine].is_open {
            let functions = (kernel_count..found.len()).filter(|&function| !found[function].is_lost);
            return [kernel].into_iter().chain(functions).collect();
        }
        for link in &found[routine].links {
            if !reached.contains(link) {
                reached.push(*link);
            }
        }
        next += 1;
    }
    reached
}

/// Cuts some routines, each with its place among all, into blocks, and draws the edges. The kernels come first.
fn join<'f>(
    tracer: &Tracer,
    members: impl IntoIterator<Item = (usize, &'f mut Found)>,
    kernel_count: usize,
    cache: &mut OpCache,
) -> Result<Unit, FlowError> {
    let members = Vec::from_iter(members);
    let wave = members[0].1.wave;
    let mut unit = Unit {
        wave,
        graph: Graph::default(),
        kernels: Vec::new(),
        routines: Vec::new(),
        pc_reads: BTreeMap::new(),
    };
    let mut traces = Vec::new();
    for (place, (member, Found { entries, traced, wave, .. })) in members.into_iter().enumerate() {
        let mut traced = std::mem::take(traced.as_mut().map_err(|error| error.clone())?);
        if *wave != unit.wave {
            return Err(FlowError::MixedWaves);
        }
        let blocks = cut(&mut unit.graph, &mut traced);
        let starts = entries
            .iter()
            .map(|&entry| block_at(&unit.graph, &blocks, entry))
            .collect::<Result<Vec<_>, _>>()?;
        let (address, entry) = (entries[0], starts[0]);
        let name = if place < kernel_count {
            unit.graph.entries.extend(&starts);
            unit.kernels.push(Kernel { index: member, entries: starts });
            tracer.object.kernels[member].name.to_owned()
        } else {
            tracer
                .functions
                .get(&address)
                .map_or_else(|| format!("{address:#x}"), |function| function.0.to_owned())
        };
        unit.routines.push(Routine { name, address, entry, blocks, kernels: Vec::new() });
        traces.push(traced);
    }
    connect(&mut unit, &traces)?;
    if traces.iter().any(|traced| traced.changes_addressing) {
        addressing::resolve(&mut unit.graph, cache)?;
    }
    Ok(unit)
}

/// Moves a routine's code into the graph.
fn cut(graph: &mut Graph, traced: &mut Traced) -> Range<usize> {
    let (first, offset) = (graph.blocks.len(), graph.instructions.len());
    let (code, mut start) = (&mut traced.code, 0);
    for leader in traced.leaders.iter().copied().chain([u64::MAX]) {
        let end = start + code[start..].iter().take_while(|placed| placed.address < leader).count();
        if end > start {
            graph.blocks.push(Block { instructions: offset + start..offset + end, ..Block::default() });
        }
        start = end;
    }
    match offset {
        0 => graph.instructions = std::mem::take(code),
        _ => graph.instructions.append(code),
    }
    first..graph.blocks.len()
}

fn block_at(graph: &Graph, among: &Range<usize>, address: u64) -> Result<usize, FlowError> {
    let start = |block: &Block| graph.instructions[block.instructions.start].address;
    let place = graph.blocks[among.clone()].binary_search_by_key(&address, start);
    place.map(|place| among.start + place).or(Err(FlowError::Stray(address)))
}

fn connect(unit: &mut Unit, traces: &[Traced]) -> Result<(), FlowError> {
    let Unit { graph, routines, kernels, pc_reads, .. } = unit;
    let functions: FxHashMap<_, _> =
        routines[kernels.len()..].iter().map(|routine| (routine.address, routine.entry)).collect();
    let (any_function, any_caller) = (graph.blocks.len(), graph.blocks.len() + 1);
    let mut returns = Block::default();
    for (place, (routine, traced)) in routines.iter().zip(traces).enumerate() {
        let aimed_at = |graph: &Graph, read: &u64| match traced.aims[read] {
            Aim::Local(address) => block_at(graph, &routine.blocks, address).ok(),
            Aim::Foreign(address) => functions.get(&address).copied(),
            Aim::Data | Aim::Unknown => None,
        };
        let first = graph.blocks[routine.blocks.start].instructions.start;
        let code = &graph.instructions[first..graph.blocks[routine.blocks.end - 1].instructions.end];
        for read in traced.aims.keys() {
            let index = first + code.partition_point(|placed| placed.address < *read);
            pc_reads.insert(index, aimed_at(graph, read).map_or(PcRead::Data, PcRead::Code));
        }
        for index in routine.blocks.clone() {
            let last = &graph.instructions[graph.blocks[index].instructions.end - 1];
            let next = Some(index + 1)
                .filter(|&next| next < routine.blocks.end && graph.code(next)[0].address == last.end());
            let at = |distance| last.address.wrapping_add_signed(distance);
            match last.op.flow {
                Flow::Indirect if traced.subroutines.values().any(|found| found.0 == last.address) => {
                    continue;
                }
                Flow::Call(Some(distance)) if let Some(&(end, _)) = traced.subroutines.get(&at(distance)) => {
                    let callee = block_at(graph, &routine.blocks, at(distance))?;
                    let is_whole = graph.code(callee).last().is_some_and(|last| last.address == end);
                    let next = next.filter(|_| is_whole && callee < index).ok_or_else(|| unresolved(last))?;
                    graph.subroutines.extend(graph.blocks[callee].successors.is_empty().then_some(callee));
                    graph.blocks[callee].successors.push(next);
                    let block = &mut graph.blocks[index];
                    (block.target, block.calls_subroutine) = (Some(callee), true);
                    block.successors.push(callee);
                    continue;
                }
                _ => {}
            }
            let known = traced.sources.get(&last.address).and_then(|read| aimed_at(graph, read));
            let is_open = known.is_none() && is_open_transfer(last, place < kernels.len());
            let is_call = last.op.flow == Flow::Call(None);
            if is_open && (functions.is_empty() && !is_call || last.op.name() == "s_add_pc_i64") {
                return Err(unresolved(last));
            }
            let target = match last.op.flow {
                Flow::Jump(distance) | Flow::Branch(distance) => {
                    // Most branches skip a few blocks.
                    let near = index..routine.blocks.end.min(index + 4);
                    Some(
                        block_at(graph, &near, at(distance))
                            .or_else(|_| block_at(graph, &routine.blocks, at(distance)))?,
                    )
                }
                Flow::Call(Some(distance)) => Some(functions[&at(distance)]),
                _ => None,
            };
            let block = &mut graph.blocks[index];
            block.target = target;
            block.successors.extend(target.or(known).or(is_open.then_some(any_function)));
            // The callee may be in another file.
            block.successors.extend(next.filter(|_| is_open && is_call));
            match last.op.flow {
                Flow::Next | Flow::Branch(_) => block.successors.extend(next),
                Flow::Call(_) => returns.successors.extend(next),
                Flow::Indirect if known.is_none() => block.successors.push(any_caller),
                _ => {}
            }
        }
    }
    let successors = routines[kernels.len()..].iter().map(|routine| routine.entry).collect();
    graph.blocks.extend([Block { successors, ..Block::default() }, returns]);
    Ok(())
}
