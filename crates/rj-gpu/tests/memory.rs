//! The address space of a device that has no driver.

use rj_exec::{Access, FaultKind};
use rj_gpu::{BadAccess, Buffer, Gpu, Permissions, Pool};
use rj_isa::Target;

const DATA: Permissions = Permissions { write: true, execute: false };
const CONSTANT: Permissions = Permissions { write: false, execute: false };

fn gpu() -> (Pool, Gpu) {
    let pool = Pool::new(Some(1));
    (pool.clone(), Gpu::new(&pool, Target::Gfx950, 64))
}

#[test]
fn an_allocation_ends_at_its_last_byte_and_with_its_life() {
    let (_, gpu) = gpu();
    let start = gpu.allocate(10, DATA).unwrap();
    let unmapped = |address| Err(BadAccess(FaultKind::Unmapped { access: Access::Load, address }));
    assert_eq!(gpu.memory().read::<u32>(start + 6), Ok(0));
    assert_eq!(gpu.memory().read::<u32>(start + 7), unmapped(start + 10));
    assert!(gpu.free(start) && !gpu.free(start));
    assert_eq!(gpu.memory().read::<u32>(start), unmapped(start));
    assert_eq!(gpu.memory().read::<u32>(u64::MAX), unmapped(u64::MAX));
}

#[test]
fn read_only_memory_keeps_its_contents() {
    let (_, gpu) = gpu();
    let address = gpu.allocate_with(8, &[1, 2], CONSTANT).unwrap();
    let refusal = BadAccess(FaultKind::ReadOnly { access: Access::Store, address });
    assert_eq!(gpu.memory().write(address, &0u8), Err(refusal));
    assert_eq!(gpu.memory().read(address), Ok([1u8, 2, 0]));
}

#[test]
fn huge_allocations_take_no_room_and_impossible_ones_fail() {
    let (pool, gpu) = gpu();
    assert_eq!(Buffer::new(&pool, 8 << 30).unwrap().resident_bytes(), 0);
    assert!(gpu.allocate(u64::MAX, DATA).is_err());
}

#[test]
fn accesses_cross_from_one_mapping_into_the_next() {
    let (pool, gpu) = gpu();
    let (buffer, memory) = (Buffer::new(&pool, 8192).unwrap(), gpu.memory());
    assert!(
        memory.map(0x10000..0x11000, &buffer, 4096, DATA) && memory.map(0x11000..0x12000, &buffer, 0, DATA)
    );
    assert!(!memory.map(0x11000..0x12000, &buffer, 0, DATA), "taken");
    assert!(!memory.map(0x20000..0x22000, &buffer, 4096, DATA), "too short");
    memory.fill(0x10ffd, 6, 0x0403_0201).unwrap();
    assert_eq!(memory.read(0x10ffc), Ok([0u8, 1, 2, 3, 4, 1, 2, 0]));
}

#[test]
fn contents_survive_export_and_are_shared_from_then_on() {
    let (pool, gpu) = gpu();
    let (buffer, memory) = (Buffer::new(&pool, 8192).unwrap(), gpu.memory());
    assert!(memory.map(0x10000..0x12000, &buffer, 0, DATA));
    memory.write(0x11000, &5u32).unwrap();
    let imported = Buffer::import(&pool, buffer.export().unwrap()).unwrap();
    assert!(memory.map(0x20000..0x22000, &imported, 0, DATA));
    memory.write(0x11004, &6u32).unwrap();
    assert_eq!(memory.read(0x21000), Ok([5u32, 6]));
}
