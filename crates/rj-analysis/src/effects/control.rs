//! Where an instruction leads, and the barriers that it takes part in.

use rj_lane::Trace;
use rj_lane::ir::{Awaited, Exit, GwsOp, Helper, Op, Pause, SyncOp};

/// Distances are in bytes, from the start of the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Jump(i64),
    /// There, or to the next instruction.
    Branch(i64),
    Indirect,
    /// The callee is given unless a register holds it.
    Call(Option<i64>),
    End,
    /// A trap that does not return, or an illegal instruction.
    Stop,
}

impl Flow {
    pub(super) fn of(trace: &Trace) -> Self {
        match trace.exit {
            None | Some(Exit::Pause { .. }) => Self::Next,
            Some(Exit::Jump(target)) => Self::Jump(target as i64),
            // One side is the next instruction, and a branch is one dword long.
            Some(Exit::Branch { nonzero, zero, .. }) => {
                Self::Branch(if zero == 4 { nonzero } else { zero } as i64)
            }
            Some(Exit::Indirect(_)) => Self::Indirect,
            Some(Exit::Call { target, .. }) => Self::Call(match trace.nodes[target.index()].op {
                Op::Constant(target) => Some(target as i64),
                _ => None,
            }),
            Some(Exit::End) => Self::End,
            Some(Exit::Stop(_)) => Self::Stop,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKind {
    Workgroup,
    Named,
    Cluster,
    /// One in the global wave sync unit.
    Grid,
}

/// `s_barrier` both signals and waits; gfx12 has an instruction for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    pub kind: BarrierKind,
    pub signals: bool,
    pub waits: bool,
}

impl Barrier {
    pub(super) fn of(trace: &Trace) -> Option<Self> {
        let signalled = trace.nodes.iter().find_map(|node| match node.op {
            Op::Helper(Helper::BarrierSignal) => Some(BarrierKind::Workgroup),
            Op::Helper(Helper::Sync(SyncOp::SignalNamed)) => Some(BarrierKind::Named),
            Op::Helper(Helper::Sync(SyncOp::SignalCluster)) => Some(BarrierKind::Cluster),
            Op::Helper(Helper::Sync(SyncOp::Gws(GwsOp::Barrier | GwsOp::Release | GwsOp::ReleaseAll))) => {
                Some(BarrierKind::Grid)
            }
            _ => None,
        });
        let awaited = match trace.exit {
            Some(Exit::Pause { pause, .. }) => match pause {
                Pause::Barrier => Some(BarrierKind::Workgroup),
                Pause::Until(Awaited::Named) => Some(BarrierKind::Named),
                Pause::Until(Awaited::Cluster) => Some(BarrierKind::Cluster),
                Pause::Until(Awaited::Gws) => Some(BarrierKind::Grid),
                Pause::Sleep => None,
            },
            _ => None,
        };
        Some(Self { kind: signalled.or(awaited)?, signals: signalled.is_some(), waits: awaited.is_some() })
    }
}
