//! Compiled operations give the bits of their definitions.
#![allow(unsafe_code)]
#![cfg(target_arch = "x86_64")]

use std::num::NonZero;

use fastrand::Rng;
use rj_jit::input::{Block, Exit, LaneOperation, Layout, Region, Segment, Sink, Source, Task, Word};
use rj_jit::{Code, Entry, Width};
use rj_lane::ir::Type;
use rj_lane::ops::PureOp;

/// In a plane, of which a wave of 32 lanes must leave the second half alone.
const LANES: usize = 64;
/// The frame's first plane holds words: EXEC, then arguments, then from the middle on results.
const RESULT_WORDS: usize = 32;
const INPUT_PLANES: usize = 24;

fn widths() -> Vec<Width> {
    assert!(is_x86_feature_detected!("avx2"), "the JIT cannot be tested on this processor");
    let has_avx512 = is_x86_feature_detected!("avx512dq") && is_x86_feature_detected!("avx512bw");
    [Width::Avx2].into_iter().chain(has_avx512.then_some(Width::Avx512)).collect()
}

fn corner(random: &mut Rng) -> u32 {
    const CORNERS: [u32; 24] = [
        0,
        1,
        2,
        31,
        32,
        33,
        63,
        64,
        0x7c01,
        0x03ff,
        0x007f_ffff,
        0x0080_0000,
        0x3300_0000,
        0x3f80_0000,
        0x3ff0_0000,
        0x42fc_0000,
        0x4300_0000,
        0x477f_f000,
        0x4f00_0000,
        0x4f80_0000,
        0x7f80_0000,
        0x7fc0_0000,
        0x7ff0_0000,
        0x7ff8_0000,
    ];
    let nudge = random.u32(..3).wrapping_sub(1);
    match random.u8(..8) {
        0 => random.u32(..),
        1 => random.i32(-300..300) as u32,
        2 => (300.0 * (random.f32() - 0.5)).to_bits(),
        3 => random.u32(..) & 0x0f0f_0f0f,
        4 | 5 => CORNERS[random.usize(..CORNERS.len())] ^ u32::from(random.bool()) << 31,
        _ => CORNERS[random.usize(..CORNERS.len())].wrapping_add(nudge) ^ u32::from(random.bool()) << 31,
    }
}

fn compile(width: Width, lanes: usize, all_lanes_active: bool, task: Task) -> Code {
    let blocks = vec![Block {
        all_lanes_active,
        tasks: vec![task],
        cost: 3,
        polls: false,
        exit: Exit::Leave,
        token: 7,
    }];
    let layout = Layout { frame_bytes: 8, ..Layout::default() };
    rj_jit::compile(&Region { width, lanes: lanes as u32, layout, frame_bytes: 0, blocks }).unwrap()
}

fn run(code: &Code, frame: &mut [u32]) {
    let (entry, mut context, mut fuel) = (Entry(NonZero::new(code.entry(0)).unwrap()), [0u64; 2], 10);
    // SAFETY: the host has the width, the task's offsets lie in the frame, and it calls nothing.
    let outcome = unsafe { entry.run(frame.as_mut_ptr().cast(), context.as_mut_ptr().cast(), &mut fuel) };
    assert_eq!((outcome.fault, outcome.token, fuel), (0, 7, 7));
}

fn word(random: &mut Rng) -> Word {
    if random.bool() {
        Word::At(4 * random.u32(2..RESULT_WORDS as u32))
    } else {
        Word::Constant(corner(random))
    }
}

fn read(frame: &[u32], word: Word) -> u64 {
    match word {
        Word::At(offset) => frame[offset as usize / 4].into(),
        Word::Constant(value) => value.into(),
    }
}

#[test]
fn uniform_operations_match_their_definitions() {
    let mut random = Rng::with_seed(1);
    let operations: Vec<_> = PureOp::ALL.iter().filter(|&&op| rj_jit::compiles_uniform(op)).collect();
    assert!(operations.len() > 40);
    for &op in operations.into_iter().flat_map(|op| [op; 150]) {
        let mut frame: Vec<u32> = (0..LANES).map(|_| corner(&mut random)).collect();
        let mut argument = |&ty: &Type| match ty {
            Type::Bool => [Word::Constant(random.u32(..2)), Word::Constant(0)],
            Type::B32 => [word(&mut random), Word::Constant(0)],
            _ => [word(&mut random), word(&mut random)],
        };
        let args: Vec<[Word; 2]> = op.inputs().iter().map(&mut argument).collect();
        let mut values = [0; 4];
        (0..args.len()).for_each(|i| values[i] = read(&frame, args[i][0]) | read(&frame, args[i][1]) << 32);
        let halves = if op.output() == Type::B64 { 2 } else { 1 };
        frame[RESULT_WORDS + 1] = 0;
        let outputs = (0..halves).map(|half| 4 * (RESULT_WORDS + half) as u32).collect();
        run(
            &compile(Width::Avx2, LANES, false, Task::Uniform { op, args: args.into(), outputs }),
            &mut frame,
        );
        let result = u64::from(frame[RESULT_WORDS]) | u64::from(frame[RESULT_WORDS + 1]) << 32;
        assert_eq!(result, op.evaluate(values), "{op:?} of {values:x?}");
    }
}

/// A segment of random operations, with the frame that it must leave.
struct Trial {
    title: String,
    random: Rng,
    lanes: usize,
    frame: Vec<u32>,
    expected: Vec<u32>,
    /// The bits of `expected` that are specified.
    specified: Vec<u32>,
    segment: Segment,
    results: Vec<[u64; LANES]>,
    ballots: usize,
}

impl Trial {
    fn new(title: &str, seed: u64) -> Self {
        let (title, mut random) = (format!("{title} with seed {seed}"), Rng::with_seed(seed));
        let lanes = if random.bool() { 32 } else { 64 };
        let mut frame: Vec<u32> = (0..LANES * (1 + INPUT_PLANES)).map(|_| corner(&mut random)).collect();
        let exec = [u64::MAX, random.u64(..), random.u64(..) & 0xff00_0000_ffff][random.usize(..3)];
        (frame[0], frame[1]) = (exec as u32, (exec >> 32) as u32);
        let segment = Segment { operations: Vec::new(), needs_inactive_lanes: random.bool() };
        let (expected, specified) = (frame.clone(), vec![u32::MAX; frame.len()]);
        Self { title, random, lanes, frame, expected, specified, segment, results: Vec::new(), ballots: 0 }
    }

    fn exec(&self) -> u64 {
        (u64::from(self.frame[0]) | u64::from(self.frame[1]) << 32) & self.all_lanes()
    }

    fn all_lanes(&self) -> u64 {
        u64::MAX >> (LANES - self.lanes)
    }

    fn source(&mut self, is_condition: bool) -> Source {
        let operation = self.random.usize(..=self.results.len());
        match self.segment.operations.get(operation).map(|earlier| earlier.op.output()) {
            Some(ty) if (ty == Type::Bool) == is_condition && self.random.u8(..3) > 0 => {
                Source::Earlier { operation, half: usize::from(ty == Type::B64 && self.random.bool()) }
            }
            _ if is_condition || self.random.u8(..3) == 0 => Source::Word(word(&mut self.random)),
            _ => Source::Plane((4 * LANES * self.random.usize(1..=INPUT_PLANES)) as u32),
        }
    }

    fn value(&self, halves: [Source; 2], ty: Type, lane: usize) -> u64 {
        let [low, high] = halves.map(|source| match source {
            Source::Word(word) => read(&self.frame, word),
            Source::Plane(offset) => self.frame[offset as usize / 4 + lane].into(),
            Source::Earlier { operation, half } => self.results[operation][lane] >> (32 * half) & 0xffff_ffff,
            Source::Table(_) => unreachable!(),
        });
        match (ty, halves[0]) {
            (Type::Bool, Source::Word(_)) => (low | high << 32) >> lane & 1,
            (Type::B64, _) => low | high << 32,
            _ => low,
        }
    }

    fn add(&mut self, op: PureOp) {
        let argument = |&ty: &Type| match self.source(ty == Type::Bool) {
            low @ Source::Word(_) if ty == Type::Bool => [low, Source::Word(word(&mut self.random))],
            low if ty == Type::B64 => [low, self.source(false)],
            low => [low; 2],
        };
        let args = op.inputs().iter().map(argument).collect();
        self.add_with(op, args);
    }

    fn add_with(&mut self, op: PureOp, args: Vec<[Source; 2]>) {
        let result = std::array::from_fn(|lane| {
            let mut values = [0; 4];
            (0..args.len()).for_each(|i| values[i] = self.value(args[i], op.inputs()[i], lane));
            op.evaluate(values)
        });
        let halves = if op.output() == Type::B32 { 1 } else { 2 };
        let outputs = [0, 1].map(|half| (half < halves).then(|| self.sink(op, &result, half)).flatten());
        self.results.push(result);
        self.segment.operations.push(LaneOperation { op, on_conditions: false, args: args.into(), outputs });
    }

    fn sink(&mut self, op: PureOp, result: &[u64; LANES], half: usize) -> Option<Sink> {
        let computed = if self.segment.needs_inactive_lanes { u64::MAX } else { self.exec() };
        if op.output() == Type::Bool {
            let at = Some(RESULT_WORDS + self.ballots).filter(|&at| at < LANES && 32 * half < self.lanes)?;
            self.ballots += 1;
            self.expected[at] = (0..32).map(|lane| (result[32 * half + lane] as u32) << lane).sum();
            self.specified[at] = (computed >> (32 * half)) as u32;
            return Some(Sink { offset: 4 * at as u32, merges: false });
        }
        let (at, merges) = (self.frame.len(), self.exec() != self.all_lanes() && self.random.bool());
        for (lane, value) in result.iter().enumerate() {
            let old = self.random.u32(..);
            self.frame.push(old);
            let keeps = lane >= self.lanes || merges && self.exec() >> lane & 1 == 0;
            self.expected.push(if keeps { old } else { (value >> (32 * half)) as u32 });
            self.specified.push(if keeps || computed >> lane & 1 != 0 { u32::MAX } else { 0 });
        }
        Some(Sink { offset: 4 * at as u32, merges })
    }

    fn compile(&mut self, width: Width) -> Code {
        let segment = Segment { operations: std::mem::take(&mut self.segment.operations), ..self.segment };
        compile(width, self.lanes, self.exec() == self.all_lanes(), Task::Segment(segment))
    }

    fn check(mut self, width: Width) {
        run(&self.compile(width), &mut self.frame);
        let title = &self.title;
        for (at, (actual, expected)) in self.frame.iter().zip(&self.expected).enumerate() {
            let wrong = (actual ^ expected) & self.specified[at];
            assert_eq!(wrong, 0, "{title} on {width:?}: dword {at} is {actual:#x}, not {expected:#x}");
        }
    }
}

fn per_lane_operations() -> Vec<PureOp> {
    PureOp::ALL.iter().copied().filter(|&op| rj_jit::compiles_per_lane(op)).collect()
}

fn single_operations() -> impl Iterator<Item = Trial> {
    per_lane_operations().into_iter().flat_map(|op| [op; 40]).zip(0..).map(|(op, seed)| {
        let mut trial = Trial::new(&format!("{op:?}"), seed);
        trial.add(op);
        trial
    })
}

/// Long enough to spill, and to collect more masks than there are registers for.
fn random_segments() -> impl Iterator<Item = Trial> {
    let operations = per_lane_operations();
    (0..200).map(move |seed| {
        let mut trial = Trial::new("a segment", seed);
        for _ in 0..trial.random.usize(2..=rj_jit::MOST_OPERATIONS) {
            let op = operations[trial.random.usize(..operations.len())];
            trial.add(op);
        }
        trial
    })
}

/// Each operation while so many values are live that it must use the last registers, and spill.
fn crowded_operations() -> impl Iterator<Item = Trial> {
    const LIVE: usize = 36;
    per_lane_operations().into_iter().zip(0..).map(|(op, seed)| {
        let mut trial = Trial::new(&format!("{op:?} in a crowd"), seed);
        (0..LIVE).for_each(|_| trial.add(PureOp::Sub));
        (0..4).for_each(|_| trial.add(op));
        for operation in 0..LIVE {
            trial.add_with(PureOp::Mul, vec![[Source::Earlier { operation, half: 0 }; 2]; 2]);
        }
        trial
    })
}

#[test]
fn per_lane_operations_match_their_definitions() {
    for width in widths() {
        single_operations().chain(crowded_operations()).for_each(|trial| trial.check(width));
    }
}

#[test]
fn random_segments_match_their_definitions() {
    for width in widths() {
        random_segments().for_each(|trial| trial.check(width));
    }
}

/// The encoder refuses operands that an instruction cannot take, so any host can check that much.
#[test]
fn everything_assembles_for_avx512() {
    for mut trial in single_operations().chain(crowded_operations()).chain(random_segments()) {
        let nothing = Task::Segment(Segment { operations: Vec::new(), needs_inactive_lanes: false });
        let overhead = compile(Width::Avx512, trial.lanes, trial.exec() == trial.all_lanes(), nothing);
        assert!(
            trial.compile(Width::Avx512).addresses().len() > overhead.addresses().len(),
            "{}",
            trial.title
        );
    }
}
