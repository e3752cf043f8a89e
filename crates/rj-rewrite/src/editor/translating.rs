//! What a pass that replaces every instruction needs besides.

use std::rc::Rc;

use rj_analysis::waits::Wait;
use rj_analysis::{Addressing, Op};
use rj_isa::Instruction;

use super::Editor;
use crate::stream::{Code, Item, Link};
use crate::{Label, Sequence};

/// A subroutine is laid down again after this many bytes, which leaves a call's reach room for waits and islands.
const CALL_RANGE: usize = 56 << 10;

/// The copies of subroutines that calls can still reach.
#[derive(Default)]
pub(super) struct Subroutines {
    /// Each with where it starts.
    copies: Vec<(Sequence, Label, usize)>,
    /// How many of the stream's items have been measured, and their bytes.
    measured: (usize, usize),
    /// The routine that has them. Code that two routines share is translated for each.
    routine: usize,
}

impl Editor<'_> {
    /// An instruction for [`Self::push`]. It can be kept, and used in any unit.
    pub fn op(&mut self, instruction: &Instruction) -> Rc<Op> {
        self.assembler.cache.get(instruction, Addressing::default())
    }

    /// The instructions of a wait, likewise.
    pub fn ops_of(&mut self, wait: Wait) -> Sequence {
        self.assembler.wait(wait)
    }

    /// Adds an `s_call` of straight-line code that ends in the return, and that code unless a copy is near.
    pub fn call_subroutine(&mut self, call: Rc<Op>, code: &Sequence) {
        let (origin, Subroutines { copies, measured, routine }) = (self.origin(), &mut self.subroutines);
        let size = |item: &Item| item.op().map_or(0, |op| op.instruction.size());
        *measured = (
            self.stream.items.len(),
            measured.1 + self.stream.items[measured.0..].iter().map(size).sum::<usize>(),
        );
        let is_elsewhere = std::mem::replace(routine, self.at.routine) != self.at.routine;
        copies.retain(|copy| !is_elsewhere && measured.1 - copy.2 < CALL_RANGE);
        let is_same = |other: &Sequence| {
            Rc::ptr_eq(other, code)
                || other.len() == code.len() && other.iter().zip(&**code).all(|(a, b)| Rc::ptr_eq(a, b))
        };
        let start = copies
            .iter()
            .find(|copy| is_same(&copy.0))
            .map(|copy| copy.1)
            .unwrap_or_else(|| self.lay_down(code));
        self.stream.items.push(Item::added(call, Link::Call(start), origin));
    }

    fn lay_down(&mut self, code: &Sequence) -> Label {
        let (start, beyond, jump) = (self.label(), self.label(), self.assembler.jump());
        self.add(jump, Link::Branch(beyond));
        self.place(start);
        code.iter().for_each(|op| self.push(op.clone(), false));
        self.place(beyond);
        self.stream.subroutines.push(start);
        self.subroutines.copies.push((code.clone(), start, self.subroutines.measured.1));
        start
    }

    /// Adds an instruction that transfers no control. `is_whole` says that it alone stands for the application's.
    #[inline]
    pub fn push(&mut self, op: Rc<Op>, is_whole: bool) {
        let origin = self.origin();
        self.stream.items.push(Item::Code(Code { op, link: Link::None, origin, is_original: is_whole }));
    }
}
