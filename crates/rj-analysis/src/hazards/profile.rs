//! What the hazard rules need to know about an instruction.

use rj_isa::{Feature, Field, Format, Instruction, Location, Role, Special, Variant};
use rj_lane::ir::{Register, Scalar};
use smallvec::SmallVec;

use super::masks::Parts;
use super::{matrix, rdna};
use crate::Effects;
use crate::effects::{Flow, MemoryKind, MemorySpace, RegisterUse};
use crate::waits::Counter;

bitflags::bitflags! {
    /// The groups that an instruction belongs to. "SGPR" includes VCC, and "scalar" EXEC and M0 as well.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Class: u64 {
        const SALU = 1 << 0;
        const SMEM = 1 << 1;
        const VALU = 1 << 2;
        const DS = 1 << 3;
        /// Buffer and image instructions.
        const BUFFER = 1 << 4;
        /// Global and scratch instructions.
        const GLOBAL = 1 << 5;
        const FLAT = 1 << 6;
        const NOT_SMEM = 1 << 7;
        const NOT_NOP = 1 << 8;
        const NOT_VMEM = 1 << 9;

        const VALU_BUT_NOP = 1 << 10;
        const VALU_WRITES_VECTOR = 1 << 11;
        const VALU_WRITES_SCALAR = 1 << 12;
        const VALU_WRITES_EXEC = 1 << 13;
        const LOADS_VECTOR = 1 << 14;
        const TRANSCENDENTAL = 1 << 15;
        const DOT = 1 << 16;
        const MFMA = 1 << 17;
        const DOUBLE_MFMA = 1 << 18;
        const WMMA = 1 << 19;
        const ACC_READ = 1 << 20;
        const ACC_WRITE = 1 << 21;
        const DPP = 1 << 22;
        const PERMLANE = 1 << 23;
        const READ_LANE = 1 << 24;
        const WRITE_LANE = 1 << 25;
        const DIV_FMAS = 1 << 26;
        /// A select, or arithmetic with a carry.
        const TAKES_MASK = 1 << 27;
        const DOUBLE_FMA = 1 << 28;
        /// Its result is moved into a part of a register.
        const SHIFTS_RESULT = 1 << 29;

        const SALU_WRITES_SCALAR = 1 << 30;
        const SALU_READS_SGPR = 1 << 31;
        const SALU_READS_VCC = 1 << 32;
        /// Any but those that only wait or steer.
        const SALU_COMPUTES = 1 << 33;
        const SALU_READS_EXEC = 1 << 34;
        const WRITES_VCC = 1 << 35;
        const NEEDS_M0_EARLY = 1 << 36;
        const SETREG = 1 << 37;
        const GETREG = 1 << 38;
        const FREES_VGPRS = 1 << 39;
        const DENORM_MODE = 1 << 40;
        const BRANCH = 1 << 41;
        const READS_SCRATCH_BASE = 1 << 42;

        /// It sends more than two dwords of data, and reads them late.
        const WIDE_STORE = 1 << 43;
        const FLOAT_ATOMIC = 1 << 44;
        const LONG_IMAGE = 1 << 45;

        const WAITS = 1 << 46;
        /// After it, earlier accesses are taken not to be replayed.
        const ENDS_REPLAY = 1 << 47;
        const DRAINS_ALL = 1 << 48;
        const DRAINS_SCALAR_LOADS = 1 << 49;
        const DRAINS_LOADS = 1 << 50;
        const DRAINS_STORES = 1 << 51;
        /// These five wait for one of the dependency counters to be zero.
        const VA_VDST = 1 << 52;
        const VA_SDST = 1 << 53;
        const VA_VCC = 1 << 54;
        const VM_VSRC = 1 << 55;
        const SA_SDST = 1 << 56;

        /// An MFMA that runs in the matrix core. From CDNA3 on, those with 32-bit factors do not.
        const XDL = 1 << 57;

        const VMEM = Self::BUFFER.bits() | Self::GLOBAL.bits() | Self::FLAT.bits();
        const MEMORY = Self::VMEM.bits() | Self::DS.bits();
    }
}

/// The message's number from gfx11 on.
const DEALLOCATE_VGPRS: i32 = 3;

/// Each dependency counter's bits in the immediate of `s_wait_alu`.
pub const DEPENDENCY_COUNTERS: [(Class, i32); 5] = [
    (Class::VA_VDST, 0xf000),
    (Class::VA_SDST, 0xe00),
    (Class::VM_VSRC, 0x1c),
    (Class::VA_VCC, 2),
    (Class::SA_SDST, 1),
];

/// Consecutive registers of one operand.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub first: Register,
    /// Their numbers, with the vector registers after the scalar ones.
    start: u16,
    end: u16,
    pub role: Option<Role>,
    pub is_write: bool,
    pub is_accumulation: bool,
}

impl Span {
    pub fn is_vector(&self) -> bool {
        matches!(self.first, Register::Vector(_))
    }

    fn holds(&self, scalar: Scalar) -> bool {
        (self.start..self.end).contains(&(scalar.index() as u16))
    }

    pub fn is_exec(&self) -> bool {
        self.holds(Scalar::EXEC_LO) || self.holds(Scalar::EXEC_HI)
    }

    pub fn is_vcc(&self) -> bool {
        self.holds(Scalar::VCC_LO) || self.holds(Scalar::VCC_HI)
    }

    pub fn is_m0(&self) -> bool {
        self.holds(Scalar::M0)
    }

    /// Its SGPRs, VCC and trap temporaries, as a bit for each.
    pub fn sgprs(&self) -> u128 {
        let below = |index: u16| 1 << index.min(Scalar::M0.index() as u16);
        below(self.end) - below(self.start)
    }

    /// The first register that both have.
    pub fn overlap(&self, other: &Self) -> Option<Register> {
        (self.start < other.end && other.start < self.end).then(|| self.first.max(other.first))
    }

    pub fn coincides(&self, other: &Self) -> bool {
        (self.start, self.end) == (other.start, other.end)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub class: Class,
    /// SCC and MODE have no hazards, and are left out.
    pub spans: SmallVec<[Span; 6]>,
    pub parts: Parts,
    pub may_mark: bool,
    pub passes: u8,
}

impl Profile {
    pub fn is_lane_mask(&self, span: &Span) -> bool {
        let is_in_place = span
            .role
            .map_or(span.is_vcc(), |role| role == Role::Src2 && !self.class.contains(Class::DIV_FMAS));
        self.class.contains(Class::TAKES_MASK) && !span.is_write && is_in_place
    }

    pub fn of(effects: &Effects) -> Self {
        let instruction = &effects.instruction;
        let spans = spans(instruction, &effects.reads, &effects.writes);
        let mut class = match instruction.format() {
            Format::Sop1 | Format::Sop2 | Format::Sopk | Format::Sopc | Format::Sopp => {
                scalar_class(effects, &spans)
            }
            Format::Smem => Class::SMEM,
            Format::Ds => memory_class(effects, Class::DS),
            Format::Flat => memory_class(effects, Class::FLAT),
            Format::Global | Format::Scratch => memory_class(effects, Class::GLOBAL),
            Format::Buffer | Format::TypedBuffer | Format::Image => memory_class(effects, Class::BUFFER),
            Format::Export | Format::LdsDirect => Class::empty(),
            _ => vector_class(instruction, &spans),
        };
        class.set(Class::NOT_SMEM, !class.contains(Class::SMEM));
        class.set(Class::NOT_NOP, instruction.name() != "s_nop");
        class.set(Class::NOT_VMEM, !class.intersects(Class::VMEM));
        class.set(Class::WRITES_VCC, spans.iter().any(|span| span.is_write && span.is_vcc()));
        class.set(Class::READS_SCRATCH_BASE, scratch_base_read(instruction).is_some());
        let repeats =
            if instruction.name() == "s_nop" { instruction.field(Field::Simm16).unwrap_or(0) } else { 0 };
        let may_mark = rdna::may_mark(instruction, class, &spans);
        Self {
            class,
            spans,
            parts: Parts::of(class, 1 + (repeats & 15) as u8),
            may_mark,
            passes: matrix::count_passes(effects, class),
        }
    }

    /// That of another instruction of the same shape.
    pub fn with_registers(
        &self,
        instruction: &Instruction,
        reads: &[RegisterUse],
        writes: &[RegisterUse],
    ) -> Self {
        Self { spans: spans(instruction, reads, writes), ..*self }
    }
}

fn spans(instruction: &Instruction, reads: &[RegisterUse], writes: &[RegisterUse]) -> SmallVec<[Span; 6]> {
    let mut spans = SmallVec::new();
    add_spans(&mut spans, instruction, writes, true);
    add_spans(&mut spans, instruction, reads, false);
    spans
}

fn add_spans(
    spans: &mut SmallVec<[Span; 6]>,
    instruction: &Instruction,
    uses: &[RegisterUse],
    is_write: bool,
) {
    for used in uses {
        let number = match used.register {
            Register::Scalar(Scalar::SCC | Scalar::MODE) => continue,
            Register::Scalar(scalar) => scalar.index() as u16,
            Register::Vector(index) => Scalar::COUNT as u16 + index,
        };
        let continued =
            |span: &&mut Span| (span.end, span.role, span.is_write) == (number, used.role, is_write);
        if let Some(span) = spans.iter_mut().rev().find(continued) {
            span.end += 1;
            continue;
        }
        let location =
            || used.role.and_then(|role| instruction.operand(role)).map(|operand| operand.location);
        let is_accumulation =
            instruction.target().has(Feature::AccVgprs) && matches!(location(), Some(Location::Agpr(_)));
        spans.push(Span {
            first: used.register,
            start: number,
            end: number + 1,
            role: used.role,
            is_write,
            is_accumulation,
        });
    }
}

/// The SGPR that shares its forwarding path with the half of `src_flat_scratch_base` that is read.
pub fn scratch_base_read(instruction: &Instruction) -> Option<Scalar> {
    instruction.operands().find_map(|(_, operand)| match operand.location {
        Location::Special(Special::FlatScratchBaseLo) => Some(Scalar::sgpr(102)),
        Location::Special(Special::FlatScratchBaseHi) => Some(Scalar::sgpr(103)),
        _ => None,
    })
}

fn classes<const N: usize>(conditions: [(Class, bool); N]) -> Class {
    conditions.into_iter().filter(|condition| condition.1).map(|condition| condition.0).collect()
}

fn scalar_class(effects: &Effects, spans: &[Span]) -> Class {
    let instruction = &effects.instruction;
    let (name, immediate) = (instruction.name(), instruction.field(Field::Simm16).unwrap_or(0));
    let reads = |test: fn(&Span) -> bool| spans.iter().any(|span| !span.is_write && test(span));
    let waits = name.starts_with("s_wait");
    let is_dependency_wait = matches!(name, "s_wait_alu" | "s_waitcnt_depctr");
    let steers = instruction.format() == Format::Sopp || waits || matches!(name, "s_setvskip" | "s_version");
    let is_awaited = |counter| effects.wait.get(counter).is_some();
    let ends_replay =
        ["s_wait_xcnt", "s_barrier", "s_sendmsg", "s_set_vgpr_msb", "s_getreg", "s_setreg", "s_trap"]
            .iter()
            .any(|start| name.starts_with(start));
    let uses_m0 = ["s_movrel", "s_sendmsg", "s_ttracedata"].iter().any(|start| name.starts_with(start));
    classes(DEPENDENCY_COUNTERS.map(|(class, bits)| (class, is_dependency_wait && immediate & bits == 0)))
        | classes([
            (Class::SALU, true),
            // A call's return address needs no care.
            (
                Class::SALU_WRITES_SCALAR,
                spans.iter().any(|span| span.is_write) && !matches!(effects.flow, Flow::Call(_)),
            ),
            (Class::SALU_READS_SGPR, reads(|span| span.sgprs() != 0 && !span.is_vcc())),
            (Class::SALU_READS_VCC, reads(Span::is_vcc)),
            (Class::SALU_READS_EXEC, reads(Span::is_exec)),
            (Class::SALU_COMPUTES, !steers),
            (Class::NEEDS_M0_EARLY, uses_m0),
            (Class::SETREG, name.starts_with("s_setreg")),
            (Class::GETREG, name == "s_getreg_b32"),
            (Class::FREES_VGPRS, name == "s_sendmsg" && immediate == DEALLOCATE_VGPRS),
            (Class::DENORM_MODE, name == "s_denorm_mode"),
            (Class::BRANCH, matches!(effects.flow, Flow::Jump(_) | Flow::Branch(_))),
            (Class::WAITS, waits),
            (
                Class::ENDS_REPLAY,
                ends_replay
                    || effects.flow != Flow::Next
                    || is_awaited(Counter::Load)
                    || is_awaited(Counter::Km),
            ),
            (Class::DRAINS_ALL, name == "s_waitcnt" && immediate == 0),
            (Class::DRAINS_SCALAR_LOADS, effects.wait.get(Counter::Ds) == Some(0)),
            (Class::DRAINS_LOADS, effects.wait.get(Counter::Load) == Some(0)),
            (Class::DRAINS_STORES, effects.wait.get(Counter::Store) == Some(0)),
        ])
}

fn memory_class(effects: &Effects, unit: Class) -> Class {
    let instruction = &effects.instruction;
    let (name, is_ds, is_image) =
        (instruction.name(), unit == Class::DS, instruction.format() == Format::Image);
    let has_offset_register = effects.reads.iter().any(|read| read.role == Some(Role::ScalarOffset));
    let is_wide = instruction.operand(Role::Data0).is_some_and(|data| data.dwords > 2);
    let is_copy = !is_ds && effects.memory.iter().any(|used| used.space == MemorySpace::Lds);
    let is_atomic = effects.memory.iter().any(|used| used.kind == MemoryKind::Atomic);
    let is_float = ["fmin", "fmax", "fcmpswap"].iter().any(|operation| name.contains(operation));
    classes([
        (unit, true),
        (Class::LOADS_VECTOR, !effects.writes.is_empty()),
        (Class::WIDE_STORE, is_wide && !is_ds && !is_image && !has_offset_register),
        (
            Class::NEEDS_M0_EARLY,
            is_copy || is_ds && (name.contains("addtid") || instruction.field(Field::Gds) == Some(1)),
        ),
        (Class::FLOAT_ATOMIC, is_atomic && is_float),
        (Class::LONG_IMAGE, is_image && instruction.size() >= 16),
    ])
}

fn vector_class(instruction: &Instruction, spans: &[Span]) -> Class {
    let name = instruction.name();
    let field = |field| instruction.field(field).unwrap_or(0);
    let writes = |test: fn(&Span) -> bool| spans.iter().any(|span| span.is_write && test(span));
    let operation = name.split('_').skip(1).find(|word| *word != "s").unwrap_or_default();
    let is_mfma = matches!(operation, "mfma" | "smfmac");
    let is_vop3p = instruction.format() == Format::Vop3p;
    let packs_small_floats = |formats: &[&str]| {
        let result =
            name.split('_').find(|word| word.starts_with(['f', 'b']) && word.ends_with(char::is_numeric));
        operation == "cvt" && result.is_some_and(|result| formats.contains(&result))
    };
    let shifts_result = instruction.field(Field::DstSel).is_some_and(|selector| selector != 6)
        || !is_vop3p && field(Field::OpSel) & 8 != 0
        || packs_small_floats(&["fp8", "bf8"]) && field(Field::OpSel) & 4 != 0
        || packs_small_floats(&["fp4"]);
    classes([
        (Class::VALU, true),
        (Class::VALU_BUT_NOP, name != "v_nop"),
        (Class::VALU_WRITES_VECTOR, writes(Span::is_vector) && !is_mfma),
        (Class::VALU_WRITES_SCALAR, writes(|span| !span.is_vector())),
        (Class::VALU_WRITES_EXEC, writes(Span::is_exec)),
        (
            Class::TRANSCENDENTAL,
            matches!(operation, "exp" | "log" | "rcp" | "rsq" | "sqrt" | "sin" | "cos" | "tanh"),
        ),
        (Class::DOT, operation.starts_with("dot")),
        (Class::MFMA, is_mfma),
        (Class::DOUBLE_MFMA, name.starts_with("v_mfma_f64")),
        (Class::XDL, is_mfma && !name.starts_with("v_mfma_f64") && !name.ends_with("_f32")),
        (Class::WMMA, matches!(operation, "wmma" | "swmmac")),
        (Class::ACC_READ, name.starts_with("v_accvgpr_read")),
        (Class::ACC_WRITE, name.starts_with("v_accvgpr_write")),
        (Class::DPP, matches!(instruction.opcode().variant(), Variant::Dpp16 | Variant::Dpp8)),
        (Class::PERMLANE, operation.starts_with("permlane")),
        (Class::READ_LANE, matches!(operation, "readlane" | "readfirstlane")),
        (Class::WRITE_LANE, operation == "writelane"),
        (
            Class::TAKES_MASK,
            matches!(operation, "addc" | "subb" | "subbrev")
                || ["cndmask", "_ci_", "div_fmas"].iter().any(|part| name.contains(part)),
        ),
        (Class::DIV_FMAS, name.starts_with("v_div_fmas")),
        (Class::DOUBLE_FMA, matches!(name, "v_fma_f64" | "v_fmac_f64")),
        (Class::SHIFTS_RESULT, shifts_result),
    ])
}
