//! Runs a machine until it ends or is saved, and `rocjitsu restore`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Result, ensure};
use rj_files::{Draft, is_same_file};
use rj_vm::{Machine, Vm};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::output::save_arrays;
use crate::settings::Workers;

/// `EX_TEMPFAIL`: the run has no results yet, and can be taken up again.
const SAVED: i32 = 75;

#[derive(clap::Args, Default)]
pub(crate) struct Checkpointing {
    /// On Ctrl-C or SIGTERM, save the run to FILE for `rocjitsu restore`, and exit with 75
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Do the same after N steps, each about a millisecond of one thread's work
    #[arg(long, value_name = "N", requires = "checkpoint")]
    checkpoint_after: Option<u64>,
}

const EXAMPLES: &str = "\
Example:
  rocjitsu restore run.checkpoint --checkpoint run.checkpoint   Go on, and save again at Ctrl-C";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct RestoreOptions {
    /// What `rocjitsu launch --checkpoint` or the C API has saved
    file: PathBuf,
    #[command(flatten)]
    workers: Workers,
    #[command(flatten)]
    checkpointing: Checkpointing,
}

impl Checkpointing {
    pub fn path(&self) -> Option<&Path> {
        self.checkpoint.as_deref()
    }

    pub fn is_wanted(&self) -> bool {
        self.checkpoint.is_some()
    }

    /// Returns only if a GPU's work is done and its arrays are saved, or with an error.
    pub fn run(&self, mut vm: Vm) -> Result<()> {
        let stop = Arc::new(AtomicBool::new(false));
        if self.is_wanted() {
            for signal in [SIGINT, SIGTERM] {
                signal_hook::flag::register(signal, stop.clone())?;
            }
        }
        match vm.run(self.checkpoint_after.unwrap_or(u64::MAX), &stop) {
            // Its ending says the same.
            Err(rj_vm::Error::Trap(_)) => {}
            result => result?,
        }
        if let Some(path) = self.path().filter(|_| vm.is_active()) {
            Draft::write(path, |out| vm.save(out).map_err(io::Error::other))?.commit()?;
            eprintln!(
                "rocjitsu: saved after {} steps; go on with `rocjitsu restore {}`",
                vm.steps,
                path.display()
            );
            std::process::exit(SAVED);
        }
        match &mut vm.machine {
            Machine::Gpu(device) => save_arrays(&device.session, &device.outputs),
            Machine::RiscV(machine) => {
                let ending = machine.hart().registers.ending;
                if let Some(rj_riscv::Ending::Trap(trap)) = ending {
                    eprintln!("rocjitsu: error: {trap}");
                }
                std::process::exit(ending.map_or(1, |ending| ending.status().into()))
            }
        }
    }
}

pub(crate) fn restore(RestoreOptions { file, workers, checkpointing }: RestoreOptions) -> Result<()> {
    workers.check()?;
    let mut vm = Vm::restore(&file, |config| workers.apply(config))?;
    // As under the launcher, `max_ticks` does not apply.
    vm.step_limit = None;
    let outputs = if let Machine::Gpu(device) = &vm.machine { &device.outputs[..] } else { &[] };
    for path in outputs.iter().map(|output| &output.path) {
        Draft::check(path)?;
        let is_taken =
            checkpointing.path().into_iter().chain([&*file]).any(|other| is_same_file(path, other));
        ensure!(!is_taken, "a result would overwrite the checkpoint {}", path.display());
    }
    checkpointing.path().map_or(Ok(()), Draft::check)?;
    checkpointing.run(vm)
}
