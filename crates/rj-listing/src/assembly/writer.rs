//! The text being written, with the labels that still have to be placed in it.

use std::borrow::Cow;
use std::collections::VecDeque;

/// Writes one indented line to a [`Writer`].
macro_rules! line_ {
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write as _;
        _ = writeln!($out.text, "\t{}", format_args!($($format)*));
    }};
}
pub(super) use line_ as line;

/// Something to say when the text reaches an address.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mark {
    /// A function ends.
    End(String),
    Align(u32),
    /// A name, after the lines that declare it.
    Label {
        declaration: String,
        name: String,
    },
}

#[derive(Default)]
pub(super) struct Writer {
    pub text: String,
    /// The current section's, in order.
    pub marks: VecDeque<(u64, Mark)>,
}

impl Writer {
    pub fn next_mark(&self) -> u64 {
        self.marks.front().map_or(u64::MAX, |mark| mark.0)
    }

    /// Writes the marks below `end`, for a piece at `here`. Those that fall inside it become offsets.
    pub fn marks_before(&mut self, end: u64, here: u64) {
        while let Some((address, mark)) = self.marks.pop_front_if(|mark| mark.0 < end) {
            match (mark, address.wrapping_sub(here) as i64) {
                (Mark::End(name), 0) => line!(self, ".size {name}, .-{name}"),
                (Mark::End(name), offset) => line!(self, ".size {name}, .{offset:+}-{name}"),
                (Mark::Align(power), 0) => line!(self, ".p2align {power}"),
                (Mark::Align(_), _) => {}
                (Mark::Label { declaration, name }, 0) => self.text.extend([&declaration, &name, ":\n"]),
                (Mark::Label { declaration, name }, offset) => {
                    self.text.push_str(&declaration);
                    line!(self, ".set {name}, .{offset:+}");
                }
            }
        }
    }
}

/// A name as the assembler wants it: in quotes if it is odd, or could be taken for a register.
pub(super) fn quoted(name: &str) -> Cow<'_, str> {
    const RESERVED: &[&str] = &[
        "", "a", "abs", "acc", "exec", "execz", "flat", "lds", "lit", "m", "max", "neg", "null", "off", "or",
        "pc", "pops", "private", "s", "scc", "sext", "shared", "src", "tba", "tma", "ttmp", "v", "vcc",
        "vccz", "xnack",
    ];
    let stem = name.split(|c: char| c.is_ascii_digit() || c == '_' || c == '.').next().unwrap_or_default();
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
        && (name.len() > 1 && name.starts_with(['_', '.']) || !RESERVED.contains(&stem));
    if is_plain {
        name.into()
    } else {
        format!("\"{}\"", name.replace('\\', r"\\").replace('"', "\\\"")).into()
    }
}
