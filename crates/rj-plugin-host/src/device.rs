//! What plugins are told of one GPU.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use rj_exec::observe::{CodeObserver, Described};
use rj_isa::Target;
use rj_lane::{Environment, Mode};
use rj_plugin_abi::{Block, Instruction, Text, Transfer, Wants};
use rustc_hash::FxHashMap;

use crate::dispatch::{self, Observed};
use crate::source::Code;
use crate::{Host, Queue, lock};

pub trait DeviceMemory: Send + Sync {
    /// Returns false if some of the bytes are not mapped.
    fn read(&self, address: u64, to: &mut [u8]) -> bool;
}

pub struct Device {
    host: Arc<Host>,
    number: u32,
    target: Target,
    code: Mutex<LoadedCode>,
}

#[derive(Default)]
struct LoadedCode {
    /// Every code object that has been seen, the latest to be used last.
    all: Vec<&'static Code>,
    /// How many of those, from the end, are known to be loaded in `epoch`.
    current: usize,
    epoch: u64,
    /// The name and the symbol of each kernel, by its code object and entry point.
    names: FxHashMap<(usize, u64), [Text<'static>; 2]>,
}

impl LoadedCode {
    fn holder(&self, pc: u64, among: usize) -> Option<&'static Code> {
        self.all.iter().rev().take(among).find(|code| code.holds(pc)).copied()
    }

    fn load(&mut self, base: u64, elf: Arc<[u8]>) -> Option<&'static Code> {
        let seen = self.all.iter().position(|code| code.object.base == base && *code.object.elf == *elf);
        let is_current = seen.is_some_and(|index| index + self.current >= self.all.len());
        let code = seen.map(|index| self.all.remove(index)).or_else(|| Code::leak(base, elf))?;
        self.all.push(code);
        self.current += usize::from(!is_current);
        Some(code)
    }

    fn names(
        &mut self,
        pc: u64,
        epoch: u64,
        find: impl FnOnce() -> Option<(u64, Arc<[u8]>)>,
    ) -> Option<[Text<'static>; 2]> {
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.current = 0;
        }
        let code =
            self.holder(pc, self.current).or_else(|| find().and_then(|(base, elf)| self.load(base, elf)))?;
        Some(*self.names.entry((std::ptr::from_ref(code).addr(), pc)).or_insert_with(|| {
            let symbol = code.symbol(pc).unwrap_or_default();
            [Text::leak(&rj_code::short_name(symbol)), Text::leak(symbol)]
        }))
    }
}

impl Device {
    pub fn new(host: &Arc<Host>, target: Target, memory: Weak<dyn DeviceMemory>) -> Arc<Self> {
        let mut memories = host.shared.memories.write().unwrap_or_else(PoisonError::into_inner);
        memories.push(memory);
        Arc::new(Self {
            host: host.clone(),
            number: memories.len() as u32 - 1,
            target,
            code: Mutex::default(),
        })
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// The work of a serial queue never overlaps.
    pub fn add_queue(&self, is_serial: bool) -> Queue {
        self.host.timeline.add_queue(is_serial)
    }

    /// What the queue has started is over before what it starts next.
    pub fn barrier(&self, queue: Queue) {
        self.host.timeline.barrier(queue);
    }

    /// The queue is about to tell others that its work is done.
    pub fn signal(&self, queue: Queue) {
        self.host.timeline.signal(queue);
    }

    /// `find_code` gives the base and the bytes of the code object that holds an address. It is asked again
    /// once `code_epoch` has changed.
    pub fn observe(
        &self,
        queue: Queue,
        dispatch: &mut rj_exec::Dispatch,
        code_epoch: u64,
        find_code: impl FnOnce(u64) -> Option<(u64, Arc<[u8]>)>,
    ) {
        let entry = dispatch.launch().kernel_object.wrapping_add_signed(dispatch.descriptor().entry_offset());
        let [name, symbol] =
            lock(&self.code).names(entry, code_epoch, || find_code(entry)).unwrap_or([Text::new(c""); 2]);
        let observed = self.host.timeline.start(queue, |order| {
            let id = self.host.dispatches.fetch_add(1, Ordering::Relaxed) + 1;
            let shape = dispatch::describe(dispatch, self.target, order);
            Observed::begin(
                &self.host,
                &rj_plugin_abi::Dispatch { id, name, symbol, device: self.number, ..shape },
            )
        });
        dispatch.observe(Arc::new(observed));
    }

    /// `rows` gives the source, or 0 for a fill, the destination and the length of each run of bytes.
    pub fn transfer(&self, queue: Queue, rows: impl Iterator<Item = [u64; 3]>) {
        self.host.timeline.start(queue, |order| {
            for [source, destination, bytes] in rows {
                let transfer = Transfer { order, source, destination, bytes };
                self.host.plugins.iter().for_each(|plugin| _ = plugin.transfer(&transfer));
            }
        });
    }
}

impl CodeObserver for Device {
    fn wants(&self) -> Wants {
        self.host.wants
    }

    fn instruction(&self, environment: &Environment, mode: Mode, pc: u64, bytes: &[u8]) -> Described {
        let code = lock(&self.code).holder(pc, usize::MAX);
        self.host.describe_instruction(code, *environment, mode, pc, bytes)
    }

    fn block(&self, instructions: &[&'static Instruction]) -> &'static Block {
        self.host.describe_block(instructions)
    }
}
