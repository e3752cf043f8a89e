//! What a dispatch's workgroups have released to the rest of the device.

use rustc_hash::FxHashMap;

use super::{Foreign, Marks};
use crate::stamp::{Class, Stamp, Work};

/// Where a release can be picked up.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Channel {
    /// By its address over four.
    Dword(u64),
    /// By the position of the cluster.
    Cluster([u32; 3]),
    GlobalWaveSync(u32),
}

/// All that one workgroup has released without a channel.
#[derive(Default)]
struct Latest {
    waves: Vec<Marks>,
    heard: Foreign,
    is_queued: bool,
}

impl Latest {
    fn to_foreign(&self, work: Work, workgroup: u32) -> Foreign {
        let mut all = Foreign::of_workgroup(work, workgroup, &self.waves);
        all.join(&self.heard);
        all
    }
}

/// A clock for each address would be too dear for plain stores and for atomics on whole arrays, which
/// seldom synchronise. Those only update their workgroup's entry, which errs towards order.
#[derive(Default)]
pub struct Releases {
    channels: FxHashMap<Channel, Foreign>,
    latest: FxHashMap<u32, Latest>,
    /// The join of the entries of all that released widely, except those in `queue`.
    wide: Foreign,
    queue: Vec<u32>,
}

impl Releases {
    pub fn send(&mut self, channel: Channel, released: &Foreign) {
        self.channels.entry(channel).or_default().join(released);
    }

    pub fn receive(&self, channel: Channel, heard: &mut Foreign) {
        if let Some(released) = self.channels.get(&channel) {
            heard.join(released);
        }
    }

    pub fn send_latest(&mut self, workgroup: u32, waves: &[Marks], heard: &Foreign, is_wide: bool) {
        let latest = self.latest.entry(workgroup).or_default();
        latest.waves.resize(waves.len(), Marks::default());
        latest.waves.iter_mut().zip(waves).for_each(|(marks, new)| marks.join(new));
        latest.heard.join(heard);
        if is_wide && !std::mem::replace(&mut latest.is_queued, true) {
            self.queue.push(workgroup);
        }
    }

    /// A workgroup with nothing to release but reads and its `flag` has no entry.
    pub fn receive_latest(&self, flag: &Stamp, waves: usize, heard: &mut Foreign) {
        let Stamp { work, workgroup, .. } = *flag;
        heard.join(&self.latest.get(&workgroup).map(|it| it.to_foreign(work, workgroup)).unwrap_or_else(
            || {
                let mut reads = Marks::default();
                reads[Class::GlobalRead] = u32::MAX;
                let mut waves = vec![reads; waves];
                waves[usize::from(flag.wave)].0[Marks::WRITTEN_BACK] = (flag.number == 0).into();
                Foreign::of_workgroup(work, workgroup, &waves)
            },
        ));
    }

    pub fn receive_wide(&mut self, work: Work, heard: &mut Foreign) {
        for workgroup in self.queue.drain(..) {
            if let Some(latest) = self.latest.get_mut(&workgroup) {
                latest.is_queued = false;
                self.wide.join(&latest.to_foreign(work, workgroup));
            }
        }
        heard.join(&self.wide);
    }
}
