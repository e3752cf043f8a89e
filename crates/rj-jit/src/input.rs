//! What the compiler takes. Offsets count bytes from the start of the wave's frame.

use rj_lane::ops::PureOp;
use smallvec::SmallVec;

use crate::Width;

/// Blocks that are compiled together, and so jump straight to each other.
pub struct Region {
    pub width: Width,
    /// In a wave.
    pub lanes: u32,
    pub layout: Layout,
    /// Code leaves at once if it is entered from another region with a smaller frame.
    pub frame_bytes: u32,
    pub blocks: Vec<Block>,
}

/// Where code finds the wave's state.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    /// In the frame: the two halves of EXEC.
    pub exec: u32,
    /// In the context: a `u64` that must hold the block's inactive lanes during a call.
    pub inactive: u32,
    /// In the context: a `u32` with the frame's size.
    pub frame_bytes: u32,
    /// In the context: a pointer to a structure, and in that a `u32` that ends the turn at `patience`.
    pub repeats: [u32; 2],
    pub patience: u32,
    /// In the context: pointers to a table of windows, and to the wave's record of its accesses.
    pub windows: u32,
    pub strides: u32,
    pub window: WindowLayout,
}

/// A window is a structure that describes a run of host memory. Its fields are 64 bits wide, but for the last.
#[derive(Clone, Copy, Default)]
pub struct WindowLayout {
    pub start: u32,
    pub len: u32,
    pub host: u32,
    pub writable: u32,
}

pub struct Block {
    pub all_lanes_active: bool,
    pub tasks: Vec<Task>,
    /// Taken from the fuel. Code leaves after the block that uses the last of it.
    pub cost: i32,
    /// Whether a call may have counted a repeat.
    pub polls: bool,
    pub exit: Exit,
    /// What code returns when it leaves after this block.
    pub token: usize,
}

pub enum Exit {
    Leave,
    Jump(Edge),
    Branch { test: [Word; 2], nonzero: Edge, zero: Edge },
}

#[derive(Clone, Copy)]
pub enum Edge {
    Known(Link),
    /// EXEC decides.
    Either {
        all_lanes_active: Link,
        otherwise: Link,
    },
}

#[derive(Clone, Copy)]
pub enum Link {
    /// An index into [`Region::blocks`].
    Block(usize),
    /// The address of an `AtomicUsize` that holds zero, or the address of an [`crate::Entry`].
    Cell(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    At(u32),
    Constant(u32),
}

pub enum Task {
    /// Each argument is a low and a high word.
    Uniform {
        op: PureOp,
        args: SmallVec<[[Word; 2]; 4]>,
        outputs: SmallVec<[u32; 2]>,
    },
    ReadLane {
        plane: Source,
        lane: Word,
        output: u32,
    },
    Segment(Segment),
    Call(Call),
    /// The call makes the access where compiled code cannot.
    Access(Access, Call),
}

pub enum Access {
    UniformLoad(UniformLoad),
    /// The second is tried if the first fails.
    Lines(Lines, Option<Scattered>),
    Scattered(Scattered),
    Lone(Lone),
}

/// The offset of the one window that an access tries.
#[derive(Clone, Copy)]
pub enum Window {
    /// It is writable, starts at zero, and is far shorter than 4 GiB.
    InContext(u32),
    InTable(u32),
}

pub struct UniformLoad {
    pub window: Window,
    pub base: [Word; 2],
    pub offset: Word,
    pub displacement: i32,
    pub ignores_low_bits: bool,
    /// For each dword, where it goes if it is wanted.
    pub outputs: Vec<Option<u32>>,
}

/// An access of a dword in every lane, which is compiled for neighbouring lanes at neighbouring addresses.
/// All lanes of its block must be active.
pub struct Lines {
    pub window: Window,
    pub origin: Origin,
    /// A plane of unsigned offsets from the origin.
    pub offsets: u32,
    pub displacement: i32,
    pub direction: Direction,
    /// How many lanes in a row must be neighbours: 8, 16 or 32.
    pub run: u32,
    pub check: Check,
    /// In the wave's record: a `u32` for the access's last offset, if it is worth fetching ahead.
    pub last_offset: Option<u32>,
    /// 1, 2, 4 or 8.
    pub strides_ahead: u8,
}

/// An access in the active lanes, which is compiled for there being just one. Its block's are not all active.
pub struct Lone {
    pub window: Window,
    pub origin: Origin,
    pub offsets: u32,
    pub displacement: i32,
    pub bytes: u32,
    pub stores: bool,
    /// For each dword: its data, or its output.
    pub planes: Vec<u32>,
}

/// An access in every lane, to a window in the context.
pub struct Scattered {
    pub window: u32,
    /// A plane.
    pub offsets: u32,
    pub displacement: u16,
    pub bytes: u32,
    pub movement: Movement,
    pub check: Option<Check>,
}

/// With a plane for each dword.
pub enum Movement {
    Load(Vec<u32>),
    Store(Vec<u32>),
    Add(u32),
}

/// Accesses of one kind with the same addresses look at them only once, and share a number below 32.
#[derive(Clone, Copy)]
pub enum Check {
    Make(u8),
    Reuse(u8),
}

#[derive(Clone, Copy)]
pub enum Origin {
    Base([Word; 2]),
    /// A plane with the high half of each lane's address.
    HighHalves(u32),
}

#[derive(Clone, Copy)]
pub enum Direction {
    Load(u32),
    Store(Source),
}

/// Calls `extern "C" fn(argument, frame, extra, context) -> usize`.
#[derive(Clone, Copy)]
pub struct Call {
    pub routine: usize,
    pub argument: usize,
    pub extra: usize,
    /// If this is given, a result other than zero makes the code leave with the two.
    pub fault_token: Option<usize>,
}

/// Operations in which no lane depends on another. They run for a few lanes at a time, in host registers.
#[derive(Default)]
pub struct Segment {
    pub operations: Vec<LaneOperation>,
    /// Whether something looks at a result in inactive lanes.
    pub needs_inactive_lanes: bool,
}

pub struct LaneOperation {
    pub op: PureOp,
    /// Whether this is a bitwise operation whose arguments and result are conditions.
    pub on_conditions: bool,
    /// Each is a low and a high half. Those of a condition are the words of its lane mask.
    pub args: SmallVec<[[Source; 2]; 4]>,
    /// Where each half goes, if anything after the segment wants it.
    pub outputs: [Option<Sink>; 2],
}

/// Words and planes are read as they were when the segment began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    Word(Word),
    Plane(u32),
    /// The address of a value for each lane.
    Table(usize),
    Earlier {
        operation: usize,
        half: usize,
    },
}

#[derive(Clone, Copy)]
pub struct Sink {
    pub offset: u32,
    /// Whether inactive lanes keep what they hold.
    pub merges: bool,
}
