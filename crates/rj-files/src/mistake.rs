//! What is wrong at one place in a text, in words for its author.

use std::fmt::Display;
use std::ops::Range;

use crate::Text;

/// Characters shown on each side of the place: a whole file can be on one line.
const CONTEXT: usize = 60;
/// A message can quote a value, which can be as long as the file.
const LONGEST_MESSAGE: usize = 1000;

/// It shows the file, line and column, the line with carets under the place, and a cure.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(String);

impl Text {
    pub fn mistake(&self, span: Range<usize>, message: impl Display, help: impl Display) -> Mistake {
        Mistake(format!("{}\n  help: {help}", self.point_at(span, message)))
    }

    pub(crate) fn point_at(&self, span: Range<usize>, message: impl Display) -> String {
        let text = self.as_str();
        let (before, after) = text.split_at(text.floor_char_boundary(span.start));
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let column = before.chars().count() + 1;
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let before: String = before.chars().skip(column.saturating_sub(CONTEXT)).map(printable).collect();
        let after: String = after.lines().next().unwrap_or_default().chars().take(CONTEXT).collect();
        let width = after.char_indices().take_while(|(at, _)| *at < span.len()).count().max(1);
        let after: String = after.chars().map(printable).collect();
        format!(
            "{}:{line}:{column}: {:.LONGEST_MESSAGE$}\n  | {before}{}\n  | {}{}",
            self.name,
            message.to_string(),
            after.trim_end(),
            " ".repeat(before.chars().count()),
            "^".repeat(width)
        )
    }
}

/// Names the nearest of `valid` if one is close to `wrong`, and otherwise lists them all.
pub fn suggest(wrong: &str, valid: &[impl AsRef<str>]) -> String {
    let wrong = format!("{wrong:.CONTEXT$}").to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&wrong, &name.to_lowercase());
    let valid: Vec<&str> = valid.iter().map(AsRef::as_ref).collect();
    match valid.iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((0.55.., nearest)) => format!("did you mean `{nearest}`?"),
        _ => format!("use one of: {}", valid.join(", ")),
    }
}
