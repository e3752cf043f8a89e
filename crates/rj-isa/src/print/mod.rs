//! Prints an instruction as LLVM does.

mod constant;
mod field;
mod lanes;
mod program_control;

use std::fmt::{self, Display, Formatter, Write};

pub use field::FieldText;
pub(crate) use field::is_legal;

use crate::schema::{FieldUse, Item, OperandUse, Sizes, Style};
use crate::table::Table;
use crate::{Field, Format, Half, Instruction, Location, Operand, Role, Special};

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let printer = Printer { instruction: *self, expression: None };
        if f.width().is_some() { f.pad(&printer.to_string()) } else { printer.fmt(f) }
    }
}

impl Instruction {
    /// The instruction's text with `expression` in place of its branch target or literal.
    pub fn with_expression<'a>(&self, expression: &'a str) -> impl Display + use<'a> {
        Printer { instruction: *self, expression: Some(expression) }
    }
}

struct Printer<'a> {
    instruction: Instruction,
    expression: Option<&'a str>,
}

impl Display for Printer<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(halves) = self.instruction.dual() {
            let [first, second] = halves.map(|instruction| Self { instruction, ..*self });
            return write!(f, "{first} :: {second}");
        }
        let form = self.instruction.row.form;
        write!(f, "{}{}", self.instruction.name(), form.suffix)?;
        self.items(f)?;
        for usage in form.fields.iter().filter(|usage| !usage.layout.is_operand) {
            let text = self.field(usage);
            if text.is_shown() {
                write!(f, " {text}")?;
            }
        }
        Ok(())
    }
}

impl Printer<'_> {
    fn field<'a>(&'a self, usage: &'a FieldUse) -> FieldText<'a> {
        let instruction = &self.instruction;
        let layout = instruction.row.form.layout;
        let spellings = Table::of(layout.target).spellings();
        FieldText { layout, usage, words: &instruction.words, value: instruction.stored(usage), spellings }
    }

    fn items(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (instruction, form) = (&self.instruction, self.instruction.row.form);
        let listed = |role| form.layout.brackets && instruction.operand(role).is_some();
        let last_listed = (1..=u8::MAX).map(Role::ExtraAddress).take_while(|role| listed(*role)).last();
        let mut separator = " ";
        for item in &form.items {
            if matches!(*item, Item::Operand(index) if instruction.size_symbol(&form.operands[index]) == Sizes::OMITTED)
            {
                continue;
            }
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            match *item {
                Item::Text(text) => f.write_str(text)?,
                Item::Field(index) => {
                    let usage = &form.fields[index];
                    match self.expression.filter(|_| usage.layout.style == Style::Branch) {
                        Some(expression) => f.write_str(expression)?,
                        None => self.field(usage).fmt(f)?,
                    }
                    if form.layout.format == Format::Export {
                        separator = " ";
                    }
                }
                Item::Operand(index) => {
                    let usage = &form.operands[index];
                    if usage.role == Role::Address && last_listed.is_some() {
                        f.write_char('[')?;
                    }
                    match instruction.read(usage).flatten() {
                        Some(operand) => self.modified_operand(usage, operand, f)?,
                        None => f.write_str("off")?,
                    }
                    if Some(usage.role) == last_listed {
                        f.write_char(']')?;
                    }
                }
            }
        }
        Ok(())
    }

    fn modified_operand(&self, usage: &OperandUse, operand: Operand, f: &mut Formatter<'_>) -> fmt::Result {
        let source = ["src0", "src1", "src2"].iter().position(|name| *name == usage.slot.name);
        let has = |field: Field| {
            let mut fields = self.instruction.row.form.fields.iter();
            let modifier =
                fields.find(|usage| usage.layout.field == field && usage.layout.style == Style::Source);
            modifier
                .zip(source)
                .is_some_and(|(usage, bit)| (self.instruction.stored(usage) & usage.mask) >> bit & 1 == 1)
        };
        let is_constant = matches!(
            operand.location,
            Location::Integer(_) | Location::Float(_) | Location::Literal(_) | Location::Literal64(_)
        );
        let (open, close) = match (has(Field::Neg), has(Field::Abs)) {
            _ if has(Field::Sext) => ("sext(", ")"),
            // A minus sign would become part of the constant.
            (true, false) if is_constant => ("neg(", ")"),
            (true, false) => ("-", ""),
            (true, true) => ("-|", "|"),
            (false, true) => ("|", "|"),
            (false, false) => ("", ""),
        };
        f.write_str(open)?;
        self.operand(usage, operand, f)?;
        f.write_str(close)
    }

    fn operand(&self, usage: &OperandUse, operand: Operand, f: &mut Formatter<'_>) -> fmt::Result {
        let (file, first) = match (operand.location, self.expression) {
            (Location::Sgpr(index), _) => ("s", index.into()),
            (Location::Ttmp(index), _) => ("ttmp", index.into()),
            (Location::Vgpr(index), _) => ("v", index),
            (Location::Agpr(index), _) => ("a", index),
            (Location::Special(special), _) => return f.write_str(special_name(special, operand.dwords > 1)),
            (Location::Literal(_) | Location::Literal64(_), Some(expression)) => {
                return f.write_str(expression);
            }
            (Location::Integer(value), _) => return write!(f, "{value}"),
            (Location::Float(value), _) => return constant::float(usage, value, f),
            (Location::Literal(value), _) => return constant::literal(usage, value, f),
            (Location::Literal64(value), _) => return constant::literal64(usage, value, f),
        };
        match (operand.dwords, operand.half) {
            (1, None) => write!(f, "{file}{first}"),
            (_, Some(Half::Low)) => write!(f, "{file}{first}.l"),
            (_, Some(Half::High)) => write!(f, "{file}{first}.h"),
            (dwords, None) => write!(f, "{file}[{first}:{}]", first + u16::from(dwords) - 1),
        }
    }
}

fn special_name(special: Special, is_pair: bool) -> &'static str {
    match (special, is_pair) {
        (Special::VccLo, true) => "vcc",
        (Special::VccLo, false) => "vcc_lo",
        (Special::VccHi, _) => "vcc_hi",
        (Special::ExecLo, true) => "exec",
        (Special::ExecLo, false) => "exec_lo",
        (Special::ExecHi, _) => "exec_hi",
        (Special::M0, _) => "m0",
        (Special::Null, _) => "null",
        (Special::FlatScratchLo, true) => "flat_scratch",
        (Special::FlatScratchLo, false) => "flat_scratch_lo",
        (Special::FlatScratchHi, _) => "flat_scratch_hi",
        (Special::XnackMaskLo, true) => "xnack_mask",
        (Special::XnackMaskLo, false) => "xnack_mask_lo",
        (Special::XnackMaskHi, _) => "xnack_mask_hi",
        (Special::SharedBase, _) => "src_shared_base",
        (Special::SharedLimit, _) => "src_shared_limit",
        (Special::PrivateBase, _) => "src_private_base",
        (Special::PrivateLimit, _) => "src_private_limit",
        (Special::FlatScratchBaseLo, _) => "src_flat_scratch_base_lo",
        (Special::FlatScratchBaseHi, _) => "src_flat_scratch_base_hi",
        (Special::PopsExitingWaveId, _) => "src_pops_exiting_wave_id",
        (Special::Vccz, _) => "src_vccz",
        (Special::Execz, _) => "src_execz",
        (Special::Scc, _) => "src_scc",
        (Special::LdsDirect, _) => "src_lds_direct",
    }
}
