//! Which translations can follow a block.

use rj_isa::WaveSize;
use rj_lane::ir::{Block, Exit, Helper, Op, Register, Scalar};
use rj_lane::{Environment, Mode, Precondition};
use smallvec::{SmallVec, smallvec};

use crate::code::Key;

#[derive(Clone, Copy)]
pub struct Next {
    address: u64,
    mode: Mode,
    /// Unknown if the block has written EXEC.
    pub all_lanes_active: Option<bool>,
}

impl Next {
    pub fn key(self, all_lanes_active: bool) -> Key {
        (self.address, Precondition { mode: self.mode, all_lanes_active })
    }

    /// The translation that is right whatever EXEC turns out to be.
    pub fn general(self) -> Key {
        self.key(self.all_lanes_active == Some(true))
    }

    pub fn keys(self) -> impl Iterator<Item = Key> {
        let can_be = move |all: &bool| self.all_lanes_active.is_none_or(|known| known == *all);
        [true, false].into_iter().filter(can_be).map(move |all| self.key(all))
    }
}

/// The places that the exit names, in its own order, unless the mode there is not known.
pub fn successors(
    block: &Block,
    known: Precondition,
    environment: &Environment,
) -> Option<SmallVec<[Next; 2]>> {
    let written = |scalar: Scalar| block.writes.iter().find(|write| write.register == scalar.into());
    let mode = match written(Scalar::MODE).map(|write| &block.node(write.value).op) {
        None => known.mode,
        Some(&Op::Constant(bits)) => Mode(bits as u32),
        Some(_) => return None,
    };
    let writes_exec = written(Scalar::EXEC_LO).is_some()
        || environment.wave == WaveSize::Wave64 && written(Scalar::EXEC_HI).is_some()
        || block
            .nodes
            .iter()
            .any(|node| matches!(node.op, Op::Helper(Helper::WriteIndexed(Register::Scalar(_)))));
    let next =
        |address| Next { address, mode, all_lanes_active: (!writes_exec).then_some(known.all_lanes_active) };
    Some(match block.exit {
        Exit::Jump(target) | Exit::Pause { next: target, .. } | Exit::Call { next: target, .. } => {
            smallvec![next(target)]
        }
        Exit::Branch { nonzero, zero, .. } => smallvec![next(nonzero), next(zero)],
        Exit::Indirect(_) | Exit::End | Exit::Stop(_) => SmallVec::new(),
    })
}
