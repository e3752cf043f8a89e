//! An instruction's memory accesses and cache operations.

use rj_isa::{Feature, Field, Format, Generation, Instruction};
use rj_lane::Trace;
use rj_lane::ir::{AccessKind, Helper, ImageOp, Op, Space};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemorySpace {
    /// Also through buffer and image descriptors, which on some targets can describe scratch memory.
    Global,
    /// Global memory, LDS or scratch memory, as each lane's address says.
    Flat,
    Lds,
    Scratch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    Load,
    Store,
    Atomic,
}

/// The waves among which an access or a cache operation is coherent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    /// The encoding asks for nothing. So it is with atomic loads and stores of LDS, and with every atomic
    /// store on a target that lacks [`Feature::ScopeBits`].
    Unmarked,
    Workgroup,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryUse {
    pub space: MemorySpace,
    pub kind: MemoryKind,
    pub scope: Scope,
    /// For each lane. It is zero where a descriptor decides.
    pub bytes: u8,
    /// Made once for the wave, whatever EXEC holds.
    pub scalar: bool,
}

pub(super) fn accesses(instruction: &Instruction, trace: &Trace) -> SmallVec<[MemoryUse; 2]> {
    use {MemoryKind::*, MemorySpace::*};
    let mut uses = SmallVec::new();
    let mut add = |space, kind, bytes, scalar| {
        let scope = if space == Lds { lds_scope(kind) } else { scope(instruction, kind) };
        uses.push(MemoryUse { space, kind, scope, bytes, scalar });
    };
    for node in &trace.nodes {
        match &node.op {
            Op::Memory(access) => {
                let space = match access.space {
                    Space::Global | Space::Based | Space::Buffer { .. } => Global,
                    Space::Flat => Flat,
                    Space::Lds => Lds,
                    Space::Scratch => Scratch,
                };
                let kind = match access.kind {
                    AccessKind::Load => Load,
                    AccessKind::Store => Store,
                    AccessKind::Atomic(_) => Atomic,
                };
                add(space, kind, access.bytes, node.uniform);
            }
            Op::Helper(Helper::TypedBuffer(access)) => {
                add(Global, if access.store { Store } else { Load }, 0, false)
            }
            Op::Helper(Helper::Image(access)) => match access.op {
                ImageOp::Load { .. } | ImageOp::Sample(_) => add(Global, Load, 0, false),
                ImageOp::Store { .. } => add(Global, Store, 0, false),
                ImageOp::Atomic(_) => add(Global, Atomic, 0, false),
                ImageOp::Size => {}
            },
            Op::Helper(Helper::Tensor { store }) => {
                let [from, to] = if *store { [Lds, Global] } else { [Global, Lds] };
                add(from, Load, 0, true);
                add(to, Store, 0, true);
            }
            _ => {}
        }
    }
    uses
}

fn lds_scope(kind: MemoryKind) -> Scope {
    if kind == MemoryKind::Atomic { Scope::Workgroup } else { Scope::Unmarked }
}

/// The scope that the two bits of a target with [`Feature::ScopeBits`] give.
fn encoded_scope(instruction: &Instruction) -> Scope {
    let bits = |field| instruction.field(field).unwrap_or(0) as usize;
    let number = bits(Field::Scope) | bits(Field::Glc) | bits(Field::Dlc) << 1;
    [Scope::Unmarked, Scope::Workgroup, Scope::Device, Scope::System][number & 3]
}

fn scope(instruction: &Instruction, kind: MemoryKind) -> Scope {
    let target = instruction.target();
    let is_set = |field| instruction.field(field) == Some(1);
    let has_two_bits = target.has(Feature::ScopeBits) && instruction.format() != Format::Smem;
    match (kind, target.generation()) {
        (MemoryKind::Atomic, Generation::Gfx12) => encoded_scope(instruction).max(Scope::Workgroup),
        (_, Generation::Gfx12) => encoded_scope(instruction),
        // Earlier atomics happen in the device's L2, and their first bit asks for the old value.
        (MemoryKind::Atomic, _) if has_two_bits && is_set(Field::Dlc) => Scope::System,
        (MemoryKind::Atomic, _) => Scope::Device,
        _ if has_two_bits => encoded_scope(instruction),
        (MemoryKind::Load, Generation::Gfx10) if is_set(Field::Glc) && !is_set(Field::Dlc) => {
            Scope::Workgroup
        }
        (MemoryKind::Load, _) if is_set(Field::Glc) => Scope::Device,
        _ => Scope::Unmarked,
    }
}

/// The part of a fence that is not a wait. An acquire invalidates, and a release writes back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CacheControl {
    pub invalidates: bool,
    pub writes_back: bool,
    pub scope: Scope,
    /// It acts on the cache of scalar loads.
    pub scalar: bool,
}

impl CacheControl {
    pub(super) fn of(instruction: &Instruction) -> Option<Self> {
        let has_bits = instruction.target().has(Feature::ScopeBits);
        let (invalidates, writes_back, scope) = match instruction.name() {
            "buffer_gl0_inv" => (true, false, Scope::Workgroup),
            // The first-level cache writes through, so there is nothing to write back.
            "buffer_gl1_inv" | "buffer_wbinvl1" | "buffer_wbinvl1_vol" => (true, false, Scope::Device),
            "buffer_invl2" => (true, false, Scope::System),
            "buffer_wbl2" if !has_bits => (false, true, Scope::System),
            "buffer_inv" | "global_inv" => (true, false, encoded_scope(instruction)),
            "buffer_wbl2" | "global_wb" => (false, true, encoded_scope(instruction)),
            "global_wbinv" => (true, true, encoded_scope(instruction)),
            "s_dcache_inv" | "s_dcache_inv_vol" | "s_gl1_inv" => (true, false, Scope::Device),
            "s_dcache_wb" | "s_dcache_wb_vol" => (false, true, Scope::Device),
            _ => return None,
        };
        Some(Self { invalidates, writes_back, scope, scalar: instruction.format() == Format::Smem })
    }
}
