//! Compiles the blocks of a region, and the jumps between them.

use std::io;

use iced_x86::Register::{EAX, EDX, RAX, RCX, RDI, RDX, RSI};

use crate::assembler::{ACTIVE, Assembler, CONTEXT, Condition, FRAME, FUEL, Label, at, emit};
use crate::input::{Access, Block, Call, Edge, Exit, Link, Region, Scattered, Task, Word};
use crate::{Code, lanes, memory, scalar};

/// Fails only if the system refuses executable memory.
pub fn compile(region: &Region) -> io::Result<Code> {
    let mut asm = Assembler::new();
    let starts = region.blocks.iter().map(|_| asm.label()).collect();
    let mut compiler = Compiler { asm, region, starts, exits: Vec::new(), detours: Vec::new() };
    for (index, block) in region.blocks.iter().enumerate() {
        compiler.block(index, block);
    }
    let entries = compiler.entries();
    compiler.exits();
    Code::new(&compiler.asm.finish(), entries)
}

/// A way out, kept off the path that usually runs.
struct WayOut {
    label: Label,
    token: usize,
    is_fault: bool,
}

/// The other ways to make an access, also kept off that path.
struct Detour<'a> {
    start: Label,
    scattered: Option<&'a Scattered>,
    call: Call,
    back: Label,
}

struct Compiler<'a> {
    asm: Assembler,
    region: &'a Region,
    starts: Vec<Label>,
    exits: Vec<WayOut>,
    detours: Vec<Detour<'a>>,
}

impl<'a> Compiler<'a> {
    fn way_out(&mut self, token: usize, is_fault: bool) -> Label {
        let label = self.asm.label();
        self.exits.push(WayOut { label, token, is_fault });
        label
    }

    /// Whoever jumps to an entry has put in RDX what to return if the frame is too small.
    fn entries(&mut self) -> Vec<usize> {
        let (asm, region) = (&mut self.asm, self.region);
        let refuse = asm.here();
        emit!(asm, Xor_r32_rm32, EAX, EAX);
        asm.instruction(iced_x86::Code::Retnq, &[]);
        let entry = |&start| {
            let position = asm.position();
            emit!(asm, Cmp_rm32_imm32, at(CONTEXT, region.layout.frame_bytes), region.frame_bytes as i32);
            asm.jump_if(Condition::AboveOrEqual, start);
            asm.jump(refuse);
            position
        };
        self.starts.iter().map(entry).collect()
    }

    fn exits(&mut self) {
        for Detour { start, scattered, call, back } in std::mem::take(&mut self.detours) {
            self.asm.bind(start);
            if let Some(scattered) = scattered {
                let slow = self.asm.label();
                memory::scattered(&mut self.asm, &self.region.layout, scattered, self.region.lanes, slow);
                self.asm.jump(back);
                self.asm.bind(slow);
            }
            self.call(&call);
            self.asm.jump(back);
        }
        for WayOut { label, token, is_fault } in std::mem::take(&mut self.exits) {
            self.asm.bind(label);
            self.leave(token, is_fault);
        }
    }

    fn leave(&mut self, token: usize, is_fault: bool) {
        if !is_fault {
            emit!(self.asm, Xor_r32_rm32, EAX, EAX);
        }
        self.asm.load_address(RDX, token);
        self.asm.instruction(iced_x86::Code::Retnq, &[]);
    }

    fn exec(&self) -> [Word; 2] {
        let exec = self.region.layout.exec;
        [Word::At(exec), if self.region.lanes == 64 { Word::At(exec + 4) } else { Word::Constant(0) }]
    }

    fn block(&mut self, index: usize, block: &'a Block) {
        self.asm.bind(self.starts[index]);
        self.note_active_lanes(block);
        for task in &block.tasks {
            match task {
                Task::Uniform { op, args, outputs } => scalar::operation(&mut self.asm, *op, args, outputs),
                &Task::ReadLane { plane, lane, output } => {
                    scalar::read_lane(&mut self.asm, plane, lane, self.region.lanes, output);
                }
                Task::Segment(segment) => {
                    lanes::segment(&mut self.asm, self.region, segment, block.all_lanes_active);
                }
                Task::Call(call) => self.call(call),
                Task::Access(access, call) => self.access(access, *call),
            }
        }
        emit!(self.asm, Sub_rm64_imm32, FUEL, block.cost);
        if matches!(block.exit, Exit::Leave) {
            return self.leave(block.token, false);
        }
        let out = self.way_out(block.token, false);
        self.asm.jump_if(Condition::LessOrEqual, out);
        if block.polls {
            let layout = self.region.layout;
            emit!(self.asm, Mov_r64_rm64, RAX, at(CONTEXT, layout.repeats[0]));
            emit!(self.asm, Cmp_rm32_imm32, at(RAX, layout.repeats[1]), layout.patience as i32);
            self.asm.jump_if(Condition::AboveOrEqual, out);
        }
        self.exit(block, out, index + 1);
    }

    fn note_active_lanes(&mut self, block: &Block) {
        let inactive = at(CONTEXT, self.region.layout.inactive);
        let calls = block.tasks.iter().any(|task| matches!(task, Task::Call(_) | Task::Access(..)));
        if block.all_lanes_active {
            if calls {
                emit!(self.asm, Mov_rm64_imm32, inactive, 0);
            }
        } else if calls || block.tasks.iter().any(|task| matches!(task, Task::Segment(_))) {
            let exec = self.exec();
            scalar::load_pair(&mut self.asm, ACTIVE, exec);
            if calls {
                emit!(self.asm, Mov_r64_rm64, RAX, ACTIVE);
                emit!(self.asm, Not_rm64, RAX);
                emit!(self.asm, Mov_rm64_r64, inactive, RAX);
            }
        }
    }

    fn access(&mut self, access: &'a Access, call: Call) {
        let (start, Region { layout, lanes, .. }) = (self.asm.label(), self.region);
        let mut scattered = None;
        match access {
            Access::UniformLoad(load) => memory::uniform_load(&mut self.asm, layout, load, start),
            Access::Lone(access) => memory::lone(&mut self.asm, layout, access, start),
            Access::Scattered(access) => memory::scattered(&mut self.asm, layout, access, *lanes, start),
            Access::Lines(lines, otherwise) => {
                memory::lines(&mut self.asm, layout, lines, *lanes, start);
                scattered = otherwise.as_ref();
            }
        }
        self.detours.push(Detour { start, scattered, call, back: self.asm.here() });
    }

    fn call(&mut self, call: &Call) {
        let asm = &mut self.asm;
        asm.load_address(RDI, call.argument);
        emit!(asm, Mov_r64_rm64, RSI, FRAME);
        asm.load_address(RDX, call.extra);
        emit!(asm, Mov_r64_rm64, RCX, CONTEXT);
        asm.load_address(RAX, call.routine);
        emit!(asm, Call_rm64, RAX);
        if let Some(token) = call.fault_token {
            emit!(asm, Test_rm64_r64, RAX, RAX);
            let fault = self.way_out(token, true);
            self.asm.jump_if(Condition::NotEqual, fault);
        }
    }

    /// `next` is the block whose code follows.
    fn exit(&mut self, block: &Block, out: Label, next: usize) {
        let from = (block.token, out);
        match block.exit {
            Exit::Leave => {}
            Exit::Jump(edge) => self.edge(edge, from, Some(next)),
            Exit::Branch { test: [Word::Constant(low), Word::Constant(high)], nonzero, zero } => {
                self.edge(if low | high != 0 { nonzero } else { zero }, from, Some(next));
            }
            Exit::Branch { test, nonzero, zero } => {
                scalar::test(&mut self.asm, test);
                let (first, condition, second) = match nonzero {
                    _ if zero.leads_to(next) => (nonzero, Condition::NotEqual, zero),
                    _ => (zero, Condition::Equal, nonzero),
                };
                if let Edge::Known(Link::Block(target)) = first {
                    self.asm.jump_if(condition, self.starts[target]);
                } else {
                    let other = self.asm.label();
                    let is_equal = matches!(condition, Condition::Equal);
                    self.asm.jump_if(if is_equal { Condition::NotEqual } else { Condition::Equal }, other);
                    self.edge(first, from, None);
                    self.asm.bind(other);
                }
                self.edge(second, from, Some(next));
            }
        }
    }

    fn edge(&mut self, edge: Edge, from: (usize, Label), next: Option<usize>) {
        let (full, partial) = match edge {
            Edge::Known(link) => return self.link(link, from, next),
            Edge::Either { all_lanes_active, otherwise } => (all_lanes_active, otherwise),
        };
        let exec = self.region.layout.exec;
        emit!(self.asm, Mov_r32_rm32, EDX, at(FRAME, exec));
        if self.region.lanes == 64 {
            emit!(self.asm, And_r32_rm32, EDX, at(FRAME, exec + 4));
        }
        emit!(self.asm, Cmp_rm32_imm8, EDX, -1);
        match (full, partial) {
            (Link::Block(target), _) if Some(target) != next => {
                self.asm.jump_if(Condition::Equal, self.starts[target]);
                self.link(partial, from, next);
            }
            (_, Link::Block(target)) => {
                self.asm.jump_if(Condition::NotEqual, self.starts[target]);
                self.link(full, from, next);
            }
            _ => {
                let is_full = self.asm.label();
                self.asm.jump_if(Condition::Equal, is_full);
                self.link(partial, from, None);
                self.asm.bind(is_full);
                self.link(full, from, next);
            }
        }
    }

    fn link(&mut self, link: Link, (token, out): (usize, Label), next: Option<usize>) {
        match link {
            Link::Block(target) if Some(target) == next => {}
            Link::Block(target) => self.asm.jump(self.starts[target]),
            Link::Cell(address) => {
                let asm = &mut self.asm;
                asm.load_address(RAX, address);
                emit!(asm, Mov_r64_rm64, RAX, at(RAX, 0));
                emit!(asm, Test_rm64_r64, RAX, RAX);
                asm.jump_if(Condition::Equal, out);
                asm.load_address(RDX, token);
                emit!(asm, Jmp_rm64, RAX);
            }
        }
    }
}

impl Edge {
    fn leads_to(self, block: usize) -> bool {
        let is_it = |link| matches!(link, Link::Block(target) if target == block);
        match self {
            Self::Known(link) => is_it(link),
            Self::Either { all_lanes_active, otherwise } => is_it(all_lanes_active) || is_it(otherwise),
        }
    }
}
