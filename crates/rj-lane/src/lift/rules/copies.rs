//! Copies between LDS and global memory that bypass the registers. Each is complete at once.

use rj_isa::{Field, Role};

use super::transfer::{Place, Shape};
use super::{lds, memory};
use crate::ir::{AccessKind, Atomic, AtomicOp, Helper, Scalar};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;

const SIZES: &str = "b8,b32,b64,b128";

pub(super) fn rules(t: &mut Table) {
    // Multicast only merges the equal requests of a cluster's workgroups, so each can serve its own.
    t.custom("cluster_load_{b32,b64,b128}", |l| {
        let shape = Shape::of(l.name());
        shape.load(l, &memory::place(l, shape.bytes));
    });
    t.custom(&format!("{{global,cluster}}_load_async_to_lds_{{{SIZES}}}"), |l| {
        let (bytes, offset) = (Shape::of(l.name()).bytes, l.field(Field::Offset));
        let address = l.dword(Role::LdsAddress, 0);
        // Triton masks a lane by giving it an address beyond LDS, and counts on there being no fault.
        let lanes = l.active_mask((address + offset).lt(l.environment.target.lds_bytes()));
        let data = memory::place(l, bytes).access_in(l, lanes, AccessKind::Load, bytes, &[]);
        Place::lds(address, offset).access_in(l, lanes, AccessKind::Store, bytes, &data);
    });
    t.custom(&format!("global_store_async_from_lds_{{{SIZES}}}"), |l| {
        let shape = Shape::of(l.name());
        let data = shape.fetch(l, &Place::lds(l.dword(Role::LdsAddress, 0), l.field(Field::Offset)));
        memory::place(l, shape.bytes).access(l, AccessKind::Store, shape.bytes, &data);
    });
    t.custom("buffer_store_lds_dword", |l| {
        let address = l.scalar(Scalar::M0).field(0, 16) + (l.lane_id() << 2);
        let data = Place::lds(address, l.field(Field::Offset)).access(l, AccessKind::Load, 4, &[]);
        memory::place(l, 4).access(l, AccessKind::Store, 4, &data);
    });

    const ARRIVE: Atomic = Atomic { op: AtomicOp::BarrierArrive, wide: true };
    t.custom("ds_atomic_barrier_arrive_rtn_b64", |l| {
        l.write(Role::Dst, &lds::place(l).atomic(l, ARRIVE, &l.dwords(Role::Data0)));
    });
    t.custom("ds_atomic_async_barrier_arrive_b64", |l| {
        lds::place(l).atomic(l, ARRIVE, &[l.ir.u32(1), l.ir.u32(0)]);
    });

    t.custom("tensor_load_to_lds", |l| tensor(l, false));
    t.custom("tensor_store_from_lds", |l| tensor(l, true));
}

fn tensor(l: &Lifter, store: bool) {
    let groups = [
        (Role::Address, 4),
        (Role::ExtraAddress(1), 8),
        (Role::ExtraAddress(2), 4),
        (Role::ExtraAddress(3), 4),
    ];
    let mut descriptor = Vec::new();
    for (role, dwords) in groups {
        let end = descriptor.len() + dwords;
        descriptor.extend(l.dwords(role));
        descriptor.resize(end, l.ir.u32(0));
    }
    l.helper(Helper::Tensor { store }, &descriptor, 0);
}
