//! Takes a history through a subroutine at the cost of its first few instructions.

use super::History;
use crate::hazards::{HasEffects, Marks, rdna};

/// What a caller's history needs to know of one of [`Graph::subroutines`](crate::flow::Graph::subroutines).
pub struct Subroutine<E> {
    code: Vec<E>,
    exit: History<E>,
    marks: u128,
}

impl<E: HasEffects> Subroutine<E> {
    /// `exit` has followed `code` from [`History::assume`].
    pub fn new(code: Vec<E>, exit: History<E>) -> Self {
        let marks = code.iter().filter(|op| op.shape().profile.may_mark).fold(0, rdna::mark);
        Self { code, exit, marks }
    }
}

impl<E: HasEffects> History<E> {
    /// Takes for granted whatever some caller may have marked, at the start of a subroutine.
    pub fn assume(&mut self, marks: Marks) {
        self.marked = marks.0;
    }

    /// The first of a subroutine's instructions that comes too soon after one of the caller's, with the history
    /// there. Its cure serves as well before the call.
    pub fn first_hazard_in<'s>(&self, callee: &'s Subroutine<E>) -> Option<(&'s E, Self)> {
        let mut rest = (!self.open.is_empty()).then(|| self.clone())?;
        for op in &callee.code {
            if rest.worst(op).is_some() {
                return Some((op, rest));
            }
            rest.age(op);
            if rest.open.is_empty() {
                break;
            }
        }
        None
    }

    /// Moves past a subroutine.
    pub fn pass(&mut self, callee: &Subroutine<E>) {
        for op in &callee.code {
            if self.open.is_empty() {
                break;
            }
            self.age(op);
        }
        let marked = callee.marks | if self.rules.forgets_marks { callee.exit.marked } else { self.marked };
        self.join(&callee.exit);
        self.marked = marked;
    }
}
