//! A GPU in a checkpoint.

use std::io;

use rj_code::MAX_CODE_OBJECT_BYTES;
use rj_config::Config;
use rj_exec::SavedDispatch;
use rj_gpu::{Launch, LoadedCode, Permissions, Stepped};
use rj_launch::{Output, Session};
use serde::{Deserialize, Serialize};

use super::Flaw;
use super::stream::{Reader, Writer};
use crate::{Device, Error};

#[derive(Serialize, Deserialize)]
pub struct Saved {
    /// In the short form.
    config: serde_json::Value,
    /// The address of the `amd_queue_t`.
    queue: u64,
    /// Their contents follow in this order, and then the code objects' files.
    allocations: Vec<Allocation>,
    code_objects: Vec<CodeFile>,
    running: Option<Running>,
    waiting: Vec<Launch>,
    outputs: Vec<Output>,
}

#[derive(Serialize, Deserialize)]
struct Allocation {
    address: u64,
    len: u64,
    execute: bool,
}

#[derive(Serialize, Deserialize)]
struct CodeFile {
    base: u64,
    len: u64,
}

#[derive(Serialize, Deserialize)]
struct Running {
    launch: Launch,
    progress: SavedDispatch,
}

fn allocations(device: &Device) -> Vec<Allocation> {
    let all = device.session.gpu().allocations().into_iter();
    all.map(|(range, rights)| Allocation {
        address: range.start,
        len: range.end - range.start,
        execute: rights.execute,
    })
    .collect()
}

pub fn describe(device: &Device) -> crate::Result<Saved> {
    Device::check_savable(&device.config)?;
    let save = |running: &Stepped| {
        let progress = running.save().ok_or(Error::Unsavable("a fault"))?;
        crate::Result::Ok(Running { launch: running.launch().clone(), progress })
    };
    let code_objects = device.session.gpu().added_code().into_iter();
    Ok(Saved {
        config: serde_json::json!({"device": device.config.device.to_json()}),
        queue: device.session.queue_address(),
        allocations: allocations(device),
        code_objects: code_objects
            .map(|code| CodeFile { base: code.base, len: code.elf.len() as u64 })
            .collect(),
        running: device.running.as_ref().map(save).transpose()?,
        waiting: device.waiting.iter().cloned().collect(),
        outputs: device.outputs.clone(),
    })
}

pub fn write_memory(device: &Device, writer: &mut Writer) -> io::Result<()> {
    let memory = device.session.memory();
    for Allocation { address, len, .. } in allocations(device) {
        writer.memory(len, |offset, bytes| {
            memory.read_into(address + offset, bytes).map_err(io::Error::other)
        })?;
    }
    device.session.gpu().added_code().iter().try_for_each(|code| writer.bytes(&code.elf))
}

pub fn restore(saved: Saved, reader: &mut Reader, adjust: impl FnOnce(&mut Config)) -> Result<Device, Flaw> {
    // Nothing but the device is taken from the file, which so cannot have a library loaded.
    let described = Config::from_json(&saved.config.to_string())?.device;
    let mut config = Config { device: described.clone(), ..Config::for_target(described.target) };
    adjust(&mut config);
    Device::check_savable(&config)?;
    let mut device = Device::new(&config, Session::empty(&config, saved.queue)?);
    let gpu = device.session.gpu();
    for Allocation { address, len, execute } in saved.allocations {
        let placed = gpu.allocate_at(address, len, Permissions { write: true, execute });
        placed.map_err(|error| format!("cannot restore {len} bytes at {address:#x}: {error}"))?;
        reader.memory(len, |offset, bytes| Ok(gpu.memory().write(address + offset, bytes)?))?;
    }
    for CodeFile { base, len } in saved.code_objects {
        if len > MAX_CODE_OBJECT_BYTES {
            return Err(rj_code::Error::TooLarge {
                what: "a code object",
                size: len,
                limit: MAX_CODE_OBJECT_BYTES,
            }
            .into());
        }
        gpu.add_code(LoadedCode { base, elf: reader.bytes(len)?.into() });
    }
    if let Some(Running { launch, progress }) = saved.running {
        let running = Stepped::new(gpu, launch)?;
        running.restore(progress)?;
        device.running = Some(running);
    }
    (device.waiting, device.outputs) = (saved.waiting.into(), saved.outputs);
    Ok(device)
}
