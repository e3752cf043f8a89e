//! Translates a kernel's code as waves reach it, and keeps the result.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use rj_isa::Target;
use rj_lane::{Environment, Precondition};
use rustc_hash::FxHashMap;

use crate::lower::lower;
use crate::memory::{Global, RegionCache};
use crate::program::Program;
use crate::{Access, AddressSpace, FaultKind, Options, VectorUnit};

/// More than the longest block.
const FETCH_BYTES: usize = 4096;

/// The translated code of one address space.
pub struct CodeCache {
    target: Target,
    options: Options,
    /// By the address of their descriptor, each with the epoch in which it last matched memory.
    kernels: Mutex<FxHashMap<u64, (Arc<KernelCode>, u64)>>,
    epoch: AtomicU64,
}

impl CodeCache {
    pub fn new(target: Target) -> Self {
        Self::with_options(target, Options::default())
    }

    pub fn with_vector_unit(target: Target, unit: VectorUnit) -> Self {
        Self::with_options(target, Options { unit, ..Options::default() })
    }

    pub fn with_options(target: Target, options: Options) -> Self {
        Self { target, options, kernels: Mutex::default(), epoch: AtomicU64::new(0) }
    }

    /// Says that code may have been overwritten or unmapped. Unchanged kernels keep their translation.
    pub fn invalidate(&self) {
        self.epoch.fetch_add(1, Ordering::Release);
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
        let epoch = self.epoch.load(Ordering::Acquire);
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
    blocks: RwLock<FxHashMap<(u64, Precondition), Arc<Translation>>>,
}

struct Translation {
    address: u64,
    /// The kernel's id, and what the translation relies on.
    context: (u32, Precondition),
    program: Program,
    source: Box<[u8]>,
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

impl KernelCode {
    fn matches(&self, space: &dyn AddressSpace) -> bool {
        let blocks = self.blocks.read().unwrap_or_else(PoisonError::into_inner);
        blocks.values().all(|block| {
            fetch(space, block.address, block.source.len()).is_ok_and(|now| *now == *block.source)
        })
    }

    #[cold]
    fn translate(
        &self,
        address: u64,
        known: Precondition,
        space: &dyn AddressSpace,
    ) -> Result<Arc<Translation>, FaultKind> {
        if let Some(block) = self.blocks.read().unwrap_or_else(PoisonError::into_inner).get(&(address, known))
        {
            return Ok(block.clone());
        }
        let code = fetch(space, address, FETCH_BYTES)?;
        let block = rj_lane::lift_block(&self.environment, known, address, &code);
        let source = code[..(block.end - address) as usize].into();
        let program = lower(block, &self.environment, self.options.unit);
        let translation = Arc::new(Translation { address, context: (self.id, known), program, source });
        let mut blocks = self.blocks.write().unwrap_or_else(PoisonError::into_inner);
        Ok(blocks.entry((address, known)).or_insert(translation).clone())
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
        address: u64,
        known: Precondition,
        space: &dyn AddressSpace,
    ) -> Result<&Program, FaultKind> {
        let entry = &mut self.0
            [(address >> 1 ^ address >> 13 ^ u64::from(known.all_lanes_active)) as usize % Self::SIZE];
        entry.take_if(|block| block.address != address || block.context != (code.id, known));
        Ok(&match entry {
            Some(block) => block,
            None => entry.insert(code.translate(address, known, space)?),
        }
        .program)
    }
}
