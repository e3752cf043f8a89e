//! Hand-written packets, good and bad, on each kind of queue.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use rj_gpu::{Buffer, Doorbell, Driver, Gpu, LoadedCode, Permissions, Pool, Queue, QueueKind, QueueLayout};
use rj_isa::Target;

const RING_BYTES: u64 = 1024;
const DATA: Permissions = Permissions { write: true, execute: false };

/// An interrupt's id, or a failure's report.
type Event = Result<u32, String>;

struct Interrupts(Sender<Event>);

impl Driver for Interrupts {
    fn interrupt(&self, id: u32) {
        let _ = self.0.send(Ok(id));
    }

    fn code_at(&self, _: u64) -> Option<LoadedCode> {
        None
    }
}

struct Bench {
    pool: Pool,
    gpu: Gpu,
    sender: Sender<Event>,
    events: Receiver<Event>,
}

struct Producer {
    gpu: Gpu,
    layout: QueueLayout,
    doorbell: Arc<Buffer>,
    words: u64,
    _queue: Queue,
}

impl Bench {
    fn new(target: Target, threads: usize) -> Self {
        let (pool, (sender, events)) = (Pool::new(Some(threads)), channel());
        let gpu = Gpu::with_driver(&pool, target, 64, Arc::new(Interrupts(sender.clone())));
        Self { pool, gpu, sender, events }
    }

    fn memory(&self, bytes: u64) -> u64 {
        self.gpu.allocate(bytes, DATA).unwrap()
    }

    /// A signal of value 1 whose event has this id.
    fn signal(&self, id: u64) -> u64 {
        let signal = self.memory(64);
        self.gpu.memory().write(signal, &[1, 1, signal + 56, id]).unwrap();
        signal
    }

    fn queue(&self, kind: QueueKind) -> Producer {
        let [ring, read_pointer, write_pointer] = [RING_BYTES, 8, 8].map(|bytes| self.memory(bytes));
        let layout = QueueLayout { kind, ring, ring_bytes: RING_BYTES, read_pointer, write_pointer };
        let (doorbell, sender) = (Buffer::shared(&self.pool, 8).unwrap(), self.sender.clone());
        let report = Box::new(move |failure: &rj_gpu::Failure| drop(sender.send(Err(failure.to_string()))));
        let queue = Queue::new(&self.gpu, layout, Doorbell { page: doorbell.clone(), index: 0 }, report);
        Producer { gpu: self.gpu.clone(), layout, doorbell, words: 0, _queue: queue }
    }

    fn next(&self) -> Event {
        self.events.recv_timeout(Duration::from_secs(60)).expect("the queue hangs")
    }

    fn expect_failure(&self, words: &str) {
        let report = self.next().unwrap_err();
        assert!(report.contains(words), "{report}");
    }
}

impl Producer {
    fn submit(&mut self, words: &[u32]) {
        for word in words {
            self.gpu.memory().write(self.layout.ring + self.words * 4 % RING_BYTES, word).unwrap();
            self.words += 1;
        }
        let (written, rung) = match self.layout.kind {
            QueueKind::Aql => (self.words / 16, self.words / 16 - 1),
            QueueKind::Pm4 => (self.words, self.words),
            QueueKind::Sdma => (self.words * 4, self.words * 4),
        };
        self.gpu.memory().store_u64(self.layout.write_pointer, written).unwrap();
        self.doorbell.word(0, |word| word.store(rung, Ordering::Release));
    }

    fn submit_aql(&mut self, packet: [u64; 8]) {
        self.submit(&zerocopy::transmute!(packet) as &[u32; 16]);
    }
}

fn low(address: u64) -> u32 {
    address as u32
}

fn high(address: u64) -> u32 {
    (address >> 32) as u32
}

fn pm4(opcode: u32, body: &[u32]) -> Vec<u32> {
    [&[3 << 30 | (body.len() as u32 - 1) << 16 | opcode << 8], body].concat()
}

#[test]
fn sdma_fills_copies_and_wraps_around() {
    let bench = Bench::new(Target::Gfx950, 2);
    let mut queue = bench.queue(QueueKind::Sdma);
    let (a, b, bytes) = (bench.memory(5 << 20), bench.memory(5 << 20), 4 << 20);
    for round in 1..40 {
        queue.submit(&[2 << 30 | 11, low(a), high(a), round, bytes - 4]);
        queue.submit(&[1, bytes - 2, 0, low(a), high(a), low(b + 1), high(b), 6, round]);
        assert_eq!(bench.next(), Ok(round));
        assert_eq!(bench.gpu.memory().read(b + u64::from(bytes) - 3), Ok([round, 0]));
    }
}

#[test]
fn sdma_rectangles_follow_each_generations_layout() {
    for (target, pitch_shift) in [(Target::Gfx950, 13), (Target::Gfx1201, 16)] {
        let bench = Bench::new(target, 1);
        let mut queue = bench.queue(QueueKind::Sdma);
        let (from, to) = (bench.memory(64), bench.memory(16));
        bench.gpu.memory().write(from, &std::array::from_fn::<u16, 32, _>(|i| i as u16)).unwrap();
        // 2 x 2 x 2 elements of two bytes, from (1, 2, 0) of a box of 4 x 4 x 2.
        let source = [low(from), high(from), 2 << 16 | 1, 3 << pitch_shift, 15];
        let target = [low(to), high(to), 0, 1 << pitch_shift, 3];
        queue.submit(&[&[1 << 29 | 0x401][..], &source, &target, &[1 << 16 | 1, 1, 6, 9]].concat());
        assert_eq!(bench.next(), Ok(9));
        assert_eq!(bench.gpu.memory().read(to), Ok([9u16, 10, 13, 14, 25, 26, 29, 30]));
    }
}

#[test]
fn queues_that_wait_for_each_other_progress_on_one_thread() {
    let bench = Bench::new(Target::Gfx1201, 1);
    let [mut aql, mut commands, mut sdma] =
        [QueueKind::Aql, QueueKind::Pm4, QueueKind::Sdma].map(|kind| bench.queue(kind));
    let (signal, flag) = (bench.signal(1), bench.memory(4));
    let value = signal + 8;
    sdma.submit(&[1 << 31 | 3 << 28 | 8, low(flag), high(flag), 7, u32::MAX, 0, 6, 3]);
    commands.submit(&pm4(0x3c, &[1 << 4 | 3, low(value), high(value), 0, u32::MAX, 4]));
    commands.submit(&pm4(0x49, &[0, 1 << 29 | 2 << 24, low(flag), high(flag), 7, 0, 2]));
    aql.submit_aql([3, 0, 0, 0, 0, 0, 0, signal]);
    assert_eq!([bench.next(), bench.next(), bench.next()], [Ok(1), Ok(2), Ok(3)]);
}

#[test]
fn barriers_wait_for_all_any_or_a_value() {
    let bench = Bench::new(Target::Gfx950, 1);
    let [mut all, mut any, mut value, mut marker] = [QueueKind::Aql; 4].map(|kind| bench.queue(kind));
    let [a, b] = [10, 11].map(|id| bench.signal(id));
    all.submit_aql([3, a, 0, b, 0, 0, 0, bench.signal(1)]);
    any.submit_aql([5, a, 0, b, 0, 0, 0, bench.signal(2)]);
    // Until `a & 0xf0` is at least 0x20.
    value.submit_aql([2 << 16, a, 0x20, 0xf0, 3, 0, 0, bench.signal(3)]);
    for (signal, new_value, completed) in
        [(a, 0x11f, None), (b, 0, Some(2)), (a, 0x20, Some(3)), (a, 0, Some(1))]
    {
        bench.gpu.memory().store_u64(signal + 8, new_value).unwrap();
        if let Some(id) = completed {
            assert_eq!(bench.next(), Ok(id));
        }
        // Every queue is looked at between two markers.
        for _ in 0..2 {
            marker.submit_aql([3, 0, 0, 0, 0, 0, 0, bench.signal(99)]);
            assert_eq!(bench.next(), Ok(99));
        }
    }
    assert_eq!(bench.gpu.memory().load_u64(all.layout.read_pointer), Ok(1));
    assert_eq!(bench.gpu.memory().read::<u8>(all.layout.ring), Ok(1), "the slot is invalid again");
}

/// For gfx1201: lane `i` stores `s2` to `s[0:1] + 4 * i`.
const STORE: [u32; 6] = [0x3000_0082, 0x7e02_0202, 0xee06_8000, 0x0080_0000, 0, 0xbfb0_0000];
/// `s_branch` to itself.
const ENDLESS: [u32; 1] = [0xbfa0_ffff];

/// The commands that run `code` in one workgroup of four lanes.
fn direct_dispatch(bench: &Bench, code: &[u32], user_sgprs: [u32; 3]) -> Vec<u32> {
    let executable = Permissions { write: false, execute: true };
    let entry = bench.gpu.allocate_with(0, zerocopy::IntoBytes::as_bytes(code), executable).unwrap() >> 8;
    let registers = [
        vec![0x207, 4, 1, 1],
        vec![0x20c, low(entry), high(entry)],
        vec![0x212, 0, 3 << 1],
        [&[0x240], &user_sgprs[..]].concat(),
    ];
    registers.iter().flat_map(|body| pm4(0x76, body)).chain(pm4(0x15, &[1, 1, 1, 1 << 15 | 5])).collect()
}

#[test]
fn pm4_runs_kernels_beside_an_endless_one() {
    let bench = Bench::new(Target::Gfx1201, 1);
    let [mut stuck, mut queue] = [QueueKind::Pm4; 2].map(|kind| bench.queue(kind));
    let data = bench.memory(20);
    stuck.submit(&direct_dispatch(&bench, &ENDLESS, [0; 3]));
    queue.submit(&direct_dispatch(&bench, &STORE, [low(data), high(data), 42]));
    queue.submit(&pm4(0x49, &[0, 2 << 24, 0, 0, 0, 0, 1]));
    assert_eq!(bench.next(), Ok(1));
    assert_eq!(bench.gpu.memory().read(data), Ok([42, 42, 42, 42, 0]));
    drop(stuck);
    queue.submit(&direct_dispatch(&bench, &STORE, [low(data + 8), high(data), 42]));
    bench.expect_failure("+0x8, workgroup (0,0,0), wave 0, lane 3: global_store_b32 v0, v1, s[0:1]");
}

#[test]
fn bad_packets_stop_their_queue_by_name() {
    let bench = Bench::new(Target::Gfx950, 1);
    let (signal, data) = (bench.signal(1), bench.memory(100));
    let endless = bench.memory(16);
    let call = pm4(0x3f, &[low(endless), high(endless), 4]);
    bench.gpu.memory().write(endless, &call[..]).unwrap();
    let streams = [
        (QueueKind::Sdma, vec![0x2ff], "SDMA operation 255, sub-operation 2"),
        (QueueKind::Sdma, vec![1, 3], "has 7 words, and 2 are left"),
        (
            QueueKind::Sdma,
            vec![11, low(data), high(data), 0, 100, 6, 1],
            "just past the end of a 100-byte allocation",
        ),
        (QueueKind::Sdma, vec![5, low(data + 1), high(data), 0], "misaligned"),
        (QueueKind::Sdma, vec![0; 257], "outside the ring"),
        (QueueKind::Pm4, vec![0], "not the header of a PM4 command"),
        (QueueKind::Pm4, pm4(0x2d, &[0, 0]), "PM4 opcode 0x2d"),
        (QueueKind::Pm4, call, "nested too deeply"),
    ];
    for (kind, words, complaint) in streams {
        let mut queue = bench.queue(kind);
        queue.submit(&words);
        bench.expect_failure(complaint);
    }
    let one_item = [1 << 48 | 1 << 32 | 1 << 16 | 2, 1 << 32 | 1, 1 << 32 | 1];
    let packets = [
        ([9, 0, 0], "no packet type 9"),
        ([7 << 16, 0, 0], "vendor packet format 7"),
        ([3, 0x500, 0], "load from unmapped address 0x508 (a null pointer?)"),
        ([2, 0, 0], "0 dimensions"),
        (one_item, "in the kernel at 0x0"),
    ];
    for ([a, b, c], complaint) in packets {
        let mut queue = bench.queue(QueueKind::Aql);
        queue.submit_aql([a, b, c, 0, 0, 0, 0, signal]);
        bench.expect_failure(complaint);
    }
    assert_eq!(bench.gpu.memory().load_u64(signal + 8), Ok(1), "no failure reports success");
}
