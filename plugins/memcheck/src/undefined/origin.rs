//! Where undefined values come from, and the reports about them.

use rj_plugin::{Instruction, Register, Traits};
use rj_report::Key;

use crate::Scene;

/// An entry of [`Origins`].
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Origin(u8);

impl Origin {
    /// The place itself was never written.
    pub const HERE: Self = Self(0);
    /// The value is defined.
    pub const NONE: Self = Self(u8::MAX);
}

#[derive(Clone, Copy)]
pub enum Source {
    Register(Register),
    Lds(u64),
    Scratch(u64),
}

/// How a result comes to depend on a value.
#[derive(Clone, Copy)]
pub enum Use {
    Stored,
    Address,
    Control,
}

/// The instructions that have read what was never written, in one workgroup.
#[derive(Default)]
pub struct Origins(Vec<(&'static Instruction, Source)>);

impl Origins {
    /// `known`, unless that says that `reader` is the first to take the value from `source`.
    pub fn or_new(&mut self, known: Origin, source: Source, reader: &'static Instruction) -> Origin {
        if known != Origin::HERE {
            return known;
        }
        let index = self.0.iter().position(|(earlier, _)| earlier.id == reader.id).unwrap_or_else(|| {
            // When the table is full, the last entry is reused, and its earlier values are blamed on the new reader.
            self.0.truncate(usize::from(Origin::NONE.0) - 2);
            self.0.push((reader, source));
            self.0.len() - 1
        });
        Origin(index as u8 + 1)
    }

    fn get(&self, origin: Origin) -> Option<(&'static Instruction, Source)> {
        self.0.get(usize::from(origin.0).wrapping_sub(1)).copied()
    }

    /// Whether a register's value comes from a register, rather than from memory.
    pub fn is_register(&self, origin: Origin) -> bool {
        matches!(self.get(origin), None | Some((_, Source::Register(_))))
    }

    /// `lanes` is 0 for what the wave does as a whole.
    #[cold]
    pub fn report(&self, scene: &Scene, origin: Origin, how: Use, user: &'static Instruction, lanes: u64) {
        let Some((reader, source)) = self.get(origin) else { return };
        let kind = match source {
            Source::Register(_) => "undefined-register",
            Source::Lds(_) => "undefined-lds",
            Source::Scratch(_) => "undefined-scratch",
        };
        scene.reporter.report(Key::pair(kind, reader, user), lanes.count_ones().max(1).into(), || {
            let (result, name) = match how {
                Use::Stored => ("A value stored to global memory", "store"),
                Use::Address => ("An address", "address"),
                Use::Control => ("A branch", "branch"),
            };
            let source = match source {
                Source::Register(register) => {
                    format!("a register that was never written, such as {}", register_name(register, reader))
                }
                Source::Lds(offset) => format!("LDS that was never written, such as byte {offset}"),
                Source::Scratch(offset) => {
                    format!("scratch memory that was never written, such as byte {offset}")
                }
            };
            let lane = (lanes != 0 && !user.traits.has(Traits::SCALAR)).then(|| lanes.trailing_zeros());
            let finding =
                scene.finding(kind, lane, format!("{result} depends on {source}")).field("use", name);
            if reader.id == user.id {
                finding.site("read and used", user)
            } else {
                finding.site("read", reader).site("used", user)
            }
        });
    }
}

fn register_name(register: Register, instruction: &Instruction) -> String {
    match register.vector() {
        Some(index) if index >= instruction.accum_offset => format!("a{}", index - instruction.accum_offset),
        _ => rj_lane::ir::Register::from_number(register.0).to_string(),
    }
}
