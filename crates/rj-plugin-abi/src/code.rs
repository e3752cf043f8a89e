//! What is known of code before it runs. All of it lasts as long as the process.

use crate::numbers::{codes, flags};
use crate::{AccessKind, List, Space, State, Text};

/// A code object in GPU memory.
#[repr(C)]
pub struct CodeObject {
    /// What was added to the addresses in the file.
    pub base: u64,
    pub elf: List<'static, u8>,
}

codes! {
    /// A 32-bit register. The SGPRs come first, from 0.
    Register: u16 {
        VCC_LO = 106,
        VCC_HI = 107,
        TTMP0 = 108,
        M0 = 124,
        SCC = 125,
        EXEC_LO = 126,
        EXEC_HI = 127,
        FLAT_SCRATCH_LO = 128,
        FLAT_SCRATCH_HI = 129,
        XNACK_MASK_LO = 130,
        XNACK_MASK_HI = 131,
        MODE = 132,
        /// The vector registers follow this one. `a0` is [`Instruction::accum_offset`] places on.
        V0 = 256,
    }
}

impl Register {
    /// Its index among the wave's vector registers, if it is one.
    #[inline(always)]
    pub fn vector(self) -> Option<u16> {
        self.0.checked_sub(Self::V0.0)
    }
}

flags! {
    RegisterFlags: u8 {
        /// Only those of `lanes` that are active.
        ACTIVE = 1,
        /// The lanes or the register depend on values, and this is a bound. The host's
        /// `exact_registers` settles it, given the instruction's operands.
        VARIES = 2,
        /// A load's result. It is reported at issue, and lands by the wait that retires the instruction.
        LOADED = 4,
        /// A write that may leave the old value, as `s_cmov_b32` may.
        CONDITIONAL = 8,
    }
}

/// An architectural read or write of one register. Keeping the rest of a register is neither.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct RegisterAccess {
    /// 1 for a scalar register.
    pub lanes: u64,
    pub register: Register,
    /// A bit for each of its four bytes.
    pub bytes: u8,
    pub flags: RegisterFlags,
}

impl RegisterAccess {
    #[inline(always)]
    pub fn lanes_under(&self, exec: u64) -> u64 {
        if self.flags.has(RegisterFlags::ACTIVE) { self.lanes & exec } else { self.lanes }
    }
}

codes! {
    /// Who is meant to see an access, or whom a fence concerns.
    Scope: u8 {
        /// The encoding asks for nothing, as with plain accesses and atomic loads and stores of LDS.
        UNMARKED = 0,
        WORKGROUP = 1,
        DEVICE = 2,
        SYSTEM = 3,
    }
}

/// One of an instruction's memory accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct MemoryEffect {
    /// For each lane. Zero if a descriptor decides.
    pub bytes: u32,
    pub kind: AccessKind,
    pub space: Space,
    pub scope: Scope,
}

codes! {
    /// A wait counter, by its name on gfx12.
    Counter: u8 {
        /// `vmcnt` before gfx12.
        LOAD = 0,
        /// `vscnt` before gfx12.
        STORE = 1,
        SAMPLE = 2,
        BVH = 3,
        /// `lgkmcnt` before gfx12.
        DS = 4,
        KM = 5,
        EXPORT = 6,
        ASYNC = 7,
        TENSOR = 8,
    }
}

/// The instruction counts in `counter` until it is complete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct CounterUse {
    pub counter: Counter,
    /// Uses with the same number, which is below 16, complete in order. Only a wait for zero covers one with 0.
    pub queue: u8,
    /// The counter's highest value. An instruction that would exceed it stalls.
    pub limit: u8,
}

/// The instruction first waits until at most `most` are left in `counter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Wait {
    pub counter: Counter,
    pub most: u8,
}

flags! {
    Traits: u32 {
        /// MFMA or WMMA, sparse forms included.
        MATRIX = 1,
        /// It runs once for the wave, whatever EXEC holds.
        SCALAR = 2,
        BRANCH = 4,
        /// It signals a barrier, or waits at one.
        BARRIER = 8,
        /// It writes caches back, as a release does.
        WRITES_BACK = 0x10,
        /// It invalidates caches, as an acquire does.
        INVALIDATES = 0x20,
        /// `s_endpgm`.
        ENDS = 0x40,
        /// One of its register accesses has [`RegisterFlags::VARIES`].
        VARIES = 0x80,
        /// A load or an atomic that its loop repeats, at one address, until the value changes.
        POLLS = 0x100,
        /// M0 decides which registers it reaches.
        INDEXES = 0x200,
    }
}

/// One instruction, as one kind of wave runs it.
#[repr(C)]
pub struct Instruction {
    pub pc: u64,
    /// Counts from 0. One `pc` has several ids if kernels or modes that differ reach it.
    pub id: u32,
    pub traits: Traits,
    /// As the disassembler prints it.
    pub text: Text<'static>,
    pub mnemonic: Text<'static>,
    pub encoding: List<'static, u8>,
    pub reads: List<'static, RegisterAccess>,
    pub writes: List<'static, RegisterAccess>,
    pub memory: List<'static, MemoryEffect>,
    pub counters: List<'static, CounterUse>,
    pub waits: List<'static, Wait>,
    pub code_object: Option<&'static CodeObject>,
    /// Such as `gfx950`.
    pub target: Text<'static>,
    /// The MODE register.
    pub mode: u32,
    /// How many the wave has, accumulation registers included.
    pub vector_registers: u16,
    pub accum_offset: u16,
    pub wave_size: u8,
    /// That of its write-back or invalidation.
    pub cache_scope: Scope,
    /// Loads with the same number, if it is not 0, fill registers in order: one may overwrite another.
    pub result_order: u8,
}

/// Straight-line code whose vector instructions share one EXEC. Blocks may overlap.
#[repr(C)]
pub struct Block {
    pub instructions: List<'static, &'static Instruction>,
    /// What each plugin's `block` hook gave, by the plugin's slot. Empty during those hooks.
    pub states: List<'static, State>,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SourceFrame {
    /// Demangled.
    pub function: Text<'static>,
    pub file: Text<'static>,
    /// 0 if unknown, as is `column`.
    pub line: u32,
    pub column: u32,
}

/// Where an instruction comes from.
#[derive(Debug)]
#[repr(C)]
pub struct SourceLocation {
    /// The demangled symbol that holds it, or empty.
    pub function: Text<'static>,
    /// From that symbol's start.
    pub offset: u64,
    /// Its line, then each call that it was inlined into. Empty without debug information.
    pub frames: List<'static, SourceFrame>,
    /// The instruction has no line, and the frames are those of the nearest one that has.
    pub approximate: bool,
}
