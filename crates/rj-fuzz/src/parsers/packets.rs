//! The packets of AQL, PM4 and SDMA queues.

use std::sync::atomic::Ordering;
use std::sync::mpsc::channel;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rj_gpu::{Buffer, Doorbell, Gpu, Permissions, Pool, Queue, QueueKind, QueueLayout};
use rj_isa::Target;

const KINDS: [QueueKind; 3] = [QueueKind::Aql, QueueKind::Pm4, QueueKind::Sdma];
const RING: u32 = 0x10_0000;
const RING_BYTES: u32 = 4096;
const POINTERS: u32 = RING + RING_BYTES;
/// A descriptor of zeros but for the entry, a kernel that ends at once, and zeros.
const DESCRIPTOR: u32 = POINTERS + 0x100;
const CODE: u32 = DESCRIPTOR + 0x100;
const DATA: u32 = CODE + 0x100;
const END: u32 = DATA + 0x1000;
const S_ENDPGM: u32 = 0xbf81_0000;
/// A packet may wait for ever, so a case ends after this many short pauses.
const PAUSES: u32 = 40;

fn pm4(opcode: u32, body: &[u32]) -> Vec<u32> {
    [&[3 << 30 | (body.len() as u32 - 1) << 16 | opcode << 8], body].concat()
}

/// The first word of each is the index of its kind.
pub fn rings() -> Vec<Vec<u8>> {
    let aql = |start: &[u32]| [start, &vec![0; 14 - start.len()], &[DATA + 0x800, 0]].concat();
    let rings = [
        vec![
            aql(&[1 << 16 | 2, 1 << 16 | 64, 1, 128, 1, 1, 16, 256, DESCRIPTOR, 0, DATA]),
            aql(&[1 << 8 | 3, 0, DATA]),
            aql(&[5, 0, DATA]),
            aql(&[2 << 16, 0, DATA, 0, 0, 0, 255]),
            aql(&[&[1 << 16][..], &pm4(0x3f, &[DATA, 0, 0])].concat()),
        ],
        vec![
            pm4(0x76, &[0x207, 64, 1, 1]),
            pm4(0x76, &[0x20c, CODE >> 8, 0]),
            pm4(0x76, &[0x212, 0, 3 << 1]),
            pm4(0x76, &[0x240, DATA, 0, 1]),
            pm4(0x15, &[2, 1, 1, 5]),
            pm4(0x37, &[5 << 8, DATA, 0, 0x8000_0000]),
            pm4(0x3f, &[DATA, 0, 1]),
            pm4(0x3c, &[1 << 4 | 3, DATA + 8, 0, 0, u32::MAX, 4]),
            pm4(0x23, &[1 << 24]),
            pm4(0x58, &[1 << 29, 0, 0, 0, 0, 0]),
            pm4(0x49, &[0, 2 << 29 | 2 << 24, DATA, 0, 7, 0, 2]),
        ],
        vec![
            vec![2 << 30 | 11, DATA, 0, 0, 255],
            vec![1, 63, 0, DATA, 0, DATA + 256, 0, 1, 63, 0, DATA + 64, 0, DATA + 320, 0],
            vec![1 << 29 | 0x401, DATA, 0, 1, 3 << 13, 15, DATA + 512, 0, 0, 1 << 13, 3, 1 << 16 | 1, 1],
            vec![2, DATA, 0, 0, 0, 4, DATA, 0, 1, 0, 0],
            vec![1 << 31 | 3 << 28 | 8, DATA, 0, 0, u32::MAX, 0],
            vec![47 << 25 | 10, DATA, 0, 1, 0, 0, 0, 0],
            vec![5, DATA, 0, 1, 0x20d, DATA, 0, 0x11, 0, 1 << 16, 0, 0, 6, 1],
        ],
    ];
    let bytes = |(kind, packets): (u32, Vec<Vec<u32>>)| {
        [kind].into_iter().chain(packets.concat()).flat_map(u32::to_le_bytes).collect()
    };
    (0..).zip(rings).map(bytes).collect()
}

pub fn queue(input: &[u8]) -> Result<()> {
    let ([kind, ..], packets) = input.split_first_chunk::<4>().context("it has no kind")?;
    let (kind, packets) =
        (KINDS[usize::from(*kind) % KINDS.len()], &packets[..packets.len().min(RING_BYTES as usize)]);
    let pool = Pool::new(Some(1));
    let gpu = Gpu::new(&pool, Target::Gfx950, 64);
    gpu.allocate_at(RING.into(), (END - RING).into(), Permissions { write: true, execute: true })?;
    let (memory, len) = (gpu.memory(), packets.len() as u64);
    memory.write(RING.into(), packets)?;
    memory.write((DESCRIPTOR + 16).into(), &(CODE - DESCRIPTOR))?;
    memory.write(CODE.into(), &S_ENDPGM)?;

    let (ring, read_pointer) = (RING.into(), POINTERS.into());
    let layout = QueueLayout {
        kind,
        ring,
        ring_bytes: RING_BYTES.into(),
        read_pointer,
        write_pointer: read_pointer + 8,
    };
    let (page, (sender, failures)) = (Buffer::shared(&pool, 8)?, channel());
    let report = Box::new(move |failure: &rj_gpu::Failure| drop(sender.send(failure.to_string())));
    let _queue = Queue::new(&gpu, layout, Doorbell { page: page.clone(), index: 0 }, report);
    let written = match kind {
        QueueKind::Aql => len / 64,
        QueueKind::Pm4 => len / 4,
        QueueKind::Sdma => len,
    };
    memory.store_u64(layout.write_pointer, written)?;
    page.word(0, |word| word.store(written, Ordering::Release));
    pool.kick();
    for _ in 0..PAUSES {
        let is_idle = pool.is_idle_and_unobserved();
        match failures.recv_timeout(Duration::from_micros(if is_idle { 0 } else { 100 })) {
            Ok(report) => bail!(report),
            Err(_) if is_idle => break,
            Err(_) => {}
        }
    }
    Ok(())
}
