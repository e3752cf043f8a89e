//! Runs a captured dispatch again and again, on a device with no runtime.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rj_code::CodeObject;
use rj_config::Config;
use rj_gpu::{Buffer, Launch, LoadedCode, Permissions};
use rj_launch::Session;
use rocjitsu_plugin_capture::PAGE;
use rustix::time::{ClockId, clock_gettime};

use crate::kernel::{Kernel, Mutant, NOP};

/// Code is mapped from here on, far from what was captured and from the session's allocations.
const CODE: u64 = 0x2000_0000_0000;

/// How a run ended: with the captured pages, or with why it did not.
pub type Outcome = Result<Vec<u8>, String>;

fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// A library's symbols and line tables would take longer to read than a mutant takes to run.
fn only_code(elf: &[u8]) -> Option<Arc<[u8]>> {
    const STRINGS: u8 = 3;
    const EXECUTABLE: u8 = 4;
    let mut elf = elf.to_vec();
    let start = u64::from_le_bytes(*elf.get(0x28..)?.first_chunk()?) as usize;
    let count = u16::from_le_bytes(*elf.get(0x3c..)?.first_chunk()?);
    let headers = elf.get_mut(start..)?.as_chunks_mut::<64>().0.iter_mut().take(count.into());
    headers
        .filter(|header| header[4] != STRINGS && header[8] & EXECUTABLE == 0)
        .for_each(|header| header.fill(0));
    Some(elf.into())
}

/// A code object in a buffer.
pub struct Image {
    /// For plugins, which look at the code around an instruction.
    elf: Arc<[u8]>,
    buffer: Arc<Buffer>,
    /// Of the kernel's descriptor, in the code object.
    descriptor: u64,
}

pub struct Replay<'a> {
    kernel: &'a Kernel,
    pub session: Session,
    next_base: u64,
    /// The processor time after which a run counts as hung.
    pub limit: Duration,
    pub last_time: Duration,
    /// Where the latest run had its code.
    pub last_base: u64,
}

impl<'a> Replay<'a> {
    pub fn new(kernel: &'a Kernel, config: &Config) -> Result<Self> {
        let session = Session::new(config)?;
        for run in kernel.capture.pages.chunk_by(|a, b| a + PAGE == *b) {
            let range = run[0]..run[0] + run.len() as u64 * PAGE;
            let (buffer, data) =
                (session.buffer(range.end - range.start)?, Permissions { write: true, execute: false });
            ensure!(session.memory().map(range, &buffer, 0, data), "the address {:#x} is taken", run[0]);
        }
        let (limit, last_time) = (Duration::from_secs(60), Duration::ZERO);
        Ok(Self { kernel, session, next_base: CODE, limit, last_time, last_base: 0 })
    }

    /// Gives the base of a new mapping of the buffer.
    fn map(&mut self, buffer: &Arc<Buffer>) -> Result<u64> {
        let range = self.next_base..self.next_base + buffer.size();
        self.next_base = range.end.next_multiple_of(1 << 20);
        let mapped =
            self.session.memory().map(range.clone(), buffer, 0, Permissions { write: true, execute: true });
        mapped.then_some(range.start).context("there is no room for the code")
    }

    /// `elf` is the kernel's own code object, or one made from it.
    pub fn load(&mut self, elf: &[u8]) -> Result<Image> {
        let object = CodeObject::parse(elf)?;
        let symbol = &self.kernel.capture.symbol;
        let kernel = object.kernels.iter().find(|kernel| kernel.name == symbol);
        let descriptor =
            kernel.with_context(|| format!("no kernel is called {symbol}"))?.descriptor_symbol.address;
        let buffer = self.session.buffer(object.image_size()?.next_multiple_of(PAGE))?;
        let (base, mut written) = (self.map(&buffer)?, Ok(()));
        let memory = self.session.memory();
        object
            .load(base, |offset, bytes| written = written.clone().and(memory.write(base + offset, bytes)))?;
        written.map_err(rj_launch::Error::from)?;
        Ok(Image { elf: only_code(elf).context("the section headers are missing")?, buffer, descriptor })
    }

    /// Each run has its code at a new address, so that checkers take none of its findings for a repeat.
    pub fn run(&mut self, image: &Image, mutant: &Mutant) -> Result<Outcome> {
        self.last_base = self.map(&image.buffer)?;
        Ok(self.run_at(self.last_base, image, mutant)?)
    }

    fn run_at(&mut self, base: u64, image: &Image, mutant: &Mutant) -> rj_launch::Result<Outcome> {
        let (capture, memory) = (&self.kernel.capture, self.session.memory());
        let mut originals = Vec::new();
        for address in mutant.removed.iter().map(|address| base + address) {
            originals.push((address, memory.read::<[u8; 4]>(address)?));
            memory.write(address, &NOP)?;
        }
        self.session.add_code(LoadedCode { base, elf: image.elf.clone() });
        for (&address, page) in capture.pages.iter().zip(self.kernel.before.chunks(PAGE as usize)) {
            memory.write(address, page)?;
        }
        let launch = Launch {
            kernel_object: base + image.descriptor,
            kernarg_address: capture.kernarg_address,
            grid: capture.grid,
            workgroup: capture.workgroup.map(|side| side as u16),
            cluster: capture.cluster,
            lds_bytes: capture.lds_bytes,
            scratch_bytes: capture.scratch_bytes,
            ..Launch::default()
        };
        let start = processor_time();
        let ended = self.session.run_while(launch, || processor_time() - start < self.limit);
        self.last_time = processor_time() - start;
        for (address, original) in originals {
            memory.write(address, &original)?;
        }
        let mut pages = vec![0; self.kernel.before.len()];
        for (&address, page) in capture.pages.iter().zip(pages.chunks_mut(PAGE as usize)) {
            memory.read_into(address, page)?;
        }
        Ok(match ended {
            Ok(true) => Ok(pages),
            Ok(false) => Err("it does not end".into()),
            Err(fault) => Err(fault.to_string()),
        })
    }
}
