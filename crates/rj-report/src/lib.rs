//! What checkers share: one report for each finding, as text, JSON Lines and SARIF.
//!
//! A plugin puts [`schema!`] in its metadata and [`Options`] among its arguments, and hands what it finds to a
//! [`Reporter`].

mod excerpt;
mod files;
mod finding;
mod json;
mod reporter;
mod sarif;
mod suppressions;
mod text;

pub use excerpt::read_source;
pub use finding::{Finding, Key, Site};
pub use reporter::{Checker, Options, Reporter, Totals};
pub use suppressions::Suppressions;

/// A plugin's schema: the arguments in [`Options`], then the plugin's own, each a literal `"name": {...}`.
#[macro_export]
macro_rules! schema {
    ($($own:literal),* $(,)?) => {
        concat!(
            r#"{
            "jsonl": {"type": "string", "format": "path", "default": "", "description": "A file for the reports as JSON Lines"},
            "sarif": {"type": "string", "format": "path", "default": "", "description": "A file for the reports as SARIF 2.1.0"},
            "suppressions": {"type": "string", "format": "path", "default": "", "description": "A file of reports to leave out"}"#,
            $(",", $own,)*
            "}"
        )
    };
}
