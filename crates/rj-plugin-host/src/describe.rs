//! Puts an instruction's effects into the ABI's terms.

use rj_analysis::Effects;
use rj_analysis::effects::{Flow, LaneSet, MemoryKind, MemorySpace, MemoryUse, RegisterUse};
use rj_analysis::waits::{self, Count};
use rj_lane::{Environment, Mode, ir};
use rj_plugin_abi::{
    AccessKind, CodeObject, Counter, CounterUse, Instruction, List, MemoryEffect, Register, RegisterAccess,
    RegisterFlags, Scope, Space, Text, Traits, Wait,
};

pub struct Place {
    pub id: u32,
    pub pc: u64,
    pub code: Option<&'static CodeObject>,
    pub environment: Environment,
    pub mode: Mode,
}

/// `bytes` start with the instruction. Without effects they do not decode.
pub fn instruction(place: Place, effects: Option<&Effects>, bytes: &[u8]) -> Instruction {
    let Place { id, pc, code, environment, mode } = place;
    let blank = Instruction {
        pc,
        id,
        traits: Traits::NONE,
        text: Text::new(c"<illegal>"),
        mnemonic: Text::new(c"<illegal>"),
        encoding: List::new(&[]),
        reads: List::new(&[]),
        writes: List::new(&[]),
        memory: List::new(&[]),
        counters: List::new(&[]),
        waits: List::new(&[]),
        code_object: code,
        target: name(environment.target.name()),
        mode: mode.0,
        vector_registers: environment.vector_registers,
        accum_offset: environment.accum_offset,
        wave_size: environment.wave.lanes() as u8,
        cache_scope: Scope::UNMARKED,
        result_order: 0,
    };
    let Some(effects) = effects else { return blank };
    let reads = List::leak(effects.reads.iter().map(|read| access(effects, read, false)));
    let writes = List::leak(effects.writes.iter().map(|write| access(effects, write, true)));
    let varies = reads.iter().chain(&*writes).any(|access| access.flags.has(RegisterFlags::VARIES));
    let counter_use = |Count { counter: which, queue }| CounterUse {
        counter: counter(which),
        queue: queue_number(queue),
        limit: which.limit(environment.target),
    };
    Instruction {
        traits: traits(effects) | Traits::VARIES.when(varies),
        text: Text::leak(&effects.instruction.to_string()),
        mnemonic: name(effects.instruction.name()),
        encoding: List::leak(bytes[..effects.instruction.size()].iter().copied()),
        reads,
        writes,
        memory: List::leak(effects.memory.iter().map(memory)),
        counters: List::leak(effects.counts.iter().map(counter_use)),
        waits: List::leak(effects.wait.iter().map(|(which, most)| Wait { counter: counter(which), most })),
        cache_scope: effects.cache.map_or(Scope::UNMARKED, |cache| scope(cache.scope)),
        result_order: queue_number(effects.counts.result_order()),
        ..blank
    }
}

/// A text that many share.
pub fn name(name: &'static str) -> Text<'static> {
    static NAMES: std::sync::Mutex<std::collections::BTreeMap<&str, Text>> =
        std::sync::Mutex::new(std::collections::BTreeMap::new());
    *crate::lock(&NAMES).entry(name).or_insert_with(|| Text::leak(name))
}

fn traits(effects: &Effects) -> Traits {
    let name = effects.instruction.name();
    let cache = effects.cache.filter(|cache| !cache.scalar);
    Traits::MATRIX
        .when(["v_mfma", "v_smfmac", "v_wmma", "v_swmmac"].iter().any(|start| name.starts_with(start)))
        | Traits::SCALAR.when(name.starts_with("s_") || effects.memory.iter().any(|used| used.scalar))
        | Traits::BRANCH.when(!matches!(effects.flow, Flow::Next | Flow::End | Flow::Stop))
        | Traits::BARRIER.when(effects.barrier.is_some())
        | Traits::WRITES_BACK.when(cache.is_some_and(|cache| cache.writes_back))
        | Traits::INVALIDATES.when(cache.is_some_and(|cache| cache.invalidates))
        | Traits::INDEXES.when(effects.indexes_registers())
        | Traits::ENDS.when(effects.flow == Flow::End)
}

// The ABI has frozen the numbers that the lane IR had.
const _: () = assert!(ir::Register::Vector(0).number() == Register::V0.0);
const _: () = assert!(ir::Register::Scalar(ir::Scalar::MODE).number() == Register::MODE.0);

pub fn access(effects: &Effects, used: &RegisterUse, is_write: bool) -> RegisterAccess {
    let all = effects.instruction.wave_size().all_lanes();
    let (lanes, flags) = match (used.register, used.lanes) {
        (ir::Register::Scalar(_), _) => (1, RegisterFlags::NONE),
        (_, LaneSet::Active) => (all, RegisterFlags::ACTIVE),
        (_, LaneSet::All) => (all, RegisterFlags::NONE),
        (_, LaneSet::One(lane)) => (1 << lane, RegisterFlags::NONE),
        (_, LaneSet::DppSources) => (effects.lane_mask(used.lanes, all, |_| 0), RegisterFlags::VARIES),
        (_, LaneSet::DppEnabled) => {
            (effects.lane_mask(used.lanes, all, |_| 0), RegisterFlags::VARIES | RegisterFlags::ACTIVE)
        }
        _ => (all, RegisterFlags::VARIES),
    };
    let is_permuted =
        !is_write && matches!(used.register, ir::Register::Vector(_)) && crate::exact::permutes(effects);
    let flags = flags
        | RegisterFlags::VARIES.when(used.indexed || is_permuted)
        | RegisterFlags::CONDITIONAL.when(used.conditional)
        | RegisterFlags::LOADED.when(is_write && !effects.counts.is_empty());
    RegisterAccess { lanes, register: Register(used.register.number()), bytes: used.bytes, flags }
}

fn memory(used: &MemoryUse) -> MemoryEffect {
    let kind = match used.kind {
        MemoryKind::Load => AccessKind::LOAD,
        MemoryKind::Store => AccessKind::STORE,
        MemoryKind::Atomic => AccessKind::ATOMIC,
    };
    let space = match used.space {
        MemorySpace::Global => Space::GLOBAL,
        MemorySpace::Flat => Space::FLAT,
        MemorySpace::Lds => Space::LDS,
        MemorySpace::Scratch => Space::SCRATCH,
    };
    MemoryEffect { bytes: used.bytes.into(), kind, space, scope: scope(used.scope) }
}

fn scope(scope: rj_analysis::effects::Scope) -> Scope {
    use rj_analysis::effects::Scope::*;
    match scope {
        Unmarked => Scope::UNMARKED,
        Workgroup => Scope::WORKGROUP,
        Device => Scope::DEVICE,
        System => Scope::SYSTEM,
    }
}

fn counter(counter: waits::Counter) -> Counter {
    use waits::Counter::*;
    match counter {
        Load => Counter::LOAD,
        Store => Counter::STORE,
        Sample => Counter::SAMPLE,
        Bvh => Counter::BVH,
        Ds => Counter::DS,
        Km => Counter::KM,
        Export => Counter::EXPORT,
        Async => Counter::ASYNC,
        Tensor => Counter::TENSOR,
    }
}

fn queue_number(queue: Option<waits::Queue>) -> u8 {
    queue.map_or(0, |queue| queue as u8 + 1)
}
