//! Translates a kernel's code as waves reach it, and keeps the result.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use rj_isa::Target;
use rj_lane::ir::{Block, Helper, Op};
use rj_lane::{Environment, Precondition};
use rustc_hash::FxHashMap;

use crate::compare::Rivals;
use crate::jit::{Compiler, Tier};
use crate::lower::lower;
use crate::memory::{Global, RegionCache};
use crate::pipeline::{Cut, HazardStates, Stretch};
use crate::program::Program;
use crate::{Access, AddressSpace, FaultKind, Options};

/// More than the longest block.
const FETCH_BYTES: usize = 4096;

/// The translated code of one address space.
pub struct CodeCache {
    target: Target,
    options: Options,
    /// By the address of their descriptor, each with the epoch in which it last matched memory.
    kernels: Mutex<FxHashMap<u64, (Arc<KernelCode>, u64)>>,
    epoch: AtomicU64,
    pub(crate) rivals: Option<Box<Rivals>>,
}

impl CodeCache {
    pub fn new(target: Target) -> Self {
        Self::with_options(target, Options::default())
    }

    pub fn with_options(target: Target, mut options: Options) -> Self {
        let rivals = options.compares_engines.then(|| Box::new(Rivals::new(target, &options)));
        if options.models_pipelines() {
            options.jit = None;
        }
        Self { target, options, kernels: Mutex::default(), epoch: AtomicU64::new(0), rivals }
    }

    /// Says that code may have been overwritten or unmapped. Unchanged kernels keep their translation.
    pub fn invalidate(&self) {
        self.epoch.fetch_add(1, Ordering::Release);
        self.rivals.iter().flat_map(|rivals| &rivals.0).for_each(Self::invalidate);
    }

    /// Drops the code of the kernels whose descriptors lay in `range`, once their dispatches are over.
    pub fn unload(&self, range: Range<u64>) {
        self.invalidate();
        self.kernels
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|descriptor, _| !range.contains(descriptor));
    }

    /// Changes whenever code may have.
    pub fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Acquire)
    }

    pub(crate) fn options(&self) -> &Options {
        &self.options
    }

    pub(crate) fn target(&self) -> Target {
        self.target
    }

    pub(crate) fn kernel(
        &self,
        descriptor: u64,
        environment: Environment,
        space: &dyn AddressSpace,
    ) -> Arc<KernelCode> {
        static NEXT_ID: AtomicU32 = AtomicU32::new(0);
        let epoch = self.epoch();
        let mut kernels = self.kernels.lock().unwrap_or_else(PoisonError::into_inner);
        let code = match kernels.get(&descriptor) {
            Some((code, checked))
                if code.environment == environment && (*checked == epoch || code.matches(space)) =>
            {
                code.clone()
            }
            _ => Arc::new(KernelCode {
                id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
                environment,
                options: self.options.clone(),
                blocks: RwLock::default(),
                compiler: Compiler::default(),
                hazard_states: HazardStates::default(),
            }),
        };
        kernels.insert(descriptor, (code.clone(), epoch));
        code
    }
}

/// The blocks that one kernel has reached, its callees' included.
pub(crate) struct KernelCode {
    /// Unique in the process.
    id: u32,
    pub environment: Environment,
    pub options: Options,
    blocks: RwLock<FxHashMap<Key, Arc<Translation>>>,
    pub compiler: Compiler,
    pub hazard_states: HazardStates,
}

/// A block's address, and what its translation relies on.
pub(crate) type Key = (u64, Precondition);

pub(crate) struct Translation {
    kernel: u32,
    pub key: Key,
    pub program: Program,
    pub tier: Tier,
    pub reads_clock: bool,
    /// With a seed, and in strict mode.
    pub stretch: Option<Box<Stretch>>,
    source: Source,
}

/// The bytes that a block was lifted from.
pub(crate) struct Source {
    address: u64,
    bytes: Box<[u8]>,
}

/// The executable bytes from `address` on, up to `limit` of them.
fn fetch(space: &dyn AddressSpace, address: u64, limit: usize) -> Result<Vec<u8>, FaultKind> {
    let mut available = 0;
    while available < limit as u64 {
        let address = address.wrapping_add(available);
        match space.region(address) {
            Some(region) if region.permissions().execute => available += region.end() - address,
            _ if available > 0 => break,
            Some(_) => return Err(FaultKind::NotExecutable { address }),
            None => return Err(FaultKind::Unmapped { access: Access::Fetch, address }),
        }
    }
    let mut bytes = vec![0; limit.min(available as usize)];
    Global::new(space, &mut RegionCache::new()).read(address, &mut bytes)?;
    Ok(bytes)
}

pub(crate) fn fetch_block(
    key: Key,
    kernel: &KernelCode,
    space: &dyn AddressSpace,
) -> Result<(Block, Source), FaultKind> {
    Ok(lift(key, kernel, &fetch(space, key.0, FETCH_BYTES)?))
}

fn lift(
    (address, known): Key,
    KernelCode { environment, options, .. }: &KernelCode,
    code: &[u8],
) -> (Block, Source) {
    let block = match &options.observer {
        Some(observer) => crate::observe::lift(&**observer, environment, known, address, code),
        None => rj_lane::lift_block(environment, known, address, code),
    };
    let source = Source { address, bytes: code[..(block.end - address) as usize].into() };
    (block, source)
}

pub(crate) fn reads_clock(block: &Block) -> bool {
    block.nodes.iter().any(|node| matches!(node.op, Op::Helper(Helper::Clock)))
}

impl KernelCode {
    fn matches(&self, space: &dyn AddressSpace) -> bool {
        let is_unchanged = |Source { address, bytes }: &Source| {
            fetch(space, *address, bytes.len()).is_ok_and(|now| *now == **bytes)
        };
        self.compiler.all_sources(is_unchanged) && {
            let blocks = self.blocks.read().unwrap_or_else(PoisonError::into_inner);
            blocks.values().all(|block| is_unchanged(&block.source))
        }
    }

    pub fn translated(&self, key: Key) -> Option<Arc<Translation>> {
        self.blocks.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    #[cold]
    fn translate(&self, key: Key, space: &dyn AddressSpace) -> Result<Arc<Translation>, FaultKind> {
        if let Some(block) = self.translated(key) {
            return Ok(block);
        }
        let code = fetch(space, key.0, FETCH_BYTES)?;
        let cut =
            self.options.models_pipelines().then(|| Cut::new(&self.environment, key.1.mode, key.0, &code));
        let (block, source) = lift(key, self, &code[..cut.as_ref().map_or(code.len(), |cut| cut.bytes)]);
        let stretch = cut.map(|cut| Box::new(cut.finish(&block, &self.environment, self.options.unit)));
        let program = lower(&block, &self.environment, self.options.unit);
        let reads_clock = reads_clock(&block);
        let tier = Tier::new(self, key, block);
        let translation =
            Arc::new(Translation { kernel: self.id, key, program, tier, reads_clock, stretch, source });
        let mut blocks = self.blocks.write().unwrap_or_else(PoisonError::into_inner);
        Ok(blocks.entry(key).or_insert(translation).clone())
    }

    /// The text of the instruction at `address`.
    pub fn disassemble(&self, address: u64, space: &dyn AddressSpace) -> Option<String> {
        let code = fetch(space, address, 32).ok()?;
        Some(rj_isa::decode(self.environment.target, self.environment.wave, &code).ok()?.to_string())
    }
}

/// The blocks that one thread has run lately, so that finding the next takes no lock.
pub(crate) struct RecentBlocks(Box<[Option<Arc<Translation>>; Self::SIZE]>);

impl Default for RecentBlocks {
    fn default() -> Self {
        Self(Box::new([const { None }; Self::SIZE]))
    }
}

impl RecentBlocks {
    const SIZE: usize = 4096;

    #[inline(always)]
    pub fn find(
        &mut self,
        code: &KernelCode,
        key @ (address, known): Key,
        space: &dyn AddressSpace,
    ) -> Result<&Translation, FaultKind> {
        let entry = &mut self.0
            [(address >> 1 ^ address >> 13 ^ u64::from(known.all_lanes_active)) as usize % Self::SIZE];
        entry.take_if(|block| block.key != key || block.kernel != code.id);
        Ok(match entry {
            Some(block) => block,
            None => entry.insert(code.translate(key, space)?),
        })
    }
}
