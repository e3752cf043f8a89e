//! Which work is ordered before which.
//!
//! Within a queue, barriers order work. Between queues only signals do, whether another queue or the host waits
//! for them, so work counts as ordered before everything that starts after its queue has signalled.

use std::sync::Mutex;

use rj_plugin_abi::{List, Order};

use crate::lock;

/// One of a device's queues.
#[derive(Clone, Copy)]
pub struct Queue(usize);

/// Positions in one queue.
#[derive(Default)]
struct Progress {
    /// Its work never overlaps, and needs no barrier.
    is_serial: bool,
    started: u64,
    barrier: u64,
    signalled: u64,
}

#[derive(Default)]
pub(crate) struct Timeline(Mutex<Vec<Progress>>);

impl Timeline {
    pub fn add_queue(&self, is_serial: bool) -> Queue {
        let mut queues = lock(&self.0);
        queues.push(Progress { is_serial, ..Progress::default() });
        Queue(queues.len() - 1)
    }

    pub fn barrier(&self, queue: Queue) {
        let progress = &mut lock(&self.0)[queue.0];
        progress.barrier = progress.started;
    }

    pub fn signal(&self, queue: Queue) {
        let progress = &mut lock(&self.0)[queue.0];
        progress.signalled = progress.started;
    }

    /// Gives `announce` the place of the queue's next piece of work.
    pub fn start<R>(&self, queue: Queue, announce: impl FnOnce(Order) -> R) -> R {
        let mut queues = lock(&self.0);
        let mut clock: Vec<u64> = queues.iter().map(|progress| progress.signalled).collect();
        let own = &mut queues[queue.0];
        clock[queue.0] = if own.is_serial { own.started } else { own.barrier.max(own.signalled) };
        own.started += 1;
        let position = own.started;
        drop(queues);
        announce(Order { position, clock: List::new(&clock), queue: queue.0 as u32 })
    }
}

#[test]
fn only_barriers_and_signals_order_work() {
    let timeline = Timeline::default();
    let (a, b) = (timeline.add_queue(false), timeline.add_queue(true));
    let start = |queue| timeline.start(queue, |order| (order.position, order.clock.to_vec()));
    assert_eq!([start(a), start(a)], [(1, vec![0, 0]), (2, vec![0, 0])]);
    timeline.barrier(a);
    assert_eq!([start(a), start(b), start(b)], [(3, vec![2, 0]), (1, vec![0, 0]), (2, vec![0, 1])]);
    timeline.signal(a);
    assert_eq!([start(b), start(a)], [(3, vec![3, 2]), (4, vec![3, 0])]);
}
