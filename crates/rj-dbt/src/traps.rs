//! Refuses at run time what only a run shows to be beyond the host.

use rj_code::Untranslatable;

use crate::code::Code;
use crate::lower::Val;

impl Code<'_> {
    /// Runs `body` if a condition holds: a lane's, in any that is active.
    pub fn only_if(&mut self, condition: Val, body: impl FnOnce(&mut Self)) {
        if condition.as_constant() == Some(0) {
            return;
        }
        let (end, had_read) = (self.label(), self.reads_first_lane);
        self.set_scc(condition);
        self.reads_first_lane = had_read;
        self.branch("s_cbranch_scc0", end);
        body(self);
        self.place(end);
    }

    pub fn trap(&mut self, cause: Untranslatable) {
        self.control("s_trap", cause as u16);
    }

    pub fn trap_if(&mut self, condition: Val, cause: Untranslatable) {
        self.only_if(condition, |code| code.trap(cause));
    }
}
