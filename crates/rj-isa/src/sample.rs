//! Makes instances of an opcode from a seed, for tests that sweep the tables.

use crate::decode::decode_words;
use crate::encode::{finish, place};
use crate::schema::{NumberType, OperandUse, Sizes, Style, Words};
use crate::{Format, Half, Instruction, Location, Opcode, Role, Special, WaveSize, code};

/// Enough for the least likely opcode; the sweep in the tests would fail otherwise.
const ATTEMPTS: usize = 500;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: u32) -> u32 {
        (self.next() % u64::from(limit)) as u32
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }
}

impl Opcode {
    /// An instance that decodes, or `None` if the opcode does not exist in this wave size.
    ///
    /// Seed 0 gives the plainest: default fields and separate registers. Other seeds draw operands and fields
    /// at random. A `v_dual_*` opcode comes as a pair, whose other half is a `v_dual_mov_b32`.
    pub fn sample(self, wave: WaveSize, seed: u64) -> Option<Instruction> {
        let salt = self
            .name()
            .bytes()
            .fold(u64::from(self.0.opcode), |salt, byte| salt.rotate_left(7) ^ u64::from(byte));
        let mut sampler = Sampler {
            opcode: self,
            wave,
            random: Random(seed.rotate_left(32) ^ salt),
            plain: seed == 0,
            has_literal: false,
        };
        let attempts = if self.exists_in(wave) { ATTEMPTS } else { 0 };
        let found = (0..attempts).find_map(|_| finish(self.0, wave, sampler.words()?).ok())?;
        decode_words(self.target(), wave, found.words, found.words.len()).ok()
    }
}

struct Sampler {
    opcode: Opcode,
    wave: WaveSize,
    random: Random,
    plain: bool,
    /// The attempt under way has a literal, which another operand could only share.
    has_literal: bool,
}

impl Sampler {
    fn words(&mut self) -> Option<Words> {
        let (row, form) = (self.opcode.0, self.opcode.0.form);
        let mut words = form.blank(row.opcode);
        self.has_literal = false;
        for usage in form.fields.iter().filter(|_| !self.plain) {
            let (bits, style) = (&usage.layout.bits, &usage.layout.style);
            if self.random.one_in(2) || usage.layout.is_operand {
                // Small values are the ones that have names.
                let shift = if *style == Style::Dpp16 || self.random.one_in(2) {
                    0
                } else {
                    self.random.below(bits.width())
                };
                let value = (self.random.next() as u32 & bits.max()) >> shift;
                words = bits.with(&words, value & usage.mask | bits.get(&words) & !usage.mask);
            }
        }
        // Most targets let a vector instruction read only one scalar value.
        let is_scalar_source = |usage: &OperandUse| {
            !(usage.classes.vgpr || usage.classes.agpr || matches!(usage.role, Role::Dst | Role::CarryOut))
        };
        let mut may_be_scalar = !form.operands.iter().any(is_scalar_source);
        let accumulation = !self.plain && self.random.one_in(2);
        for (position, usage) in form.operands.iter().enumerate() {
            let dwords = match usage.sizes.symbol(usage.slot, self.wave, &words) {
                Sizes::OFF | Sizes::OMITTED => continue,
                digit => char::from(digit).to_digit(36)?,
            };
            let classes = usage.classes;
            let half = (classes.half && !self.plain && self.random.one_in(2)).then_some(Half::High);
            let location = if usage.slot.bits.is_constant() {
                match usage.slot.bits.get(&words) {
                    _ if !classes.literal => continue,
                    code::LITERAL => Location::Literal(self.literal(usage)),
                    _ => Location::Literal64(self.random.next()),
                }
            } else if !(classes.vgpr || classes.agpr) {
                self.scalar(usage, position, dwords)
            } else if !self.plain
                && may_be_scalar
                && (classes.scalar || classes.inline)
                && self.random.one_in(3)
            {
                may_be_scalar = false;
                self.scalar(usage, position, dwords)
            } else {
                let index = self.vector_index(usage, position, dwords) as u16;
                if classes.agpr && (accumulation || !classes.vgpr) {
                    Location::Agpr(index)
                } else {
                    Location::Vgpr(index)
                }
            };
            place(row, usage, location, half, &mut words)?;
        }
        Some(words)
    }

    fn vector_index(&mut self, usage: &OperandUse, position: usize, dwords: u32) -> u32 {
        if self.plain {
            let earlier = &self.opcode.0.form.operands[..position];
            let blank = self.opcode.0.form.blank(self.opcode.0.opcode);
            let span = |usage: &OperandUse| {
                char::from(usage.sizes.symbol(usage.slot, self.wave, &blank)).to_digit(36)
            };
            return earlier.iter().filter_map(span).map(|dwords| dwords.next_multiple_of(2)).sum();
        }
        let count = if usage.classes.half && usage.slot.half.is_none() { 128 } else { 256 };
        let index = self.random.below(count - dwords + 1);
        if dwords > 1 { index & !1 } else { index }
    }

    fn scalar(&mut self, usage: &OperandUse, position: usize, dwords: u32) -> Location {
        let classes = usage.classes;
        let alignment = dwords.next_power_of_two().min(4);
        let is_alu = matches!(self.opcode.format(), Format::Vop1 | Format::Vop2 | Format::Vop3);
        match if self.plain { 0 } else { self.random.below(8) } {
            ..6 if let Some(usual) = classes.usual => Location::Special(usual),
            _ if self.plain && is_alu && classes.inline && position > 1 => Location::Integer(1),
            _ if self.plain && classes.scalar => Location::Sgpr(16 * position as u8 % 96),
            1 if classes.scalar => Location::Ttmp((self.random.below(17 - dwords) & !(alignment - 1)) as u8),
            2 if classes.scalar && dwords <= 2 => {
                let specials = [Special::VccLo, Special::ExecLo, Special::VccHi, Special::M0, Special::Null];
                Location::Special(specials[self.random.below(5) as usize])
            }
            // A 16-bit integer operand has no text for a float constant.
            3 if classes.inline && usage.number_type != NumberType::I16 => {
                Location::Float(code::FLOATS[self.random.below(9) as usize])
            }
            4 | 5 if classes.literal && !std::mem::replace(&mut self.has_literal, true) => {
                match code::literal64(self.opcode.target()) {
                    Some(_)
                        if matches!(usage.number_type, NumberType::I64 | NumberType::F64)
                            && self.random.one_in(2) =>
                    {
                        Location::Literal64(self.random.next())
                    }
                    _ => Location::Literal(self.literal(usage)),
                }
            }
            choice if classes.inline && (choice == 6 || !classes.scalar || classes.usual.is_some()) => {
                Location::Integer(self.random.below(81) as i8 - 16)
            }
            _ => {
                let index = self.random.below(code::sgpr_count(self.opcode.target()) - dwords + 1);
                Location::Sgpr((index & !(alignment - 1)) as u8)
            }
        }
    }

    /// A value that fits the operand and has no inline form.
    fn literal(&mut self, usage: &OperandUse) -> u32 {
        let value = self.random.next() as u32 & !0x200 | 0x101;
        match usage.number_type {
            NumberType::I16 | NumberType::F16 | NumberType::Bf16 => value & 0xffff,
            NumberType::I64 => value >> 1,
            _ => value,
        }
    }
}
