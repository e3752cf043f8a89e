//! What a checker has found.

use rj_plugin::{Instruction, Text};
use serde_json::Value;

/// What makes findings the same: their kind and their instructions, in either order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub(crate) kind: &'static str,
    /// The address of each instruction's code object, and its own.
    places: [(usize, u64); 2],
}

impl Key {
    /// `kind` is a name such as `lds-race`, which suppressions and SARIF rules use.
    pub fn pair(kind: &'static str, a: &Instruction, b: &Instruction) -> Self {
        let mut places = [a, b].map(|instruction| {
            (instruction.code_object.map_or(0, |code| std::ptr::from_ref(code).addr()), instruction.pc)
        });
        places.sort_unstable();
        Self { kind, places }
    }

    pub fn single(kind: &'static str, instruction: &Instruction) -> Self {
        Self::pair(kind, instruction, instruction)
    }
}

/// An instruction that takes part in a finding.
pub struct Site {
    /// Such as "read by wave 1, lane 3".
    pub label: String,
    pub instruction: &'static Instruction,
}

/// As text it is the checker's tag, the kernel and the fields on one line, then the message, the trace, the
/// sites with their source, the notes, and `END_` with the tag.
pub struct Finding {
    pub dispatch: u64,
    pub kernel: Text<'static>,
    pub symbol: Text<'static>,
    /// `name=value` on the first line, in this order.
    pub fields: Vec<(&'static str, Value)>,
    pub message: String,
    /// Lines that are printed as they are.
    pub trace: Vec<String>,
    /// The last is where the finding showed.
    pub sites: Vec<Site>,
    /// Each with its label, such as `("missing", "a barrier between them")`.
    pub notes: Vec<(&'static str, String)>,
}

impl Finding {
    pub fn new(dispatch: u64, kernel: Text<'static>, symbol: Text<'static>, message: String) -> Self {
        Self {
            dispatch,
            kernel,
            symbol,
            message,
            fields: vec![],
            trace: vec![],
            sites: vec![],
            notes: vec![],
        }
    }

    pub fn field(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.fields.push((name, value.into()));
        self
    }

    pub fn site(mut self, label: impl Into<String>, instruction: &'static Instruction) -> Self {
        self.sites.push(Site { label: label.into(), instruction });
        self
    }

    pub fn note(mut self, label: &'static str, text: impl Into<String>) -> Self {
        self.notes.push((label, text.into()));
        self
    }
}
