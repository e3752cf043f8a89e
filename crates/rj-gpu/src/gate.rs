//! Keeps threads out of GPU memory while it is taken away or moved, as a TLB shootdown does.

use std::cell::Cell;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// A readers-writer lock whose read side nests, and can be left by a thread that will never return.
#[derive(Default)]
pub(crate) struct Gate {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    inside: usize,
    closed: bool,
}

thread_local!(static INSIDE: Cell<Option<*const Gate>> = const { Cell::new(None) });

/// A panic elsewhere is reported there; it must not spread to every other thread.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Gate {
    /// Host addresses that are looked up inside stay valid until the pass is dropped.
    pub fn enter(&self) -> Option<Pass<'_>> {
        let outer = INSIDE.replace(Some(self));
        (outer != Some(self)).then(|| {
            self.when(|state| !state.closed).inside += 1;
            Pass { gate: self, outer }
        })
    }

    pub fn leave(&self) {
        let mut state = lock(&self.state);
        state.inside -= 1;
        if state.closed && state.inside == 0 {
            self.changed.notify_all();
        }
    }

    /// Runs `change` with nobody inside.
    pub fn closed<R>(&self, change: impl FnOnce() -> R) -> R {
        self.when(|state| !state.closed).closed = true;
        drop(self.when(|state| state.inside == 0));
        let result = change();
        lock(&self.state).closed = false;
        self.changed.notify_all();
        result
    }

    fn when(&self, ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed
            .wait_while(lock(&self.state), |state| !ready(state))
            .unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Pass<'a> {
    gate: &'a Gate,
    outer: Option<*const Gate>,
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        INSIDE.set(self.outer);
        self.gate.leave();
    }
}
