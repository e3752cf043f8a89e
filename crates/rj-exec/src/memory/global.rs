//! One thread's view of an address space.

use super::window::{RegionCache, Window};
use crate::{Access, AddressSpace, FaultKind};

pub struct Global<'a> {
    space: &'a dyn AddressSpace,
    cache: &'a mut RegionCache,
}

impl<'a> Global<'a> {
    pub fn new(space: &'a dyn AddressSpace, cache: &'a mut RegionCache) -> Self {
        Self { space, cache }
    }

    pub fn reborrow(&mut self) -> Global<'_> {
        Global { space: self.space, cache: self.cache }
    }

    pub fn interrupt(&self, id: u32) {
        self.space.interrupt(id);
    }

    pub fn gws(&self) -> Option<&crate::Gws> {
        self.space.gws()
    }

    /// The address of the recent windows, which compiled code reads.
    #[inline(always)]
    pub fn windows(&mut self) -> usize {
        self.cache.recent_windows()
    }

    /// The window that holds `address`, or an empty one. `key` tells callers apart.
    #[inline(always)]
    pub fn window(&mut self, key: usize, address: u64) -> Window<'_> {
        let space = self.space;
        self.cache.window(key, address, move || space.region(address))
    }

    /// Calls `piece` for each part of a range that lies in one region, with its offset and length.
    fn each_piece(
        &mut self,
        address: u64,
        len: usize,
        access: Access,
        mut piece: impl FnMut(Window, u64, std::ops::Range<usize>),
    ) -> Result<(), FaultKind> {
        let mut done = 0;
        while done < len {
            let address = address.wrapping_add(done as u64);
            let window = self.window((address >> 20) as usize, address);
            let count = window.bytes_from(address).min((len - done) as u64) as usize;
            if count == 0 {
                return Err(FaultKind::Unmapped { access, address });
            }
            if access != Access::Load && !window.is_writable() {
                return Err(FaultKind::ReadOnly { access, address });
            }
            piece(window, address, done..done + count);
            done += count;
        }
        Ok(())
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), FaultKind> {
        self.each_piece(address, bytes.len(), Access::Load, |window, at, part| {
            _ = window.read(at, &mut bytes[part])
        })
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), FaultKind> {
        self.each_piece(address, bytes.len(), Access::Store, |window, at, part| {
            _ = window.write(at, &bytes[part])
        })
    }

    /// Replaces a dword, or two if `wide`, in one atomic step, and returns the old value.
    #[inline(always)]
    pub fn update(
        &mut self,
        address: u64,
        wide: bool,
        change: impl FnMut(u64) -> u64,
    ) -> Result<u64, FaultKind> {
        match self.window((address >> 20) as usize, address).update_atomically(address, wide, change) {
            Some(old) => Ok(old),
            None => {
                self.each_piece(address, 1, Access::Atomic, |_, _, _| {})?;
                Err(FaultKind::MisalignedAtomic { address })
            }
        }
    }
}
