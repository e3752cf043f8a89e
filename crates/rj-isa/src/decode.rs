//! Turns bytes into an instruction.

use crate::print::is_legal;
use crate::schema::Words;
use crate::table::{Row, Table};
use crate::{Field, Instruction, Location, Role, Target, WaveSize};

/// Why bytes are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends in the middle of an instruction")]
    Truncated,
    #[error("{word:#010x} is not a {target} instruction")]
    Unknown { target: Target, word: u32 },
    #[error("{name} has an illegal {role:?} operand")]
    IllegalOperand { name: &'static str, role: Role },
    #[error("{name} has an illegal {field:?} field")]
    IllegalField { name: &'static str, field: Field },
    #[error("{name} does not exist in waves of {} lanes", wave.lanes())]
    WrongWaveSize { name: &'static str, wave: WaveSize },
}

/// Decodes the instruction at the start of `bytes`. Bits that the opcode does not use are ignored.
pub fn decode(target: Target, wave: WaveSize, bytes: &[u8]) -> Result<Instruction, DecodeError> {
    let mut words = Words::default();
    let (dwords, _) = bytes.as_chunks();
    for (word, dword) in words.iter_mut().zip(dwords) {
        *word = u32::from_le_bytes(*dword);
    }
    decode_words(target, wave, words, dwords.len())
}

/// Decodes `words`, of which the first `available` are real.
pub(crate) fn decode_words(
    target: Target,
    wave: WaveSize,
    words: Words,
    available: usize,
) -> Result<Instruction, DecodeError> {
    let table = Table::of(target);
    let unknown = DecodeError::Unknown { target, word: words[0] };
    let row = table.matching(&words).find_map(|(index, _)| table.row(index, &words)).ok_or(unknown)?;
    let layout = row.form.layout;
    if available < layout.words {
        return Err(DecodeError::Truncated);
    }
    let second = layout.partner.and_then(|name| table.layout_index(name));
    let second = second.map(|index| table.row(index, &words).ok_or(unknown)).transpose()?;

    let mut instruction = Instruction { row, second, words, length: 0, wave };
    let mut literal_dwords = check(&instruction, row)?;
    if let Some(second) = second {
        literal_dwords = literal_dwords.max(check(&instruction, second)?);
    }
    let length = layout.words + literal_dwords;
    if available < length {
        return Err(DecodeError::Truncated);
    }
    instruction.length = length as u8;
    instruction.words[length..].fill(0);
    Ok(instruction)
}

/// Checks the operands and fields of one row, and gives the length of its literal.
fn check(whole: &Instruction, row: &'static Row) -> Result<usize, DecodeError> {
    let instruction = Instruction { row, ..*whole };
    let (name, wave) = (row.name, instruction.wave);
    if row.form.wave.is_some_and(|only| only != wave) {
        return Err(DecodeError::WrongWaveSize { name, wave });
    }
    let mut literal_dwords = 0;
    for usage in &row.form.operands {
        let operand =
            instruction.read(usage).ok_or(DecodeError::IllegalOperand { name, role: usage.role })?;
        literal_dwords = literal_dwords.max(match operand.map(|operand| operand.location) {
            Some(Location::Literal(_)) => 1,
            Some(Location::Literal64(_)) => 2,
            _ => 0,
        });
    }
    match row.form.fields.iter().find(|usage| !is_legal(&instruction, usage)) {
        Some(usage) => Err(DecodeError::IllegalField { name, field: usage.layout.field }),
        None => Ok(literal_dwords),
    }
}
