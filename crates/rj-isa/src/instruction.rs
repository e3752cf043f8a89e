//! A decoded instruction, and the reading of its operands and fields.

use std::fmt;

use crate::schema::{FieldUse, OperandUse, Returns, Sizes, Style, Words};
use crate::table::Row;
use crate::{Feature, Field, Format, Half, Location, Opcode, Operand, Role, Special, Target, WaveSize, code};

/// One machine instruction. Its `Display` is the text that LLVM prints.
#[derive(Clone, Copy)]
pub struct Instruction {
    pub(crate) row: &'static Row,
    /// The second half of a dual-issue pair.
    pub(crate) second: Option<&'static Row>,
    pub(crate) words: Words,
    pub(crate) length: u8,
    pub(crate) wave: WaveSize,
}

impl Instruction {
    /// LLVM's mnemonic, without `_e32`, `_e64`, `_dpp` or `_sdwa`. A dual-issue pair gives its first half's.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.row.name
    }

    pub fn opcode(&self) -> Opcode {
        Opcode(self.row)
    }

    #[inline]
    pub fn format(&self) -> Format {
        self.row.format
    }

    /// The length in bytes, with any literal. Half of a dual-issue pair gives the pair's.
    #[inline]
    pub fn size(&self) -> usize {
        usize::from(self.length) * 4
    }

    #[inline]
    pub fn target(&self) -> Target {
        self.row.target
    }

    #[inline]
    pub fn wave_size(&self) -> WaveSize {
        self.wave
    }

    /// The machine code, in dwords.
    #[inline]
    pub fn words(&self) -> &[u32] {
        &self.words[..self.length.into()]
    }

    /// The same, with zeros after it.
    #[inline]
    pub fn padded_words(&self) -> &[u32; 5] {
        &self.words
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.words().iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    /// Adds the machine code to `bytes`.
    #[inline]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        // A copy of a fixed size takes no branch.
        let end = bytes.len() + self.size();
        bytes.extend_from_slice(self.words.map(u32::to_le_bytes).as_flattened());
        bytes.truncate(end);
    }

    /// The operand with a role, unless there is none or it is `off`.
    pub fn operand(&self, role: Role) -> Option<Operand> {
        let form = self.row.form;
        if let (Role::Dst, Some(returns)) = (role, form.returns) {
            let data = self.operand(Role::Data0).filter(|_| self.field(Field::Return) == Some(1))?;
            let dwords = if returns == Returns::Half { data.dwords.div_ceil(2) } else { data.dwords };
            return Some(Operand { dwords, ..data });
        }
        self.read(form.operands.iter().find(|usage| usage.role == role)?)?
    }

    /// Every operand that is present.
    pub fn operands(&self) -> impl Iterator<Item = (Role, Operand)> {
        let form = self.row.form;
        let returned = form.returns.and_then(|_| Some((Role::Dst, self.operand(Role::Dst)?)));
        returned
            .into_iter()
            .chain(form.operands.iter().filter_map(|usage| Some((usage.role, self.read(usage)??))))
    }

    /// The value of a field, unless the instruction has no such field.
    pub fn field(&self, field: Field) -> Option<i32> {
        let form = self.row.form;
        if let Some(raw) = form.layout.fields.iter().find(|layout| layout.field == field && layout.raw) {
            // A carry takes the place of `op_sel`.
            let displaced = form.operands.iter().any(|usage| usage.role == Role::CarryOut);
            return (!displaced).then(|| raw.bits.get(&self.words) as i32);
        }
        let usage = form.fields.iter().find(|usage| usage.layout.field == field)?;
        Some(usage.layout.extend(self.stored(usage)))
    }

    /// Every field that the instruction's text can show.
    pub fn fields(&self) -> impl Iterator<Item = (Field, i32)> {
        let fields = self.row.form.fields.iter().map(|usage| usage.layout.field);
        fields.filter_map(|field| Some((field, self.field(field)?)))
    }

    /// The halves of a dual-issue pair.
    pub fn dual(&self) -> Option<[Self; 2]> {
        Some([self.row, self.second?].map(|row| Self { row, second: None, ..*self }))
    }

    /// For a direct branch or call, the distance in bytes from this instruction's start to its target.
    pub fn branch_offset(&self) -> Option<i32> {
        let usage = self.row.form.fields.iter().find(|usage| usage.layout.style == Style::Branch)?;
        Some(4 + 4 * i32::from(self.stored(usage) as i16))
    }

    /// The machine code with some fields cleared, and the operands that `clears` picks, of both halves of a pair.
    /// It is not an instruction, but equal for those that differ in nothing else. Of a literal only the value goes.
    #[inline]
    pub fn words_without(&self, fields: &[Field], mut clears: impl FnMut(Role, Operand) -> bool) -> [u32; 5] {
        let mut words = self.words;
        for row in [self.row].into_iter().chain(self.second) {
            let (half, form) = (Self { row, ..*self }, row.form);
            for usage in &form.operands {
                match half.read(usage).flatten().filter(|&operand| clears(usage.role, operand)) {
                    Some(Operand { location: Location::Literal(_), .. }) => words[form.layout.words] = 0,
                    Some(_) => usage.slot.bits.set(&mut words, 0),
                    None => {}
                }
            }
            for usage in form.fields.iter().filter(|usage| fields.contains(&usage.layout.field)) {
                usage.layout.bits.set(&mut words, 0);
            }
        }
        words
    }

    /// A field's bits, where those that the opcode does not use have their usual values.
    pub(crate) fn stored(&self, usage: &FieldUse) -> u32 {
        let bits = &usage.layout.bits;
        if usage.mask == bits.max() {
            return bits.get(&self.words);
        }
        bits.get(&self.words) & usage.mask | bits.get(&self.row.form.blank(self.row.opcode)) & !usage.mask
    }

    #[inline]
    pub(crate) fn size_symbol(&self, usage: &OperandUse) -> u8 {
        usage.sizes.symbol(usage.slot, self.wave, &self.words)
    }

    /// Gives `None` for an illegal operand, and `Some(None)` for an absent one.
    #[inline]
    pub(crate) fn read(&self, usage: &OperandUse) -> Option<Option<Operand>> {
        let dwords = match self.size_symbol(usage) {
            Sizes::OFF | Sizes::OMITTED => return Some(None),
            digit @ b'1'..=b'9' => digit - b'0',
            digit => char::from(digit).to_digit(36)? as u8,
        };
        let code = usage.slot.bits.get(&self.words);
        // A slot made for a VGPR holds a scalar code if the opcode allows no vector register.
        if code & code::VECTOR != 0 && (usage.classes.vgpr || usage.classes.agpr) {
            self.vector(usage, code, dwords).map(Some)
        } else if code & code::VECTOR == 0 || usage.slot.bits.footprint(code::VECTOR) == [0; 5] {
            Some(Some(Operand { location: self.scalar(usage, code & 0xff, dwords)?, dwords, half: None }))
        } else {
            None
        }
    }

    #[inline]
    fn vector(&self, usage: &OperandUse, code: u32, dwords: u8) -> Option<Operand> {
        let classes = usage.classes;
        let mut index = code as u16 & 0xff;
        let half = classes.half.then(|| {
            let high = match &usage.slot.half {
                Some(bit) => bit.get(&self.words) == 1,
                None => std::mem::replace(&mut index, code as u16 & 0x7f) >= 0x80,
            };
            if high { Half::High } else { Half::Low }
        });
        let accumulation = classes.agpr && (!classes.vgpr || code & code::ACCUMULATION != 0);
        let location = if accumulation { Location::Agpr(index) } else { Location::Vgpr(index) };
        let fits = index + u16::from(dwords) <= 256 || self.target().has(Feature::VgprBanks);
        fits.then_some(Operand { location, dwords, half })
    }

    fn scalar(&self, usage: &OperandUse, code: u32, dwords: u8) -> Option<Location> {
        let (target, classes) = (self.target(), usage.classes);
        let after = |index| self.words.get(self.row.form.layout.words + index).filter(|_| classes.literal);
        if code == code::LITERAL {
            return Some(Location::Literal(*after(0)?));
        }
        if code >= 128 && Some(code) == code::literal64(target) {
            return Some(Location::Literal64(u64::from(*after(1)?) << 32 | u64::from(*after(0)?)));
        }
        let is_written = matches!(usage.role, Role::Dst | Role::CarryOut);
        code::scalar(target, code, dwords).filter(|location| match location {
            Location::Integer(_) | Location::Float(_) => classes.inline,
            Location::Special(Special::LdsDirect) => classes.vgpr,
            _ => classes.scalar && (code < 128 || !is_written),
        })
    }
}

impl PartialEq for Instruction {
    fn eq(&self, other: &Self) -> bool {
        let key = |this: &Self| (this.opcode(), this.second.map(Opcode), this.words, this.wave);
        key(self) == key(other)
    }
}

impl Eq for Instruction {}

impl fmt::Debug for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({} {:08x?})", self.target(), self.words())
    }
}
