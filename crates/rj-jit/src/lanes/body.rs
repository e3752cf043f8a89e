//! Assembles a segment's instructions for one group of lanes, allocating registers as it goes.

use iced_x86::Register::{self, AL, AX, EAX, K1, RAX, RCX};
use smallvec::SmallVec;

use super::graph::{Id, Node};
use super::instruction::{Form, Vector};
use super::registers::Registers;
use crate::Width;
use crate::assembler::{ACTIVE, Assembler, FRAME, Operand, RANGES, at, emit, indexed, stack};
use crate::input::Word;

/// What a body does besides computing.
#[derive(Clone, Copy)]
pub enum Effect {
    Store {
        value: Id,
        offset: u32,
    },
    /// Adds a condition's bits to the low end of `sum`.
    Collect {
        value: Id,
        sum: Operand,
    },
}

#[derive(Clone, Copy)]
enum Action {
    Compute(Id),
    Perform(Effect),
}

/// The actions that the effects need, in order.
pub struct Program {
    nodes: Vec<Node>,
    actions: Vec<Action>,
    uses: Vec<SmallVec<[u32; 4]>>,
}

impl Program {
    /// Each effect comes with the number of nodes that there were before it.
    pub fn new(nodes: Vec<Node>, mut effects: Vec<(usize, Effect)>) -> Self {
        let (mut needed, mut actions) = (vec![false; nodes.len()], Vec::new());
        for (id, node) in nodes.iter().enumerate().rev() {
            while let Some((_, effect)) = effects.pop_if(|(after, _)| *after > id) {
                let (Effect::Store { value, .. } | Effect::Collect { value, .. }) = effect;
                needed[value] = true;
                actions.push(Action::Perform(effect));
            }
            if let (true, Node::Apply { args, .. }) = (needed[id], node) {
                args.iter().flatten().for_each(|&arg| needed[arg] = true);
                actions.push(Action::Compute(id));
            }
        }
        actions.reverse();
        let mut program = Self { uses: vec![SmallVec::new(); nodes.len()], nodes, actions };
        for index in (0..program.actions.len()).rev() {
            for value in program.inputs(program.actions[index]) {
                program.uses[value].push(index as u32);
            }
        }
        program
    }

    fn inputs(&self, action: Action) -> SmallVec<[Id; 3]> {
        match action {
            Action::Perform(Effect::Store { value, .. } | Effect::Collect { value, .. }) => {
                [value][..].into()
            }
            Action::Compute(id) => match self.nodes[id] {
                Node::Apply { args, .. } => args.into_iter().flatten().collect(),
                _ => SmallVec::new(),
            },
        }
    }

    pub fn len(&self) -> usize {
        self.actions.len()
    }

    /// The nodes that are used and not computed.
    pub fn sources(&self) -> impl Iterator<Item = Node> {
        let used = self.nodes.iter().zip(&self.uses).filter(|(_, uses)| !uses.is_empty());
        used.map(|(&node, _)| node).filter(|node| !matches!(node, Node::Apply { .. }))
    }
}

/// The lane masks at the start of the stack, eight bytes each.
#[derive(Default)]
pub struct Masks(Vec<Option<[Word; 2]>>);

impl Masks {
    pub fn reserve(&mut self) -> u32 {
        self.0.push(None);
        8 * (self.0.len() as u32 - 1)
    }

    pub fn place(&mut self, words: [Word; 2]) -> u32 {
        self.0.push(Some(words));
        self.find(words)
    }

    fn find(&self, words: [Word; 2]) -> u32 {
        8 * self.0.iter().position(|&mask| mask == Some(words)).expect("it has been placed") as u32
    }

    fn end(&self) -> u32 {
        (8 * self.0.len() as u32).next_multiple_of(64)
    }
}

/// The first lane of a group.
#[derive(Clone, Copy)]
pub enum Group {
    At(u32),
    From(Register),
}

impl Group {
    fn of_plane(self, base: Register, offset: u32) -> Operand {
        match self {
            Self::At(lane) => at(base, offset + 4 * lane),
            Self::From(lane) => indexed(base, lane, 4, offset),
        }
    }
}

/// Puts a group's part of a lane mask in EAX.
pub fn group_bits(asm: &mut Assembler, mask: Operand, group: Group, width: Width) {
    match group {
        Group::At(lane) => emit!(asm, VEX_Rorx_r64_rm64_imm8, RAX, mask, lane as i32),
        Group::From(lane) => emit!(asm, VEX_Shrx_r64_rm64_r64, RAX, mask, lane),
    }
    match width {
        Width::Avx2 => emit!(asm, Movzx_r32_rm8, EAX, AL),
        Width::Avx512 => emit!(asm, Movzx_r32_rm16, EAX, AX),
    }
}

/// Points RCX at a table with a byte for each bit of each byte.
pub fn load_spread_table(asm: &mut Assembler) {
    static SPREAD: [[i8; 8]; 256] = {
        let (mut table, mut entry) = ([[0; 8]; 256], 0);
        while entry < 256 * 8 {
            table[entry / 8][entry % 8] = -(((entry / 8) >> (entry % 8)) as i8 & 1);
            entry += 1;
        }
        table
    };
    asm.load_address(RCX, SPREAD.as_ptr().expose_provenance());
}

/// Where a value can be had when it is in no register.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    Nowhere,
    /// Its node says how to get it.
    Source,
    Plane(u32),
    Spill(u32),
}

pub struct Body<'a> {
    asm: &'a mut Assembler,
    program: &'a Program,
    masks: &'a Masks,
    width: Width,
    group: Group,
    registers: Registers,
    homes: Vec<Home>,
    free_spills: Vec<u32>,
    stack_end: u32,
}

impl<'a> Body<'a> {
    pub fn new(
        asm: &'a mut Assembler,
        program: &'a Program,
        masks: &'a Masks,
        width: Width,
        group: Group,
    ) -> Self {
        let home = |node: &Node| match *node {
            Node::Apply { .. } => Home::Nowhere,
            Node::Plane(offset) => Home::Plane(offset),
            _ => Home::Source,
        };
        let registers = Registers::new(2 * width.lanes() as usize, program.uses.clone());
        let homes = program.nodes.iter().map(home).collect();
        Self {
            asm,
            program,
            masks,
            width,
            group,
            registers,
            homes,
            free_spills: Vec::new(),
            stack_end: masks.end(),
        }
    }

    pub fn run(mut self) {
        for &action in &self.program.actions {
            match action {
                Action::Compute(id) => self.compute(id),
                Action::Perform(Effect::Store { value, offset }) => self.store(value, offset),
                Action::Perform(Effect::Collect { value, sum }) => self.collect(value, sum),
            }
        }
    }

    fn name(&self, register: usize) -> Register {
        (if self.width == Width::Avx2 { Register::YMM0 } else { Register::ZMM0 }) + register as u32
    }

    fn half_of(&self, register: Register) -> Register {
        let first = if self.width == Width::Avx2 { Register::XMM0 } else { Register::YMM0 };
        first + (register as u32 - self.name(0) as u32)
    }

    fn assemble(&mut self, instruction: Vector, operands: &[Operand]) {
        self.asm.instruction(instruction.code(self.width), operands);
    }

    /// An empty register, made by spilling a value that is not one of `kept` if need be.
    fn take_register(&mut self, kept: &[Id]) -> usize {
        let (register, evicted) = self.registers.take(kept);
        if let Some(value) = evicted.filter(|&value| self.homes[value] == Home::Nowhere) {
            let spill = self.free_spills.pop().unwrap_or_else(|| {
                self.stack_end += 4 * self.width.lanes();
                self.stack_end - 4 * self.width.lanes()
            });
            assert!(self.stack_end <= RANGES, "a segment's length bounds its spills");
            self.assemble(Vector::Store, &[stack(spill), self.name(register).into()]);
            self.homes[value] = Home::Spill(spill);
        }
        register
    }

    /// A value's home, if an instruction can take that as an operand.
    fn in_memory(&mut self, value: Id) -> Option<Operand> {
        match (self.homes[value], self.program.nodes[value]) {
            (Home::Plane(offset), _) => Some(self.group.of_plane(FRAME, offset)),
            (Home::Spill(offset), _) => Some(stack(offset)),
            (Home::Source, Node::Constant(pattern)) => Some(self.asm.constant(pattern)),
            _ => None,
        }
    }

    /// Copies a value into a register that is not its own.
    fn fetch(&mut self, to: Register, value: Id) {
        let held = self.registers.place(value).map(|register| self.name(register).into());
        if let Some(operand) = held.or_else(|| self.in_memory(value)) {
            return self.assemble(Vector::Load, &[to.into(), operand]);
        }
        match self.program.nodes[value] {
            Node::Broadcast(offset) => self.assemble(Vector::Broadcast, &[to.into(), at(FRAME, offset)]),
            Node::Table(address) => {
                self.asm.load_address(RAX, address);
                self.assemble(Vector::Load, &[to.into(), self.group.of_plane(RAX, 0)]);
            }
            Node::Mask(words) => self.spread(to, stack(self.masks.find(words))),
            Node::Active => self.spread(to, ACTIVE.into()),
            node => unreachable!("{node:?} has been lost"),
        }
    }

    fn spread(&mut self, to: Register, mask: Operand) {
        group_bits(self.asm, mask, self.group, self.width);
        if self.width == Width::Avx2 {
            emit!(self.asm, VEX_Vpmovsxbd_ymm_xmmm64, to, indexed(RCX, RAX, 8, 0));
        } else {
            emit!(self.asm, VEX_Kmovw_kr_r32, K1, EAX);
            emit!(self.asm, EVEX_Vpmovm2d_zmm_kr, to, K1);
        }
    }

    fn in_register(&mut self, value: Id, kept: &[Id]) -> Register {
        if let Some(register) = self.registers.place(value) {
            return self.name(register);
        }
        let register = self.take_register(kept);
        self.fetch(self.name(register), value);
        self.registers.put(value, register);
        self.name(register)
    }

    /// Leaves a value in memory unless a register is free and it will be wanted again.
    fn anywhere(&mut self, value: Id, kept: &[Id]) -> Operand {
        let is_worth_loading = self.registers.uses_left(value) > 1 && self.registers.has_free();
        let stays = self.registers.place(value).is_none() && !is_worth_loading;
        stays.then(|| self.in_memory(value)).flatten().unwrap_or_else(|| self.in_register(value, kept).into())
    }

    fn finish_uses(&mut self, values: &[Id]) {
        for &value in values {
            if let (true, Home::Spill(spill)) = (self.registers.finish_use(value), self.homes[value]) {
                self.free_spills.push(spill);
            }
        }
    }

    /// The register for a result, which may be that of an operand that is not needed again.
    fn result(&mut self, id: Id, args: &[Id]) -> Register {
        let dies = |&arg: &Id| self.is_last_use(arg, args) && self.registers.place(arg).is_some();
        // A spill must not take the place of an operand that has yet to be read.
        let spare = (!args.iter().any(dies)).then(|| self.take_register(args));
        self.finish_uses(args);
        let register = spare.unwrap_or_else(|| self.take_register(args));
        self.registers.put(id, register);
        self.name(register)
    }

    fn is_last_use(&self, value: Id, args: &[Id]) -> bool {
        self.registers.uses_left(value) == args.iter().filter(|&&arg| arg == value).count()
    }

    fn compute(&mut self, id: Id) {
        let Node::Apply { instruction, immediate, .. } = self.program.nodes[id] else { unreachable!() };
        let (mut args, immediate) = (self.program.inputs(Action::Compute(id)), i32::from(immediate).into());
        match instruction.form() {
            Form::MultiplyAdd => return self.multiply_add(id, instruction, &args),
            Form::Commutative if self.registers.place(args[0]).is_none() => args.swap(0, 1),
            _ => {}
        }
        let first = self.in_register(args[0], &args);
        let condition = args.get(2).map(|&arg| self.in_register(arg, &args));
        let second = args.get(1).map_or(immediate, |&arg| self.anywhere(arg, &args));
        let to = self.result(id, &args);
        let operands = [to.into(), first.into(), second, condition.map_or(immediate, Operand::from)];
        match (instruction.form(), self.width) {
            (Form::Unary, _) => self.assemble(instruction, &operands[..2]),
            (Form::Shuffle | Form::Blend | Form::Compare { floats: true, .. }, Width::Avx2)
            | (Form::Shuffle, _) => self.assemble(instruction, &operands),
            (Form::Blend, _) => {
                emit!(self.asm, EVEX_Vpmovd2m_kr_zmm, K1, operands[3]);
                self.asm.masked(instruction.code(self.width), K1, &operands[..3]);
            }
            (Form::Compare { floats, wide }, Width::Avx512) => {
                self.assemble(
                    instruction,
                    &[K1.into(), first.into(), second, immediate][..3 + usize::from(floats)],
                );
                match wide {
                    true => emit!(self.asm, EVEX_Vpmovm2q_zmm_kr, to, K1),
                    false => emit!(self.asm, EVEX_Vpmovm2d_zmm_kr, to, K1),
                }
            }
            (Form::Widen, _) => {
                self.pack_halves(to, first);
                self.assemble(instruction, &[to.into(), self.half_of(to).into()]);
            }
            (Form::Narrow, width) => {
                let half = self.half_of(to);
                self.assemble(instruction, &[half.into(), first.into(), immediate]);
                match width {
                    Width::Avx2 => emit!(self.asm, VEX_Vpmovzxwd_ymm_xmmm128, to, half),
                    Width::Avx512 => emit!(self.asm, EVEX_Vpmovzxwd_zmm_k1z_ymmm256, to, half),
                }
            }
            _ => self.assemble(instruction, &operands[..3]),
        }
    }

    /// Puts the low 16 bits of each lane side by side in the low half of `to`.
    fn pack_halves(&mut self, to: Register, from: Register) {
        if self.width == Width::Avx512 {
            return emit!(self.asm, EVEX_Vpmovdw_ymmm256_k1z_zmm, self.half_of(to), from);
        }
        let low_halves = self.asm.constant([0x0504_0100, 0x0d0c_0908, 0, 0]);
        emit!(self.asm, VEX_Vpshufb_ymm_ymm_ymmm256, to, from, low_halves);
        emit!(self.asm, VEX_Vpermq_ymm_ymmm256_imm8, to, to, 0b1000);
    }

    fn multiply_add(&mut self, id: Id, instruction: Vector, args: &[Id]) {
        let dies =
            |&arg: &usize| self.is_last_use(args[arg], args) && self.registers.place(args[arg]).is_some();
        let dying = [2, 0, 1].into_iter().find(dies);
        let overwritten = dying.unwrap_or(2);
        // Each encoding multiplies in the order `a * b`, which decides between two NaNs.
        let [in_register, anywhere] = [[2, 1], [0, 2], [0, 1]][overwritten].map(|arg| args[arg]);
        let (second, third) = (self.in_register(in_register, args), self.anywhere(anywhere, args));
        let register = dying.and_then(|arg| self.registers.place(args[arg])).unwrap_or_else(|| {
            let register = self.take_register(args);
            self.fetch(self.name(register), args[overwritten]);
            register
        });
        self.finish_uses(args);
        self.registers.put(id, register);
        self.assemble(
            instruction.overwriting()[overwritten],
            &[self.name(register).into(), second.into(), third],
        );
    }

    fn store(&mut self, value: Id, offset: u32) {
        let from = self.in_register(value, &[]);
        for other in 0..self.homes.len() {
            if self.homes[other] == Home::Plane(offset) && self.registers.uses_left(other) > 0 {
                self.in_register(other, &[value]);
                self.homes[other] = Home::Nowhere;
            }
        }
        self.assemble(Vector::Store, &[self.group.of_plane(FRAME, offset), from.into()]);
        if self.homes[value] == Home::Nowhere {
            self.homes[value] = Home::Plane(offset);
        }
        self.finish_uses(&[value]);
    }

    fn collect(&mut self, value: Id, sum: Operand) {
        let condition = self.in_register(value, &[]);
        if self.width == Width::Avx2 {
            emit!(self.asm, VEX_Vmovmskps_r32_ymm, EAX, condition);
        } else {
            emit!(self.asm, EVEX_Vpmovd2m_kr_zmm, K1, condition);
            emit!(self.asm, VEX_Kmovw_r32_kr, EAX, K1);
        }
        emit!(self.asm, Or_rm64_r64, sum, RAX);
        self.finish_uses(&[value]);
    }
}
