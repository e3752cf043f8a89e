//! The notation of the files in `tables/`, shared with the table generator and with nobody else.
//!
//! The files are part of the source, so a mistake in them is a bug and panics.

mod bits;
mod form;
mod layout;
mod layout_parser;
mod spellings;
mod target_set;

pub use bits::{Bits, Pattern, Words};
pub use form::{Classes, FieldUse, Form, Item, NumberType, OperandUse, Returns, Sizes, parse_role};
pub use layout::{FieldLayout, Layout, Slot, Style, matches_any};
pub use layout_parser::layouts;
pub use spellings::Spellings;
pub use target_set::TargetSet;

pub use crate::print::FieldText;

/// Parses a decimal or `0x` number.
pub(crate) fn number(text: &str) -> u32 {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.unwrap_or_else(|_| panic!("instruction tables: `{text}` is not a number"))
}
