//! Rehearses a dispatch on the interpreter and on the JIT, each in its own copy of memory, and compares the two.
#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, PoisonError};

use crate::memory::{Global, RegionCache};
use crate::{
    AddressSpace, CodeCache, Dispatch, Fault, Gws, Launch, LaunchError, Options, Region, Slice, Worker,
};

/// Memory is copied in pieces of this size, as it is touched.
const PIECE: u64 = 256 << 10;
/// Waves take the same turns on both engines, so a long dispatch can be compared where it has got to.
const MOST_SLICES: usize = 4096;

/// The code of the two engines.
pub(crate) struct Rivals(pub [CodeCache; 2]);

impl Rivals {
    pub fn new(target: rj_isa::Target, options: &Options) -> Self {
        // One run before compiling, so that even small dispatches reach compiled code, and it has a profile.
        let jits = [None, options.jit.map(|jit| jit.after(1))];
        Self(jits.map(|jit| {
            CodeCache::with_options(target, Options { unit: options.unit, jit, ..Options::default() })
        }))
    }

    pub fn compare(&self, launch: &Launch, memory: &Arc<dyn AddressSpace>) -> Result<(), LaunchError> {
        let original = Arc::new(Snapshot::of(memory.clone()));
        let copies = [0; 2].map(|_| Arc::new(Snapshot::of(original.clone())));
        let [interpreted, compiled] = [0, 1].map(|engine| rehearse(launch, &copies[engine], &self.0[engine]));
        let (interpreted, compiled) = (interpreted?, compiled?);
        if interpreted != compiled {
            return Err(LaunchError::EnginesDisagree(format!(
                "one ends with {interpreted:x?}, and one with {compiled:x?}"
            )));
        }
        let touched: Vec<Region> = original.pieces().values().cloned().collect();
        for piece in touched {
            let [a, b] = copies.each_ref().map(|copy| read(&**copy, &piece));
            if let Some(at) = (a != b).then(|| a.iter().zip(&b).position(|(a, b)| a != b)).flatten() {
                let (address, a, b) = (piece.start() + at as u64, a[at], b[at]);
                return Err(LaunchError::EnginesDisagree(format!(
                    "they leave {a:#04x} and {b:#04x} at {address:#x}"
                )));
            }
        }
        Ok(())
    }
}

/// Gives the fault, if there is one. Nobody answers a wave that waits for the host, so that ends it too.
fn rehearse(
    launch: &Launch,
    memory: &Arc<Snapshot>,
    code: &CodeCache,
) -> Result<Option<Box<Fault>>, LaunchError> {
    let (dispatch, mut worker) = (Dispatch::new(launch.clone(), memory.clone(), code)?, Worker::default());
    for _ in 0..MOST_SLICES {
        match dispatch.run_slice(&mut worker) {
            Slice::Worked => {}
            Slice::Finished(outcome) => return Ok(outcome.err()),
            Slice::Spinning | Slice::Drained => break,
        }
    }
    Ok(None)
}

fn read(space: &dyn AddressSpace, piece: &Region) -> Vec<u8> {
    let mut bytes = vec![0; (piece.end() - piece.start()) as usize];
    Global::new(space, &mut RegionCache::new()).read(piece.start(), &mut bytes).expect("the piece is mapped");
    bytes
}

/// An address space that starts as another, and keeps its writes to itself.
struct Snapshot {
    source: Arc<dyn AddressSpace>,
    pieces: Mutex<BTreeMap<u64, Region>>,
    gws: Gws,
}

impl Snapshot {
    fn of(source: Arc<dyn AddressSpace>) -> Self {
        Self { source, pieces: Mutex::default(), gws: Gws::default() }
    }

    fn pieces(&self) -> std::sync::MutexGuard<'_, BTreeMap<u64, Region>> {
        self.pieces.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl AddressSpace for Snapshot {
    fn region(&self, address: u64) -> Option<Region> {
        let known = self.pieces().range(..=address).next_back().map(|(_, piece)| piece.clone());
        if let Some(region) = known.filter(|region| address < region.end()) {
            return Some(region);
        }
        let source = self.source.region(address)?;
        let start = source.start().max(address - address % PIECE);
        let len = source.end().min((address | (PIECE - 1)).saturating_add(1)) - start;
        let memory: Arc<Vec<AtomicU64>> = Arc::new((0..len / 8 + 2).map(|_| 0.into()).collect());
        // Atomics must stay aligned.
        let host = memory.as_ptr().cast::<u8>().cast_mut().wrapping_add(start as usize % 8);
        // SAFETY: the source holds the range. The new region owns its memory, which is long enough, and is made of
        // atomics and so may be written while shared.
        let region = unsafe {
            host.copy_from_nonoverlapping(source.host(start, len)?, len as usize);
            Region::new(start, len, host, source.permissions(), memory)
        };
        self.pieces().insert(start, region.clone());
        Some(region)
    }

    fn gws(&self) -> Option<&Gws> {
        Some(&self.gws)
    }
}
