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
}

/// Every kernel of `object` is in one of the results.
pub fn units(object: &CodeObject, target: Target, cache: &mut OpCache) -> Vec<Result<Unit, Refused>> {
    let mut tracer = Tracer::new(object, target, cache);
    let found = discover(&mut tracer);
    let kernel_count = object.kernels.len();
    let reached: Vec<_> = (0..kernel_count).map(|kernel| reach(&found, kernel, kernel_count)).collect();

    let mut parents: Vec<usize> = (0..found.len()).collect();
    let root = |parents: &[usize], mut index: usize| {
        while parents[index] != index {
            index = parents[index];
        }
        index
    };
    for (kernel, routines) in reached.iter().enumerate() {
        for &routine in routines {
            let (a, b) = (root(&parents, kernel), root(&parents, routine));
            parents[a.max(b)] = a.min(b);
        }
    }
    let mut groups = BTreeMap::<usize, Vec<usize>>::new();
    (0..found.len()).for_each(|index| groups.entry(root(&parents, index)).or_default().push(index));

    let groups = groups.into_values().filter(|members| members[0] < kernel_count);
    let build = |members: Vec<usize>| {
        let kernels: Vec<_> = members.iter().copied().take_while(|&member| member < kernel_count).collect();
        let mut unit = join(&tracer, &found, &members, kernels.len())
            .map_err(|error| Refused { kernels: kernels.clone(), error })?;
        for (place, &kernel) in kernels.iter().enumerate() {
            for routine in reached[kernel].iter().filter_map(|routine| members.binary_search(routine).ok()) {
                unit.routines[routine].kernels.push(place);
            }
        }
        addressing::resolve(&mut unit.graph, tracer.cache).map_err(|error| Refused { kernels, error })?;
        Ok(unit)
    };
    groups.map(build).collect()
}

/// Where a kernel's waves start: at its entry, and with firmware that preloads arguments, further on.
pub fn entry_addresses(kernel: &rj_code::Kernel, target: Target) -> impl Iterator<Item = u64> + use<> {
    let has_second = target.has(Feature::KernargPreload)
        && !target.has(Feature::ArchitectedWorkgroupIds)
        && !kernel.descriptor.kernarg_preload().is_empty();
    [kernel.entry].into_iter().chain(has_second.then_some(kernel.entry + 256))
}

/// Traces the kernels, in their order, and then every function that they may call.
fn discover(tracer: &mut Tracer) -> Vec<Found> {
    let (object, target) = (tracer.object, tracer.target);
    let mut roots: Vec<(Vec<u64>, WaveSize)> = Vec::new();
    for kernel in &object.kernels {
        roots.push((entry_addresses(kernel, target).collect(), kernel.descriptor.wave_size(target)));
    }
    let mut numbers = FxHashMap::default();
    let mut found: Vec<Found> = Vec::new();
    let mut has_all_functions = false;
    while let Some((entries, wave)) = roots.get(found.len()).cloned() {
        let mut traced = tracer.trace(&entries, wave);
        let is_kernel = found.len() < object.kernels.len();
        // Code that cannot be followed may call anything.
        let is_open = traced.as_mut().map_or(true, |traced| check_transfers(traced, is_kernel));
        let mut callees = traced.as_ref().map_or(Vec::new(), |traced| callees(tracer, traced, is_open));
        let linked = callees.len();
        if is_open && !std::mem::replace(&mut has_all_functions, true) {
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
        found.push(Found { entries, wave, traced, links, is_open });
    }
    found
}

/// Forgets the source of each transfer that other code can reach too. Tells whether any target is unknown.
fn check_transfers(traced: &mut Traced, is_kernel: bool) -> bool {
    let Traced { code, sources, aims, .. } = traced;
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
    code.iter().any(|placed| !sources.contains_key(&placed.address) && is_open_transfer(placed, is_kernel))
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
    let is_open = is_open && tracer.object.section(rj_code::Origin::SECTION).is_none();
    let is_used = |read: u64| traced.sources.values().any(|&source| source == read);
    let taken = traced.aims.iter().filter_map(|(&read, aim)| match *aim {
        Aim::Foreign(address) if is_open || tracer.functions.contains_key(&address) || is_used(read) => {
            Some(address)
        }
        _ => None,
    });
    taken.chain(traced.calls.iter().copied()).collect()
}

/// The functions, and the code that relocations point at.
fn possible_callees(tracer: &Tracer) -> Vec<u64> {
    let relocated = tracer.object.relocations.iter().filter_map(|relocation| match relocation.kind {
        RelocationKind::Relative64 => Some(relocation.addend as u64),
        _ => relocation.symbol?.address.checked_add_signed(relocation.addend),
    });
    let mut addresses: Vec<_> = relocated.chain(tracer.functions.keys().copied()).collect();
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
    while let Some(&routine) = reached.get(next) {
        if found[routine].is_open {
            return [kernel].into_iter().chain(kernel_count..found.len()).collect();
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

/// Cuts the members into blocks, and draws the edges.
fn join(tracer: &Tracer, found: &[Found], members: &[usize], kernel_count: usize) -> Result<Unit, FlowError> {
    let wave = found[members[0]].wave;
    let mut unit = Unit {
        wave,
        graph: Graph::default(),
        kernels: Vec::new(),
        routines: Vec::new(),
        pc_reads: BTreeMap::new(),
    };
    let mut traces = Vec::new();
    for (place, &member) in members.iter().enumerate() {
        let Found { entries, traced, wave, .. } = &found[member];
        let traced = traced.as_ref().map_err(Clone::clone)?;
        if *wave != unit.wave {
            return Err(FlowError::MixedWaves);
        }
        let blocks = cut(&mut unit.graph, traced);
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
    Ok(unit)
}

fn cut(graph: &mut Graph, traced: &Traced) -> Range<usize> {
    let first = graph.blocks.len();
    let mut leaders: Vec<_> = traced.leaders.iter().copied().collect();
    leaders.sort_unstable();
    let mut leaders = leaders.into_iter().peekable();
    let mut follows = None;
    for placed in &traced.code {
        let index = graph.instructions.len();
        if leaders.next_if_eq(&placed.address).is_some() || follows != Some(placed.address) {
            graph.blocks.push(Block { instructions: index..index, ..Block::default() });
        }
        graph.blocks.last_mut().expect("the first instruction starts one").instructions.end += 1;
        graph.instructions.push(placed.clone());
        follows = (placed.op.flow == Flow::Next).then(|| placed.end());
    }
    first..graph.blocks.len()
}

fn block_at(graph: &Graph, among: &Range<usize>, address: u64) -> Result<usize, FlowError> {
    let start = |block: &Block| graph.instructions[block.instructions.start].address;
    let place = graph.blocks[among.clone()].binary_search_by_key(&address, start);
    place.map(|place| among.start + place).or(Err(FlowError::Stray(address)))
}

fn connect(unit: &mut Unit, traces: &[&Traced]) -> Result<(), FlowError> {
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
        for read in traced.aims.keys() {
            let index = first + traced.code.partition_point(|placed| placed.address < *read);
            pc_reads.insert(index, aimed_at(graph, read).map_or(PcRead::Data, PcRead::Code));
        }
        // An address that we could not follow might be the one that an open transfer takes.
        let has_lost_address = traced.aims.iter().any(|(read, aim)| match aim {
            Aim::Local(_) => !traced.sources.values().any(|source| source == read),
            aim => *aim == Aim::Unknown,
        });
        for index in routine.blocks.clone() {
            let last = graph.instructions[graph.blocks[index].instructions.end - 1].clone();
            let next = block_at(graph, &routine.blocks, last.end()).ok();
            let at = |distance| last.address.wrapping_add_signed(distance);
            let known = traced.sources.get(&last.address).and_then(|read| aimed_at(graph, read));
            let is_open = known.is_none() && is_open_transfer(&last, place < kernels.len());
            let is_call = last.op.flow == Flow::Call(None);
            if is_open
                && (has_lost_address || functions.is_empty() && !is_call || last.op.name() == "s_add_pc_i64")
            {
                return Err(unresolved(&last));
            }
            let target = match last.op.flow {
                Flow::Jump(distance) | Flow::Branch(distance) => {
                    Some(block_at(graph, &routine.blocks, at(distance))?)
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
