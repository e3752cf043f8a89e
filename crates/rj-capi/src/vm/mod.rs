//! The `rj_vm_` functions that make, run, save and restore a machine.

mod driver;
mod identity;
mod kernels;

use std::ffi::{c_char, c_int};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, Mutex};

use rj_config::{Config, ConfigError, Standalone};
use rj_files::Draft;
use rj_vm::{Machine, Vm};

use crate::handle::{Count, counted, leak};
use crate::lock;
use crate::status::*;

/// One of `RJ_VM_MODE_*`.
pub type rj_vm_mode_t = i32;
/// With no driver: the caller steps it, and it runs the config's `vm.programs` and what is enqueued.
pub const RJ_VM_MODE_DEFAULT: rj_vm_mode_t = 0;
/// With the driver open, for `rj_vm_execute`. Its queues run by themselves.
pub const RJ_VM_MODE_LOCAL: rj_vm_mode_t = 1;
/// The same as local. To serve other processes, use `rj_daemon_start`.
pub const RJ_VM_MODE_DAEMON: rj_vm_mode_t = 2;

/// A GPU or a RISC-V hart. Any thread may use it, and calls wait for a step or a run that is under way.
pub struct rj_vm_t {
    count: Count,
    state: Mutex<State>,
    /// In the local and daemon modes.
    driver: Option<driver::Driver>,
    files: Mutex<Option<identity::Files>>,
    exit_is_requested: AtomicBool,
    exit_news: (Mutex<()>, Condvar),
}

struct State {
    config: Standalone,
    /// One with plugins is made at its first use, since others can be chosen until then.
    machine: Option<Vm>,
    is_used: bool,
}

counted!(rj_vm_t: rj_vm_retain, rj_vm_release, rj_vm_destroy);

impl rj_vm_t {
    fn new(config: Standalone, machine: Option<Vm>) -> Self {
        let (count, files, exit_is_requested, exit_news) = Default::default();
        Self {
            count,
            state: State { config, is_used: machine.is_some(), machine }.into(),
            driver: None,
            files,
            exit_is_requested,
            exit_news,
        }
    }

    fn create(config: std::result::Result<Standalone, ConfigError>, mode: rj_vm_mode_t) -> Result<*mut Self> {
        let config = config.map_err(|error| match error {
            ConfigError::Unreadable { .. } => with(ROCJITSU_STATUS_INVALID_FILE)(error),
            _ => with(ROCJITSU_STATUS_ERROR)(error),
        })?;
        if config.gpu.as_ref().is_some_and(|gpu| gpu.guest.is_some()) {
            let cause = "`dbt_guest` needs the HSA runtime; use rj_code_translate";
            return Err(Failure(ROCJITSU_STATUS_UNSUPPORTED, cause.into()));
        }
        let mut vm = Self::new(config, None);
        match mode {
            RJ_VM_MODE_DEFAULT => {
                // Whatever is wrong with the programs is said now, and no plugin hears of it.
                let state = &mut *lock(&vm.state);
                let mut plain = state.config.clone();
                plain.gpu.iter_mut().for_each(|gpu| gpu.plugins = Default::default());
                state.machine = Some(Vm::new(&plain)?).filter(|_| plain == state.config);
            }
            RJ_VM_MODE_LOCAL | RJ_VM_MODE_DAEMON => vm.driver = Some(vm.gpu().map(|_| Default::default())?),
            _ => return Err(invalid(format!("{mode} is no mode"))),
        }
        Ok(leak(vm))
    }

    fn gpu(&self) -> Result<Config> {
        lock(&self.state).config.gpu.clone().ok_or_else(no_gpu)
    }

    fn with_machine<T>(&self, action: impl FnOnce(&mut Vm) -> Result<T>) -> Result<T> {
        if self.driver.is_some() {
            return Err(Failure(ROCJITSU_STATUS_UNSUPPORTED, "that needs RJ_VM_MODE_DEFAULT".into()));
        }
        let State { config, machine, is_used } = &mut *lock(&self.state);
        let machine = match machine {
            Some(machine) => machine,
            None => machine.insert(Vm::new(config)?),
        };
        *is_used = true;
        action(machine)
    }
}

fn no_gpu() -> Failure {
    Failure(ROCJITSU_STATUS_UNSUPPORTED, "that needs a GPU, and the VM is a RISC-V hart".into())
}

/// Makes a VM from a config file, in JSON or as a FlatBuffer, or from the name of a built-in one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rj_vm_create(
    json_path: *const c_char,
    mode: rj_vm_mode_t,
    vm: Option<&mut MaybeUninit<*mut rj_vm_t>>,
) -> rj_status_t {
    guard(|| {
        let vm = cleared(vm, "vm")?;
        // SAFETY: the caller gives null or a C string.
        *vm = rj_vm_t::create(Standalone::load(unsafe { path(json_path, "json_path") }?), mode)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn rj_vm_create_from_string(
    json: *const c_char,
    mode: rj_vm_mode_t,
    vm: Option<&mut MaybeUninit<*mut rj_vm_t>>,
) -> rj_status_t {
    guard(|| {
        let vm = cleared(vm, "vm")?;
        // SAFETY: the caller gives null or a C string.
        *vm = rj_vm_t::create(Standalone::from_json(unsafe { text(json, "json") }?), mode)?;
        Ok(())
    })
}

/// Replaces the VM's plugins with those of a whole config. Call it before the VM is used.
/// Plugins are sought in `plugin_dir`, unless it is null or empty, before the usual places.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rj_vm_load_plugins(
    vm: Option<&rj_vm_t>,
    config_json: *const c_char,
    plugin_dir: *const c_char,
) -> rj_status_t {
    guard(|| {
        let vm = given(vm, "vm")?;
        // SAFETY: the caller gives null or C strings.
        let (json, folder) =
            unsafe { (text(config_json, "config_json")?, path(plugin_dir, "plugin_dir").ok()) };
        let mut plugins = Config::from_json(json).map_err(with(ROCJITSU_STATUS_ERROR))?.plugins;
        let is_driven = vm.driver.as_ref().is_some_and(|driver| driver.has_started());
        let State { config, machine, is_used } = &mut *lock(&vm.state);
        if is_driven || *is_used {
            return Err(Failure(
                ROCJITSU_STATUS_ERROR,
                "plugins must be loaded before the VM is used".into(),
            ));
        }
        if let Some(folder) = folder.filter(|folder| !folder.as_os_str().is_empty()) {
            rj_plugin_host::add_folder(folder.to_owned());
        }
        rj_plugin_host::prepare(&mut plugins, &[]).map_err(with(ROCJITSU_STATUS_ERROR))?;
        config.gpu.as_mut().ok_or_else(no_gpu)?.plugins = plugins;
        *machine = None;
        Ok(())
    })
}

/// Takes one step: an instruction of a hart, or a fixed amount of a GPU's work that takes about a millisecond.
/// `active`, which may be null, is set to whether another would do anything. A fault is an error.
#[unsafe(no_mangle)]
pub extern "C" fn rj_vm_step(vm: Option<&rj_vm_t>, active: Option<&mut MaybeUninit<c_int>>) -> rj_status_t {
    guard(|| {
        given(vm, "vm")?.with_machine(|machine| {
            let result = machine.run(1, &AtomicBool::new(false));
            offer(active, (machine.is_active() && !machine.is_at_limit()).into());
            Ok(result?)
        })
    })
}

/// Takes steps until the work is done, the config's `max_ticks` have been taken, or `rj_vm_request_exit` is called.
/// `ticks_executed`, which may be null, is set to how many it took. With a driver, it only waits for that request.
#[unsafe(no_mangle)]
pub extern "C" fn rj_vm_run(
    vm: Option<&rj_vm_t>,
    ticks_executed: Option<&mut MaybeUninit<u64>>,
) -> rj_status_t {
    guard(|| {
        let (vm, mut steps) = (given(vm, "vm")?, 0);
        let result = if vm.driver.is_some() {
            let (mutex, news) = &vm.exit_news;
            drop(news.wait_while(lock(mutex), |()| !vm.exit_is_requested.load(Ordering::Relaxed)));
            Ok(())
        } else {
            vm.with_machine(|machine| {
                let (before, result) = (machine.steps, machine.run(u64::MAX, &vm.exit_is_requested));
                steps = machine.steps - before;
                Ok(result?)
            })
        };
        vm.exit_is_requested.store(false, Ordering::Relaxed);
        offer(ticks_executed, steps);
        result
    })
}

/// Has the current or the next `rj_vm_run` return soon. A later one goes on from there. `reason` is not used.
#[unsafe(no_mangle)]
#[allow(unused_variables, reason = "the header shows the name")]
pub extern "C" fn rj_vm_request_exit(vm: Option<&rj_vm_t>, reason: *const c_char) {
    if let Some(rj_vm_t { exit_is_requested, exit_news: (mutex, news), .. }) = vm {
        let _waiters_have_looked = lock(mutex);
        exit_is_requested.store(true, Ordering::Relaxed);
        news.notify_all();
    }
}

/// Gives the status of a hart's program as a shell would, or fails if it has not ended.
#[unsafe(no_mangle)]
pub extern "C" fn rj_vm_exit_status(
    vm: Option<&rj_vm_t>,
    status: Option<&mut MaybeUninit<c_int>>,
) -> rj_status_t {
    guard(|| {
        let status = given(status, "status")?;
        given(vm, "vm")?.with_machine(|vm| {
            let ending =
                if let Machine::RiscV(hart) = &mut vm.machine { hart.hart().registers.ending } else { None };
            status.write(
                ending.ok_or("no program has ended").map_err(with(ROCJITSU_STATUS_ERROR))?.status().into(),
            );
            Ok(())
        })
    })
}

/// Saves the VM, in the middle of a kernel too. A failure leaves the path as it was.
/// The VM counts its own steps, so `tick` is not used.
#[unsafe(no_mangle)]
#[allow(unused_variables, reason = "the header shows the name")]
pub unsafe extern "C" fn rj_vm_save_checkpoint(
    vm: Option<&rj_vm_t>,
    path: *const c_char,
    tick: u64,
) -> rj_status_t {
    guard(|| {
        // SAFETY: the caller gives null or a C string.
        let (vm, path) = (given(vm, "vm")?, unsafe { crate::status::path(path, "path") }?);
        vm.with_machine(|machine| {
            machine.check_savable()?;
            Ok(Draft::write(path, |out| machine.save(out).map_err(std::io::Error::other))?.commit()?)
        })
    })
}

/// Makes a VM, in the default mode, from a checkpoint. One that is missing, damaged or newer is an invalid file.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rj_vm_restore_checkpoint(
    path: *const c_char,
    vm: Option<&mut MaybeUninit<*mut rj_vm_t>>,
) -> rj_status_t {
    guard(|| {
        let vm = cleared(vm, "vm")?;
        // SAFETY: the caller gives null or a C string.
        let machine = Vm::restore(unsafe { crate::status::path(path, "path") }?, |_| ())?;
        let gpu =
            if let Machine::Gpu(device) = &machine.machine { Some(device.config().clone()) } else { None };
        let config = Standalone { gpu, max_ticks: machine.step_limit, programs: Vec::new() };
        *vm = leak(rj_vm_t::new(config, Some(machine)));
        Ok(())
    })
}
