//! Lifts a block with the probes that an observer wants.

use std::sync::Arc;

use rj_lane::ir::{
    Access, AccessKind, Awaited, Block, Exit, Helper, Insertion, Node, Op, Pause, Probe, Register, Shown,
    Space, SyncOp,
};
use rj_lane::{Environment, Precondition, lift_block};
use rj_plugin_abi::{BarrierKind, EventHeader, RegisterAccess, Wants};

use super::probe::{Purpose, Shape, Site};
use super::{CodeObserver, Described};

/// As [`lift_block`]. The block ends before any instruction whose operands are wanted, unless that is its first.
pub fn lift(
    observer: &dyn CodeObserver,
    environment: &Environment,
    known: Precondition,
    address: u64,
    code: &[u8],
) -> Block {
    let describe =
        |mode, pc: u64| observer.instruction(environment, mode, pc, &code[(pc - address) as usize..]);
    let lift = |bytes: usize| lift_block(environment, known, address, &code[..bytes]);
    let mut described = vec![describe(known.mode, address)];
    let first_bytes = described[0].instruction.encoding.len();
    let is_alone = observer.wants().has(Wants::OPERANDS) && first_bytes > 0;
    let mut block = lift(if is_alone { first_bytes } else { code.len() });
    for index in 1..block.instructions.len() {
        let next = describe(described[index - 1].mode_after, block.instructions[index]);
        if next.wants.has(Wants::OPERANDS) {
            block = lift((next.instruction.pc - address) as usize);
            break;
        }
        described.push(next);
    }
    let mut pass = Pass { block: &block, described: &described, insertions: Vec::new() };
    pass.reach();
    if observer.wants().has(Wants::WORKGROUPS) {
        let instructions: Vec<_> = described.iter().map(|each| each.instruction).collect();
        pass.add(0, 0, Purpose::Enter(observer.block(&instructions)), 0, vec![]);
        pass.operands(environment);
        block.nodes.iter().enumerate().for_each(|(index, node)| pass.node(index, node));
        pass.exit();
    }
    let insertions = pass.insertions;
    if !insertions.is_empty() {
        block.insert_probes(insertions);
    }
    block
}

struct Pass<'a> {
    block: &'a Block,
    described: &'a [Described],
    insertions: Vec<Insertion>,
}

impl Pass<'_> {
    fn add(
        &mut self,
        before: usize,
        index: u32,
        purpose: Purpose,
        uniform_arguments: usize,
        arguments: Vec<Shown>,
    ) {
        let Described { instruction, wants, .. } = self.described[index as usize];
        let site = Arc::new(Site { header: EventHeader::new(index, instruction), wants, purpose });
        self.insertions.push(Insertion {
            before,
            instruction: index,
            probe: Probe { site, uniform_arguments },
            arguments,
        });
    }

    fn reach(&mut self) {
        let wanted = self.described.iter().filter(|each| each.wants.has(Wants::REACHED));
        let wanted: Vec<_> = wanted.map(|each| each.instruction).collect();
        if !wanted.is_empty() {
            self.add(0, 0, Purpose::Reach(wanted, 0.into()), 0, vec![]);
        }
    }

    fn operands(&mut self, environment: &Environment) {
        let Described { instruction, wants, .. } = self.described[0];
        if !wants.has(Wants::OPERANDS) {
            return;
        }
        let register = |read: &RegisterAccess| match Register::from_number(read.register.0) {
            // As in hardware, a register beyond the allocation reads as the first.
            Register::Vector(index) if index >= environment.vector_registers => Register::Vector(0),
            register => register,
        };
        let mut registers: Vec<Register> = instruction.reads.iter().map(register).collect();
        registers.sort();
        registers.dedup();
        let scalars = registers.partition_point(|register| matches!(register, Register::Scalar(_)));
        let places =
            instruction.reads.iter().map(|read| registers.partition_point(|&other| other < register(read)));
        let purpose = Purpose::Operands(places.collect());
        self.add(0, 0, purpose, scalars, registers.into_iter().map(Shown::Register).collect());
    }

    fn node(&mut self, place: usize, node: &Node) {
        let (index, wants) = (node.instruction, self.described[node.instruction as usize].wants);
        let arguments = || node.args.iter().copied().map(Shown::Low).collect();
        match &node.op {
            Op::Memory(access) => self.access(place, node, *access, wants),
            Op::Helper(helper @ (Helper::Tensor { .. } | Helper::TypedBuffer(_) | Helper::Image(_)))
                if wants.has(Wants::GLOBAL | Wants::LDS | Wants::SCRATCH) =>
            {
                self.add(
                    place,
                    index,
                    Purpose::Descriptor(helper.clone()),
                    helper.uniform_arguments(),
                    arguments(),
                );
            }
            Op::Helper(Helper::BarrierSignal) if wants.has(Wants::BARRIERS) => {
                self.add(place, index, Purpose::SignalWorkgroup, 0, vec![]);
            }
            Op::Helper(Helper::Sync(op)) if wants.has(Wants::BARRIERS) => {
                self.add(place, index, Purpose::Sync(*op), 2, arguments());
                if matches!(op, SyncOp::SignalNamed | SyncOp::LeaveNamed) {
                    self.add(self.after(place), index, Purpose::AfterNamed, 0, vec![]);
                }
            }
            _ => {}
        }
    }

    /// The place after a node and its results.
    fn after(&self, place: usize) -> usize {
        place
            + 1
            + self.block.nodes[place + 1..].iter().take_while(|node| matches!(node.op, Op::Result(_))).count()
    }

    fn access(&mut self, place: usize, node: &Node, access: Access, wants: Wants) {
        let spaces = match access.space {
            Space::Lds => Wants::LDS,
            Space::Scratch => Wants::SCRATCH,
            Space::Flat => Wants::GLOBAL | Wants::LDS | Wants::SCRATCH,
            Space::Global | Space::Based | Space::Buffer { .. } => Wants::GLOBAL | Wants::SCRATCH,
        };
        if !wants.has(spaces) {
            return;
        }
        let index = node.instruction;
        let is_copy = self.described[index as usize].instruction.memory.len() > 1;
        let synchronises = matches!(access.kind, AccessKind::Atomic(_)) || access.coherent && !is_copy;
        let is_ordered = synchronises && wants.has(Wants::ORDER) && spaces.has(Wants::GLOBAL);
        let has_results = is_ordered || wants.has(Wants::RESULTS) && access.kind != AccessKind::Store;

        let earlier =
            self.block.nodes[..place].iter().rev().filter(|other| matches!(other.op, Op::Memory(_)));
        let effect = earlier.take_while(|other| other.instruction == index).count() as u8;
        let mut shape = Shape { is_scalar: node.uniform, effect, data_dwords: 0, has_results };
        let (address, data) = node.args[1..].split_at(access.space.address_arguments());
        let mut arguments = vec![Shown::Low(node.args[0]), Shown::High(node.args[0])];
        arguments.extend(address.iter().copied().map(Shown::Low));
        let uniform = |all: usize| if node.uniform { all } else { 2 + access.space.uniform_arguments() };
        if is_ordered {
            self.add(
                place,
                index,
                Purpose::Claim(access, shape),
                uniform(arguments.len()),
                arguments.clone(),
            );
        }
        if wants.has(Wants::DATA) {
            shape.data_dwords = data.len() as u8;
            arguments.extend(data.iter().copied().map(Shown::Low));
        }
        let before = if has_results { self.after(place) } else { place };
        arguments.extend(self.block.values().take(before).skip(place + 1).map(Shown::Low));
        self.add(before, index, Purpose::Record(access, shape), uniform(arguments.len()), arguments);
    }

    fn exit(&mut self) {
        let (end, last) = (self.block.nodes.len(), self.described.len() as u32 - 1);
        let barrier = match self.block.exit {
            Exit::End => return self.add(end, last, Purpose::End, 0, vec![]),
            _ if !self.described[last as usize].wants.has(Wants::BARRIERS) => return,
            Exit::Pause { pause: Pause::Barrier, .. } => BarrierKind::WORKGROUP,
            Exit::Pause { pause: Pause::Until(Awaited::Named), .. } => BarrierKind::NAMED,
            Exit::Pause { pause: Pause::Until(Awaited::Cluster), .. } => BarrierKind::CLUSTER,
            Exit::Pause { pause: Pause::Until(Awaited::Gws), .. } => BarrierKind::GWS,
            _ => return,
        };
        let is_gws = |node: &&Node| {
            node.instruction == last && matches!(node.op, Op::Helper(Helper::Sync(SyncOp::Gws(_))))
        };
        let id: Vec<_> =
            self.block.nodes.iter().filter(is_gws).map(|node| Shown::Low(node.args[0])).collect();
        self.add(end, last, Purpose::Wait(barrier), id.len(), id);
    }
}
