//! Memory as a file, which is how it passes between device files and between processes.

use std::os::fd::{IntoRawFd, OwnedFd};
use std::sync::{Arc, Weak};

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::memory::{Allocations, Backing, EXECUTABLE, Object, VRAM, WRITABLE, page_range};
use crate::{Errno, Kfd, Result, abi, lock};

/// What Linux would know about the memory. It follows the last page of the file, so every process finds it.
#[derive(FromBytes, Immutable, IntoBytes)]
#[repr(C)]
pub(crate) struct Label {
    gpu_id: u32,
    flags: u32,
    pub metadata: abi::GemMetadata,
}

fn inode(file: &OwnedFd) -> Result<(u64, u64)> {
    rustix::fs::fstat(file).map(|stat| (stat.st_dev, stat.st_ino))
}

/// All zeros if the file has none.
fn read_label(file: &OwnedFd, size: u64) -> Result<Label> {
    let mut label = Label::new_zeroed();
    rustix::io::pread(file, label.as_mut_bytes(), size)?;
    Ok(label)
}

impl Kfd {
    pub(crate) fn label(&self, object: &Object) -> Result<Label> {
        read_label(&self.machine.export(object.id)?, object.buffer.size())
    }

    pub(crate) fn set_label(&self, object: &Object, label: &Label) -> Result<()> {
        rustix::io::pwrite(self.machine.export(object.id)?, label.as_bytes(), object.buffer.size()).map(drop)
    }

    /// Gives the program a descriptor.
    pub(crate) fn export(&self, object: &Arc<Object>) -> Result<i32> {
        let mut allocations = lock(&self.allocations);
        let file = self.machine.export(object.id)?;
        if allocations.by_inode.insert(inode(&file)?, Arc::downgrade(object)).is_none() {
            let label =
                Label { gpu_id: self.cards[object.card].gpu_id, flags: object.flags, ..Label::new_zeroed() };
            self.set_label(object, &label)?;
        }
        Ok(file.into_raw_fd())
    }

    pub(crate) fn export_dmabuf(&self, args: &mut abi::ExportDmabuf) -> Result<()> {
        let object = lock(&self.allocations).object(args.handle)?.clone();
        args.fd = self.export(&object)?;
        Ok(())
    }

    /// The object in a file that this process or another has exported. One from an unknown GPU counts as `card`'s.
    pub(crate) fn import(&self, allocations: &mut Allocations, fd: i32, card: usize) -> Result<Arc<Object>> {
        let file = self.caller.file(fd)?;
        let inode = inode(&file)?;
        if let Some(object) = allocations.by_inode.get(&inode).and_then(Weak::upgrade) {
            return Ok(object);
        }
        let buffer = self.machine.import(self.caller.file(fd)?)?;
        let label = read_label(&file, buffer.1.size()).unwrap_or_else(|_| Label::new_zeroed());
        let flags = if label.flags == 0 { VRAM | WRITABLE } else { label.flags };
        let object = allocations.add_object(
            &self.machine,
            buffer,
            self.card_index(label.gpu_id).unwrap_or(card),
            flags,
        );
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
        args.gpu_id = self.cards[object.card].gpu_id;
        let label = self.label(&object);
        allocations.release(object);
        let metadata = label?.metadata;
        let bytes = metadata.data.as_bytes().get(..metadata.size as usize).ok_or(Errno::INVAL)?;
        let room = std::mem::replace(&mut args.metadata_size, metadata.size);
        match args.metadata {
            0 => Ok(()),
            _ if room < metadata.size => Err(Errno::INVAL),
            pointer => self.caller.write(pointer, bytes),
        }
    }
}
