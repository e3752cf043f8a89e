//! What translated code tells whoever sees it trap.

use rj_isa::{Instruction, Target};

use crate::CodeObject;

/// Holds the name of the target whose code a file was translated from.
pub const GUEST_SECTION: &str = ".rocjitsu.guest";

/// What a host cannot do, and only a run shows that it must. Each is the number of an `s_trap`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untranslatable {
    Swizzle = 13,
    Range = 14,
    Mode = 15,
}

impl Untranslatable {
    pub fn of_trap(id: u8) -> Option<Self> {
        [Self::Swizzle, Self::Range, Self::Mode].into_iter().find(|&cause| cause as u8 == id)
    }

    pub fn reason(self) -> &'static str {
        match self {
            Self::Swizzle => "the host cannot interleave a buffer's records as its descriptor says",
            Self::Range => "the host cannot check a buffer's range as its descriptor says",
            Self::Mode => "MODE has a value that it was not translated for",
        }
    }
}

impl CodeObject<'_> {
    /// In a translation: the guest's instruction that the code at `address` stands for, and its address.
    pub fn guest_instruction(&self, address: u64) -> Option<(Instruction, u64)> {
        let name = self.sections.iter().rfind(|section| section.name == GUEST_SECTION)?.bytes;
        let guest: Target = str::from_utf8(name).ok()?.parse().ok()?;
        let address = self.original_address(address);
        let bytes = self.sections[self.section_at(address)?].bytes_from(address)?;
        Some((rj_isa::decode(guest, guest.default_wave_size(), bytes).ok()?, address))
    }
}
