//! Allocations: their handles, the GPUs that map them, and their export as files.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::os::fd::{IntoRawFd, OwnedFd};
use std::sync::{Arc, Mutex, Weak};

use rangemap::RangeMap;
use rj_gpu::{Buffer, PAGE, Permissions};
use zerocopy::FromZeros;

use crate::{Errno, Kfd, Result, abi, errno, lock};

pub(crate) const VRAM: u32 = 1 << 0;
const GTT: u32 = 1 << 1;
const USERPTR: u32 = 1 << 2;
const DOORBELL: u32 = 1 << 3;
const MMIO: u32 = 1 << 4;
const EXECUTABLE: u32 = 1 << 30;
const WRITABLE: u32 = 1 << 31;

const DOORBELL_PAGE_BYTES: u64 = 8192;
/// Leaves the low bits of an `mmap` offset free to locate a doorbell.
const OFFSET_ALIGNMENT: u64 = 0x1_0000;

/// Memory that the driver provides. It lives while a handle of either device file names it.
pub(crate) struct Object {
    pub buffer: Arc<Buffer>,
    pub mmap_offset: u64,
    pub card: usize,
    pub flags: u32,
    pub metadata: Mutex<abi::GemMetadata>,
    /// Counts against the card's VRAM until the object goes.
    charge: Option<Arc<Mutex<u64>>>,
}

impl Drop for Object {
    fn drop(&mut self) {
        if let Some(used) = &self.charge {
            *lock(used) -= self.buffer.size();
        }
    }
}

enum Backing {
    Object(Arc<Object>),
    /// The program's own memory.
    Host {
        address: u64,
        volatile: bool,
    },
}

struct Allocation {
    /// Starts at 0 if it has no address yet, as in the virtual memory API.
    range: Range<u64>,
    backing: Backing,
    permissions: Permissions,
    /// A bit for each card.
    mapped: u64,
}

#[derive(Default)]
pub(crate) struct Allocations {
    by_handle: HashMap<u64, Allocation>,
    last_handle: u64,
    by_offset: BTreeMap<u64, Weak<Object>>,
    last_offset: u64,
    by_inode: HashMap<(u64, u64), Weak<Object>>,
    /// Host addresses that the GPUs rely on: where a buffer lives, or what an allocation has pinned.
    watched: RangeMap<u64, Watched>,
    vram_used: HashMap<usize, Arc<Mutex<u64>>>,
    doorbells: HashMap<usize, Arc<Object>>,
    /// Pages that the driver keeps for as long as the process lives.
    kept: Vec<Arc<Object>>,
    /// The handles of the render nodes.
    pub gem: HashMap<(usize, u32), Arc<Object>>,
    pub last_gem: u32,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Watched {
    Lent { mmap_offset: u64 },
    Pinned { handle: u64 },
}

impl Allocations {
    fn add_object(&mut self, buffer: Arc<Buffer>, card: usize, flags: u32) -> Arc<Object> {
        let mmap_offset = self.last_offset + OFFSET_ALIGNMENT;
        self.last_offset = (mmap_offset + buffer.size()).next_multiple_of(OFFSET_ALIGNMENT);
        let charge = (flags & VRAM != 0).then(|| self.vram_used.entry(card).or_default().clone());
        if let Some(used) = &charge {
            *lock(used) += buffer.size();
        }
        let metadata = Mutex::new(FromZeros::new_zeroed());
        let object = Arc::new(Object { buffer, mmap_offset, card, flags, metadata, charge });
        self.by_offset.insert(mmap_offset, Arc::downgrade(&object));
        object
    }

    fn add(&mut self, range: Range<u64>, backing: Backing, flags: u32) -> u64 {
        let permissions = Permissions { write: flags & WRITABLE != 0, execute: flags & EXECUTABLE != 0 };
        self.last_handle += 1;
        self.by_handle.insert(self.last_handle, Allocation { range, backing, permissions, mapped: 0 });
        self.last_handle
    }

    /// Lets go of one handle's share in `object`.
    pub fn release(&mut self, object: Arc<Object>) {
        if let Some(object) = Arc::into_inner(object) {
            self.by_offset.remove(&object.mmap_offset);
            self.by_inode.retain(|_, other| other.strong_count() > 0);
        }
    }

    fn object(&self, handle: u64) -> Result<&Arc<Object>> {
        match &self.by_handle.get(&handle).ok_or(Errno::INVAL)?.backing {
            Backing::Object(object) => Ok(object),
            Backing::Host { .. } => Err(Errno::PERM),
        }
    }

    /// The object whose `mmap` offsets start at or before `offset`.
    pub fn at_offset(&self, offset: u64) -> Option<Arc<Object>> {
        self.by_offset.range(..=offset).next_back()?.1.upgrade()
    }

    pub fn watch(&mut self, range: Range<u64>, what: Watched) {
        self.watched.insert(range, what);
    }

    pub fn export(&mut self, object: &Arc<Object>) -> Result<i32> {
        let file = object.buffer.export().map_err(errno)?;
        self.by_inode.insert(inode(&file)?, Arc::downgrade(object));
        Ok(file.into_raw_fd())
    }

    fn vram_used(&self, card: usize) -> u64 {
        self.vram_used.get(&card).map_or(0, |used| *lock(used))
    }
}

fn inode(file: &OwnedFd) -> Result<(u64, u64)> {
    rustix::fs::fstat(file).map(|stat| (stat.st_dev, stat.st_ino))
}

/// The whole pages that `size` bytes at `address` take.
pub(crate) fn page_range(address: u64, size: u64) -> Result<Range<u64>> {
    let end = address.checked_add(size).and_then(|end| end.checked_next_multiple_of(PAGE));
    end.filter(|_| size != 0 && address.is_multiple_of(PAGE)).map(|end| address..end).ok_or(Errno::INVAL)
}

impl Kfd {
    pub(crate) fn free_vram(&self, card: usize) -> u64 {
        self.cards[card].device.local_mem_size.saturating_sub(lock(&self.allocations).vram_used(card))
    }

    pub(crate) fn allocate(&self, args: &mut abi::Allocate) -> Result<()> {
        let card = self.card_index(args.gpu_id)?;
        let range = page_range(args.address, args.size)?;
        let len = range.end - range.start;
        let kind = args.flags & (VRAM | GTT | USERPTR | DOORBELL | MMIO);
        let doorbells = (kind == DOORBELL).then(|| self.doorbells(card)).transpose()?;
        let mut allocations = lock(&self.allocations);
        let room = match kind {
            VRAM => self.cards[card].device.local_mem_size.saturating_sub(allocations.vram_used(card)),
            _ => crate::topology::host_memory_bytes(),
        };
        let object = match (kind, doorbells) {
            (VRAM | GTT | USERPTR, _) if len > room => return Err(Errno::NOMEM),
            (USERPTR, _) => {
                let host = page_range(args.mmap_offset, args.size)?;
                if !rj_gpu::host_has(&host) {
                    return Err(Errno::FAULT);
                }
                // The runtime's own pages have one address for both sides, and it unmaps them through libc.
                let volatile = host != range || allocations.watched.overlaps(&host);
                args.handle =
                    allocations.add(range, Backing::Host { address: host.start, volatile }, args.flags);
                if !volatile {
                    allocations.watch(host, Watched::Pinned { handle: args.handle });
                }
                return Ok(());
            }
            (VRAM | GTT | MMIO, _) => {
                allocations.add_object(Buffer::new(&self.pool, len).map_err(errno)?, card, args.flags)
            }
            (_, Some(doorbells)) if len == DOORBELL_PAGE_BYTES => doorbells,
            _ => return Err(Errno::INVAL),
        };
        args.mmap_offset = object.mmap_offset;
        args.handle = allocations.add(range, Backing::Object(object), args.flags);
        Ok(())
    }

    pub(crate) fn free(&self, handle: u64) -> Result<()> {
        let mut allocations = lock(&self.allocations);
        let mut allocation = allocations.by_handle.remove(&handle).ok_or(Errno::INVAL)?;
        (0..self.cards.len()).for_each(|card| self.unmap(&mut allocation, card));
        match allocation.backing {
            Backing::Object(object) => allocations.release(object),
            Backing::Host { volatile: false, .. } => allocations.watched.remove(allocation.range),
            Backing::Host { .. } => {}
        }
        Ok(())
    }

    pub(crate) fn set_mapped(&self, args: &mut abi::MapMemory, mapped: bool) -> Result<()> {
        let gpu_ids: Vec<u32> = self.caller.read_list(args.gpu_ids, args.count)?;
        let mut allocations = lock(&self.allocations);
        let allocation = allocations.by_handle.get_mut(&args.handle).ok_or(Errno::INVAL)?;
        for &gpu_id in gpu_ids.get(args.done as usize..).ok_or(Errno::INVAL)? {
            let card = self.card_index(gpu_id)?;
            if mapped {
                self.map(allocation, card)?;
            } else {
                self.unmap(allocation, card);
            }
            args.done += 1;
        }
        Ok(())
    }

    #[allow(unsafe_code)]
    fn map(&self, allocation: &mut Allocation, card: usize) -> Result<()> {
        let Allocation { range, backing, permissions, mapped } = allocation;
        let memory = self.cards[card].gpu.memory();
        let done = match backing {
            _ if *mapped >> card & 1 == 1 => true,
            _ if range.start == 0 => false,
            Backing::Object(object) => memory.map(range.clone(), &object.buffer, 0, *permissions),
            // SAFETY: the program has given the memory, and `withdraw` hears before it is unmapped.
            Backing::Host { address, volatile } => unsafe {
                memory.map_host(range.clone(), *address, *volatile, *permissions)
            },
        };
        *mapped |= u64::from(done) << card;
        if done { Ok(()) } else { Err(Errno::INVAL) }
    }

    fn unmap(&self, allocation: &mut Allocation, card: usize) {
        if allocation.mapped >> card & 1 == 1 {
            allocation.mapped &= !(1 << card);
            self.cards[card].gpu.memory().unmap(allocation.range.clone());
        }
    }

    /// Stops relying on the host addresses in `range`.
    pub(crate) fn withdraw(&self, range: &Range<u64>) -> Result<()> {
        let mut allocations = lock(&self.allocations);
        while let Some((watched, what)) =
            allocations.watched.overlapping(range).next().map(|(r, w)| (r.clone(), w.clone()))
        {
            match what {
                Watched::Lent { mmap_offset } => {
                    if let Some(object) = allocations.by_offset.get(&mmap_offset).and_then(Weak::upgrade) {
                        object.buffer.vacate(range).map_err(errno)?;
                    }
                }
                Watched::Pinned { handle } => {
                    if let Some(allocation) = allocations.by_handle.get_mut(&handle) {
                        allocation.backing = Backing::Host { address: watched.start, volatile: true };
                        let mapped = allocation.mapped;
                        for card in (0..self.cards.len()).filter(|card| mapped >> card & 1 == 1) {
                            self.unmap(allocation, card);
                            self.map(allocation, card)?;
                        }
                    }
                }
            }
            allocations.watched.remove(watched);
        }
        Ok(())
    }

    /// Takes a share in the memory behind a handle for good. Returns it and its `mmap` offset.
    pub(crate) fn keep(&self, handle: u64) -> Result<(Arc<Buffer>, u64)> {
        let mut allocations = lock(&self.allocations);
        let object = allocations.object(handle)?.clone();
        allocations.kept.push(object.clone());
        Ok((object.buffer.clone(), object.mmap_offset))
    }

    /// New memory of the driver's own, and its `mmap` offset.
    pub(crate) fn driver_page(&self, bytes: u64) -> Result<(Arc<Buffer>, u64)> {
        let mut allocations = lock(&self.allocations);
        let object = allocations.add_object(Buffer::shared(&self.pool, bytes).map_err(errno)?, 0, GTT);
        allocations.kept.push(object.clone());
        Ok((object.buffer.clone(), object.mmap_offset))
    }

    pub(crate) fn doorbells(&self, card: usize) -> Result<Arc<Object>> {
        let mut allocations = lock(&self.allocations);
        if !allocations.doorbells.contains_key(&card) {
            let buffer = Buffer::shared(&self.pool, DOORBELL_PAGE_BYTES).map_err(errno)?;
            let object = allocations.add_object(buffer, card, DOORBELL);
            allocations.doorbells.insert(card, object);
        }
        Ok(allocations.doorbells[&card].clone())
    }

    pub(crate) fn export_dmabuf(&self, args: &mut abi::ExportDmabuf) -> Result<()> {
        let mut allocations = lock(&self.allocations);
        let object = allocations.object(args.handle)?.clone();
        args.fd = allocations.export(&object)?;
        Ok(())
    }

    /// The object in a file that this process or another has exported.
    pub(crate) fn import(&self, allocations: &mut Allocations, fd: i32, card: usize) -> Result<Arc<Object>> {
        let file = self.caller.file(fd)?;
        let inode = inode(&file)?;
        if let Some(object) = allocations.by_inode.get(&inode).and_then(Weak::upgrade) {
            return Ok(object);
        }
        let object =
            allocations.add_object(Buffer::import(&self.pool, file).map_err(errno)?, card, VRAM | WRITABLE);
        allocations.by_inode.insert(inode, Arc::downgrade(&object));
        Ok(object)
    }

    pub(crate) fn import_dmabuf(&self, args: &mut abi::ImportDmabuf) -> Result<()> {
        let mut allocations = lock(&self.allocations);
        let object = self.import(&mut allocations, args.fd, self.card_index(args.gpu_id)?)?;
        let range = page_range(args.address, object.buffer.size())?;
        args.handle = allocations.add(range, Backing::Object(object), WRITABLE | EXECUTABLE);
        Ok(())
    }

    pub(crate) fn dmabuf_info(&self, args: &mut abi::DmabufInfo) -> Result<()> {
        let mut allocations = lock(&self.allocations);
        let object = self.import(&mut allocations, args.fd, 0)?;
        (args.size, args.flags) = (object.buffer.size(), object.flags);
        args.gpu_id = self.cards[object.card].device.gpu_id;
        let metadata = *lock(&object.metadata);
        allocations.release(object);
        let room = std::mem::replace(&mut args.metadata_size, metadata.size);
        match args.metadata {
            0 => Ok(()),
            _ if room < metadata.size => Err(Errno::INVAL),
            pointer => self
                .caller
                .write(pointer, &zerocopy::IntoBytes::as_bytes(&metadata.data)[..metadata.size as usize]),
        }
    }
}
