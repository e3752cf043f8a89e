//! JSON with comments and trailing commas.
//!
//! A format is a [`Table`] of keys. [`read`] checks a text against it, and [`schema`] describes it to editors.

mod node;
mod origin;
mod schema;
mod shape;

use jsonc_parser::ParseOptions;
use jsonc_parser::ast::Value;
use jsonc_parser::common::{Range, Ranged};
use jsonc_parser::errors::ParseError;

pub use self::node::{Fields, Node};
pub use self::origin::Origin;
pub use self::schema::schema;
pub use self::shape::{Key, Names, Shape, Table};
use crate::{Mistake, Text};

pub type Result<T> = std::result::Result<T, Mistake>;

/// Gives `read` the keys of the text, which must be one object of `format`.
pub fn read<T>(text: &Text, format: &'static Table, read: impl FnOnce(Fields) -> Result<T>) -> Result<T> {
    let noun = format.name;
    let help = || format!("the {noun} must be JSON in UTF-8; comments and trailing commas are allowed");
    let root = parse(text.as_str())
        .map_err(|error| text.mistake(span(error.range()), error.kind().to_string().to_lowercase(), help()))?
        .ok_or_else(|| text.mistake(0..0, format_args!("the {noun} is empty"), format.description))?;
    read(Node::root(&Document { text, root: &root, noun }).fields_of(format)?)
}

struct Document<'a> {
    text: &'a Text,
    root: &'a Value<'a>,
    noun: &'static str,
}

impl Document<'_> {
    /// The keys and indices that lead to the value that starts at `at`.
    fn path_to(&self, at: usize) -> String {
        let (mut path, mut value) = (String::new(), self.root);
        let holds = |value: &Value| span(value.range()).contains(&at);
        loop {
            let step = match value {
                Value::Object(object) => (object.properties.iter().find(|property| holds(&property.value)))
                    .map(|property| (format!(".{}", property.name.as_str().escape_debug()), &property.value)),
                Value::Array(array) => (array.elements.iter().position(holds))
                    .map(|index| (format!("[{index}]"), &array.elements[index])),
                _ => None,
            };
            let Some((step, inner)) = step else { return path.strip_prefix('.').unwrap_or(&path).into() };
            path += &step;
            value = inner;
        }
    }
}

fn parse(text: &str) -> std::result::Result<Option<Value<'_>>, ParseError> {
    // With commas optional, `1 024` in a list would silently become two numbers.
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    Ok(jsonc_parser::parse_to_ast(text, &Default::default(), &options)?.value)
}

fn span(range: Range) -> std::ops::Range<usize> {
    range.start..range.end
}
