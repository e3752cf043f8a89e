//! The driver's requests, made as a program would make them, with the numbers of Linux's headers.
#![allow(unsafe_code)]

use rj_config::Config;
use rj_isa::Target;
use rj_kfd::{Errno, Kfd, MapRequest, Node};

const CREATE_QUEUE: u8 = 0x02;
const CLOCK_COUNTERS: u8 = 0x05;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const WAIT_EVENTS: u8 = 0x0c;
const ALLOCATE: u8 = 0x16;
const FREE: u8 = 0x17;
const SVM: u8 = 0x20;
const WRITABLE_VRAM: u64 = 1 << 31 | 1;

struct Process {
    kfd: Kfd,
    gpu_id: u64,
}

impl Process {
    fn new() -> Self {
        let config = Config::for_target(Target::Gfx1201);
        // SAFETY: the tests pass only their own memory, or addresses where there is none.
        Self { kfd: unsafe { Kfd::new(&config) }, gpu_id: config.device.gpu_id.into() }
    }

    fn call<const N: usize>(&self, number: u8, mut words: [u64; N]) -> Result<[u64; N], Errno> {
        let request = 3 << 30 | (N as u32 * 8) << 16 | u32::from(b'K') << 8 | u32::from(number);
        self.kfd.ioctl(Node::Kfd, request, words.as_mut_ptr().expose_provenance() as u64).map(|()| words)
    }

    fn auto_reset_event(&self) -> u64 {
        self.call(CREATE_EVENT, [0, 0, 1, 0]).unwrap()[3] & 0xffff_ffff
    }

    /// The event's age, or `None` on a timeout.
    fn wait(&self, event: u64, age: u64, timeout_ms: u32) -> Result<Option<u64>, Errno> {
        let mut data = [age, 0, 0, 0, 0, event];
        let result =
            self.call(WAIT_EVENTS, [data.as_mut_ptr().expose_provenance() as u64, 1, timeout_ms.into()])?;
        Ok((result[2] >> 32 == 0).then_some(data[0]))
    }

    fn allocate(&self, size: u64, flags: u64) -> Result<[u64; 5], Errno> {
        self.call(ALLOCATE, [0, size, 0, 0, flags << 32 | self.gpu_id])
    }

    fn mmap(&self, offset: u64, len: u64) -> Result<*mut u64, Errno> {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let address =
            self.kfd.mmap(MapRequest { address: 0, len, protection, flags: libc::MAP_SHARED, offset })?;
        Ok(std::ptr::with_exposed_provenance_mut(address as usize))
    }
}

#[test]
fn ages_show_a_wake_up_that_another_waiter_has_consumed() {
    let process = Process::new();
    let event = process.auto_reset_event();
    assert_eq!(process.wait(event, 1, 0), Ok(None));
    process.call(SET_EVENT, [event]).unwrap();
    assert_eq!(process.wait(event, 0, 0), Ok(Some(0)));
    assert_eq!(process.wait(event, 0, 0), Ok(None));
    assert_eq!(process.wait(event, 1, 0), Ok(Some(2)));
    assert_eq!(process.wait(event, 2, 1), Ok(None));
}

#[test]
fn setting_or_destroying_an_event_ends_every_wait() {
    let process = Process::new();
    let event = process.auto_reset_event();
    std::thread::scope(|scope| {
        let waiters = [(); 3].map(|()| scope.spawn(|| process.wait(event, 1, u32::MAX)));
        process.call(SET_EVENT, [event]).unwrap();
        assert_eq!(waiters.map(|waiter| waiter.join().unwrap()), [Ok(Some(2)); 3]);
        while process.wait(event, 0, 0) != Ok(None) {}
        let waiter = scope.spawn(|| process.wait(event, 2, u32::MAX));
        std::thread::sleep(std::time::Duration::from_millis(20));
        process.call(DESTROY_EVENT, [event]).unwrap();
        assert!(matches!(waiter.join().unwrap(), Err(Errno::IO | Errno::INVAL)));
    });
}

#[test]
fn two_readings_of_the_clocks_differ() {
    let process = Process::new();
    let [first, second] =
        [(); 2].map(|()| process.call(CLOCK_COUNTERS, [0, 0, 0, 0, process.gpu_id]).unwrap());
    assert!(first[0] < second[0] && first[2] < second[2]);
}

#[test]
fn a_buffer_keeps_its_contents_however_the_program_maps_it() {
    let process = Process::new();
    let [_, _, handle, offset, _] = process.allocate(8192, WRITABLE_VRAM).unwrap();
    // SAFETY: each access is inside a live mapping.
    unsafe {
        let first = process.mmap(offset, 8192).unwrap();
        first.add(512).write(42);
        process.kfd.before_unmap(first.addr() as u64, 8192).unwrap();
        libc::munmap(first.cast(), 8192);
        let [whole, half] =
            [(0, 8192), (4096, 4096)].map(|(start, len)| process.mmap(offset + start, len).unwrap());
        half.add(1).write_volatile(43);
        process.call(FREE, [handle]).unwrap();
        assert_eq!([half.read_volatile(), whole.add(513).read_volatile()], [42, 43]);
    }
    assert_eq!(process.mmap(offset, 4096), Err(Errno::INVAL));
}

#[test]
fn bad_arguments_get_linuxs_errors() {
    let process = Process::new();
    assert_eq!(process.allocate(0, WRITABLE_VRAM), Err(Errno::INVAL));
    assert_eq!(process.allocate(u64::MAX, WRITABLE_VRAM), Err(Errno::INVAL));
    assert_eq!(process.allocate(1 << 46, WRITABLE_VRAM), Err(Errno::NOMEM));
    assert_eq!(process.allocate(4096, 0), Err(Errno::INVAL));
    assert_eq!(process.call(ALLOCATE, [0, 4096, 0, 0, WRITABLE_VRAM << 32]), Err(Errno::INVAL));
    assert_eq!(process.call(FREE, [99]), Err(Errno::INVAL));
    assert_eq!(process.call(SET_EVENT, [99]), Err(Errno::INVAL));
    assert_eq!(process.call(WAIT_EVENTS, [4096, 1, 0]), Err(Errno::FAULT));
    assert_eq!(process.call(SVM, [4096, 4096, 0]), Err(Errno::FAULT));
    assert_eq!(
        process.call(CREATE_QUEUE, [4096, 0, 0, 0, process.gpu_id << 32 | 1000, 2]),
        Err(Errno::INVAL)
    );
    assert_eq!(
        process.call(CREATE_QUEUE, [4096, 0, 0, 0, process.gpu_id << 32 | 4096, 2]),
        Err(Errno::FAULT)
    );
    assert_eq!(process.call(0x77, [0]), Err(Errno::NOTTY));
    let [_, _, _, offset, _] = process.allocate(4096, WRITABLE_VRAM).unwrap();
    assert_eq!(process.mmap(offset, 8192), Err(Errno::INVAL));
}
