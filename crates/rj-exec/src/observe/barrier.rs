//! The events of barriers.

use std::iter::empty;

use rj_lane::ir::{GwsOp, SyncOp};
use rj_plugin_abi::{BarrierEvent, BarrierKind, BarrierOp, Wants};

use super::probe::Site;
use crate::step::Context;

fn event(site: &Site, op: BarrierOp, barrier: BarrierKind, id: u32) -> BarrierEvent {
    BarrierEvent { header: site.header, id, waves: 0, op, barrier }
}

fn complete(site: &Site, barrier: BarrierKind, id: u32, waves: u32, context: &mut Context) {
    context
        .recorder
        .buffer
        .push(BarrierEvent { waves, ..event(site, BarrierOp::COMPLETE, barrier, id) }, empty());
}

/// The waves besides this one that the workgroup's barrier still waits for.
fn others_missing(context: &Context) -> u32 {
    context.barrier.members() & !context.barrier.signalled() & !(1 << context.wave)
}

pub fn signal_workgroup(site: &Site, context: &mut Context) {
    context.recorder.buffer.push(event(site, BarrierOp::ARRIVE, BarrierKind::WORKGROUP, 0), empty());
    if others_missing(context) == 0 {
        complete(site, BarrierKind::WORKGROUP, 0, context.barrier.members(), context);
    }
}

/// The wave is about to end, and the others will no longer wait for it.
pub fn leave_workgroup(site: &Site, context: &mut Context) {
    let others = context.barrier.members() & !(1 << context.wave);
    if site.wants.has(Wants::BARRIERS) && others != 0 && others_missing(context) == 0 {
        complete(site, BarrierKind::WORKGROUP, 0, others, context);
    }
}

pub fn operate(site: &Site, op: SyncOp, id: u32, context: &mut Context) {
    use {BarrierKind as Kind, BarrierOp as Op};
    let (op, barrier, id) = match op {
        SyncOp::InitNamed => (Op::INIT, Kind::NAMED, id),
        SyncOp::JoinNamed => (Op::JOIN, Kind::NAMED, id),
        SyncOp::LeaveNamed => (Op::LEAVE, Kind::NAMED, context.barrier.named().joined(context.wave)),
        SyncOp::SignalNamed => (Op::ARRIVE, Kind::NAMED, id),
        SyncOp::SignalCluster => (Op::ARRIVE, Kind::CLUSTER, 0),
        SyncOp::Gws(GwsOp::Init) => (Op::INIT, Kind::GWS, id),
        SyncOp::Gws(GwsOp::Barrier | GwsOp::Release | GwsOp::ReleaseAll) => (Op::ARRIVE, Kind::GWS, id),
        SyncOp::Gws(GwsOp::Acquire) | SyncOp::NamedState | SyncOp::ClusterState | SyncOp::WorkgroupState => {
            return;
        }
    };
    context.recorder.buffer.push(event(site, op, barrier, id), empty());
    if barrier == Kind::NAMED {
        context.barrier.named().take_completion();
    } else if site.wants.has(Wants::ORDER) {
        context.recorder.deliver_before(site.header.index + 1, context.memory.lds);
    }
}

pub fn complete_named(site: &Site, context: &mut Context) {
    if let Some((id, waves)) = context.barrier.named().take_completion() {
        complete(site, BarrierKind::NAMED, id, waves, context);
    }
}

pub fn wait(site: &Site, barrier: BarrierKind, id: Option<u32>, context: &mut Context) {
    let id = match barrier {
        BarrierKind::NAMED => context.barrier.named().joined(context.wave),
        _ => id.unwrap_or(0),
    };
    context.recorder.depart_later(event(site, BarrierOp::DEPART, barrier, id));
}
