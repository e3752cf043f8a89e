//! Barriers, and the global wave sync unit.

use rj_isa::{Feature, Field, Location, Role, Special};

use crate::ir::{Awaited, Exit, GwsOp, Helper, Lanes, Pause, Scalar, SyncOp};
use crate::lift::lifter::Lifter;
use crate::lift::table::Table;
use crate::typed::Num::*;
use crate::typed::Val;

const WORKGROUP: i32 = -1;
const CLUSTER: i32 = -3;

enum Barrier<'a> {
    Workgroup,
    Cluster,
    Named { id: Val<'a>, count: Val<'a> },
}

pub(super) fn rules(t: &mut Table) {
    t.custom("s_barrier", |l| {
        l.helper(Helper::BarrierSignal, &[], 1);
        pause(l, Pause::Barrier);
    });
    t.custom("s_barrier_signal{,_isfirst}", |l| {
        let is_first = match operand(l) {
            Barrier::Workgroup => l.helper(Helper::BarrierSignal, &[], 1)[0],
            Barrier::Cluster => plain(l, SyncOp::SignalCluster),
            Barrier::Named { id, count } => sync(l, SyncOp::SignalNamed, id, count),
        };
        if l.name().ends_with("isfirst") {
            l.set_scalar(Scalar::SCC, is_first.ne(0));
        }
    });
    t.custom("s_barrier_wait", |l| match numbered(l, (l.field(Field::Simm16) as i16).into()) {
        Barrier::Workgroup => pause(l, Pause::Barrier),
        Barrier::Cluster => pause(l, Pause::Until(Awaited::Cluster)),
        Barrier::Named { id, .. } if id.as_constant() == Some(0) => {}
        Barrier::Named { .. } => pause(l, Pause::Until(Awaited::Named)),
    });
    t.custom("s_get_barrier_state", |l| {
        l.set_result(match operand(l) {
            Barrier::Workgroup => plain(l, SyncOp::WorkgroupState),
            Barrier::Cluster => plain(l, SyncOp::ClusterState),
            Barrier::Named { id, count } => sync(l, SyncOp::NamedState, id, count),
        });
    });
    for (name, op) in [("s_barrier_init", SyncOp::InitNamed), ("s_barrier_join", SyncOp::JoinNamed)] {
        t.custom(name, move |l| match operand(l) {
            Barrier::Named { id, .. } => _ = sync(l, op, id, count_in_m0(l)),
            _ => _ = l.refuse("a barrier that is not a named one"),
        });
    }
    t.custom("s_barrier_leave", |l| {
        require_more_barriers(l);
        l.set_scalar(Scalar::SCC, plain(l, SyncOp::LeaveNamed).ne(0));
    });
    // A sleep ends by itself.
    t.custom("s_wakeup_barrier", |_| {});

    for (name, op) in [
        ("init", GwsOp::Init),
        ("barrier", GwsOp::Barrier),
        ("sema_p", GwsOp::Acquire),
        ("sema_{v,br}", GwsOp::Release),
        ("sema_release_all", GwsOp::ReleaseAll),
    ] {
        t.custom(&format!("ds_gws_{name}"), move |l| gws(l, op));
    }
}

fn pause(l: &Lifter, pause: Pause) {
    l.leave(Exit::Pause { pause, next: l.next });
}

fn sync<'a>(l: &Lifter<'a>, op: SyncOp, id: Val<'a>, count: Val<'a>) -> Val<'a> {
    l.helper(Helper::Sync(op), &[id, count], 1)[0]
}

fn plain<'a>(l: &Lifter<'a>, op: SyncOp) -> Val<'a> {
    sync(l, op, l.ir.u32(0), l.ir.u32(0))
}

fn count_in_m0<'a>(l: &Lifter<'a>) -> Val<'a> {
    l.scalar(Scalar::M0).field(16, 7)
}

/// Named barriers came with clusters.
fn require_more_barriers(l: &Lifter) {
    if !l.target_has(Feature::Clusters) {
        l.refuse("a barrier other than the workgroup's");
    }
}

fn numbered<'a>(l: &Lifter<'a>, id: i32) -> Barrier<'a> {
    if id != WORKGROUP && id != 0 {
        require_more_barriers(l);
    }
    match id {
        WORKGROUP => Barrier::Workgroup,
        CLUSTER => Barrier::Cluster,
        0.. => Barrier::Named { id: l.ir.u32(id as u32), count: l.ir.u32(0) },
        _ => Barrier::Named { id: l.refuse("a barrier of the trap handler"), count: l.ir.u32(0) },
    }
}

/// M0 can only name the barriers from 0 up.
fn operand<'a>(l: &Lifter<'a>) -> Barrier<'a> {
    if l.operand(Role::Src0).is_some_and(|operand| operand.location == Location::Special(Special::M0)) {
        require_more_barriers(l);
        return Barrier::Named { id: l.scalar(Scalar::M0).field(0, 5), count: count_in_m0(l) };
    }
    numbered(l, l.dword(Role::Src0, 0).as_constant().map_or(i32::MIN, |id| id as i32))
}

/// The wave acts once, with the value of its first active lane, and even if it has none.
fn gws(l: &Lifter, op: GwsOp) {
    let resource = (l.scalar(Scalar::M0).field(16, 6) + l.field(Field::Offset)).field(0, 6);
    let first = l.exec().trailing_zeros().cast(I32).max(0);
    let count = match l.operand(Role::Data0) {
        Some(_) => l.dword_in(Role::Data0, 0, Lanes::All).of_lane(first),
        None => l.ir.u32(1),
    };
    sync(l, SyncOp::Gws(op), resource, count);
    if matches!(op, GwsOp::Barrier | GwsOp::Acquire) {
        pause(l, Pause::Until(Awaited::Gws));
    }
}
