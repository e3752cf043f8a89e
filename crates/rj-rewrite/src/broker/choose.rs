//! Chooses the registers for a request.

use rj_analysis::RegisterSet;
use rj_isa::Target;

use super::{Class, Hold, Policy, Request, Reserved, register_at};
use crate::{Editor, Refusal, Result};

/// The lowest aligned tuple below `ceiling` that has nothing of `taken`.
pub(super) fn first_fit(
    class: Class,
    count: u8,
    ceiling: u16,
    target: Target,
    taken: &RegisterSet,
) -> Option<u16> {
    let first = taken.first_gap(register_at(class.numbered(0))?, count, class.alignment(count, target))?;
    (first + u16::from(count) <= ceiling).then_some(first)
}

/// What the instructions that a reservation spans do.
struct Span {
    touched: RegisterSet,
    writes_exec: bool,
}

impl Editor<'_> {
    pub(super) fn hold(&mut self, mut request: Request, is_home: bool) -> Result<Reserved> {
        if matches!(request.class, Class::LaneMask | Class::Vcc | Class::Exec) {
            request.count = (self.wave().lanes() / 32) as u8;
        }
        let (first, is_needed) = match request.class.fixed() {
            Some(first) => {
                request.count =
                    if matches!(request.class, Class::Scc | Class::M0) { 1 } else { request.count };
                let is_lent = self.broker.holds.iter().any(|hold| hold.reserved.first == first);
                if is_lent && request.through.is_some() {
                    return Err(Refusal::Misuse(
                        "two reservations of one special register span an instruction",
                    ));
                }
                let is_live =
                    (0..request.count).any(|dword| !self.is_dead(super::next_location(first, dword)));
                // Vector instructions that passes add read EXEC, whether the application will or not.
                (
                    first,
                    is_live
                        || is_lent
                        || request.class == Class::Exec
                        || self.broker.policy != Policy::Cheapest,
                )
            }
            None => {
                let may_be_dead = self.broker.policy == Policy::Cheapest;
                match may_be_dead.then(|| self.find_dead(&request)).flatten() {
                    Some(first) => (request.class.numbered(first), false),
                    None => (request.class.numbered(self.find_victim(&request, is_home)?), true),
                }
            }
        };
        let reserved = self.enter_hold(&request, first, is_home);
        self.settle(reserved.registers());
        if is_needed {
            let home = self.stow(reserved, request.through)?;
            let hold = self.broker.holds.iter_mut().rfind(|hold| hold.reserved == reserved);
            hold.expect("it was just made").home = Some(home);
        }
        Ok(reserved)
    }

    /// A home that costs no spill, if there is one.
    pub(super) fn hold_dead(&mut self, request: Request) -> Option<Reserved> {
        let first = request.class.numbered(self.find_dead(&request)?);
        Some(self.enter_hold(&request, first, true))
    }

    fn enter_hold(&mut self, request: &Request, first: rj_isa::Location, is_home: bool) -> Reserved {
        let reserved = Reserved { id: self.broker.next_id, first, count: request.count };
        self.broker.next_id += 1;
        self.broker.holds.push(Hold { reserved, through: request.through, home: None, is_home });
        let index = match first {
            rj_isa::Location::Sgpr(index) => index.into(),
            rj_isa::Location::Vgpr(index) | rj_isa::Location::Agpr(index) => index,
            _ => return reserved,
        };
        reserved.registers().for_each(|register| self.broker.held.insert(register));
        for &kernel in &self.unit.routines[self.at.routine].kernels {
            self.broker.frames[kernel].grow(request.class, index + u16::from(request.count));
        }
        reserved
    }

    fn span(&self, through: Option<usize>) -> Span {
        let mut span = Span { touched: RegisterSet::default(), writes_exec: false };
        for placed in &self.unit.graph.instructions[self.at.index..=through.unwrap_or(self.at.index)] {
            let uses = placed.op.uses();
            span.touched.add(&uses.named);
            if through.is_some() && (uses.indexes_vectors || uses.indexes_scalars) {
                span.touched.unite(&self.broker.indexed);
            }
            span.writes_exec |= uses.writes_exec && through.is_some();
        }
        span
    }

    fn fit(&self, request: &Request, taken: &RegisterSet) -> Option<u16> {
        let kernels = self.unit.routines[self.at.routine].kernels.iter();
        let ceiling = kernels.map(|&kernel| self.broker.frames[kernel].ceiling(request.class)).min()?;
        let narrowed = request.among.map(|among| {
            let mut others = among.complement();
            others.unite(taken);
            others
        });
        first_fit(request.class, request.count, ceiling, self.target(), narrowed.as_ref().unwrap_or(taken))
    }

    /// Registers above the allocation are dead too, and come last.
    fn find_dead(&mut self, request: &Request) -> Option<u16> {
        let Span { touched: mut taken, writes_exec } = self.span(request.through);
        let live = self.live();
        taken.unite(if request.all_lanes || writes_exec { &live.in_any_lane } else { &live.in_active_lanes });
        taken.unite(self.busy());
        self.broker.vacant.iter().for_each(|&register| taken.remove(register));
        taken.unite(&self.broker.held);
        self.fit(request, &taken)
    }

    /// Prefers registers that no load is writing, and that the span leaves alone.
    fn find_victim(&mut self, request: &Request, is_home: bool) -> Result<u16> {
        let held = self.broker.held;
        let mut untouched = self.span(request.through).touched;
        untouched.unite(&held);
        let mut idle = untouched;
        idle.unite(self.busy());
        let found = [&idle, &untouched]
            .into_iter()
            // A translation reads and writes the operands where they are.
            .chain((!is_home && !self.assembler.translates).then_some(&held))
            .find_map(|taken| self.fit(request, taken));
        found.ok_or(Refusal::NoRegister { class: request.class, address: self.instruction().address })
    }
}
