//! The requests of a render node: what libdrm asks at start-up, and the virtual memory API.

use std::sync::Arc;

use rj_exec::{REALTIME_HZ, realtime};
use rj_gpu::{PAGE, Permissions};
use zerocopy::{FromZeros, IntoBytes};

use crate::abi::{self, AMDGPU_REQUESTS};
use crate::ioctl::Request;
use crate::machine::{Command, Span};
use crate::memory::{Object, VRAM, page_range};
use crate::queries::ADDRESSES;
use crate::{Errno, Kfd, Result, chips, lock, topology};

// Requests that all DRM drivers share.
const VERSION: u8 = 0x00;
const GET_CLIENT: u8 = 0x05;
const GEM_CLOSE: u8 = 0x09;
const GET_CAP: u8 = 0x0c;
const PRIME_HANDLE_TO_FD: u8 = 0x2d;
const PRIME_FD_TO_HANDLE: u8 = 0x2e;

const GB_ADDR_CONFIG: u32 = 0x263e;

impl Kfd {
    pub(crate) fn drm_ioctl(&self, card: usize, call: Request) -> Result<()> {
        let number = call.number();
        let name = AMDGPU_REQUESTS.get(usize::from(number).wrapping_sub(0x40)).copied().unwrap_or_default();
        match (number, name) {
            (VERSION, _) => call.serve(|args| self.drm_version(args)),
            (GET_CLIENT, _) => call.serve(|args: &mut abi::DrmClient| {
                args.authenticated = 1;
                Ok(())
            }),
            (GET_CAP, _) => call.serve(|args: &mut abi::DrmCapability| {
                // The only one is PRIME: import and export.
                args.value = if args.capability == 5 { 3 } else { 0 };
                Ok(())
            }),
            (PRIME_FD_TO_HANDLE, _) => call.serve(|args| self.gem_import(card, args)),
            (PRIME_HANDLE_TO_FD, _) => call.serve(|args: &mut abi::Prime| {
                args.fd = self.export(&self.gem(card, args.handle)?)?;
                Ok(())
            }),
            (GEM_CLOSE, _) => call.serve(|args: &mut abi::Id| {
                let mut allocations = lock(&self.allocations);
                let object = allocations.gem.remove(&(card, args.id)).ok_or(Errno::INVAL)?;
                allocations.release(object);
                Ok(())
            }),
            (_, "GEM_MMAP") => call.serve(|args: &mut abi::Handle| {
                args.handle = self.gem(card, args.handle as u32)?.mmap_offset;
                Ok(())
            }),
            (_, "GEM_VA") => call.serve(|args| self.gem_va(card, args)),
            (_, "GEM_OP") => call.serve(|args| self.gem_operation(card, args)),
            (_, "GEM_METADATA") => call.serve(|args| self.gem_metadata(card, args)),
            (_, "INFO") => call.serve(|args| self.info(card, args)),
            (_, "") => Err(self.refuse(format!("request {number:#04x} of a render node"), Errno::NOTTY)),
            (_, name) => Err(self.refuse(format!("DRM_IOCTL_AMDGPU_{name}"), Errno::NOTTY)),
        }
    }

    fn drm_version(&self, args: &mut abi::DrmVersion) -> Result<()> {
        args.numbers = [3, 57, 0, 0];
        for ([len, pointer], text) in args.strings.iter_mut().zip(["amdgpu", "0", "Simulated AMD GPU"]) {
            if *pointer != 0 {
                self.caller.write(*pointer, &text.as_bytes()[..text.len().min(*len as usize)])?;
            }
            *len = text.len() as u64;
        }
        Ok(())
    }

    fn gem(&self, card: usize, handle: u32) -> Result<Arc<Object>> {
        lock(&self.allocations).gem.get(&(card, handle)).cloned().ok_or(Errno::NOENT)
    }

    fn gem_import(&self, card: usize, args: &mut abi::Prime) -> Result<()> {
        let mut allocations = lock(&self.allocations);
        let object = self.import(&mut allocations, args.fd, card)?;
        // libdrm counts on getting the same handle for the same buffer.
        let known = allocations.gem.iter().find(|(key, other)| key.0 == card && Arc::ptr_eq(other, &object));
        args.handle = known.map(|(key, _)| key.1).unwrap_or(allocations.last_gem + 1);
        allocations.last_gem = allocations.last_gem.max(args.handle);
        allocations.gem.insert((card, args.handle), object);
        Ok(())
    }

    fn gem_va(&self, card: usize, args: &abi::GemVa) -> Result<()> {
        const MAP: u32 = 1;
        const UNMAP: u32 = 2;
        const CLEAR: u32 = 3;
        const REPLACE: u32 = 4;
        let range = page_range(args.address, args.size)?;
        let unmap = Command::Unmap { card, range: range.clone() };
        match args.operation {
            UNMAP | CLEAR => self.command(unmap),
            MAP | REPLACE => {
                let buffer = self.gem(card, args.handle)?.id;
                // The runtime changes permissions by mapping again.
                self.command(unmap)?;
                let permissions = Permissions { write: args.flags & 4 != 0, execute: args.flags & 8 != 0 };
                let map =
                    Command::Map { card, span: Span { range, permissions }, buffer, offset: args.offset };
                let accessible = args.flags & 0b1110 != 0;
                if accessible { self.command(map) } else { Ok(()) }
            }
            _ => Err(Errno::INVAL),
        }
    }

    fn gem_operation(&self, card: usize, args: &abi::GemOperation) -> Result<()> {
        const GET_CREATE_INFO: u32 = 0;
        let object = self.gem(card, args.handle)?;
        if args.operation != GET_CREATE_INFO {
            return Err(
                self.refuse(format!("DRM_IOCTL_AMDGPU_GEM_OP operation {}", args.operation), Errno::INVAL)
            );
        }
        let domain = if object.flags & VRAM != 0 { 4 } else { 2 };
        self.caller.write(args.pointer, &[object.buffer.size(), PAGE, domain, 0])
    }

    fn gem_metadata(&self, card: usize, args: &mut abi::GemMetadata) -> Result<()> {
        const SET: u32 = 1;
        const GET: u32 = 2;
        let object = self.gem(card, args.handle)?;
        let mut label = self.label(&object)?;
        match args.operation {
            SET if args.size as usize <= size_of_val(&args.data) => {
                label.metadata = *args;
                self.set_label(&object, &label)?;
            }
            GET => *args = abi::GemMetadata { handle: args.handle, operation: GET, ..label.metadata },
            _ => return Err(Errno::INVAL),
        }
        Ok(())
    }

    fn info(&self, card: usize, args: &abi::Info) -> Result<()> {
        const ACCEL_WORKING: u32 = 0x00;
        const ENGINE_COUNT: u32 = 0x03;
        const TIMESTAMP: u32 = 0x05;
        const VRAM_USAGE: u32 = 0x10;
        const VRAM_GTT: u32 = 0x14;
        const READ_REGISTERS: u32 = 0x15;
        const DEVICE: u32 = 0x16;
        const VISIBLE_VRAM_USAGE: u32 = 0x17;
        const MEMORY: u32 = 0x19;
        let device = &self.cards[card];
        let (vram, host) = (device.local_mem_size, topology::host_memory_bytes());
        let used = vram - self.free_vram(card)?;
        let mut answer = match args.query {
            ACCEL_WORKING => 1u32.as_bytes().to_vec(),
            // There are compute and copy engines, which are types 1 and 2.
            ENGINE_COUNT => u32::from(matches!(args.parameters[0], 1 | 2)).as_bytes().to_vec(),
            TIMESTAMP => realtime().as_bytes().to_vec(),
            VRAM_USAGE | VISIBLE_VRAM_USAGE => used.as_bytes().to_vec(),
            VRAM_GTT => [vram, vram, host].as_bytes().to_vec(),
            MEMORY => [[vram, vram, used, vram], [vram, vram, used, vram], [host, host, 0, host]]
                .as_bytes()
                .to_vec(),
            READ_REGISTERS if args.parameters[..2] == [GB_ADDR_CONFIG, 1] => {
                chips::address_config(device.target).as_bytes().to_vec()
            }
            DEVICE => device_info(device).as_bytes().to_vec(),
            query => {
                return Err(self.refuse(format!("DRM_IOCTL_AMDGPU_INFO query {query:#04x}"), Errno::INVAL));
            }
        };
        answer.resize(args.size.min(PAGE as u32) as usize, 0);
        self.caller.write(args.pointer, &answer[..])
    }
}

fn device_info(device: &rj_config::Device) -> abi::DeviceInfo {
    let mut cu_bitmap = [[0; 4]; 4];
    for engine in 0..device.num_shader_engines.min(8) as usize {
        for array in 0..device.num_shader_arrays_per_engine.min(2) as usize {
            cu_bitmap[engine % 4][array + engine / 4 * 2] =
                ((1u64 << device.num_cu_per_sh.min(32)) - 1) as u32;
        }
    }
    abi::DeviceInfo {
        device_id: device.device_id,
        chip_revision: device.revision_id,
        external_revision: device.revision_id,
        pci_revision: device.pci_revision_id,
        family: chips::family(device),
        shader_engines: device.num_shader_engines,
        arrays_per_engine: device.num_shader_arrays_per_engine,
        counter_khz: (REALTIME_HZ / 1000) as u32,
        engine_khz: u64::from(device.max_engine_clk_fcompute) * 1000,
        memory_khz: u64::from(device.mem_clk_max) * 1000,
        active_cus: device.compute_units(),
        cu_bitmap,
        lowest_address: ADDRESSES[0],
        highest_address: ADDRESSES[1] + 1,
        address_alignment: PAGE as u32,
        fragment_bytes: 2 << 20,
        page_bytes: PAGE as u32,
        vram_type: device.vram_type,
        vram_bits: device.mem_width,
        wave_size: device.wave_front_size,
        vgprs: 256,
        cus_per_array: device.num_cu_per_sh,
        ..FromZeros::new_zeroed()
    }
}
