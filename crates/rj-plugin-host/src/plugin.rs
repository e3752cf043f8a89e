//! One running plugin, and the calls of its hooks.
#![allow(unsafe_code)]

use rj_config::Arguments;
use rj_plugin_abi::{
    Allocation, Batch, Block, Dispatch, HostTable, Instruction, State, Transfer, Wants, Workgroup,
};

use crate::library::{Instance, Library};
use crate::turnstile::Turnstile;

pub struct Plugin {
    instance: Instance,
    pub wants: Wants,
    turnstile: Turnstile,
}

/// Makes a method that calls the hook of its name, if the plugin has that hook and has not shut down.
macro_rules! hooks {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        pub fn $name(&self $(, $argument: $type)*) -> Option<$result> {
            let (hook, state) = (self.instance.hooks.$name?, self.instance.hooks.state);
            // SAFETY: it is the plugin's own hook, and this crate passes each state back during its lifetime.
            self.turnstile.pass(|| unsafe { hook(state $(, $argument)*) })
        }
    )*};
}

impl Plugin {
    pub fn create(
        library: &Library,
        arguments: &Arguments,
        host: &'static HostTable,
    ) -> Result<Self, String> {
        let instance = library.create(&serde_json::json!(arguments).to_string())?;
        let mut wants = Wants::NONE;
        // SAFETY: it is the plugin's own hook.
        let error = instance
            .hooks
            .configure
            .map(|configure| unsafe { configure(instance.hooks.state, host, &mut wants) });
        if let Some(error) = error.filter(|error| !error.is_null()) {
            return Err(error.to_string());
        }
        let events =
            Wants::RUNS | Wants::BARRIERS | Wants::LDS | Wants::GLOBAL | Wants::SCRATCH | Wants::OPERANDS;
        wants |= Wants::WORKGROUPS.when(wants.has(events));
        Ok(Self { instance, wants, turnstile: Turnstile::default() })
    }

    hooks! {
        init() -> ();
        instruction(instruction: &'static Instruction) -> Wants;
        block(block: &Block) -> State;
        dispatch_begin(dispatch: &Dispatch) -> State;
        dispatch_end(dispatch: State) -> ();
        reached(dispatch: State, instruction: &'static Instruction) -> ();
        workgroup_begin(dispatch: State, workgroup: &Workgroup) -> State;
        workgroup_end(dispatch: State, workgroup: State) -> ();
        batch(dispatch: State, workgroup: State, batch: &Batch) -> ();
        transfer(transfer: &Transfer) -> ();
        allocation(allocation: &Allocation) -> ();
    }

    pub fn is_running(&self) -> bool {
        self.turnstile.is_open()
    }

    /// Only the first call does anything.
    pub fn shutdown(&self) {
        if let (true, Some(shutdown)) = (self.turnstile.close(), self.instance.hooks.shutdown) {
            // SAFETY: it is the plugin's own hook.
            unsafe { shutdown(self.instance.hooks.state) }
        }
    }
}
