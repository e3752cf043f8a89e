//! Chooses the blocks to compile together with a hot one, and describes them to the compiler.

use std::collections::VecDeque;
use std::mem::offset_of;
use std::sync::Arc;

use rj_jit::input::{self, Edge, Layout, Link, Word};
use rj_lane::ir::{Block, Exit, Op, Scalar};
use rustc_hash::FxHashMap;

use super::successors::{Next, successors};
use super::{Compiled, Jit};
use crate::AddressSpace;
use crate::code::{KernelCode, Key, Translation};
use crate::frame::Slot;
use crate::lower::compiled::{self, Lowered};
use crate::memory::Window;
use crate::step::Context;
use crate::wave::Polling;

/// Bounds the pause for one compilation to a few milliseconds.
const MOST_INSTRUCTIONS: usize = 2048;
/// A block joins a hot one if it has run a part this large of what makes a block hot.
const WARM_FRACTION: u32 = 16;

pub struct Member {
    pub translation: Arc<Translation>,
    block: Block,
}

/// Takes the IR of a hot block, and of the warm ones that it leads to, in the order of their addresses.
pub fn gather(code: &KernelCode, hot: Key, jit: Jit) -> Vec<Member> {
    let (mut queue, mut members, mut instructions) = (VecDeque::from([hot]), Vec::new(), 0);
    while let Some(key) = queue.pop_front().filter(|_| instructions < MOST_INSTRUCTIONS) {
        let Some(translation) = code.translated(key) else { continue };
        let Some(block) = translation.tier.take_block(jit.threshold / WARM_FRACTION) else { continue };
        queue.extend(successors(&block, key.1, &code.environment).into_iter().flatten().flat_map(Next::keys));
        instructions += block.instructions.len();
        members.push(Member { translation, block });
    }
    members.sort_by_key(|member| (!member.translation.key.1.all_lanes_active, member.translation.key.0));
    members
}

impl Compiled {
    pub(super) fn describe(
        &mut self,
        members: Vec<Member>,
        code: &KernelCode,
        jit: Jit,
        space: &dyn AddressSpace,
    ) -> input::Region {
        let environment = &code.environment;
        let indices: FxHashMap<Key, usize> =
            members.iter().map(|member| member.translation.key).zip(0..).collect();
        let (mut blocks, mut frame_bytes) = (Vec::new(), 0);
        for Member { translation, mut block } in members {
            let (key, cost) = (translation.key, translation.program.cost);
            let next = successors(&block, key.1, environment);
            let live = self.liveness.after(&block, key, code, space);
            block.writes.retain(|write| live.contains(write.register));
            let polls =
                block.nodes.iter().any(|node| matches!(node.op, Op::Memory(access) if access.coherent));
            let Lowered { support, tasks, exit_value } =
                compiled::lower(&block, &translation, environment, code.options.unit);
            let link = |key| match indices.get(&key) {
                Some(&index) => Link::Block(index),
                None => Link::Cell(code.compiler.cell(key).as_ptr().expose_provenance()),
            };
            let exit = exit(&support.program.exit, exit_value, next.as_deref().unwrap_or_default(), link);
            let token = std::ptr::from_ref(&support.program).expose_provenance();
            // The interpreter's cost, so that waves take the same turns on both engines.
            let (cost, all_lanes_active) = (cost as i32, key.1.all_lanes_active);
            blocks.push(input::Block { all_lanes_active, tasks, cost, polls, exit, token });
            frame_bytes = support.program.extent.frame_bytes().max(frame_bytes);
            self.supports.push(support);
        }
        let layout = Layout {
            exec: Slot::of(Scalar::EXEC_LO.into(), environment).offset(),
            inactive: offset_of!(Context, inactive) as u32,
            frame_bytes: offset_of!(Context, for_jit.frame_bytes) as u32,
            repeats: [offset_of!(Context, polling), offset_of!(Polling, repeats)].map(|offset| offset as u32),
            patience: Polling::PATIENCE,
            windows: offset_of!(Context, for_jit.windows) as u32,
            strides: offset_of!(Context, strides) as u32,
            window: Window::LAYOUT,
        };
        input::Region {
            width: jit.width,
            lanes: environment.wave.lanes() as u32,
            layout,
            frame_bytes,
            blocks,
        }
    }
}

fn exit(exit: &Exit, test: [Word; 2], next: &[Next], link: impl Fn(Key) -> Link) -> input::Exit {
    let edge = |next: Next| match next.all_lanes_active {
        Some(all) => Edge::Known(link(next.key(all))),
        None => Edge::Either { all_lanes_active: link(next.key(true)), otherwise: link(next.key(false)) },
    };
    match (exit, next) {
        (Exit::Jump(_), &[target]) => input::Exit::Jump(edge(target)),
        (Exit::Branch { .. }, &[nonzero, zero]) => {
            input::Exit::Branch { test, nonzero: edge(nonzero), zero: edge(zero) }
        }
        _ => input::Exit::Leave,
    }
}
