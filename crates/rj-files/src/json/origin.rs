//! Remembers where a value was written, for mistakes that show only after the file has been read.

use std::fmt::Display;
use std::ops::Range;

use jsonc_parser::common::Ranged;

use super::{parse, span};
use crate::Text;

/// The default is that of a value from no file. All are equal, as where a value stood is no part of its meaning.
#[derive(Clone, Default)]
pub struct Origin(Option<(Text, Range<usize>)>);

impl Origin {
    pub(super) fn new(text: &Text, span: Range<usize>) -> Self {
        Self(Some((text.clone(), span)))
    }

    /// `message`, pointing at the property that `keys` lead to, if the file has it. Its later lines follow the carets.
    pub fn blame(&self, keys: &[&str], message: impl Display) -> String {
        let message = message.to_string();
        let (first, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
        let pointing = self.0.as_ref().and_then(|(text, within)| {
            let root = parse(&text.as_str()[within.clone()]).ok()??;
            let (mut value, mut place) = (&root, span(root.range()));
            for key in keys {
                let property = value.as_object()?.get(key)?;
                (value, place) = (&property.value, span(property.range));
            }
            Some(text.point_at(within.start + place.start..within.start + place.end, first) + rest)
        });
        pointing.unwrap_or(message)
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origin {}

impl std::fmt::Debug for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.as_ref().map(|(text, span)| (&text.name, span)).fmt(f)
    }
}
