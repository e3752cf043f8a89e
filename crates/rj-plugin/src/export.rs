//! The C hooks of a [`Plugin`], for [`crate::define_plugin!`].
//!
//! Each [`State`] is a box that one hook here makes, and that the host passes back until another frees it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::sync::OnceLock;

use crate::{
    Allocation, Batch, Block, Blocks, Dispatch, Error, Hooks, Host, HostTable, Instruction, Plugin, RunEvent,
    State, Text, Transfer, Wants, Workgroup,
};

pub const fn text(terminated: &'static str) -> Text<'static> {
    match CStr::from_bytes_with_nul(terminated.as_bytes()) {
        Ok(text) => Text::new(text),
        Err(_) => panic!("a plugin's metadata cannot hold a NUL"),
    }
}

#[repr(C)]
pub struct Instance<P> {
    hooks: Hooks,
    inner: State,
    _inner: PhantomData<Inner<P>>,
}

struct Inner<P> {
    config: String,
    configured: OnceLock<Result<(P, Host), CString>>,
}

fn boxed<T>(value: T) -> State {
    State(Box::into_raw(Box::new(value)).cast())
}

/// # Safety
/// `state` is a `boxed` `T` that has not been taken.
unsafe fn peek<'a, T>(state: State) -> &'a T {
    // SAFETY: the caller's promise.
    unsafe { &*state.0.cast() }
}

/// # Safety
/// As for `peek`, and nothing uses it afterwards.
unsafe fn take<T>(state: State) -> T {
    // SAFETY: the caller's promise.
    unsafe { *Box::from_raw(state.0.cast()) }
}

/// Makes a hook that passes the plugin and its host to `$body`.
macro_rules! hook {
    (|$plugin:ident, $host:pat_param $(, $name:ident: $type:ty)*| $(-> $result:ty)? $body:block) => {{
        unsafe extern "C" fn hook<P: Plugin>(state: State $(, $name: $type)*) $(-> $result)? {
            // SAFETY: the host passes back the states that it was given, each during its lifetime, and a
            // workgroup's on one thread at a time.
            unsafe {
                let Some(Ok(($plugin, $host))) = peek::<Inner<P>>(state).configured.get() else {
                    unreachable!("the host calls no hook unless `configure` has succeeded")
                };
                $body
            }
        }
        Some(hook::<P>)
    }};
}

impl<P: Plugin> Instance<P> {
    pub fn new(config: &str) -> Box<Self> {
        let inner = boxed(Inner::<P> { config: config.to_owned(), configured: OnceLock::new() });
        let hooks = Hooks {
            state: inner,
            configure: Some(configure::<P>),
            init: hook!(|plugin, _| { plugin.init() }),
            shutdown: hook!(|plugin, _| { plugin.shutdown() }),
            instruction: hook!(|plugin, _, instruction: &'static Instruction| -> Wants {
                plugin.instruction(instruction)
            }),
            block: hook!(|plugin, _, block: &Block| -> State {
                boxed(plugin.block(block.instructions.as_slice()))
            }),
            dispatch_begin: hook!(|plugin, _, dispatch: &Dispatch| -> State {
                boxed(plugin.dispatch_begin(dispatch))
            }),
            dispatch_end: hook!(|plugin, _, dispatch: State| { plugin.dispatch_end(take(dispatch)) }),
            reached: hook!(|plugin, _, dispatch: State, instruction: &'static Instruction| {
                plugin.reached(peek(dispatch), instruction)
            }),
            workgroup_begin: hook!(|plugin, _, dispatch: State, workgroup: &Workgroup| -> State {
                boxed(plugin.workgroup_begin(peek(dispatch), workgroup))
            }),
            workgroup_end: hook!(|plugin, _, dispatch: State, workgroup: State| {
                plugin.workgroup_end(peek(dispatch), take(workgroup))
            }),
            batch: hook!(|plugin, host, dispatch: State, workgroup: State, batch: &Batch| {
                let blocks = Blocks { slot: host.0.slot as usize, _state: PhantomData };
                plugin.batch(peek(dispatch), &mut *workgroup.0.cast(), batch, blocks)
            }),
            transfer: hook!(|plugin, _, transfer: &Transfer| { plugin.transfer(transfer) }),
            allocation: hook!(|plugin, _, allocation: &Allocation| { plugin.allocation(allocation) }),
            ..Hooks::NONE
        };
        Box::new(Self { hooks, inner, _inner: PhantomData })
    }
}

impl<P> Drop for Instance<P> {
    fn drop(&mut self) {
        // SAFETY: `new` boxed it, and the host calls no hook after it has destroyed the plugin.
        drop(unsafe { take::<Inner<P>>(self.inner) });
    }
}

unsafe extern "C" fn configure<P: Plugin>(
    state: State,
    host: &'static HostTable,
    wants: &mut Wants,
) -> Text<'static> {
    // SAFETY: it is the state in the hooks, and the host copies an error before it destroys the plugin.
    let inner: &'static Inner<P> = unsafe { peek(state) };
    let create = || -> Result<P, Error> { P::new(Host(host), serde_json::from_str(&inner.config)?) };
    let describe = |error: Error| CString::new(error.to_string().replace('\0', "")).unwrap_or_default();
    match inner.configured.get_or_init(|| Ok((create().map_err(describe)?, Host(host)))) {
        Ok((plugin, _)) => {
            *wants = plugin.wants();
            Text::NULL
        }
        Err(error) => Text::new(error),
    }
}

impl<T: 'static> Blocks<T> {
    /// `run` is an event that the host has delivered.
    #[inline(always)]
    pub fn of(&self, run: &RunEvent) -> &'static T {
        // SAFETY: this plugin's `block` hook boxed the state in its slot, and nothing frees it.
        unsafe { peek(run.block.states[self.slot]) }
    }
}
