//! Lays a code object out in memory, as a loader does.

use super::{Binding, CodeObject, Relocation, RelocationKind};
use crate::{Error, Result};

/// Pc-relative addressing reaches no further.
const MAX_IMAGE_BYTES: u64 = 4 << 30;

impl CodeObject<'_> {
    /// The bytes of memory that [`Self::load`] fills.
    pub fn image_size(&self) -> Result<u64> {
        let size = self.segments.iter().map(|segment| segment.addresses.end).max();
        match size.filter(|_| self.is_linked) {
            None => Err(Error::NotLinked),
            Some(size @ ..=MAX_IMAGE_BYTES) => Ok(size),
            Some(size) => {
                Err(Error::TooLarge { what: "the loaded code object", size, limit: MAX_IMAGE_BYTES })
            }
        }
    }

    /// Passes to `write` what belongs in zeroed memory at `base`, each piece with its offset from there.
    /// Every piece lies within [`Self::image_size`].
    pub fn load(&self, base: u64, mut write: impl FnMut(u64, &[u8])) -> Result<()> {
        let size = self.image_size()?;
        for segment in &self.segments {
            write(segment.addresses.start, segment.bytes);
        }
        for relocation in &self.relocations {
            let value = relocation.value(base)?.to_le_bytes();
            let bytes = match relocation.kind {
                RelocationKind::Low32 | RelocationKind::Absolute32 => &value[..4],
                RelocationKind::High32 => &value[4..],
                RelocationKind::Absolute64 | RelocationKind::Relative64 => &value[..],
                RelocationKind::Other(kind) => {
                    return Err(Error::Unsupported(format!("relocation type {kind}")));
                }
            };
            if relocation.address.saturating_add(bytes.len() as u64) > size {
                return Err(Error::Elf("a relocation lies outside the loaded segments".into()));
            }
            write(relocation.address, bytes);
        }
        Ok(())
    }
}

impl Relocation<'_> {
    fn value(&self, base: u64) -> Result<u64> {
        let origin = match self.symbol {
            _ if self.kind == RelocationKind::Relative64 => base,
            Some(symbol) if symbol.section.is_some() => base.wrapping_add(symbol.address),
            Some(symbol) if symbol.is_defined => symbol.address,
            Some(symbol) if symbol.binding != Binding::Weak => {
                return Err(Error::UndefinedSymbol(symbol.name.to_owned()));
            }
            _ => 0,
        };
        Ok(origin.wrapping_add_signed(self.addend))
    }
}
