//! A decoded instruction.

use std::fmt;

use crate::{Field, Format, Operand, Role, Target, WaveSize};

/// Why bytes are not an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends in the middle of an instruction")]
    Truncated,
    #[error("{word:#010x} is not a {target} instruction")]
    Unknown { target: Target, word: u32 },
    #[error("{name} has an illegal {role:?} operand")]
    IllegalOperand { name: &'static str, role: Role },
}

/// One machine instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    target: Target,
    wave: WaveSize,
}

/// Decodes the instruction at the start of `bytes`.
pub fn decode(target: Target, _wave: WaveSize, bytes: &[u8]) -> Result<Instruction, DecodeError> {
    let word = u32::from_le_bytes(*bytes.first_chunk().ok_or(DecodeError::Truncated)?);
    Err(DecodeError::Unknown { target, word })
}

impl Instruction {
    pub fn name(&self) -> &'static str {
        unreachable!("no tables yet")
    }
    pub fn format(&self) -> Format {
        unreachable!("no tables yet")
    }
    /// The length in bytes.
    pub fn size(&self) -> usize {
        unreachable!("no tables yet")
    }
    pub fn target(&self) -> Target {
        self.target
    }
    pub fn wave_size(&self) -> WaveSize {
        self.wave
    }
    pub fn operand(&self, _role: Role) -> Option<Operand> {
        unreachable!("no tables yet")
    }
    pub fn field(&self, _field: Field) -> Option<i32> {
        unreachable!("no tables yet")
    }
    pub fn dual(&self) -> Option<[Instruction; 2]> {
        unreachable!("no tables yet")
    }
    /// For a direct branch or call, the distance in bytes from this instruction's start to its target.
    pub fn branch_offset(&self) -> Option<i32> {
        unreachable!("no tables yet")
    }
    /// The instruction's text with `expression` in place of its branch target or literal.
    pub fn with_expression<'a>(&'a self, expression: &'a str) -> impl fmt::Display + 'a {
        expression
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
