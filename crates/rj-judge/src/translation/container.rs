//! A code object with room for any code.

use std::process::Command;

use rj_code::{CodeObject, DescriptorField as F};
use rj_isa::{Feature, Target, WaveSize};

use crate::machine::Machine;

const ROOM: usize = 96 << 10;

const SOURCE: &str = "
    .text\n .p2align 8\n .globl k\n .type k,@function\n k: .fill ROOM, 1, 0\n .size k, ROOM
    .rodata\n .p2align 6\n .globl k.kd\n .type k.kd,@object\n .size k.kd, 64\n .protected k
    k.kd: .quad 0, 0, k - k.kd, 0, 0, 0, 0, 0
    .amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
- { .name: k, .symbol: k.kd, .kernarg_segment_size: 0, .kernarg_segment_align: 4, .group_segment_fixed_size: 0,
    .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 0, .vgpr_count: 0, .max_flat_workgroup_size: 64 }
    .end_amdgpu_metadata";

pub struct Container {
    elf: Vec<u8>,
    code: usize,
    descriptor: usize,
}

impl Container {
    pub fn new(target: Target) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.s"), SOURCE.replace("ROOM", &ROOM.to_string())).unwrap();
        let flags = format!("--target=amdgcn-amd-amdhsa -nogpulib -nostdlib -mcpu={target} k.s -o k.co");
        let output = Command::new(concat!("clang-", env!("LLVM_MAJOR")))
            .args(flags.split(' '))
            .current_dir(&folder)
            .output()
            .expect("clang");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let elf = std::fs::read(folder.path().join("k.co")).unwrap();
        let object = CodeObject::parse(&elf).unwrap();
        let offset = |address| {
            let bytes = object.sections[object.section_at(address).unwrap()].bytes_from(address).unwrap();
            bytes.as_ptr().addr() - elf.as_ptr().addr()
        };
        let [code, descriptor] =
            [object.kernels[0].entry, object.kernels[0].descriptor_symbol.address].map(offset);
        Self { elf, code, descriptor }
    }

    /// The file with this code, and with a descriptor that gives `vgprs` VGPRs and has these fields too.
    pub fn filled(&self, wave: WaveSize, code: &[u8], vgprs: u32, fields: &[(F, u32)]) -> Vec<u8> {
        let object = CodeObject::parse(&self.elf).unwrap();
        let (target, mut descriptor) = (object.target_id.target().unwrap(), object.kernels[0].descriptor);
        let total = if target.has(Feature::UnifiedVgprs) { 2 * vgprs } else { vgprs };
        let sizes = [
            (F::VgprGranules, total / target.vgpr_granule(wave) - 1),
            (F::AccumOffset, vgprs / 4 - 1),
            (F::SgprGranules, 13),
        ];
        let usual = Machine::new(target, wave).descriptor;
        let all = usual.iter().chain(&sizes).chain(fields).filter(|(field, _)| field.exists_on(target));
        all.for_each(|&(field, value)| descriptor.set(field, value));
        let mut elf = self.elf.clone();
        elf[self.code..][..ROOM][..code.len()].copy_from_slice(code);
        elf[self.descriptor..][..64].copy_from_slice(descriptor.as_bytes());
        elf
    }
}
