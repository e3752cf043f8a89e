//! A unit's new code, before it has addresses.

mod cover;
mod errata;
mod hints;
mod islands;
mod layout;
mod skeleton;

use std::rc::Rc;

pub(crate) use layout::{DataLink, Laid, Text, pad};
use rj_analysis::Op;
use rj_analysis::flow::Graph;

use crate::Result;
use crate::assembler::Assembler;

/// A place in the code. The first ones are numbered as the blocks of the unit's graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub(crate) u32);

/// An address that two literals must add to the last program counter read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Aim {
    /// One of the original file.
    Fixed(u32),
    Label(Label, i32),
    /// An offset into the passes' data.
    Data(u32),
}

/// What layout fills in.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Link {
    None,
    Branch(Label),
    /// A call of a subroutine that is near enough.
    Call(Label),
    /// It transfers control through registers, to the successors of this block of the original graph.
    Edges(u32),
    /// It reads the program counter.
    Anchor,
    Low(Aim),
    High(Aim),
}

#[derive(Clone, Debug)]
pub(crate) struct Code {
    pub op: Rc<Op>,
    pub link: Link,
    /// The address of the instruction that it is, or that it was added for.
    pub origin: u32,
    pub is_original: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    Code(Code),
    Label(Label),
    /// Padding up to an address at which a kernel can start.
    Align,
}

impl Item {
    #[inline]
    pub fn op(&self) -> Option<&Rc<Op>> {
        if let Self::Code(code) = self { Some(&code.op) } else { None }
    }

    pub fn added(op: Rc<Op>, link: Link, origin: u32) -> Self {
        Self::Code(Code { op, link, origin, is_original: false })
    }
}

pub(crate) const ENTRY_ALIGNMENT: usize = 256;
pub(crate) const ADD: &str = "s_add_co_u32|s_add_u32";
pub(crate) const ADD_WITH_CARRY: &str = "s_add_co_ci_u32|s_addc_u32";

pub(crate) struct Stream {
    pub items: Vec<Item>,
    /// Where waves start.
    pub entries: Vec<Label>,
    /// Where [subroutines](Graph::subroutines) start.
    pub subroutines: Vec<Label>,
    labels: u32,
}

impl Stream {
    pub fn new(graph: &Graph) -> Self {
        Self {
            items: Vec::with_capacity(graph.instructions.len() * 2),
            entries: Vec::new(),
            subroutines: graph.subroutines.iter().map(|&block| Label(block as u32)).collect(),
            labels: graph.blocks.len() as u32,
        }
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// Puts each item before the one that has its position now. They are in order.
    pub fn insert(&mut self, insertions: Vec<(usize, Item)>) {
        if insertions.is_empty() {
            return;
        }
        let larger = Vec::with_capacity(self.items.len() + insertions.len());
        let (mut old, mut taken) = (std::mem::replace(&mut self.items, larger).into_iter(), 0);
        for (position, item) in insertions {
            self.items.extend(old.by_ref().take(position - std::mem::replace(&mut taken, position)));
            self.items.push(item);
        }
        self.items.extend(old);
    }

    /// Makes the code legal: every branch in range, every hazard covered, and every hint true.
    pub fn settle(&mut self, original: &Graph, assembler: &mut Assembler) -> Result<()> {
        errata::cover(self, assembler)?;
        islands::add(self, assembler)?;
        cover::cover(self, original, assembler);
        hints::drop_false(self, assembler)?;
        layout::avoid_bad_distances(self, assembler)
    }
}
