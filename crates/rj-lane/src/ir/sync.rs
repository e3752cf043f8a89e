//! Synchronisation besides the workgroup's own barrier.

/// Takes `(id, count)` and gives one result, all uniform. What an operation does not name is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SyncOp {
    /// Sets how many signals complete named barrier `id`, and forgets those so far.
    InitNamed,
    /// Makes `id` the named barrier that the wave waits at. Barrier 0 is none.
    JoinNamed,
    /// Leaves that barrier, which then needs one signal less, and tells whether it needs none.
    LeaveNamed,
    /// Tells whether it is the first signal. A `count` other than zero says how many are needed.
    SignalNamed,
    /// Signals for the whole workgroup, and tells whether it is the first to.
    SignalCluster,
    /// The barriers' states, as `s_get_barrier_state` packs them.
    NamedState,
    ClusterState,
    WorkgroupState,
    /// An operation on resource `id` of the global wave sync unit.
    Gws(GwsOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GwsOp {
    /// Sets the counter to `count`.
    Init,
    /// Joins the queue. The wave that finds the counter at zero releases all, and resets it to `count`.
    Barrier,
    /// Joins the queue, until it can take one from the counter.
    Acquire,
    /// Adds `count` to the counter.
    Release,
    ReleaseAll,
}

/// What a wave can wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// The named barrier that it has joined.
    Named,
    Cluster,
    /// Its release from the queue that it has just joined.
    Gws,
}
