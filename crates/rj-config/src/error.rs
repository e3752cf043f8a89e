//! What is wrong with a config, in words for its author.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("cannot read the config {}: {cause}\n  help: {help}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error, help: String },
    /// A fault at one place in the text. `excerpt` shows the line, with carets under the place.
    #[error("{file}:{line}:{column}: {message}\n{excerpt}\n  help: {help}")]
    Invalid { file: String, line: usize, column: usize, message: String, excerpt: String, help: String },
    /// A profile's name or an environment variable that gives no config.
    #[error("{message}\n  help: {help}")]
    Unavailable { message: String, help: String },
}

/// A fault whose place is still a range of bytes.
#[derive(Debug)]
pub(crate) struct Problem {
    pub span: std::ops::Range<usize>,
    pub message: String,
    pub help: String,
}

impl Problem {
    pub fn locate(self, file: &str, text: &str) -> ConfigError {
        /// Characters shown on each side of the place: a whole config can be on one line.
        const CONTEXT: usize = 60;
        let (before, after) = text.split_at(text.floor_char_boundary(self.span.start));
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let column = before.chars().count() + 1;
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let before: String = before.chars().skip(column.saturating_sub(CONTEXT)).map(printable).collect();
        let after: String = after.lines().next().unwrap_or_default().chars().take(CONTEXT).collect();
        let width = after.char_indices().take_while(|(at, _)| *at < self.span.len()).count().max(1);
        let after: String = after.chars().map(printable).collect();
        let excerpt = format!(
            "  | {before}{}\n  | {}{}",
            after.trim_end(),
            " ".repeat(before.chars().count()),
            "^".repeat(width)
        );
        let Self { message, help, .. } = self;
        ConfigError::Invalid { file: file.to_owned(), line, column, message, excerpt, help }
    }
}

/// Names the nearest of `valid` if one is close to `wrong`, and otherwise lists them all.
pub(crate) fn suggest(wrong: &str, valid: &[&str]) -> String {
    let wrong = wrong.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&wrong, name);
    match valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.55 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of: {}", valid.join(", ")),
    }
}
