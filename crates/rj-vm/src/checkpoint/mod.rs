//! Saves a machine to a file, and restores it. docs/checkpoints.md has the format.

mod gpu;
mod hart;
mod stream;

use std::fs::File;
use std::io::Write;
use std::path::Path;

use rj_config::Config;
use serde::{Deserialize, Serialize};

pub use self::stream::VERSION;
use self::stream::{Reader, Writer};
use crate::{Device, Error, Machine, Result, Vm};

/// All but the contents of memory, which follow it.
#[derive(Serialize, Deserialize)]
struct Manifest {
    steps: u64,
    step_limit: Option<u64>,
    machine: SavedMachine,
}

#[derive(Serialize, Deserialize)]
enum SavedMachine {
    Gpu(Box<gpu::Saved>),
    RiscV(Box<hart::Saved>),
}

/// Why a checkpoint cannot be restored.
type Flaw = Box<dyn std::error::Error>;

impl Vm {
    /// Fails if [`Self::save`] would, whatever it writes to.
    pub fn check_savable(&self) -> Result<()> {
        if let Machine::Gpu(device) = &self.machine { Device::check_savable(&device.config) } else { Ok(()) }
    }

    pub fn save(&mut self, out: &mut dyn Write) -> Result<()> {
        let machine = match &mut self.machine {
            Machine::Gpu(device) => SavedMachine::Gpu(Box::new(gpu::describe(device)?)),
            Machine::RiscV(machine) => SavedMachine::RiscV(Box::new(hart::describe(machine.hart()))),
        };
        let mut writer =
            Writer::new(out, &Manifest { steps: self.steps, step_limit: self.step_limit, machine })?;
        match &mut self.machine {
            Machine::Gpu(device) => gpu::write_memory(device, &mut writer)?,
            Machine::RiscV(machine) => hart::write_memory(machine.hart(), &mut writer)?,
        }
        Ok(writer.finish()?)
    }

    /// `adjust` may choose a GPU's threads and engine, which a checkpoint does not hold.
    pub fn restore(path: &Path, adjust: impl FnOnce(&mut Config)) -> Result<Self> {
        let attempt = || -> std::result::Result<Self, Flaw> {
            let (mut reader, Manifest { steps, step_limit, machine }) = Reader::new(File::open(path)?)?;
            let machine = match machine {
                SavedMachine::Gpu(saved) => {
                    Machine::Gpu(Box::new(gpu::restore(*saved, &mut reader, adjust)?))
                }
                SavedMachine::RiscV(saved) => Machine::RiscV(hart::restore(*saved, &mut reader)?),
            };
            reader.finish()?;
            Ok(Self { machine, steps, step_limit })
        };
        attempt().map_err(|flaw| Error::File { path: path.to_owned(), cause: flaw.to_string() })
    }
}
