//! Cuts an executable section into stretches, and those into instructions.

use std::collections::{BTreeMap, HashMap};

use rj_code::{CodeObject, SymbolKind};
use rj_isa::{Instruction, Target, WaveSize};

/// The bytes from one function or data object to the next. Decoding starts afresh at each.
pub struct Stretch<'a> {
    pub name: &'a str,
    pub kind: StretchKind,
    pub address: u64,
    pub bytes: &'a [u8],
    pub wave: WaveSize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StretchKind {
    Kernel,
    Function,
    Data,
}

/// An instruction, or up to a word of bytes that are none.
pub struct Item<'a> {
    pub address: u64,
    pub bytes: &'a [u8],
    pub instruction: Option<Instruction>,
}

pub fn stretches<'a>(object: &CodeObject<'a>, index: usize, target: Target) -> Vec<Stretch<'a>> {
    let section = &object.sections[index];
    let mut starts = BTreeMap::from([(section.address, (section.name, StretchKind::Function))]);
    for symbol in object.symbols_in(index).iter().filter(|symbol| symbol.kind != SymbolKind::Label) {
        let is_data = symbol.kind == SymbolKind::Object;
        starts.insert(
            symbol.address,
            (symbol.name, if is_data { StretchKind::Data } else { StretchKind::Function }),
        );
        if is_data && symbol.size > 0 {
            starts.insert(symbol.address.saturating_add(symbol.size), (section.name, StretchKind::Function));
        }
    }
    let mut waves = HashMap::new();
    for kernel in object.kernels.iter().filter(|kernel| kernel.section == index) {
        starts.insert(kernel.entry, (kernel.name, StretchKind::Kernel));
        waves.insert(kernel.entry, kernel.descriptor.wave_size(target));
    }
    starts.retain(|address, _| section.addresses().contains(address));

    // Nothing records a device function's wave size, but a compiler gives a whole file the same one.
    let usual_wave = object
        .kernels
        .first()
        .map_or(target.default_wave_size(), |kernel| kernel.descriptor.wave_size(target));
    let ends = starts.keys().copied().skip(1).chain([section.addresses().end]);
    let offset = |address: u64| (address - section.address) as usize;
    let stretch = |((&address, &(name, kind)), end)| Stretch {
        name,
        kind,
        address,
        bytes: &section.bytes[offset(address)..offset(end)],
        wave: waves.get(&address).copied().unwrap_or(usual_wave),
    };
    starts.iter().zip(ends).map(stretch).collect()
}

impl<'a> Stretch<'a> {
    pub fn items(&self, target: Target, wave: WaveSize) -> impl Iterator<Item = Item<'a>> + use<'a> {
        let (mut address, mut rest, is_code) = (self.address, self.bytes, self.kind != StretchKind::Data);
        std::iter::from_fn(move || {
            let to_next_word = 4 - address as usize % 4;
            let instruction =
                if is_code && to_next_word == 4 { rj_isa::decode(target, wave, rest).ok() } else { None };
            let size = instruction.as_ref().map_or(to_next_word.min(rest.len()), Instruction::size);
            let item = Item { address, bytes: rest.split_off(..size).filter(|_| size > 0)?, instruction };
            address += size as u64;
            Some(item)
        })
    }
}

impl Item<'_> {
    pub fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }

    pub fn branch_target(&self) -> Option<u64> {
        self.address.checked_add_signed(self.instruction.as_ref()?.branch_offset()?.into())
    }
}
