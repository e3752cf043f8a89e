//! The counters that an instruction raises, and the order in which it finishes.

use rj_isa::{Field, Format, Generation, Instruction};

use super::Counter;
use crate::effects::{MemorySpace, MemoryUse};

/// Operations in one queue lower their counter in the order of issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Queue {
    /// On gfx9 it takes stores too.
    Loads,
    Stores,
    Samples,
    Bvh,
    Lds,
    Exports,
    AsyncLoads,
    AsyncStores,
    Tensors,
}

impl Queue {
    pub const COUNT: usize = Self::Tensors as usize + 1;

    pub fn counter(self) -> Counter {
        match self {
            Self::Loads => Counter::Load,
            Self::Stores => Counter::Store,
            Self::Samples => Counter::Sample,
            Self::Bvh => Counter::Bvh,
            Self::Lds => Counter::Ds,
            Self::Exports => Counter::Export,
            Self::AsyncLoads | Self::AsyncStores => Counter::Async,
            Self::Tensors => Counter::Tensor,
        }
    }
}

/// One counter that an instruction raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Count {
    pub counter: Counter,
    /// Without one it may finish at any time, and only a wait for zero covers it.
    pub queue: Option<Queue>,
}

impl Count {
    /// The queue whose overflow proves it finished. LLVM relies on that for gfx9's flat accesses too.
    #[inline]
    pub fn overflow_queue(self) -> Option<Queue> {
        self.queue.or((self.counter == Counter::Load).then_some(Queue::Loads))
    }
}

impl From<Queue> for Count {
    fn from(queue: Queue) -> Self {
        Self { counter: queue.counter(), queue: Some(queue) }
    }
}

/// An operation is finished when it has lowered each of its counters. A flat access has two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Counts {
    counts: [Option<Count>; 2],
    /// Results reach registers in the order of issue among operations that agree in this.
    result_order: Option<Queue>,
    /// A counter that it raises, but that need not be waited for.
    pub(super) idle: Option<Counter>,
}

impl Counts {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.counts[0].is_none()
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Count> + use<> {
        self.counts.into_iter().flatten()
    }

    pub fn result_order(&self) -> Option<Queue> {
        self.result_order
    }

    /// Whether this operation may overwrite the result of an earlier one without waiting for it.
    pub fn writes_after(&self, earlier: &Self) -> bool {
        self.writes_after_one_in(earlier.result_order)
    }

    #[inline]
    pub(super) fn writes_after_one_in(&self, result_order: Option<Queue>) -> bool {
        // A flat access may come back early, through LDS.
        self.counts[1].is_none() && self.result_order.is_some() && self.result_order == result_order
    }

    /// Those of a flat access whose lanes all turn out to reach LDS, or all something else.
    pub fn on_one_path(mut self, reaches_lds: bool) -> Self {
        if let [Some(memory), Some(lds)] = &mut self.counts {
            let (taken, queue, other) =
                if reaches_lds { (lds, Queue::Lds, memory) } else { (memory, Queue::Loads, lds) };
            taken.queue.get_or_insert(queue);
            self.idle = Some(other.counter);
        }
        self
    }

    fn only(count: Count, result_order: Option<Queue>) -> Self {
        Self { counts: [Some(count), None], result_order, idle: None }
    }

    pub(crate) fn of(instruction: &Instruction, memory: &[MemoryUse], has_result: bool) -> Self {
        use Queue::*;
        let (name, generation) = (instruction.name(), instruction.target().generation());
        let unordered = |counter| Count { counter, queue: None };
        let scalar = unordered(if generation == Generation::Gfx12 { Counter::Km } else { Counter::Ds });
        let count = match instruction.format() {
            _ if name.contains("prefetch") => return Self::default(),
            Format::Smem => scalar,
            Format::Sop1 | Format::Sopp if name.starts_with("s_sendmsg") => scalar,
            Format::Sop1 if name == "s_get_barrier_state" => scalar,
            Format::Ds if name == "ds_atomic_async_barrier_arrive_b64" => AsyncLoads.into(),
            Format::Ds if name == "ds_nop" => return Self::default(),
            Format::Ds if instruction.field(Field::Gds) == Some(1) => unordered(Counter::Ds),
            Format::Ds => return Self::only(Lds.into(), Some(Lds)),
            Format::Export | Format::LdsDirect => Exports.into(),
            Format::Image if name.starts_with("tensor_") => Tensors.into(),
            Format::Global if name.contains("_async_to_") => AsyncLoads.into(),
            Format::Global if name.contains("_async_from_") => AsyncStores.into(),
            Format::Buffer if name.contains("inv") => return Self::default(),
            Format::Flat
            | Format::Global
            | Format::Scratch
            | Format::Buffer
            | Format::TypedBuffer
            | Format::Image => {
                let fills_lds =
                    name.contains("load") && memory.iter().any(|used| used.space == MemorySpace::Lds);
                return Self::of_vector_memory(instruction, has_result || fills_lds || name == "global_inv");
            }
            _ => return Self::default(),
        };
        Self::only(count, None)
    }

    fn of_vector_memory(instruction: &Instruction, returns: bool) -> Self {
        use Queue::*;
        let (name, generation) = (instruction.name(), instruction.target().generation());
        let uses_sampler = ["image_sample", "image_gather", "image_msaa_load", "image_get_lod"];
        let unit = match instruction.format() {
            Format::Image if name.contains("bvh") => Bvh,
            Format::Image if uses_sampler.iter().any(|start| name.starts_with(start)) => Samples,
            _ => Loads,
        };
        let queue = match generation {
            Generation::Gfx9 => Loads,
            _ if !returns => Stores,
            Generation::Gfx12 => unit,
            _ => Loads,
        };
        let result_order = (generation < Generation::Gfx12).then_some(unit);
        if instruction.format() != Format::Flat {
            return Self::only(queue.into(), result_order);
        }
        // On gfx9 a flat access lowers at once the counter of the path that it does not take.
        let count =
            |queue: Queue| Count { queue: (generation > Generation::Gfx9).then_some(queue), ..queue.into() };
        Self { counts: [Some(count(queue)), Some(count(Lds))], result_order, idle: None }
    }
}
