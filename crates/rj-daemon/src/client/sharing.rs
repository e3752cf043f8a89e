//! Moves the program's own pages into files for the daemon to map, and back.

use std::ffi::CStr;
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::ptr::null_mut;

use rj_gpu::{Area, Maps, PAGE, pages};
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::{freeze, shared_files};

/// The list of areas is our only record of what has been moved, as `free` and `realloc` change it unseen.
const NAME: &CStr = c"rocjitsu-host-pages";
/// Unused room at the end of each file, into which `realloc` can grow a mapping.
const SLACK: u64 = 1 << 40;

#[derive(Default)]
pub(super) struct Sharing {
    has_moved_pages: bool,
}

fn is_moved(name: &str) -> bool {
    name.contains(&*NAME.to_string_lossy())
}

impl Sharing {
    pub fn has_moved_pages(&self) -> bool {
        self.has_moved_pages
    }

    /// The file behind `address`. Private pages move into a new one, as far as `within` and their area go.
    pub fn share(&mut self, address: u64, within: Range<u64>) -> io::Result<OwnedFd> {
        let areas = Maps::own()?.list();
        let (area, name) =
            areas.iter().find(|(area, _)| area.range.contains(&address)).ok_or(rustix::io::Errno::FAULT)?;
        if let Some(place) = area.place(address).filter(|_| !is_moved(name)) {
            return shared_files::open(place, name, area.writable);
        }
        let mut range = within.start.max(area.range.start)..within.end.min(area.range.end);
        // A stack grows from its lowest page, and this thread is the one that cannot stand still.
        if name == "[stack]" {
            range.start = range.start.max(address / PAGE * PAGE);
        }
        let own_stack = freeze::own_stack();
        range = if address < own_stack.start {
            range.start..range.end.min(own_stack.start)
        } else {
            range.start.max(own_stack.end)..range.end
        };
        if !range.contains(&address) {
            return Err(rustix::io::Errno::FAULT.into());
        }
        let len = range.end - range.start;
        let file = pages::file(NAME, len + SLACK).or_else(|_| pages::file(NAME, len))?;
        // SAFETY: Linux picks the address.
        let fresh = unsafe { mm::mmap(null_mut(), len as usize, READ_WRITE, MapFlags::SHARED, &file, 0) }?;
        self.has_moved_pages = true;
        replace(range, area, fresh.expose_provenance() as u64)?;
        Ok(file)
    }

    /// Makes every moved page private again. The daemon must have let go of them.
    pub fn take_back(&mut self) -> io::Result<()> {
        for (area, _) in Maps::own()?.list().iter().filter(|(area, name)| area.readable && is_moved(name)) {
            let len = (area.range.end - area.range.start) as usize;
            // SAFETY: Linux picks the address.
            let fresh = unsafe { mm::mmap_anonymous(null_mut(), len, READ_WRITE, MapFlags::PRIVATE) }?;
            let fresh = fresh.expose_provenance() as u64;
            let replace = || replace(area.range.clone(), area, fresh);
            // The pages may be part of this thread's stack, so another thread moves them.
            let moved = std::thread::scope(|scope| {
                std::thread::Builder::new().spawn_scoped(scope, replace).map(|mover| mover.join())
            })?;
            moved.map_err(|_| io::Error::other("a panic"))??;
        }
        self.has_moved_pages = false;
        Ok(())
    }
}

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

/// Puts the zeroed pages at `fresh` in the place of `range`, a part of `area`, with its contents and protection.
fn replace(range: Range<u64>, area: &Area, fresh: u64) -> io::Result<()> {
    let len = range.end - range.start;
    let mut protection = MprotectFlags::READ;
    protection.set(MprotectFlags::WRITE, area.writable);
    protection.set(MprotectFlags::EXEC, area.executable);
    // SAFETY: no other thread runs between the check that the pages are there and their replacement by equal ones.
    let moved = freeze::frozen(|| unsafe {
        if !rj_gpu::host_has(&range) {
            return Err(rustix::io::Errno::FAULT.into());
        }
        pages::copy(range.start, fresh, len);
        mm::mprotect(pages::pointer(fresh), len as usize, protection)?;
        pages::remap(fresh, len, range.start, false)
    });
    moved.flatten().inspect_err(|_| {
        // SAFETY: the pages are still ours.
        let _ = unsafe { mm::munmap(pages::pointer(fresh), len as usize) };
    })
}
