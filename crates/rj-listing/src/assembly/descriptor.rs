//! Writes a kernel descriptor as an `.amdhsa_kernel` block, or as bytes where no block can give it.

use rj_code::{DescriptorField as F, Kernel, KernelDescriptor};
use rj_isa::{Feature, Target, WaveSize};

use super::labels::{Labels, declaration};
use super::writer::{Writer, line, quoted};

/// The assembler adds these to `next_free_sgpr`, for VCC, XNACK_MASK and FLAT_SCRATCH.
const SPECIAL_SGPRS: u32 = 6;
const ADDRESSABLE_SGPRS: u32 = 102;

pub(super) fn text(kernel: &Kernel, target: Target, labels: &mut Labels) -> String {
    let mut out = Writer::default();
    let obstacle = match labels.address_of(kernel.name) {
        Some(address) if address == kernel.entry => obstacle(&kernel.descriptor, target),
        _ => Some("its entry is not the symbol of the same name"),
    };
    let Some(obstacle) = obstacle else {
        line!(out, ".amdhsa_kernel {}", quoted(kernel.name));
        for (name, value) in directives(&kernel.descriptor, target) {
            line!(out, "\t.amdhsa_{name} {value}");
        }
        line!(out, ".end_amdhsa_kernel");
        return out.text;
    };

    let name = quoted(kernel.descriptor_symbol.name);
    out.text += &declaration(&kernel.descriptor_symbol, &name);
    line!(out, ".size {name}, {}", KernelDescriptor::SIZE);
    out.text += &format!("{name}:\n");
    line!(out, "; No directives give this descriptor: {obstacle}. Its fields are:");
    for (name, value) in directives(&kernel.descriptor, target) {
        line!(out, ";\t{name} {value}");
    }
    let entry_offset = KernelDescriptor::ENTRY_OFFSET_BYTES;
    for (index, &word) in kernel.descriptor.as_bytes().as_chunks().0.iter().enumerate() {
        if index * 4 == entry_offset.start {
            line!(out, ".quad {}@rel64+{}", labels.name_in(kernel.section, kernel.entry), entry_offset.start);
        } else if !entry_offset.contains(&(index * 4)) {
            line!(out, ".long {:#010x}", u32::from_le_bytes(word));
        }
    }
    out.text
}

fn directives(descriptor: &KernelDescriptor, target: Target) -> impl Iterator<Item = (&'static str, u32)> {
    F::ALL.iter().filter_map(move |&field| {
        let value = match field {
            F::VgprGranules => descriptor.vgpr_count(target),
            // Required on every target, though only some store it.
            F::SgprGranules => {
                descriptor.sgpr_count(target).map_or(0, |count| count - SPECIAL_SGPRS).min(ADDRESSABLE_SGPRS)
            }
            F::AccumOffset => descriptor.accum_offset(target)?,
            F::NamedBarrierGranules if field.exists_on(target) => descriptor.named_barrier_count(target),
            _ => descriptor.get(field, target)?,
        };
        Some((field.name(), value))
    })
}

/// Why the assembler would refuse the descriptor's directives, or make other bytes of them.
fn obstacle(descriptor: &KernelDescriptor, target: Target) -> Option<&'static str> {
    let mut stray = *descriptor.as_bytes();
    stray[KernelDescriptor::ENTRY_OFFSET_BYTES].fill(0);
    for bit in F::ALL.iter().filter(|field| field.exists_on(target)).flat_map(|field| field.bits()) {
        stray[bit as usize / 8] &= !(1 << (bit % 8));
    }
    let get = |field| descriptor.get(field, target).unwrap_or(0);
    let (vgprs, preload) = (descriptor.vgpr_count(target), descriptor.kernarg_preload());
    let max_user_sgprs = if target.has(Feature::VgprBanks) { 32 } else { 16 };
    let shared_vgprs = get(F::SharedVgprCount);
    [
        (stray != [0; KernelDescriptor::SIZE], "it sets bits that have no directive"),
        (
            descriptor.sgpr_count(target) > Some((ADDRESSABLE_SGPRS + SPECIAL_SGPRS).next_multiple_of(8)),
            "it allocates more SGPRs than exist",
        ),
        (descriptor.accum_offset(target) > Some(vgprs), "accum_offset lies beyond its VGPRs"),
        (
            !(descriptor.enabled_user_sgprs(target)..=max_user_sgprs)
                .contains(&descriptor.user_sgpr_count(target)),
            "its count of user SGPRs is out of range",
        ),
        (
            !preload.is_empty()
                && descriptor.kernarg_size() != 0
                && preload.end * 4 > descriptor.kernarg_size(),
            "it preloads more than its arguments",
        ),
        (
            shared_vgprs > 0
                && (descriptor.wave_size(target) == WaveSize::Wave32
                    || shared_vgprs * 2 + get(F::VgprGranules) > 63),
            "its shared VGPRs do not fit",
        ),
    ]
    .into_iter()
    .find_map(|(applies, reason)| applies.then_some(reason))
}
