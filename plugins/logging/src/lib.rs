//! `logging`: prints each dispatch, and whether it runs a matrix instruction.

use std::sync::atomic::{AtomicBool, Ordering};

use rj_plugin::{Dispatch, Error, Host, Instruction, NoArguments, Plugin, Traits, Wants, define_plugin};

struct Logging(Host);

struct Logged {
    id: u64,
    has_run_matrix: AtomicBool,
}

impl Plugin for Logging {
    type Arguments = NoArguments;
    type Block = ();
    type Dispatch = Logged;
    type Workgroup = ();

    fn new(host: Host, _: NoArguments) -> Result<Self, Error> {
        Ok(Self(host))
    }

    fn instruction(&self, instruction: &Instruction) -> Wants {
        Wants::REACHED.when(instruction.traits.has(Traits::MATRIX))
    }

    fn dispatch_begin(&self, dispatch: &Dispatch) -> Logged {
        let Dispatch { id, entry_pc, workgroup_count, waves_per_workgroup, sgprs, vgprs, name, .. } =
            *dispatch;
        let [grid, workgroup] = [dispatch.grid, dispatch.workgroup].map(|[x, y, z]| format!("[{x},{y},{z}]"));
        let name = if name.as_str().is_empty() { String::new() } else { format!("  name={name}\n") };
        self.0.write(&format!(
            "\n[rocjitsu] Kernel #{id} dispatch\n  entry_pc={entry_pc:#x}  grid={grid}  wg={workgroup}\n  \
             wgs={workgroup_count}  wfs/wg={waves_per_workgroup}  sgprs={sgprs}  vgprs={vgprs}\n{name}"
        ));
        Logged { id, has_run_matrix: AtomicBool::new(false) }
    }

    fn reached(&self, dispatch: &Logged, instruction: &Instruction) {
        if instruction.traits.has(Traits::MATRIX) && !dispatch.has_run_matrix.swap(true, Ordering::Relaxed) {
            self.0.write(&format!("[rocjitsu] mfma detected in dispatch {}\n", dispatch.id));
        }
    }
}

define_plugin!(Logging, "logging", "rocjitsu", env!("CARGO_PKG_VERSION"), "{}");
