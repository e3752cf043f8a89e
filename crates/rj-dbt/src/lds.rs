//! Keeps a workgroup's LDS in global memory, for kernels that want more than the host has.
//!
//! The translated file has a pool of slots, each as large as the guest's LDS. A workgroup takes one when it starts,
//! and its last wave gives it back, so the code needs nothing from a loader. The host's own LDS holds only what the
//! waves must tell each other for that.

use rj_analysis::Op;
use rj_analysis::effects::{CacheControl, MemorySpace, Scope};
use rj_code::CodeObject;
use rj_isa::{Format, Special, Target};
use rj_lane::ir::{Access, AccessKind, Atomic, AtomicOp, Scalar, Space};
use rj_lane::ops::PureOp::*;

use crate::code::{Arg, Code, Result};
use crate::lower::Val;
use crate::memory::{self, Policy};
use crate::select::barrier;

/// Workgroups beyond these wait for one to end.
pub const SLOTS: u32 = 256;

// After the guest's bytes, a slot has these.
/// What loads beyond the guest's LDS find.
const ZEROS: u32 = 0;
/// Where stores beyond it go.
const SINK: u32 = 128;
const IS_TAKEN: u32 = 256;
/// In the first slot: which to try next.
const TURN: u32 = 384;
const TAIL: u32 = 512;

// In the host's LDS.
const LIVE_WAVES: u32 = 0;
const SLOT_OFFSET: u32 = 4;
pub const OWN_BYTES: u32 = 8;

pub fn pool_bytes(guest: Target) -> u32 {
    SLOTS * (guest.lds_bytes() + TAIL)
}

/// The address of the workgroup's slot. Only a trap handler has these registers, so they get a home elsewhere.
pub fn base() -> Arg {
    Arg::guest(Scalar::ttmp(12)).part(0, 2)
}

/// Why the LDS of the kernel with this place in the file cannot be moved.
pub fn obstacle(object: &CodeObject, kernel: usize, guest: Target) -> Option<String> {
    let (name, size) = (object.kernels[kernel].name, object.kernels[kernel].descriptor.group_segment_size());
    if size > guest.lds_bytes() {
        return Some(format!(
            "it needs {size} bytes of LDS, and even {guest} has only {}",
            guest.lds_bytes()
        ));
    }
    // A loader places those after the static LDS, whose size the new file no longer has.
    let metadata = (size > 0).then(|| object.metadata().ok()?)??;
    let has_pointers =
        metadata.kernel(name)?.arguments.iter().any(|argument| argument.kind == "dynamic_shared_pointer");
    has_pointers.then(|| {
        "its LDS must go to global memory, and it has both static LDS and arguments that point to LDS".into()
    })
}

pub fn may_use(op: &Op) -> bool {
    let format = op.instruction.format();
    format == Format::Flat
        || format >= Format::Ds && op.shape().memory.iter().any(|used| used.space == MemorySpace::Lds)
}

/// As [`memory::access`], wherever LDS is.
pub fn access(code: &mut Code, access: Access, args: &[Val]) -> Result<Vec<Val>> {
    if access.space != Space::Lds || !code.rules.lds_in_global {
        return memory::access(code, access, args);
    }
    let (offset, size) = (code.apply(Add, args[0], access.displacement as u32), code.rules.guest.lds_bytes());
    let offset = match access.kind {
        AccessKind::Load => code.apply(MinU, offset, size + ZEROS),
        _ => {
            let is_inside = code.apply(LtU, offset, size);
            code.select(is_inside, offset, size + SINK)
        }
    };
    in_pool(code, Scope::Workgroup, access, offset, &args[1..])
}

/// Leads a generic pointer into the slot, if it points to LDS.
pub fn flat_address(code: &mut Code, address: Val) -> Val {
    let ([low, high], shared) = (code.halves(address), code.aperture(Special::SharedBase));
    let own = code.apply(Add64, Val::Pair([low, 0.into()]), base());
    let is_lds = code.apply(Eq, high, shared);
    code.select(is_lds, own, address)
}

fn in_pool(code: &mut Code, scope: Scope, access: Access, offset: Val, data: &[Val]) -> Result<Vec<Val>> {
    let args: Vec<_> = base().each().map(Val::from).chain([offset]).chain(data.iter().copied()).collect();
    let policy = std::mem::replace(&mut code.policy, Policy { scope, is_temporal: true });
    let results = memory::access(code, Access { space: Space::Based, displacement: 0, ..access }, &args);
    code.policy = policy;
    results
}

fn dword(kind: AccessKind) -> Access {
    Access { kind, space: Space::Lds, bytes: 4, displacement: 0, coherent: true }
}

fn atomic(op: AtomicOp) -> Access {
    dword(AccessKind::Atomic(Atomic { op, wide: false }))
}

/// Changes a word in the tail of the slot at `offset`, and gives what it held.
fn change_tail(code: &mut Code, op: AtomicOp, offset: Val, word: u32, operand: u32) -> Result<Val> {
    let offset = code.apply(Add, offset, code.rules.guest.lds_bytes() + word);
    let old = in_pool(code, Scope::Device, atomic(op), offset, &[operand.into()])?;
    Ok(code.uniform(old[0]).into())
}

fn meet(code: &mut Code) {
    memory::finish_accesses(code);
    barrier(code, true, true);
}

fn in_one_lane(code: &mut Code, body: impl FnOnce(&mut Code) -> Result<()>) -> Result<()> {
    code.in_lanes(Arg::constant(1, code.host.mask_dwords()), body)
}

/// What every wave runs first. It finds the pool's address in [`base`], and leaves its slot's.
pub fn take_slot(code: &mut Code) -> Result<()> {
    in_one_lane(code, |code| {
        let (again, found) = (code.label(), code.label());
        memory::access(code, dword(AccessKind::Store), &[LIVE_WAVES.into(), 0.into()])?;
        meet(code);
        let earlier = memory::access(code, atomic(AtomicOp::Add), &[LIVE_WAVES.into(), 1.into()])?;
        code.set_scc(earlier[0]);
        code.branch("s_cbranch_scc1", found);

        code.place(again);
        let turn = change_tail(code, AtomicOp::Add, 0.into(), TURN, 1)?;
        let slot = code.apply(And, turn, SLOTS - 1);
        let offset = code.apply(Mul, slot, code.rules.guest.lds_bytes() + TAIL);
        let was_taken = change_tail(code, AtomicOp::Swap, offset, IS_TAKEN, 1)?;
        code.control("s_sleep", 1);
        code.set_scc(was_taken);
        code.branch("s_cbranch_scc1", again);
        memory::access(code, dword(AccessKind::Store), &[SLOT_OFFSET.into(), offset])?;

        code.place(found);
        meet(code);
        let offset = memory::access(code, dword(AccessKind::Load), &[SLOT_OFFSET.into()])?;
        let offset = Val::Pair([code.uniform(offset[0]), 0.into()]);
        let slot = code.apply(Add64, base(), offset);
        let slot = code.uniform(slot);
        code.copy(base(), slot);
        Ok(())
    })
}

/// What every wave runs last.
pub fn leave_slot(code: &mut Code) -> Result<()> {
    in_one_lane(code, |code| {
        let done = code.label();
        let live = memory::access(code, atomic(AtomicOp::Sub), &[LIVE_WAVES.into(), 1.into()])?;
        let live = code.uniform(live[0]);
        let others = code.apply(Sub, live, 1);
        code.set_scc(others);
        code.branch("s_cbranch_scc1", done);
        // A line that was written back later would spoil the next owner's, on another die.
        memory::control_caches(
            code,
            CacheControl { invalidates: false, writes_back: true, scope: Scope::Device, scalar: false },
        );
        memory::finish_accesses(code);
        change_tail(code, AtomicOp::Swap, 0.into(), IS_TAKEN, 0)?;
        code.place(done);
        Ok(())
    })
}
