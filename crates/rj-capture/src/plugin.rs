//! The plugin's hooks.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use rj_plugin::{
    AccessKind, Batch, Blocks, CodeObject, Dispatch, Error, Event, Host, Instruction, MemoryEvent, Plugin,
    Space, Stored, Traits, Wants, define_plugin,
};

use crate::{Capture, PAGE, Site};

#[derive(serde::Deserialize)]
struct Arguments {
    dir: PathBuf,
}

struct Capturer {
    host: Host,
    dir: PathBuf,
    /// Some compilers give every kernel the same symbol, so its descriptor and shape count too.
    seen: Mutex<HashSet<String>>,
}

struct Recording {
    name: String,
    capture: Capture,
    device: u32,
    code: Option<&'static CodeObject>,
    pages: BTreeMap<u64, Vec<u8>>,
    sites: BTreeMap<u64, &'static Instruction>,
}

impl Capturer {
    fn page(&self, device: u32, address: u64) -> Vec<u8> {
        let mut page = vec![0; PAGE as usize];
        if !self.host.read(device, address, &mut page) {
            // An allocation ends inside the page.
            (address..).zip(page.chunks_mut(1)).for_each(|(at, byte)| _ = self.host.read(device, at, byte));
        }
        page
    }

    /// Saves the pages of a range that have not been saved, and gives their addresses.
    fn touch(&self, recording: &mut Recording, address: u64, bytes: u64) -> Vec<u64> {
        let pages = (address / PAGE..(address + bytes).div_ceil(PAGE)).map(|number| number * PAGE);
        let new: Vec<_> = pages.filter(|page| !recording.pages.contains_key(page)).collect();
        recording.pages.extend(new.iter().map(|&page| (page, self.page(recording.device, page))));
        new
    }

    fn access(&self, recording: &mut Recording, event: Stored<MemoryEvent>) {
        let lanes: Vec<_> = event.lane_addresses().collect();
        let new: Vec<_> =
            lanes.iter().flat_map(|it| self.touch(recording, it.1, event.bytes.into())).collect();
        // An atomic has happened already, and its results undo it.
        for &(lane, address) in lanes.iter().rev().filter(|_| event.kind == AccessKind::ATOMIC) {
            let old =
                (0..).map_while(|dword| event.result(dword)).flat_map(|it| it[lane as usize].to_le_bytes());
            let start = address - address % PAGE;
            if let Some(page) = recording.pages.get_mut(&start).filter(|_| new.contains(&start)) {
                page[(address - start) as usize..].iter_mut().zip(old).for_each(|(byte, old)| *byte = old);
            }
        }
    }

    fn save(&self, recording: Recording) -> std::io::Result<()> {
        let Recording { name, mut capture, device, code: Some(code), pages, sites } = recording else {
            return Ok(());
        };
        let site = |instruction: &Instruction| Site {
            address: instruction.pc - code.base,
            text: instruction.text.to_string(),
            is_barrier: instruction.traits.has(Traits::BARRIER),
        };
        capture.sites = sites.into_values().map(site).collect();
        capture.pages = pages.keys().copied().collect();
        (capture.code, capture.code_base) = (format!("{:x}.co", md5::compute(&*code.elf)), code.base);
        if !self.dir.join(&capture.code).exists() {
            fs::write(self.dir.join(&capture.code), &*code.elf)?;
        }
        let after: Vec<_> = pages.keys().map(|&page| self.page(device, page)).collect();
        fs::write(self.dir.join(format!("{name}.after")), after.concat())?;
        fs::write(self.dir.join(format!("{name}.before")), Vec::from_iter(pages.into_values()).concat())?;
        fs::write(self.dir.join(format!("{name}.json")), serde_json::to_vec(&capture)?)
    }
}

impl Plugin for Capturer {
    type Arguments = Arguments;
    type Block = ();
    type Dispatch = Option<Mutex<Recording>>;
    type Workgroup = ();

    fn new(host: Host, Arguments { dir }: Arguments) -> Result<Self, Error> {
        fs::create_dir_all(&dir).map_err(|error| format!("cannot create {}: {error}", dir.display()))?;
        Ok(Self { host, dir, seen: Mutex::default() })
    }

    fn wants(&self) -> Wants {
        Wants::RUNS | Wants::GLOBAL | Wants::ORDER
    }

    fn instruction(&self, instruction: &'static Instruction) -> Wants {
        Wants::RESULTS.when(instruction.memory.iter().any(|effect| effect.kind == AccessKind::ATOMIC))
    }

    fn dispatch_begin(&self, dispatch: &Dispatch) -> Self::Dispatch {
        let Dispatch { symbol, descriptor, kernarg_address, grid, workgroup, cluster, device, .. } =
            *dispatch;
        let is_runtimes = symbol.as_str().starts_with("__amd_rocclr");
        if is_runtimes || !self.seen.lock().unwrap().insert(format!("{symbol} {descriptor:?} {workgroup:?}"))
        {
            return None;
        }
        let capture = Capture {
            name: dispatch.name.to_string(),
            symbol: symbol.to_string(),
            target: dispatch.target.to_string(),
            kernarg_address,
            grid,
            workgroup,
            cluster,
            lds_bytes: dispatch.lds_bytes,
            scratch_bytes: dispatch.scratch_bytes,
            ..Capture::default()
        };
        let (name, (pages, sites)) = (format!("{:05}", dispatch.id), Default::default());
        let mut recording = Recording { name, capture, device, code: None, pages, sites };
        // Arguments that arrive in registers make no event.
        self.touch(&mut recording, kernarg_address, 128);
        Some(Mutex::new(recording))
    }

    fn batch(&self, recording: &Self::Dispatch, _: &mut (), batch: &Batch, _: Blocks<()>) {
        let Some(recording) = recording else { return };
        let recording = &mut *recording.lock().unwrap();
        for event in batch.events {
            match event {
                Event::Run(run) => {
                    recording.code = recording.code.or(run.header.instruction.code_object);
                    let is_wait = |it: &Instruction| !it.waits.is_empty() && it.traits.has(Traits::SCALAR);
                    let sites =
                        run.instructions().iter().filter(|it| is_wait(it) || it.traits.has(Traits::BARRIER));
                    recording.sites.extend(sites.map(|&instruction| (instruction.pc, instruction)));
                }
                Event::Memory(event) if event.space == Space::GLOBAL => self.access(recording, event),
                _ => {}
            }
        }
    }

    fn dispatch_end(&self, recording: Self::Dispatch) {
        if let Some(Err(error)) = recording.map(|recording| self.save(recording.into_inner().unwrap())) {
            self.host.write(&format!("capture: cannot write to {}: {error}\n", self.dir.display()));
            self.host.found();
        }
    }
}

define_plugin!(
    Capturer,
    "capture",
    "rocjitsu",
    env!("CARGO_PKG_VERSION"),
    r#"{"dir": {"type": "string", "format": "path", "description": "The folder to save dispatches in"}}"#,
);
