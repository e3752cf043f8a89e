//! A bare GPU for tests: some buffers, and one dispatch at a time.
#![allow(unsafe_code)]

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use rj_code::DescriptorField as F;
use rj_exec::{
    AddressSpace, CodeCache, Dispatch, Fault, Gws, Jit, Launch, LaunchError, Options, Permissions, Region,
    Slice, Strict, VectorUnit, Worker,
};
use rj_isa::{Feature, Generation, Target, WaveSize};

/// Assembles `text` with LLVM.
pub fn assemble(target: Target, wave: WaveSize, text: &str) -> Vec<u8> {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("a.s"), text).unwrap();
    let true16 = if target.generation() >= Generation::Gfx11 { ",+real-true16" } else { "" };
    let (cpu, features) =
        (format!("-mcpu={target}"), format!("-mattr=+wavefrontsize{}{true16}", wave.lanes()));
    let assembler = [
        concat!("llvm-mc-", env!("LLVM_MAJOR")),
        "-triple=amdgcn-amd-amdhsa",
        &cpu,
        &features,
        "-filetype=obj",
        "a.s",
        "-o",
        "a.o",
    ];
    for command in [
        &assembler[..],
        &[concat!("llvm-objcopy-", env!("LLVM_MAJOR")), "-O", "binary", "-j", ".text", "a.o", "a.bin"],
    ] {
        let output =
            Command::new(command[0]).args(&command[1..]).current_dir(&dir).output().expect(command[0]);
        assert!(output.status.success(), "{target}: {}", String::from_utf8_lossy(&output.stderr));
    }
    std::fs::read(dir.path().join("a.bin")).unwrap()
}

#[derive(Clone, Copy, Debug)]
pub enum Engine {
    Interpreter(VectorUnit),
    /// Compiles each block as soon as it is reached.
    Jit(VectorUnit),
    /// Compiles a block for what one run of it has shown.
    WarmJit,
    Compared,
}

impl Engine {
    /// Those that this host can run.
    pub fn all() -> Vec<Self> {
        let units = VectorUnit::available().into_iter();
        let jits = units.clone().filter(|&unit| Jit::new(unit).is_some());
        units.map(Self::Interpreter).chain(jits.map(Self::Jit)).collect()
    }

    /// With one that differs from the interpreter only where code runs again.
    pub fn for_loops() -> Vec<Self> {
        [Self::all(), vec![Self::WarmJit]].concat()
    }

    fn options(self) -> Options {
        let (unit, jit) = match self {
            Self::Interpreter(unit) => (unit, None),
            Self::Jit(unit) => (unit, Jit::new(unit).map(|jit| jit.after(0))),
            Self::Compared => return Options { compares_engines: true, ..Options::default() },
            Self::WarmJit => (VectorUnit::best(), Jit::proven().map(|jit| jit.after(1))),
        };
        Options { unit, jit, ..Options::default() }
    }
}

#[derive(Default)]
struct Buffers(Mutex<Vec<(Region, Arc<Vec<AtomicU32>>)>>, Gws);

impl AddressSpace for Buffers {
    fn region(&self, address: u64) -> Option<Region> {
        let buffers = self.0.lock().unwrap();
        buffers.iter().map(|(region, _)| region).find(|region| region.host(address, 1).is_some()).cloned()
    }

    fn gws(&self) -> Option<&Gws> {
        Some(&self.1)
    }
}

/// Kernels start with the address of their arguments in `s[0:1]`, and where workgroup ids arrive in
/// SGPRs, those follow. Accumulation registers start at 256.
pub struct Machine {
    pub target: Target,
    pub wave: WaveSize,
    pub engine: Engine,
    pub seed: Option<u64>,
    pub strict: Option<Strict>,
    pub threads: usize,
    /// The next dispatch: by default one wave, with all of LDS.
    pub launch: Launch,
    /// Descriptor fields, applied in order. By default denormals are kept, as in HIP.
    pub descriptor: Vec<(F, u32)>,
    buffers: Arc<Buffers>,
}

impl Machine {
    pub fn new(target: Target, wave: WaveSize) -> Self {
        let lanes = wave.lanes() as u16;
        let registers = if target.has(Feature::UnifiedVgprs) { 512 } else { 256 };
        let registers = if target.has(Feature::VgprBanks) { 1024 } else { registers };
        Self {
            target,
            wave,
            engine: Engine::Interpreter(VectorUnit::best()),
            seed: None,
            strict: None,
            threads: 1,
            launch: Launch {
                grid: [lanes.into(), 1, 1],
                workgroup: [lanes, 1, 1],
                lds_bytes: target.lds_bytes(),
                scratch_bytes: 256,
                resident_waves: 1024,
                ..Launch::default()
            },
            descriptor: vec![
                (F::SgprKernargPtr, 1),
                (F::UserSgprCount, 2),
                (F::WideUserSgprCount, 2),
                (F::SgprWorkgroupIdX, 1),
                (F::SgprWorkgroupIdY, 1),
                (F::SgprWorkgroupIdZ, 1),
                (F::VgprWorkitemId, 2),
                (F::WaveSize32, (wave == WaveSize::Wave32).into()),
                (F::VgprGranules, registers / target.vgpr_granule(wave) - 1),
                (F::AccumOffset, 256 / 4 - 1),
                (F::DenormMode32, 3),
                (F::DenormMode16And64, 3),
                (F::Dx10Clamp, 1),
                (F::IeeeMode, 1),
            ],
            buffers: Arc::default(),
        }
    }

    /// Maps a copy of `dwords`, with nothing mapped on either side, and returns its address.
    pub fn buffer(&self, dwords: &[u32]) -> u64 {
        self.map(dwords, Permissions { write: true, execute: false })
    }

    pub fn map(&self, dwords: &[u32], permissions: Permissions) -> u64 {
        let memory: Arc<Vec<AtomicU32>> = Arc::new(dwords.iter().map(|&dword| dword.into()).collect());
        let mut buffers = self.buffers.0.lock().unwrap();
        let start =
            buffers.last().map_or(0x7000_0000_0000, |(last, _)| (last.end() + 1).next_multiple_of(1 << 24));
        let (len, host) = (4 * dwords.len() as u64, memory.as_ptr().cast_mut().cast());
        // SAFETY: the region owns the memory, which is made of atomics and so may be written while shared.
        buffers.push((unsafe { Region::new(start, len, host, permissions, memory.clone()) }, memory));
        start
    }

    /// The contents of the buffer that starts at `address`.
    pub fn read(&self, address: u64) -> Vec<u32> {
        let buffers = self.buffers.0.lock().unwrap();
        let (_, memory) = buffers.iter().find(|(region, _)| region.start() == address).expect("a buffer");
        memory.iter().map(|dword| dword.load(Ordering::Relaxed)).collect()
    }

    /// Maps `code` behind a descriptor, and returns the descriptor's address.
    pub fn load(&self, code: &[u8]) -> u64 {
        let mut image = vec![0; 64];
        image[4] = 256;
        for &(field, value) in self.descriptor.iter().filter(|(field, _)| field.exists_on(self.target)) {
            let (bits, dword) = (field.bits(), field.bits().start as usize / 32);
            let mask = u32::MAX >> (32 - bits.len()) << (bits.start % 32);
            image[dword] = image[dword] & !mask | value << (bits.start % 32);
        }
        image.extend(code.as_chunks().0.iter().map(|&dword| u32::from_le_bytes(dword)));
        self.map(&image, Permissions { write: false, execute: true })
    }

    /// Replaces the contents of the buffer that starts at `address`.
    pub fn overwrite(&self, address: u64, dwords: &[u32]) {
        let buffers = self.buffers.0.lock().unwrap();
        let (_, memory) = buffers.iter().find(|(region, _)| region.start() == address).expect("a buffer");
        memory.iter().zip(dwords).for_each(|(place, &dword)| place.store(dword, Ordering::Relaxed));
    }

    pub fn prepare(&self, kernel_object: u64, kernarg_address: u64) -> Result<Dispatch, LaunchError> {
        let options = Options { seed: self.seed, strict: self.strict.clone(), ..self.engine.options() };
        self.prepare_in(&CodeCache::with_options(self.target, options), kernel_object, kernarg_address)
    }

    pub fn prepare_in(
        &self,
        code: &CodeCache,
        kernel_object: u64,
        kernarg_address: u64,
    ) -> Result<Dispatch, LaunchError> {
        Dispatch::new(
            Launch { kernel_object, kernarg_address, ..self.launch.clone() },
            self.buffers.clone(),
            code,
        )
    }

    /// Runs `code` with `kernarg_address` in `s[0:1]`.
    pub fn run(&self, code: &[u8], kernarg_address: u64) -> Result<(), Box<Fault>> {
        self.dispatch(self.load(code), kernarg_address)
    }

    /// Runs the kernel whose descriptor is at `kernel_object`.
    pub fn dispatch(&self, kernel_object: u64, kernarg_address: u64) -> Result<(), Box<Fault>> {
        self.finish(&self.prepare(kernel_object, kernarg_address).unwrap())
    }

    /// As [`Self::run`], but each slice goes on from what the last one saved.
    pub fn run_through_checkpoints(&self, code: &[u8], kernarg_address: u64) {
        let (kernel, cache) = (self.load(code), CodeCache::with_options(self.target, self.engine.options()));
        let mut dispatch = self.prepare_in(&cache, kernel, kernarg_address).unwrap();
        for slices in 0..10_000 {
            if let Slice::Finished(result) = dispatch.run_slice(&mut Worker::default()) {
                assert!(slices > 0, "nothing was saved");
                return result.unwrap();
            }
            let saved = dispatch.save().unwrap();
            self.buffers.1.restore(Gws::default().save());
            dispatch = self.prepare_in(&cache, kernel, kernarg_address).unwrap();
            dispatch.restore(saved).unwrap();
        }
        panic!("the dispatch does not finish")
    }

    pub fn finish(&self, dispatch: &Dispatch) -> Result<(), Box<Fault>> {
        let work = || {
            let mut worker = Worker::default();
            // A minute's worth, so that a wave that never ends fails the test.
            for _ in 0..60_000 {
                match dispatch.run_slice(&mut worker) {
                    Slice::Finished(result) => return Some(result),
                    Slice::Drained => return None,
                    Slice::Worked => {}
                    Slice::Spinning => std::thread::sleep(std::time::Duration::from_millis(1)),
                }
            }
            panic!("the dispatch does not finish")
        };
        std::thread::scope(|scope| {
            let others: Vec<_> = (1..self.threads).map(|_| scope.spawn(work)).collect();
            let mut results: Vec<_> = work()
                .into_iter()
                .chain(others.into_iter().filter_map(|other| other.join().unwrap()))
                .collect();
            assert_eq!(results.len(), 1, "exactly one slice finishes a dispatch");
            results.remove(0)
        })
    }
}
