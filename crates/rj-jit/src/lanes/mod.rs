//! Compiles a segment: its body for one host register's worth of lanes, run for each group of that many.

mod body;
mod float;
mod graph;
mod instruction;
mod integer;
mod registers;

use iced_x86::Register::{self, EDX, R9, R10, R11, RAX, RDI, RDX, RSI};
use rj_lane::ir::Type;
use rj_lane::ops::PureOp;

use self::body::{Body, Group, Masks, Program};
use self::graph::{Graph, Id, Node, Operand as _, Val};
use crate::assembler::{ACTIVE, Assembler, Condition, FRAME, Operand, at, emit, low, stack};
use crate::input::{LaneOperation, Region, Segment, Source, Word};
use crate::{Width, scalar};

/// A body of more instructions is looped over, to spare the host's instruction caches.
const LONGEST_UNROLLED: usize = 10;
/// A shorter body costs less than the wrong guesses at whether its lanes are active.
const SHORTEST_SKIPPED: usize = 12;
/// Bounds the stack that a segment's spills and masks can take.
pub const MOST_OPERATIONS: usize = 96;

/// The low and high halves of a value. A narrow one has no use for the second.
type Pair<'g> = [Val<'g>; 2];
type Rule = for<'g> fn(&[Pair<'g>]) -> Pair<'g>;

/// A [`Rule`] over pairs.
macro_rules! pairs {
    (|$($arg:ident),*| $result:expr) => {
        |args| {
            let &[$($arg),*] = args else { unreachable!("the IR has checked the arguments") };
            $result
        }
    };
}

/// A [`Rule`] over narrow values.
macro_rules! rule {
    (|$($arg:ident),*| $result:expr) => {
        pairs!(|$($arg),*| {
            $(let $arg = $arg[0];)*
            [$result; 2]
        })
    };
}
use {pairs, rule};

fn find_rule(op: PureOp) -> Option<Rule> {
    integer::rule(op).or_else(|| float::rule(op))
}

/// Whether a [`LaneOperation`] may have this operation.
pub fn compiles_per_lane(op: PureOp) -> bool {
    find_rule(op).is_some()
}

/// A lane mask that the body collects, a group at a time.
struct Ballot {
    sum: Operand,
    inverted: bool,
    outputs: [Option<u32>; 2],
}

fn source<'g>(graph: &'g Graph, results: &[Pair<'g>], source: Source) -> Val<'g> {
    match source {
        Source::Word(Word::Constant(value)) => value.value(graph),
        Source::Word(Word::At(offset)) => graph.value(Node::Broadcast(offset)),
        Source::Plane(offset) => graph.value(Node::Plane(offset)),
        Source::Table(address) => graph.value(Node::Table(address)),
        Source::Earlier { operation, half } => results[operation][half],
    }
}

fn arguments<'g>(graph: &'g Graph, results: &[Pair<'g>], operation: &LaneOperation) -> Vec<Pair<'g>> {
    let argument = |(&halves, &ty): (&[Source; 2], &Type)| match (halves, ty) {
        ([Source::Word(low), Source::Word(high)], Type::Bool) => match low {
            Word::Constant(bits @ (0 | u32::MAX)) if high == low => [bits.value(graph); 2],
            _ => [graph.value(Node::Mask([low, high])); 2],
        },
        (_, Type::B64) => halves.map(|half| source(graph, results, half)),
        _ => [source(graph, results, halves[0]); 2],
    };
    let types = if operation.on_conditions { &[Type::Bool; 2] } else { operation.op.inputs() };
    operation.args.iter().zip(types).map(argument).collect()
}

/// The segment's instructions, and the masks that they collect.
fn translate(segment: &Segment, masks: &mut Masks) -> (Program, Vec<Ballot>) {
    let graph = Graph::default();
    let (mut results, mut effects, mut ballots) = (Vec::new(), Vec::new(), Vec::new());
    let mut spare_registers = [RSI, RDI, R9, R10, R11].into_iter();
    for operation in &segment.operations {
        let rule = find_rule(operation.op).expect("the caller has asked");
        let result = rule(&arguments(&graph, &results, operation));
        results.push(result);
        if operation.op.output() != Type::Bool && !operation.on_conditions {
            for (value, sink) in result.into_iter().zip(operation.outputs) {
                let Some(sink) = sink else { continue };
                let old = || graph.value(Node::Plane(sink.offset));
                let value = if sink.merges { graph.value(Node::Active).select(value, old()) } else { value };
                effects.push((graph.len(), body::Effect::Store { value: value.id, offset: sink.offset }));
            }
        } else if operation.outputs.iter().any(Option::is_some) {
            let value: Id = result[0].negated().unwrap_or(result[0]).id;
            let sum = spare_registers.next().map_or_else(|| stack(masks.reserve()), Operand::from);
            let outputs = operation.outputs.map(|sink| sink.map(|sink| sink.offset));
            ballots.push(Ballot { sum, inverted: value != result[0].id, outputs });
            effects.push((graph.len(), body::Effect::Collect { value, sum }));
        }
    }
    (Program::new(graph.into_nodes(), effects), ballots)
}

pub fn segment(asm: &mut Assembler, region: &Region, segment: &Segment, all_lanes_active: bool) {
    assert!(segment.operations.len() <= MOST_OPERATIONS);
    let mut masks = Masks::default();
    let (program, ballots) = translate(segment, &mut masks);
    if program.len() == 0 {
        return;
    }
    let (width, step) = (region.width, region.width.lanes());
    prepare_masks(asm, &program, &mut masks, region);
    ballots.iter().for_each(|ballot| emit!(asm, Mov_rm64_imm32, ballot.sum, 0));
    let skips = !all_lanes_active && !segment.needs_inactive_lanes && program.len() >= SHORTEST_SKIPPED;
    // From the last group down, so that each one's bits go in below the others'.
    let run = |asm: &mut Assembler, group: Group| {
        ballots.iter().for_each(|ballot| emit!(asm, Shl_rm64_imm8, ballot.sum, step as i32));
        let done = asm.label();
        if skips {
            body::group_bits(asm, ACTIVE.into(), group, width);
            emit!(asm, Test_rm32_r32, Register::EAX, Register::EAX);
            asm.jump_if(Condition::Equal, done);
        }
        Body::new(asm, &program, &masks, width, group).run();
        asm.bind(done);
    };
    if program.len() <= LONGEST_UNROLLED {
        (0..region.lanes / step).rev().for_each(|group| run(asm, Group::At(group * step)));
    } else {
        emit!(asm, Mov_r32_imm32, EDX, (region.lanes - step) as i32);
        let top = asm.here();
        run(asm, Group::From(RDX));
        emit!(asm, Sub_rm32_imm8, EDX, step as i32);
        asm.jump_if(Condition::NotSign, top);
    }
    ballots.iter().for_each(|ballot| store_ballot(asm, ballot));
}

/// Puts each lane mask that the body reads in one piece.
fn prepare_masks(asm: &mut Assembler, program: &Program, masks: &mut Masks, region: &Region) {
    let mut spreads = false;
    for node in program.sources() {
        spreads |= matches!(node, Node::Mask(_) | Node::Active);
        if let Node::Mask(words) = node {
            scalar::load_pair(
                asm,
                RAX,
                if region.lanes == 64 { words } else { [words[0], Word::Constant(0)] },
            );
            emit!(asm, Mov_rm64_r64, stack(masks.place(words)), RAX);
        }
    }
    if spreads && region.width == Width::Avx2 {
        body::load_spread_table(asm);
    }
}

fn store_ballot(asm: &mut Assembler, ballot: &Ballot) {
    emit!(asm, Mov_r64_rm64, RAX, ballot.sum);
    if ballot.inverted {
        emit!(asm, Not_rm64, RAX);
    }
    if let Some(output) = ballot.outputs[0] {
        emit!(asm, Mov_rm32_r32, at(FRAME, output), low(RAX));
    }
    if let Some(output) = ballot.outputs[1] {
        emit!(asm, Shr_rm64_imm8, RAX, 32);
        emit!(asm, Mov_rm32_r32, at(FRAME, output), low(RAX));
    }
}
