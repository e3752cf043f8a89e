//! Learns the bytes behind each code object reader, whichever way it was made.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::api::{self, Handle, LOADER_EXTENSION, Pointer, SUCCESS, Status};

/// How many entries the loader's table has in its minor versions from 0.
const LOADER_ENTRIES: [usize; 4] = [3, 5, 6, 7];

#[derive(Clone)]
pub(crate) enum Source {
    /// The program must keep it for as long as the reader.
    Memory { address: usize, size: usize },
    /// The program may close a file at once.
    File(Arc<std::io::Result<Vec<u8>>>),
}

static READERS: Mutex<BTreeMap<Handle, Source>> = Mutex::new(BTreeMap::new());

fn readers() -> MutexGuard<'static, BTreeMap<Handle, Source>> {
    READERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn source(reader: Handle) -> Option<Source> {
    readers().get(&reader).cloned()
}

pub(crate) fn forget_all() {
    readers().clear();
}

impl Source {
    /// The reader must still exist.
    pub unsafe fn bytes(&self) -> Result<&[u8], &std::io::Error> {
        match self {
            Self::Memory { address, size } => {
                // SAFETY: the program gave these to the runtime, for as long as the reader exists.
                Ok(unsafe { std::slice::from_raw_parts(*address as *const u8, *size) })
            }
            Self::File(bytes) => bytes.as_deref(),
        }
    }

    fn read(descriptor: c_int, offset: u64, size: Option<usize>) -> Self {
        // SAFETY: the runtime has just accepted the descriptor, and it is not closed here.
        let file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        let read = || {
            let mut bytes =
                vec![0; size.map_or_else(|| file.metadata().map(|metadata| metadata.len() as usize), Ok)?];
            file.read_exact_at(&mut bytes, offset).map(|()| bytes)
        };
        Self::File(Arc::new(read()))
    }
}

pub(crate) fn install(core: &mut [usize]) -> bool {
    let is_whole = api::READER_FROM_MEMORY.take(core, Some(from_memory))
        && api::READER_FROM_FILE.take(core, Some(from_file))
        && api::READER_DESTROY.take(core, Some(destroy))
        && api::GET_EXTENSION_TABLE.take(core, Some(get_table))
        && api::GET_MAJOR_EXTENSION_TABLE.take(core, Some(get_major_table));
    let mut loader = [0; LOADER_ENTRIES[1]];
    // SAFETY: the table has the length that is claimed.
    is_whole
        && unsafe {
            api::GET_MAJOR_EXTENSION_TABLE.next()(
                LOADER_EXTENSION,
                1,
                size_of_val(&loader),
                loader.as_mut_ptr().cast(),
            )
        } == SUCCESS
        && api::LOADED_GET_INFO.take(&mut loader, None)
}

/// `reader` is where a call that gave `status` has put its result.
unsafe fn note(status: Status, reader: *mut Handle, source: impl FnOnce() -> Source) -> Status {
    if status == SUCCESS {
        let source = source();
        // SAFETY: the runtime has just written it.
        readers().insert(unsafe { *reader }, source);
    }
    status
}

unsafe extern "C" fn from_memory(bytes: *const u8, size: usize, reader: *mut Handle) -> Status {
    // SAFETY: these are the caller's arguments.
    unsafe {
        note(api::READER_FROM_MEMORY.next()(bytes, size, reader), reader, || Source::Memory {
            address: bytes as usize,
            size,
        })
    }
}

unsafe extern "C" fn from_file(file: c_int, reader: *mut Handle) -> Status {
    // SAFETY: these are the caller's arguments.
    unsafe { note(api::READER_FROM_FILE.next()(file, reader), reader, || Source::read(file, 0, None)) }
}

unsafe extern "C" fn from_file_part(file: c_int, offset: usize, size: usize, reader: *mut Handle) -> Status {
    // SAFETY: these are the caller's arguments.
    unsafe {
        note(api::READER_FROM_FILE_PART.next()(file, offset, size, reader), reader, || {
            Source::read(file, offset as u64, Some(size))
        })
    }
}

unsafe extern "C" fn destroy(reader: Handle) -> Status {
    readers().remove(&reader);
    // SAFETY: it is the caller's argument.
    unsafe { api::READER_DESTROY.next()(reader) }
}

/// `table` is what a call that gave `status` has filled, with room for `entries`.
unsafe fn wrap_loader(status: Status, extension: u16, table: Pointer, entries: usize) -> Status {
    if status == SUCCESS && extension == LOADER_EXTENSION {
        // SAFETY: the caller vouches for the length.
        api::READER_FROM_FILE_PART
            .take(unsafe { std::slice::from_raw_parts_mut(table.cast(), entries) }, Some(from_file_part));
    }
    status
}

unsafe extern "C" fn get_table(extension: u16, major: u16, minor: u16, table: Pointer) -> Status {
    let entries = LOADER_ENTRIES[usize::from(minor).min(LOADER_ENTRIES.len() - 1)];
    // SAFETY: these are the caller's arguments, and the version gives the length.
    unsafe {
        wrap_loader(
            api::GET_EXTENSION_TABLE.next()(extension, major, minor, table),
            extension,
            table,
            entries,
        )
    }
}

unsafe extern "C" fn get_major_table(extension: u16, major: u16, length: usize, table: Pointer) -> Status {
    // SAFETY: these are the caller's arguments.
    unsafe {
        wrap_loader(
            api::GET_MAJOR_EXTENSION_TABLE.next()(extension, major, length, table),
            extension,
            table,
            length / size_of::<usize>(),
        )
    }
}
