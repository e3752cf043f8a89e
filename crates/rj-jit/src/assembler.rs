//! Collects instructions, labels and constants, and fixes the roles of the general registers.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use rustc_hash::FxHashMap;

/// These survive calls. [`crate::Entry::run`] sets the first three.
pub const FRAME: Register = Register::R12;
pub const CONTEXT: Register = Register::R13;
pub const FUEL: Register = Register::R14;
/// EXEC as it was when the block began, unless every lane is active.
pub const ACTIVE: Register = Register::R15;
/// If every lane is active: a bit for each check of addresses that has passed.
pub const PASSED: Register = Register::R15;

/// Code may use this many bytes from 64 above the stack pointer, which is aligned to 64.
pub const STACK_BYTES: u32 = 24 * 1024;
/// The last of them hold the range of offsets for each [`crate::input::Check`].
pub const RANGES: u32 = STACK_BYTES - 32 * 16;

/// The address that code is assembled for. Constants lie below it, so theirs are known at once.
const ORIGIN: u64 = 1 << 30;
const CONSTANT_BYTES: usize = 64;

#[derive(Clone, Copy)]
pub enum Operand {
    Register(Register),
    Memory(MemoryOperand),
    Immediate(i32),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<i32> for Operand {
    fn from(value: i32) -> Self {
        Self::Immediate(value)
    }
}

pub fn at(base: Register, offset: u32) -> Operand {
    Operand::Memory(MemoryOperand::with_base_displ(base, (offset as i32).into()))
}

pub fn indexed(base: Register, index: Register, scale: u32, offset: u32) -> Operand {
    let offset = i64::from(offset as i32);
    Operand::Memory(MemoryOperand::with_base_index_scale_displ_size(base, index, scale, offset, 1))
}

pub fn stack(offset: u32) -> Operand {
    at(Register::RSP, 64 + offset)
}

/// The low half of a 64-bit register.
pub fn low(register: Register) -> Register {
    Register::EAX + (register as u32 - Register::RAX as u32)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(usize);

/// The low four bits of a conditional jump's opcode.
#[derive(Clone, Copy)]
pub enum Condition {
    Below = 0x2,
    AboveOrEqual = 0x3,
    Equal = 0x4,
    NotEqual = 0x5,
    Above = 0x7,
    Sign = 0x8,
    NotSign = 0x9,
    LessOrEqual = 0xe,
}

/// Position-independent code, after its constants.
pub struct Image {
    pub bytes: Vec<u8>,
    /// Where the code starts.
    pub code: usize,
}

pub struct Assembler {
    encoder: Encoder,
    length: usize,
    labels: Vec<Option<usize>>,
    /// The end of each jump, with its target.
    jumps: Vec<(usize, Label)>,
    constants: FxHashMap<[u32; 4], usize>,
}

/// Assembles one instruction: `emit!(assembler, Add_r32_rm32, EAX, operand)`.
macro_rules! emit {
    ($assembler:expr, $code:ident $(, $operand:expr)*) => {{
        let operands = [$($crate::assembler::Operand::from($operand)),*];
        $assembler.instruction(iced_x86::Code::$code, &operands)
    }};
}
pub(crate) use emit;

fn build(code: Code, operands: &[Operand]) -> Result<Instruction, IcedError> {
    use Operand::{Immediate as I, Memory as M, Register as R};
    match *operands {
        [] => Ok(Instruction::with(code)),
        [R(a)] => Instruction::with1(code, a),
        [M(a)] => Instruction::with1(code, a),
        [R(a), R(b)] => Instruction::with2(code, a, b),
        [R(a), M(b)] => Instruction::with2(code, a, b),
        [R(a), I(b)] => Instruction::with2(code, a, b),
        [M(a), R(b)] => Instruction::with2(code, a, b),
        [M(a), I(b)] => Instruction::with2(code, a, b),
        [R(a), R(b), R(c)] => Instruction::with3(code, a, b, c),
        [R(a), R(b), M(c)] => Instruction::with3(code, a, b, c),
        [R(a), R(b), I(c)] => Instruction::with3(code, a, b, c),
        [R(a), M(b), R(c)] => Instruction::with3(code, a, b, c),
        [R(a), M(b), I(c)] => Instruction::with3(code, a, b, c),
        [M(a), R(b), R(c)] => Instruction::with3(code, a, b, c),
        [M(a), R(b), I(c)] => Instruction::with3(code, a, b, c),
        [R(a), R(b), R(c), R(d)] => Instruction::with4(code, a, b, c, d),
        [R(a), R(b), R(c), I(d)] => Instruction::with4(code, a, b, c, d),
        [R(a), R(b), M(c), R(d)] => Instruction::with4(code, a, b, c, d),
        [R(a), R(b), M(c), I(d)] => Instruction::with4(code, a, b, c, d),
        _ => unreachable!("{code:?} has no such form"),
    }
}

impl Assembler {
    pub fn new() -> Self {
        Self {
            encoder: Encoder::new(64),
            length: 0,
            labels: Vec::new(),
            jumps: Vec::new(),
            constants: FxHashMap::default(),
        }
    }

    pub fn position(&self) -> usize {
        self.length
    }

    fn encode(&mut self, code: Code, instruction: Result<Instruction, IcedError>) {
        let encoded = instruction.and_then(|it| self.encoder.encode(&it, ORIGIN + self.length as u64));
        self.length += encoded.unwrap_or_else(|error| panic!("{code:?}: {error}"));
    }

    pub fn instruction(&mut self, code: Code, operands: &[Operand]) {
        self.encode(code, build(code, operands));
    }

    /// An AVX-512 instruction under a mask register.
    pub fn masked(&mut self, code: Code, mask: Register, operands: &[Operand]) {
        let instruction = build(code, operands).map(|mut instruction| {
            instruction.set_op_mask(mask);
            instruction
        });
        self.encode(code, instruction);
    }

    pub fn load_address(&mut self, register: Register, address: usize) {
        let code = Code::Mov_r64_imm64;
        self.encode(code, Instruction::with2(code, register, address as u64));
    }

    /// A whole register's worth of `pattern`, repeated.
    pub fn constant(&mut self, pattern: [u32; 4]) -> Operand {
        let next = self.constants.len();
        let index = *self.constants.entry(pattern).or_insert(next);
        let address = ORIGIN - ((index + 1) * CONSTANT_BYTES) as u64;
        Operand::Memory(MemoryOperand::with_base_displ(Register::RIP, address as i64))
    }

    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = Some(self.length);
    }

    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.encoder.write_u8(byte));
        self.length += bytes.len();
    }

    pub fn jump(&mut self, target: Label) {
        self.write(&[0xe9, 0, 0, 0, 0]);
        self.jumps.push((self.length, target));
    }

    pub fn jump_if(&mut self, condition: Condition, target: Label) {
        self.write(&[0x0f, 0x80 | condition as u8, 0, 0, 0, 0]);
        self.jumps.push((self.length, target));
    }

    pub fn finish(mut self) -> Image {
        let code = self.constants.len() * CONSTANT_BYTES;
        let mut bytes = vec![0; code];
        for (pattern, index) in self.constants {
            let dwords = bytes[code - (index + 1) * CONSTANT_BYTES..][..CONSTANT_BYTES].as_chunks_mut().0;
            dwords.iter_mut().zip(pattern.iter().cycle()).for_each(|(to, dword)| *to = dword.to_le_bytes());
        }
        bytes.append(&mut self.encoder.take_buffer());
        for (end, label) in self.jumps {
            let distance = self.labels[label.0].expect("every label is bound") as i32 - end as i32;
            bytes[code + end - 4..code + end].copy_from_slice(&distance.to_le_bytes());
        }
        Image { bytes, code }
    }
}
