//! A segment as host instructions in SSA form, for one register's worth of lanes.
//!
//! A condition is all ones or zero in each lane.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Not, Shl, Shr, Sub};

use rustc_hash::FxHashMap;

use super::instruction::{Form, Vector};
use crate::input::Word;

pub type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// Four lanes, repeated.
    Constant([u32; 4]),
    Plane(u32),
    Broadcast(u32),
    Table(usize),
    /// The words of a lane mask, as a condition.
    Mask([Word; 2]),
    /// Whether the lane is active.
    Active,
    Apply {
        instruction: Vector,
        args: [Option<Id>; 3],
        immediate: u8,
    },
}

#[derive(Default)]
pub struct Graph(RefCell<(Vec<Node>, FxHashMap<Node, Id>)>);

#[derive(Clone, Copy)]
pub struct Val<'g> {
    pub graph: &'g Graph,
    pub id: Id,
}

impl Graph {
    pub fn value(&self, node: Node) -> Val<'_> {
        let (nodes, known) = &mut *self.0.borrow_mut();
        let id = *known.entry(node).or_insert_with(|| {
            nodes.push(node);
            nodes.len() - 1
        });
        Val { graph: self, id }
    }

    pub fn len(&self) -> usize {
        self.0.borrow().0.len()
    }

    pub fn into_nodes(self) -> Vec<Node> {
        self.0.into_inner().0
    }
}

/// A value, or a constant for every lane.
pub trait Operand<'g>: Copy {
    fn value(self, graph: &'g Graph) -> Val<'g>;
}

impl<'g> Operand<'g> for Val<'g> {
    fn value(self, _: &'g Graph) -> Val<'g> {
        self
    }
}

impl<'g> Operand<'g> for u32 {
    fn value(self, graph: &'g Graph) -> Val<'g> {
        [self; 4].value(graph)
    }
}

impl<'g> Operand<'g> for f32 {
    fn value(self, graph: &'g Graph) -> Val<'g> {
        self.to_bits().value(graph)
    }
}

impl<'g> Operand<'g> for [u32; 4] {
    fn value(self, graph: &'g Graph) -> Val<'g> {
        graph.value(Node::Constant(self))
    }
}

impl<'g> Operand<'g> for [u8; 16] {
    fn value(self, graph: &'g Graph) -> Val<'g> {
        std::array::from_fn::<_, 4, _>(|i| u32::from_le_bytes(self.as_chunks().0[i])).value(graph)
    }
}

impl<'g> Val<'g> {
    fn node(self) -> Node {
        self.graph.0.borrow().0[self.id]
    }

    pub fn lift(self, operand: impl Operand<'g>) -> Self {
        operand.value(self.graph)
    }

    pub fn as_constant(self) -> Option<u32> {
        match self.node() {
            Node::Constant(pattern) if pattern == [pattern[0]; 4] => Some(pattern[0]),
            _ => None,
        }
    }

    /// The two operands, if this is the result of `wanted` with this immediate.
    pub fn operands_of(self, wanted: Vector, with: u8) -> Option<[Self; 2]> {
        match self.node() {
            Node::Apply { instruction, args: [Some(a), Some(b), _], immediate }
                if (instruction, immediate) == (wanted, with) =>
            {
                Some([a, b].map(|id| Self { id, ..self }))
            }
            _ => None,
        }
    }

    /// The value that this is the complement of.
    pub fn negated(self) -> Option<Self> {
        let [a, b] = self.operands_of(Vector::Xor, 0)?;
        (b.as_constant() == Some(u32::MAX)).then_some(a)
    }

    pub fn apply(self, instruction: Vector, others: &[Self], immediate: u8) -> Self {
        let other = |index: usize| others.get(index).map(|value| value.id);
        self.graph.value(Node::Apply { instruction, args: [Some(self.id), other(0), other(1)], immediate })
    }

    pub fn unary(self, instruction: Vector, immediate: u8) -> Self {
        self.apply(instruction, &[], immediate)
    }

    pub fn binary(self, instruction: Vector, other: impl Operand<'g>) -> Self {
        let (mut a, mut b) = (self, self.lift(other));
        let rank = |value: Self| (value.as_constant().is_some(), value.id);
        if instruction.form() == Form::Commutative && rank(a) > rank(b) {
            (a, b) = (b, a);
        }
        match (instruction, b.as_constant()) {
            (Vector::Add | Vector::Sub | Vector::Or | Vector::Xor, Some(0))
            | (Vector::And, Some(u32::MAX)) => a,
            (Vector::And | Vector::Mul, Some(0)) | (Vector::Or, Some(u32::MAX)) => b,
            (Vector::Xor, Some(u32::MAX)) if let Some(original) = a.negated() => original,
            (Vector::And, _) if let Some(original) = a.negated() => original.apply(Vector::NotAnd, &[b], 0),
            (Vector::And, _) if let Some(original) = b.negated() => original.apply(Vector::NotAnd, &[a], 0),
            _ => a.apply(instruction, &[b], 0),
        }
    }

    /// `then` where this condition holds.
    pub fn select(self, then: impl Operand<'g>, otherwise: impl Operand<'g>) -> Self {
        let (then, otherwise) = (self.lift(then), self.lift(otherwise));
        match (self.as_constant(), then.as_constant(), otherwise.as_constant()) {
            (Some(0), ..) => otherwise,
            (Some(_), ..) => then,
            _ if then.id == otherwise.id => then,
            (_, _, Some(0)) => self & then,
            (_, Some(0), _) => !self & otherwise,
            _ if let Some(opposite) = self.negated() => opposite.select(otherwise, then),
            _ => otherwise.apply(Vector::Select, &[then, self], 0),
        }
    }

    /// Shifts in copies of the sign.
    pub fn sar(self, count: u32) -> Self {
        self.shift_by(Vector::SarBy, count)
    }

    /// A count of 32 or more shifts everything out.
    pub fn shift_by(self, instruction: Vector, count: u32) -> Self {
        if count == 0 { self } else { self.unary(instruction, count as u8) }
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $instruction:ident;)*) => {$(
        impl<'g, T: Operand<'g>> $operator<T> for Val<'g> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.binary(Vector::$instruction, other)
            }
        }
    )*};
}

operators! {
    Add add Add;
    Sub sub Sub;
    BitAnd bitand And;
    BitOr bitor Or;
    BitXor bitxor Xor;
}

impl Not for Val<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self.as_constant().map_or_else(|| self ^ u32::MAX, |constant| self.lift(!constant))
    }
}

impl Shl<u32> for Val<'_> {
    type Output = Self;
    fn shl(self, count: u32) -> Self {
        self.shift_by(Vector::ShlBy, count)
    }
}

impl Shr<u32> for Val<'_> {
    type Output = Self;
    fn shr(self, count: u32) -> Self {
        self.shift_by(Vector::ShrBy, count)
    }
}
