//! Lends registers to passes, and sees that the application never notices.
//!
//! A register whose value matters is moved to a *home* while it is lent: SCC, VCC, EXEC and M0 to SGPRs,
//! SGPRs to lanes of a VGPR, and vector registers to the other vector file or to scratch memory. Homes that
//! are registers are reserved in turn, so a kernel pays only for the classes that it runs out of.

mod choose;
mod homes;
mod moves;
mod request;

use homes::{Carrier, Home};
pub use moves::{SCRATCH_LOADS, SCRATCH_STORES};
pub use request::{Class, Policy, Request, Reserved, next_location, register_at};
use rj_analysis::effects::Flow;
use rj_analysis::flow::Unit;
use rj_analysis::liveness::{Live, Liveness, SccLiveness};
use rj_analysis::waits::{Outstanding, Wait};
use rj_analysis::{FIRST_AGPR, RegisterSet};
use rj_isa::{Feature, Location, Target};
use rj_lane::ir::{Register, Scalar};

use crate::frame::Frame;
use crate::scratch::SpillArea;
use crate::{Editor, Refusal, Result};

struct Hold {
    reserved: Reserved,
    /// The last instruction that it spans, unless it ends with the pass's call.
    through: Option<usize>,
    /// Where the value that it displaced is, if that matters.
    home: Option<Home>,
    /// It is a home, which its owner releases, and which the application does not touch.
    is_home: bool,
}

pub(crate) struct Broker {
    pub frames: Vec<Frame>,
    /// Before the instruction of the current block that has this index, once something has asked.
    busy: Option<(usize, Outstanding)>,
    policy: Policy,
    /// What an indexed operand can reach.
    indexed: RegisterSet,
    /// Once something has asked.
    liveness: Option<Liveness>,
    scc: Option<SccLiveness>,
    busy_at_starts: Option<Vec<Option<Outstanding>>>,
    /// What is live at each point of the current block, once something has asked.
    points: Vec<Live>,
    has_points: bool,
    /// What the application names, or can reach by an index.
    used: RegisterSet,
    /// In the order in which they were made.
    holds: Vec<Hold>,
    /// The numbered registers of those, the dedicated ones, and those that must never be lent.
    held: RegisterSet,
    /// What the application names, but a translation keeps elsewhere.
    vacant: Vec<Register>,
    next_id: u32,
    carriers: Vec<Carrier>,
    spill_area: Option<SpillArea>,
    /// For each dword of that area, whether it is in use.
    slots: Vec<bool>,
}

/// The tool's values of the registers that an instruction needs back.
pub(crate) type Parked = Vec<(Reserved, Home)>;

impl Broker {
    pub fn new(unit: &Unit, mut frames: Vec<Frame>, policy: Policy, target: Target) -> Self {
        let (mut used, mut indexes_vectors, mut indexes_scalars) = (RegisterSet::default(), false, false);
        for uses in unit.graph.instructions.iter().map(|placed| placed.op.uses()) {
            used.add(&uses.named);
            indexes_vectors |= uses.indexes_vectors;
            indexes_scalars |= uses.indexes_scalars;
        }
        let mut indexed = RegisterSet::default();
        for frame in &frames {
            let files = [(indexes_vectors, frame.vectors()), (indexes_scalars, frame.scalars())];
            files.iter().filter(|file| file.0).for_each(|file| _ = indexed.unite(&file.1));
        }
        used.unite(&indexed);
        // Hand-written code names accumulation registers as VGPRs too. Liveness would take them for two.
        let mut held = RegisterSet::default();
        let named = used.vectors_below(FIRST_AGPR);
        let targets = [target, unit.graph.instructions[0].op.instruction.target()];
        if targets.iter().all(|target| target.has(Feature::UnifiedVgprs))
            && frames.iter().all(|frame| frame.vgprs < named)
        {
            frames.iter_mut().for_each(Frame::pin_accum_offset);
            let lowest = frames.iter().map(|frame| frame.vgprs).min().unwrap_or(0);
            held = (lowest..named)
                .chain(FIRST_AGPR..FIRST_AGPR + named - lowest)
                .map(Register::Vector)
                .collect();
            used.unite(&held);
        }
        frames.iter_mut().for_each(|frame| frame.trim(&used));
        Self {
            frames,
            busy: None,
            policy,
            indexed,
            liveness: None,
            scc: None,
            busy_at_starts: None,
            points: Vec::new(),
            has_points: false,
            used,
            holds: Vec::new(),
            held,
            vacant: Vec::new(),
            next_id: 0,
            carriers: Vec::new(),
            spill_area: None,
            slots: Vec::new(),
        }
    }

    pub fn start_block(&mut self) {
        (self.busy, self.has_points) = (None, false);
    }

    /// No load is on its way in a prologue, which comes before the instruction with this index.
    pub fn start_kernel(&mut self, index: usize) {
        self.busy = Some((index, Outstanding::default()));
    }

    pub fn is_holding(&self) -> bool {
        !self.holds.is_empty()
    }

    /// The area and its size in bytes, if anything was spilled to memory.
    pub fn take_spill_area(&mut self) -> Option<(SpillArea, u32)> {
        Some((self.spill_area.take()?, 4 * self.slots.len() as u32))
    }
}

impl Editor<'_> {
    /// Lends registers: dead ones if there are any, else new ones, else ones whose values are saved.
    /// The current instruction's operands are avoided unless nothing else will do.
    pub fn reserve(&mut self, request: Request) -> Result<Reserved> {
        let block = &self.unit.graph.blocks[self.at.block].instructions;
        let is_spannable = |last: usize| {
            (self.at.index..block.end).contains(&last)
                && self.unit.graph.instructions[last].op.flow == Flow::Next
        };
        if !request.through.is_none_or(is_spannable) || !(1..=32).contains(&request.count) {
            return Err(Refusal::Misuse("a reservation is empty, too large, or leaves its block"));
        }
        self.hold(request, false)
    }

    /// Gives registers back before their reservation ends.
    pub fn release(&mut self, reserved: Reserved) -> Result<()> {
        let place = self.broker.holds.iter().rposition(|hold| hold.reserved == reserved);
        let place = place.ok_or(Refusal::Misuse("a reservation is released twice"))?;
        // Whatever borrowed the same register later has saved this reservation's value, not the application's.
        if self.broker.holds[place + 1..].iter().any(|hold| hold.reserved.first == reserved.first) {
            return Err(Refusal::Misuse("reservations of one register end out of order"));
        }
        let home = self.broker.holds[place].home;
        if let Some(home) = home {
            self.fetch(home, reserved)?;
        }
        self.broker.holds.remove(place);
        reserved.registers().for_each(|register| self.broker.held.remove(register));
        home.map_or(Ok(()), |home| self.vacate(home, reserved.count))
    }

    /// Runs `body`, and releases what it reserved for the present call. This suits code that a branch skips.
    pub fn scope<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mark = self.mark();
        let result = body(self)?;
        self.release_since(mark).map(|()| result)
    }

    /// Takes SGPRs or VGPRs that the application never uses, for the whole unit, if its kernels have room.
    pub fn dedicate(&mut self, class: Class, count: u8) -> Option<Location> {
        let mut taken = self.broker.used;
        taken.unite(&self.broker.held);
        // Those that a wave starts with may be moved about, or read by a pass.
        (0..28).for_each(|index| taken.insert(Scalar::sgpr(index).into()));
        (0..3).for_each(|index| taken.insert(Register::Vector(index)));
        let ceiling = self.broker.frames.iter().map(|frame| frame.ceiling(class)).min()?;
        let is_numbered = class.fixed().is_none() && self.broker.policy == Policy::Cheapest;
        let first =
            choose::first_fit(class, count, ceiling, self.target(), &taken).filter(|_| is_numbered)?;
        self.broker.frames.iter_mut().for_each(|frame| frame.grow(class, first + u16::from(count)));
        let first = class.numbered(first);
        Reserved { id: 0, first, count }.registers().for_each(|register| self.broker.held.insert(register));
        Some(first)
    }

    /// Takes these very registers for the whole unit, for values that a translation moves there.
    pub fn occupy(&mut self, class: Class, registers: std::ops::Range<u16>) {
        self.grow(class, registers.end);
        registers
            .filter_map(|index| register_at(class.numbered(index)))
            .for_each(|register| self.broker.held.insert(register));
    }

    /// Makes room for the first `count` registers of a class in every kernel of the unit.
    pub fn grow(&mut self, class: Class, count: u16) {
        self.broker.frames.iter_mut().for_each(|frame| frame.grow(class, count));
    }

    /// Says that a register can be lent whatever the application does with its namesake.
    pub fn leave_vacant(&mut self, location: Location) {
        self.broker.vacant.extend(register_at(location));
    }

    /// Whether the application will never read the value that a register has now, in any lane.
    pub fn is_dead(&mut self, location: Location) -> bool {
        match register_at(location) {
            Some(Register::Scalar(Scalar::SCC)) => {
                let (graph, point) = (&self.unit.graph, self.point());
                !self.broker.scc.get_or_insert_with(|| SccLiveness::new(graph)).is_live(
                    graph,
                    self.at.block,
                    point,
                )
            }
            register => register.is_some_and(|register| !self.live().in_any_lane.contains(register)),
        }
    }

    /// Copies the application's value of one register, wherever that is now, to an SGPR or for the active lanes
    /// to a VGPR. If the register is both dead and lent, the value means nothing.
    pub fn read_application(&mut self, from: Location, to: Location) -> Result<()> {
        let displaced = self.broker.holds.iter().find_map(|hold| {
            let dword = (0..hold.reserved.count).find(|&dword| hold.reserved.part(dword) == from)?;
            Some((hold.home?, dword))
        });
        match displaced {
            Some((home, dword)) => self.fetch_dword(home, dword, to),
            None => {
                self.settle(register_at(from));
                self.copy(from, to);
                Ok(())
            }
        }
    }

    /// The index of the application's next instruction.
    fn point(&self) -> usize {
        self.at.index + usize::from(self.at.is_after)
    }

    /// The registers that a load may still write.
    fn busy(&mut self) -> &RegisterSet {
        let (graph, block, point) = (&self.unit.graph, self.at.block, self.point());
        let Broker { busy, busy_at_starts, .. } = &mut self.broker;
        let (reached, busy) = busy.get_or_insert_with(|| {
            (
                graph.blocks[block].instructions.start,
                busy_at_starts.get_or_insert_with(|| Outstanding::in_graph(graph))[block]
                    .clone()
                    .unwrap_or_default(),
            )
        });
        graph.instructions[std::mem::replace(reached, point)..point]
            .iter()
            .for_each(|placed| busy.follow(&placed.op, || false));
        busy.registers()
    }

    fn live(&mut self) -> &Live {
        let point = self.point();
        let Broker { indexed, liveness, points, has_points, .. } = &mut self.broker;
        if !std::mem::replace(has_points, true) {
            let liveness = liveness.get_or_insert_with(|| Liveness::new(&self.unit.graph, indexed));
            liveness.in_block(&self.unit.graph, self.at.block, points);
        }
        &points[point - self.unit.graph.blocks[self.at.block].instructions.start]
    }

    /// Waits until no load of the application's can write any of these registers.
    fn settle(&mut self, registers: impl IntoIterator<Item = Register>) {
        if registers.into_iter().any(|register| self.busy().contains(register)) {
            self.wait(Wait::for_all(self.target()));
        }
    }

    #[inline]
    pub(crate) fn mark(&self) -> u32 {
        self.broker.next_id
    }

    #[inline]
    pub(crate) fn release_since(&mut self, mark: u32) -> Result<()> {
        self.release_where(|hold| hold.through.is_none() && hold.reserved.id >= mark)
    }

    /// Releases what ends with the current instruction.
    #[inline]
    pub(crate) fn release_ended(&mut self) -> Result<()> {
        let index = self.at.index;
        self.release_where(|hold| hold.through == Some(index))
    }

    #[inline]
    fn release_where(&mut self, has_ended: impl Fn(&Hold) -> bool) -> Result<()> {
        while let Some(hold) = self.broker.holds.iter().rfind(|hold| !hold.is_home && has_ended(hold)) {
            self.release(hold.reserved)?;
        }
        Ok(())
    }

    /// Gives the application back the registers that its current instruction touches.
    #[inline]
    pub(crate) fn park(&mut self) -> Result<Parked> {
        if self.broker.holds.is_empty() {
            return Ok(Vec::new());
        }
        let uses = self.instruction().op.uses();
        let touched =
            self.broker.holds.iter().filter(|hold| {
                !hold.is_home && hold.reserved.registers().any(|register| uses.touches(register))
            });
        let mut parked = Vec::new();
        for (reserved, home) in touched.map(|hold| (hold.reserved, hold.home)).collect::<Vec<_>>() {
            parked.push((reserved, self.stow(reserved, Some(self.at.index))?));
            if let Some(home) = home {
                self.fetch(home, reserved)?;
            }
        }
        Ok(parked)
    }

    /// Saves what the instruction wrote in those registers, and gives them back to their passes.
    #[inline]
    pub(crate) fn unpark(&mut self, parked: Parked) -> Result<()> {
        for (reserved, parking) in parked.into_iter().rev() {
            let uses = self.instruction().op.uses();
            let find = |holds: &[Hold]| {
                holds.iter().position(|hold| hold.reserved == reserved).expect("it spans this instruction")
            };
            if uses.indexes_vectors
                || uses.indexes_scalars
                || reserved.registers().any(|register| uses.writes.contains(register))
            {
                self.settle(reserved.registers());
                let Hold { home, through, .. } = self.broker.holds[find(&self.broker.holds)];
                let home = match home {
                    Some(home) => self.store(reserved, home).map(|()| home)?,
                    None => self.stow(reserved, through)?,
                };
                let place = find(&self.broker.holds);
                self.broker.holds[place].home = Some(home);
            }
            self.fetch(parking, reserved)?;
            self.vacate(parking, reserved.count)?;
        }
        Ok(())
    }
}
