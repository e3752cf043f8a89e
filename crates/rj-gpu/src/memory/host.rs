//! Asks Linux what the program has mapped at an address.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::ops::Range;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Mutex;

use rustix::fs::{Mode, OFlags, makedev};

use crate::gate::lock;

/// One line of `/proc/self/maps`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Area {
    pub range: Range<u64>,
    pub readable: bool,
    pub writable: bool,
    pub executable: bool,
    /// For a shared mapping, where address 0 would lie.
    pub(super) origin: Option<FilePlace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FilePlace {
    pub device: u64,
    pub inode: u64,
    pub offset: u64,
}

impl Area {
    /// `access` holds the bits of read, write, execute and shared, from the lowest.
    fn new(range: Range<u64>, access: u64, start: FilePlace) -> Self {
        let [readable, writable, executable, shared] = [1, 2, 4, 8].map(|bit| access & bit != 0);
        let origin = shared.then_some(FilePlace { offset: start.offset.wrapping_sub(range.start), ..start });
        Self { range, readable, writable, executable, origin }
    }

    /// Where `address` lies in the file, if the area is shared.
    pub fn place(&self, address: u64) -> Option<FilePlace> {
        self.origin.map(|origin| FilePlace { offset: origin.offset.wrapping_add(address), ..origin })
    }

    /// With the name of what is mapped.
    pub fn parse(line: &str) -> Option<(Self, String)> {
        let hex = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        let access =
            fields.next()?.bytes().rfold(0, |bits, letter| bits << 1 | u64::from(!b"-p".contains(&letter)));
        let offset = hex(fields.next()?)?;
        let (major, minor) = fields.next()?.split_once(':')?;
        let device = makedev(hex(major)? as u32, hex(minor)? as u32);
        let place = FilePlace { device, inode: fields.next()?.parse().ok()?, offset };
        let name = fields.next().unwrap_or_default().trim_start().to_owned();
        Some((Self::new(hex(start)?..hex(end)?, access, place), name))
    }
}

/// The list of one process's areas.
pub struct Maps(Mutex<File>);

impl From<OwnedFd> for Maps {
    fn from(file: OwnedFd) -> Self {
        Self(Mutex::new(file.into()))
    }
}

impl Maps {
    pub fn own() -> io::Result<Self> {
        Ok(rustix::fs::open("/proc/self/maps", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?.into())
    }

    /// The area that holds `address`.
    pub fn area(&self, address: u64) -> Option<Area> {
        // `struct procmap_query`: its size, flags and the address go in, and the rest comes out.
        const PROCMAP_QUERY: u32 = 0xc068_6611;
        let mut query = [0u64; 13];
        (query[0], query[2]) = (size_of_val(&query) as u64, address);
        let file = lock(&self.0).as_raw_fd();
        // SAFETY: the request writes only to `query`.
        if unsafe { libc::syscall(libc::SYS_ioctl, file, PROCMAP_QUERY, query.as_mut_ptr()) } == 0 {
            let [_, _, _, start, end, access, _, offset, inode, device, ..] = query;
            let device = makedev(device as u32, (device >> 32) as u32);
            return Some(Area::new(start..end, access, FilePlace { device, inode, offset }));
        }
        if io::Error::last_os_error().kind() == io::ErrorKind::NotFound { None } else { self.search(address) }
    }

    /// The slow way, for Linux before 6.11.
    fn search(&self, address: u64) -> Option<Area> {
        let mut areas = self.list_until(address).into_iter();
        areas.next_back().map(|(area, _)| area).filter(|area| area.range.contains(&address))
    }

    /// Every area, with the name of its file.
    pub fn list(&self) -> Vec<(Area, String)> {
        self.list_until(u64::MAX)
    }

    fn list_until(&self, address: u64) -> Vec<(Area, String)> {
        let mut file = lock(&self.0);
        let _ = file.rewind();
        let lines = BufReader::new(&*file).split(b'\n').map_while(Result::ok);
        let areas = lines.filter_map(|line| Area::parse(&String::from_utf8_lossy(&line)));
        areas.take_while(|(area, _)| area.range.start <= address).collect()
    }
}

/// The area of this process that holds `address`.
pub fn host_area(address: u64) -> Option<Area> {
    Maps::own().ok()?.area(address)
}

/// Whether the program has something mapped at every page of `range`.
pub fn host_has(range: &Range<u64>) -> bool {
    let start = std::ptr::without_provenance_mut(range.start as usize);
    // SAFETY: an asynchronous `msync` only checks the range.
    unsafe { rustix::mm::msync(start, (range.end - range.start) as usize, rustix::mm::MsyncFlags::ASYNC) }
        .is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Buffer, Pool};

    #[test]
    fn both_ways_of_asking_agree() {
        static CONSTANT: u32 = 5;
        let local = 0u32;
        let maps = Maps::own().unwrap();
        for (address, writable) in
            [(&raw const CONSTANT, Some(false)), (&raw const local, Some(true)), (8 as _, None)]
        {
            let address = address.addr() as u64;
            assert_eq!(maps.search(address).map(|area| area.writable), writable);
            assert_eq!(maps.area(address).map(|area| area.writable), writable);
        }
        let buffer = Buffer::shared(&Pool::new(None), 8192).unwrap();
        let address = buffer.host() + 4100;
        assert_eq!(maps.search(address), maps.area(address));
        assert_eq!(maps.area(address).unwrap().place(address).unwrap().offset, 4100);
    }
}
