//! Compiles operations on uniform values, from words of the frame to words of the frame.

use iced_x86::Register::{AL, EAX, ECX, EDX, ESI, R8, RAX, RCX, RDX, RSI};
use iced_x86::{Code, Register};
use rj_lane::ops::PureOp;

use crate::assembler::{Assembler, FRAME, Operand, at, emit, indexed, low};
use crate::input::{Source, Word};

/// The forms of an instruction with a register or memory, and with an immediate.
type Forms = (Code, Code);
const ADD: Forms = (Code::Add_r32_rm32, Code::Add_rm32_imm32);
const ADC: Forms = (Code::Adc_r32_rm32, Code::Adc_rm32_imm32);
const SUB: Forms = (Code::Sub_r32_rm32, Code::Sub_rm32_imm32);
const SBB: Forms = (Code::Sbb_r32_rm32, Code::Sbb_rm32_imm32);
const AND: Forms = (Code::And_r32_rm32, Code::And_rm32_imm32);
const OR: Forms = (Code::Or_r32_rm32, Code::Or_rm32_imm32);
const XOR: Forms = (Code::Xor_r32_rm32, Code::Xor_rm32_imm32);
const CMP: Forms = (Code::Cmp_r32_rm32, Code::Cmp_rm32_imm32);
const MOV: Forms = (Code::Mov_r32_rm32, Code::Mov_r32_imm32);

fn apply(asm: &mut Assembler, (with_memory, with_immediate): Forms, register: Register, word: Word) {
    match word {
        Word::At(offset) => asm.instruction(with_memory, &[register.into(), at(FRAME, offset)]),
        Word::Constant(value) => asm.instruction(with_immediate, &[register.into(), (value as i32).into()]),
    }
}

pub fn load(asm: &mut Assembler, register: Register, word: Word) {
    apply(asm, MOV, register, word);
}

/// Loads a 64-bit register, and may overwrite R8. One wide load would stall behind two narrow stores.
pub fn load_pair(asm: &mut Assembler, register: Register, [low_half, high_half]: [Word; 2]) {
    load(asm, low(register), low_half);
    if high_half != Word::Constant(0) {
        load(asm, low(R8), high_half);
        emit!(asm, Shl_rm64_imm8, R8, 32);
        emit!(asm, Or_r64_rm64, register, R8);
    }
}

/// Sets the zero flag if both words are zero.
pub fn test(asm: &mut Assembler, words: [Word; 2]) {
    load(asm, EAX, words[0]);
    match words[1] {
        Word::Constant(0) => emit!(asm, Test_rm32_r32, EAX, EAX),
        high => apply(asm, OR, EAX, high),
    }
}

pub fn read_lane(asm: &mut Assembler, plane: Source, lane: Word, lanes: u32, output: u32) {
    let (base, offset) = match plane {
        Source::Plane(offset) => (FRAME, offset),
        Source::Table(address) => {
            asm.load_address(RCX, address);
            (RCX, 0)
        }
        Source::Word(word) => return operation(asm, PureOp::Copy, &[[word; 2]], &[output]),
        Source::Earlier { .. } => unreachable!("this is no segment"),
    };
    let source = match lane {
        Word::Constant(lane) => at(base, offset + 4 * (lane % lanes)),
        Word::At(_) => {
            load(asm, EAX, lane);
            emit!(asm, And_rm32_imm8, EAX, lanes as i32 - 1);
            indexed(base, RAX, 4, offset)
        }
    };
    emit!(asm, Mov_r32_rm32, EAX, source);
    emit!(asm, Mov_rm32_r32, at(FRAME, output), EAX);
}

/// Leaves the low half of the result in EAX, and any high half in EDX.
type Rule = fn(&mut Arguments);

struct Arguments<'a> {
    asm: &'a mut Assembler,
    args: &'a [[Word; 2]],
}

impl Arguments<'_> {
    fn load(&mut self, register: Register, arg: usize) {
        load(self.asm, register, self.args[arg][0]);
    }

    fn binary(&mut self, forms: Forms) {
        self.load(EAX, 0);
        apply(self.asm, forms, EAX, self.args[1][0]);
    }

    fn by_halves(&mut self, low_forms: Forms, high_forms: Forms) {
        self.binary(low_forms);
        load(self.asm, EDX, self.args[0][1]);
        apply(self.asm, high_forms, EDX, self.args[1][1]);
    }

    /// Puts the first argument in EAX and the second in ECX, and assembles an instruction.
    fn in_registers(&mut self, code: Code, operands: &[Register]) {
        self.load(EAX, 0);
        self.load(ECX, 1);
        let operands: Vec<Operand> = operands.iter().map(|&register| register.into()).collect();
        self.asm.instruction(code, &operands);
    }

    fn with_carry(&mut self, forms: Forms) {
        self.load(ECX, 2);
        emit!(self.asm, Neg_rm32, ECX);
        self.binary(forms);
    }

    fn flag(&mut self, set: Code) {
        emit!(self.asm, Mov_r32_imm32, EAX, 0);
        self.asm.instruction(set, &[AL.into()]);
    }

    fn compare(&mut self, set: Code) {
        self.binary(CMP);
        self.flag(set);
    }

    fn equal_pairs(&mut self, set: Code) {
        self.by_halves(XOR, XOR);
        emit!(self.asm, Or_r32_rm32, EAX, EDX);
        self.flag(set);
    }

    fn extreme(&mut self, replace: Code) {
        self.in_registers(Code::Cmp_r32_rm32, &[EAX, ECX]);
        self.asm.instruction(replace, &[EAX.into(), ECX.into()]);
    }

    fn split(&mut self) {
        emit!(self.asm, VEX_Rorx_r64_rm64_imm8, RDX, RAX, 32);
    }

    fn shift_pair(&mut self, code: Code) {
        load_pair(self.asm, RAX, self.args[0]);
        self.load(ECX, 1);
        self.asm.instruction(code, &[RAX.into(), RAX.into(), RCX.into()]);
        self.split();
    }

    fn multiply_add(&mut self, multiply: Code) {
        self.in_registers(multiply, &[ECX]);
        apply(self.asm, ADD, EAX, self.args[2][0]);
        apply(self.asm, ADC, EDX, self.args[2][1]);
    }

    /// The instruction sets the carry flag for zero, which gives all ones here.
    fn count_zeros(&mut self, code: Code) {
        self.load(EAX, 0);
        self.asm.instruction(code, &[EAX.into(), EAX.into()]);
        emit!(self.asm, Sbb_r32_rm32, ECX, ECX);
        emit!(self.asm, Or_r32_rm32, EAX, ECX);
    }
}

fn rule(op: PureOp) -> Option<Rule> {
    use Code::*;
    use PureOp::*;
    Some(match op {
        Copy => |a| a.load(EAX, 0),
        Select => |a| {
            a.load(EAX, 1);
            a.load(EDX, 2);
            a.load(ECX, 0);
            emit!(a.asm, Test_rm32_r32, ECX, ECX);
            emit!(a.asm, Cmove_r32_rm32, EAX, EDX);
        },
        Add => |a| a.binary(ADD),
        Sub => |a| a.binary(SUB),
        And => |a| a.binary(AND),
        Or => |a| a.binary(OR),
        Xor => |a| a.binary(XOR),
        AndNot => |a| a.in_registers(VEX_Andn_r32_r32_rm32, &[EAX, ECX, EAX]),
        AddCarry => |a| a.with_carry(ADC),
        SubBorrow => |a| a.with_carry(SBB),
        Carry => |a| {
            a.with_carry(ADC);
            a.flag(Setb_rm8);
        },
        Borrow => |a| {
            a.with_carry(SBB);
            a.flag(Setb_rm8);
        },
        AddHigh => |a| {
            a.load(ECX, 2);
            apply(a.asm, ADD, ECX, a.args[3][0]);
            a.binary(ADC);
        },
        Mul => |a| a.in_registers(Imul_r32_rm32, &[EAX, ECX]),
        MulHighU => |a| {
            a.in_registers(Mul_rm32, &[ECX]);
            emit!(a.asm, Mov_r32_rm32, EAX, EDX);
        },
        MulHighS => |a| {
            a.in_registers(Imul_rm32, &[ECX]);
            emit!(a.asm, Mov_r32_rm32, EAX, EDX);
        },
        Shl => |a| a.in_registers(VEX_Shlx_r32_rm32_r32, &[EAX, EAX, ECX]),
        Shr => |a| a.in_registers(VEX_Shrx_r32_rm32_r32, &[EAX, EAX, ECX]),
        Sar => |a| a.in_registers(VEX_Sarx_r32_rm32_r32, &[EAX, EAX, ECX]),
        Funnel => |a| {
            load_pair(a.asm, RAX, [a.args[1][0], a.args[0][0]]);
            a.load(ECX, 2);
            emit!(a.asm, And_rm32_imm8, ECX, 31);
            emit!(a.asm, VEX_Shrx_r64_rm64_r64, RAX, RAX, RCX);
        },
        ExtractU => |a| {
            a.in_registers(VEX_Shrx_r32_rm32_r32, &[EAX, EAX, ECX]);
            a.load(ECX, 2);
            emit!(a.asm, And_rm32_imm8, ECX, 31);
            emit!(a.asm, VEX_Bzhi_r32_rm32_r32, EAX, EAX, ECX);
        },
        PackHalves => |a| {
            a.load(EAX, 0);
            a.load(ECX, 1);
            emit!(a.asm, And_rm32_imm32, EAX, 0xffff);
            emit!(a.asm, Shl_rm32_imm8, ECX, 16);
            emit!(a.asm, Or_r32_rm32, EAX, ECX);
        },
        MinU => |a| a.extreme(Cmova_r32_rm32),
        MinS => |a| a.extreme(Cmovg_r32_rm32),
        MaxU => |a| a.extreme(Cmovb_r32_rm32),
        MaxS => |a| a.extreme(Cmovl_r32_rm32),
        CountOnes => |a| {
            a.load(EAX, 0);
            emit!(a.asm, Popcnt_r32_rm32, EAX, EAX);
        },
        LeadingZeros => |a| a.count_zeros(Lzcnt_r32_rm32),
        TrailingZeros => |a| a.count_zeros(Tzcnt_r32_rm32),
        Eq => |a| a.compare(Sete_rm8),
        Ne => |a| a.compare(Setne_rm8),
        LtU => |a| a.compare(Setb_rm8),
        LtS => |a| a.compare(Setl_rm8),
        LeU => |a| a.compare(Setbe_rm8),
        LeS => |a| a.compare(Setle_rm8),

        Add64 => |a| a.by_halves(ADD, ADC),
        Sub64 => |a| a.by_halves(SUB, SBB),
        And64 => |a| a.by_halves(AND, AND),
        Or64 => |a| a.by_halves(OR, OR),
        Xor64 => |a| a.by_halves(XOR, XOR),
        AndNot64 => |a| {
            a.in_registers(VEX_Andn_r32_r32_rm32, &[EAX, ECX, EAX]);
            load(a.asm, EDX, a.args[0][1]);
            load(a.asm, ESI, a.args[1][1]);
            emit!(a.asm, VEX_Andn_r32_r32_rm32, EDX, ESI, EDX);
        },
        Mul64 => |a| {
            load_pair(a.asm, RAX, a.args[0]);
            load_pair(a.asm, RSI, a.args[1]);
            emit!(a.asm, Imul_r64_rm64, RAX, RSI);
            a.split();
        },
        MulAddWideU => |a| a.multiply_add(Mul_rm32),
        MulAddWideS => |a| a.multiply_add(Imul_rm32),
        Shl64 => |a| a.shift_pair(VEX_Shlx_r64_rm64_r64),
        Shr64 => |a| a.shift_pair(VEX_Shrx_r64_rm64_r64),
        Sar64 => |a| a.shift_pair(VEX_Sarx_r64_rm64_r64),
        Eq64 => |a| a.equal_pairs(Sete_rm8),
        Ne64 => |a| a.equal_pairs(Setne_rm8),
        LtU64 => |a| {
            a.by_halves(SUB, SBB);
            a.flag(Setb_rm8);
        },
        LtS64 => |a| {
            a.by_halves(SUB, SBB);
            a.flag(Setl_rm8);
        },
        _ => return None,
    })
}

/// Whether a [`crate::input::Task::Uniform`] may have this operation.
pub fn compiles_uniform(op: PureOp) -> bool {
    rule(op).is_some()
}

pub fn operation(asm: &mut Assembler, op: PureOp, args: &[[Word; 2]], outputs: &[u32]) {
    rule(op).expect("the caller has asked")(&mut Arguments { asm, args });
    for (&output, register) in outputs.iter().zip([EAX, EDX]) {
        emit!(asm, Mov_rm32_r32, at(FRAME, output), register);
    }
}
