//! Creates, changes and destroys queues.

use std::collections::BTreeMap;

use rj_gpu::{QueueKind, QueueLayout};

use crate::machine::{Command, QueueOrigin};
use crate::{Errno, Kfd, Result, abi, lock};

/// As many as a doorbell page has room for. A queue's id is the index of its doorbell.
const MOST_QUEUES: u32 = 1024;

/// The address of each queue's ring.
pub(crate) type Queues = BTreeMap<u32, u64>;

impl Kfd {
    pub(crate) fn create_queue(&self, args: &mut abi::CreateQueue) -> Result<()> {
        let card = self.card_index(args.gpu_id)?;
        let kind = match args.kind {
            0 => QueueKind::Pm4,
            2 => QueueKind::Aql,
            1 | 3 | 4 => QueueKind::Sdma,
            kind => return Err(self.refuse(format!("queue type {kind}"), Errno::INVAL)),
        };
        if args.percentage as u8 > 100 {
            return Err(Errno::INVAL);
        }
        let abi::CreateQueue { ring, ring_bytes, read_pointer, write_pointer, save_area, .. } = *args;
        let layout = QueueLayout { kind, ring, ring_bytes: ring_bytes.into(), read_pointer, write_pointer };
        let doorbells = self.doorbells(card)?;
        let mut queues = lock(&self.queues);
        let id = (0..MOST_QUEUES).find(|id| !queues.contains_key(id)).ok_or(Errno::NOMEM)?;
        let origin = QueueOrigin { card, save_area };
        self.command(Command::CreateQueue { id, layout, doorbells: doorbells.id, origin })?;
        queues.insert(id, ring);
        (args.queue_id, args.doorbell_offset) = (id, doorbells.mmap_offset + u64::from(id) * 8);
        self.command(Command::EnableQueue { id, enabled: args.percentage as u8 != 0 })
    }

    pub(crate) fn destroy_queue(&self, id: u32) -> Result<()> {
        let mut queues = lock(&self.queues);
        queues.remove(&id).ok_or(Errno::INVAL)?;
        self.command(Command::DestroyQueue { id })
    }

    pub(crate) fn ring_of(&self, id: u32) -> Result<u64> {
        lock(&self.queues).get(&id).copied().ok_or(Errno::INVAL)
    }

    /// All queues take turns, whatever their priority.
    pub(crate) fn update_queue(&self, args: &abi::UpdateQueue) -> Result<()> {
        if ![0, self.ring_of(args.queue_id)?].contains(&args.ring) {
            return Err(self.refuse("moving a queue's ring".into(), Errno::INVAL));
        }
        let enabled = args.ring != 0 && args.ring_bytes != 0 && args.percentage as u8 != 0;
        self.command(Command::EnableQueue { id: args.queue_id, enabled })
    }
}
