//! Asks Linux what the program has mapped at an address.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::os::fd::AsRawFd;

use rustix::fs::{Mode, OFlags};

/// One line of `/proc/self/maps`.
#[derive(Clone)]
pub(crate) struct Area {
    pub range: Range<u64>,
    pub readable: bool,
    pub writable: bool,
}

/// The area that holds `address`.
pub(crate) fn area(address: u64) -> Option<Area> {
    let maps = rustix::fs::open("/proc/self/maps", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty()).ok()?;
    let maps = File::from(maps);
    // `struct procmap_query`: its size, flags and the address go in; start, end and permissions come out.
    const PROCMAP_QUERY: u32 = 0xc068_6611;
    let mut query = [0u64; 13];
    (query[0], query[2]) = (size_of_val(&query) as u64, address);
    // SAFETY: the request writes only to `query`.
    if unsafe { libc::syscall(libc::SYS_ioctl, maps.as_raw_fd(), PROCMAP_QUERY, query.as_mut_ptr()) } == 0 {
        return Some(Area {
            range: query[3]..query[4],
            readable: query[5] & 1 != 0,
            writable: query[5] & 2 != 0,
        });
    }
    let unmapped = std::io::Error::last_os_error().kind() == std::io::ErrorKind::NotFound;
    if unmapped { None } else { search(BufReader::new(maps), address) }
}

/// The slow way, for Linux before 6.11.
fn search(maps: impl BufRead, address: u64) -> Option<Area> {
    let areas = maps.split(b'\n').map_while(Result::ok).filter_map(|line| {
        let line = String::from_utf8_lossy(&line);
        let (start, rest) = line.split_once('-')?;
        let (end, permissions) = rest.split_once(' ')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        Some(Area { range, readable: permissions.starts_with('r'), writable: permissions.get(1..2)? == "w" })
    });
    areas.take_while(|area| area.range.start <= address).find(|area| area.range.contains(&address))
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

    #[test]
    fn both_ways_of_asking_agree() {
        static CONSTANT: u32 = 5;
        let local = 0u32;
        for (address, writable) in
            [(&raw const CONSTANT, Some(false)), (&raw const local, Some(true)), (8 as _, None)]
        {
            let address = address.addr() as u64;
            let searched = search(BufReader::new(File::open("/proc/self/maps").unwrap()), address);
            assert_eq!(searched.map(|area| area.writable), writable);
            assert_eq!(area(address).map(|area| area.writable), writable);
        }
    }
}
