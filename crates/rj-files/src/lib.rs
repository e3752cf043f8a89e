//! Users' files. Every text that a person writes for us is read here, so all take the same forms and limits.

mod draft;
pub mod json;
mod mistake;
mod rewrite;
mod text;

pub use draft::{Draft, is_same_file};
pub use mistake::{Mistake, suggest};
pub use rewrite::rewrite;
pub use text::{MAX_TEXT_BYTES, Text, read_bounded};
