//! Write a rocjitsu plugin in safe Rust: implement [`Plugin`], name it in [`define_plugin!`], and build a
//! `cdylib` called `rocjitsu_plugin_<name>`. `examples/plugins/rust` is a whole one.

#[doc(hidden)]
pub mod export;
mod host;

use std::marker::PhantomData;

pub use host::Host;
pub use rj_plugin_abi::*;
use serde::de::DeserializeOwned;

/// What a plugin's `new` fails with.
pub type Error = Box<dyn std::error::Error>;

/// The arguments of a plugin that has none.
#[derive(serde::Deserialize)]
pub struct NoArguments {}

/// Any number of threads call the hooks at once. A panic in one ends the process.
#[allow(unused_variables)]
pub trait Plugin: Send + Sync + Sized + 'static {
    /// As the schema describes them, with its defaults filled in.
    type Arguments: DeserializeOwned;
    /// What the plugin works out once for each block.
    type Block: Send + Sync + Default + 'static;
    type Dispatch: Send + Sync;
    /// It follows the workgroup from thread to thread, and is the place for the state of its waves.
    type Workgroup: Send + Default;

    /// The launcher also makes an instance that it drops at once, to find errors before the program starts.
    fn new(host: Host, arguments: Self::Arguments) -> Result<Self, Error>;

    fn wants(&self) -> Wants {
        Wants::NONE
    }

    /// Before all the following.
    fn init(&self) {}

    /// After all the following, when the process ends in whatever way.
    fn shutdown(&self) {}

    /// An instruction is first translated. Gives what is wanted of it besides [`Self::wants`].
    fn instruction(&self, instruction: &'static Instruction) -> Wants {
        Wants::NONE
    }

    /// A block is first translated. [`Blocks::of`] gives the result back for each run of it.
    fn block(&self, instructions: &'static [&'static Instruction]) -> Self::Block {
        Self::Block::default()
    }

    fn dispatch_begin(&self, dispatch: &Dispatch) -> Self::Dispatch;

    fn dispatch_end(&self, dispatch: Self::Dispatch) {}

    /// The dispatch has first got to an instruction for which [`Wants::REACHED`] was given.
    fn reached(&self, dispatch: &Self::Dispatch, instruction: &'static Instruction) {}

    fn workgroup_begin(&self, dispatch: &Self::Dispatch, workgroup: &Workgroup) -> Self::Workgroup {
        Self::Workgroup::default()
    }

    fn workgroup_end(&self, dispatch: &Self::Dispatch, workgroup: Self::Workgroup) {}

    fn batch(
        &self,
        dispatch: &Self::Dispatch,
        workgroup: &mut Self::Workgroup,
        batch: &Batch,
        blocks: Blocks<Self::Block>,
    ) {
    }

    fn transfer(&self, transfer: &Transfer) {}

    fn allocation(&self, allocation: &Allocation) {}
}

/// The way to what [`Plugin::block`] gave.
pub struct Blocks<T> {
    slot: usize,
    _state: PhantomData<fn() -> T>,
}

/// Exports a [`Plugin`]. The other arguments are string literals, as in `ROCJITSU_DEFINE_PLUGIN`.
#[macro_export]
macro_rules! define_plugin {
    ($plugin:ty, $name:expr, $contact:expr, $version:expr, $schema:expr $(,)?) => {
        #[allow(unsafe_code)]
        const _: () = {
            #[unsafe(no_mangle)]
            extern "C" fn rocjitsu_plugin_metadata() -> &'static $crate::Metadata {
                static METADATA: $crate::Metadata = $crate::Metadata {
                    abi: $crate::VERSION,
                    name: $crate::export::text(concat!($name, "\0")),
                    contact: $crate::export::text(concat!($contact, "\0")),
                    version: $crate::export::text(concat!($version, "\0")),
                    config_schema: $crate::export::text(concat!($schema, "\0")),
                };
                &METADATA
            }

            #[unsafe(no_mangle)]
            extern "C" fn rocjitsu_plugin_create(
                config: $crate::Text,
            ) -> Box<$crate::export::Instance<$plugin>> {
                $crate::export::Instance::new(config.as_str())
            }

            #[unsafe(no_mangle)]
            extern "C" fn rocjitsu_plugin_destroy(_: Option<Box<$crate::export::Instance<$plugin>>>) {}
        };
    };
}
