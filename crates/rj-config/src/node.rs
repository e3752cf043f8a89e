//! Typed access to parsed JSON, with errors that know their key and place.

use std::ops::RangeInclusive;

use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::{Range, Ranged};

use crate::error::{Problem, suggest};

pub(crate) type Result<T> = std::result::Result<T, Problem>;

/// A value with the path of keys that leads to it.
pub(crate) struct Node<'a> {
    value: &'a Value<'a>,
    path: String,
}

/// An object whose keys are all known, and none repeated.
pub(crate) struct Fields<'a> {
    properties: &'a [ObjectProp<'a>],
    path: String,
}

pub(crate) fn problem_at(range: Range, message: String, help: impl Into<String>) -> Problem {
    Problem { span: range.start..range.end, message, help: help.into() }
}

impl<'a> Node<'a> {
    pub fn root(value: &'a Value<'a>) -> Self {
        Self { value, path: String::new() }
    }

    /// `complaint` continues a sentence that starts with this value's key.
    pub fn problem(&self, complaint: impl std::fmt::Display, help: impl Into<String>) -> Problem {
        let subject = if self.path.is_empty() { "the config".into() } else { format!("`{}`", self.path) };
        problem_at(self.value.range(), format!("{subject} {complaint}"), help)
    }

    /// The keys and values of an object whose keys are the author's choice.
    pub fn entries(&self) -> Result<Vec<(&'a str, Option<Node<'a>>)>> {
        let properties = self.value.as_object().map_or(&[][..], |object| &object.properties);
        let keys: Vec<&str> = properties.iter().map(|property| property.name.as_str()).collect();
        let fields = self.fields(&keys)?;
        Ok(keys.into_iter().filter(|key| !is_remark(key)).map(|key| (key, fields.get(key))).collect())
    }

    /// A string, a number or a boolean.
    pub fn scalar(&self) -> Result<serde_json::Value> {
        match self.value {
            Value::StringLit(string) => Ok(string.value.as_ref().into()),
            Value::BooleanLit(boolean) => Ok(boolean.value.into()),
            Value::NumberLit(number) => serde_json::from_str(number.value)
                .or_else(|_| self.integer::<u64>(0..=u64::MAX).map(Into::into)),
            _ => Err(self.problem("must be a string, a number or a boolean", "give a single value")),
        }
    }

    pub fn fields(&self, known: &[&str]) -> Result<Fields<'a>> {
        let Value::Object(object) = self.value else {
            return Err(self.problem("must be an object", "write its keys between { and }"));
        };
        let fields = Fields { properties: &object.properties, path: self.path.clone() };
        let mut seen = Vec::new();
        for property in fields.properties.iter().filter(|property| !is_remark(property.name.as_str())) {
            let (key, range) = (property.name.as_str(), property.name.range());
            let path = || fields.path_of(key).escape_debug().to_string();
            if !known.contains(&key) {
                return Err(problem_at(range, format!("unknown key `{}`", path()), suggest(key, known)));
            }
            if seen.contains(&key) {
                return Err(problem_at(range, format!("`{}` is given twice", path()), "keep one of the two"));
            }
            seen.push(key);
        }
        Ok(fields)
    }

    pub fn elements(&self) -> Result<Vec<Node<'a>>> {
        let Value::Array(array) = self.value else {
            return Err(self.problem("must be a list", "write its items between [ and ]"));
        };
        let element = |(index, value)| Node { value, path: format!("{}[{index}]", self.path) };
        Ok(array.elements.iter().enumerate().map(element).collect())
    }

    /// Whether this is an object or a list with nothing in it.
    pub fn is_empty(&self) -> bool {
        match self.value {
            Value::Object(object) => object.properties.is_empty(),
            Value::Array(array) => array.elements.is_empty(),
            _ => false,
        }
    }

    pub fn string(&self) -> Result<&'a str> {
        match self.value {
            Value::StringLit(string) => Ok(&string.value),
            _ => Err(self.problem("must be a string", "put it in double quotes")),
        }
    }

    pub fn boolean(&self) -> Result<bool> {
        match self.value {
            Value::BooleanLit(boolean) => Ok(boolean.value),
            _ => Err(self.problem("must be true or false", "write true or false, without quotes")),
        }
    }

    /// A decimal or hexadecimal number, quoted or not. It never passes through a float.
    pub fn integer<T: TryFrom<u64>>(&self, range: RangeInclusive<u64>) -> Result<T> {
        let help = || format!("give a whole number from {} to {}", range.start(), range.end());
        let text = match self.value {
            Value::NumberLit(number) => number.value,
            Value::StringLit(string) => string.value.trim(),
            _ => return Err(self.problem("must be a number", help())),
        };
        let number = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.strip_suffix(".0").unwrap_or(text).parse(),
        };
        let number = number.ok().filter(|number| range.contains(number));
        let number = number.and_then(|number| T::try_from(number).ok());
        number.ok_or_else(|| self.problem(format_args!("cannot be {}", text.escape_debug()), help()))
    }
}

impl<'a> Fields<'a> {
    /// A `null` counts as absent.
    pub fn get(&self, key: &str) -> Option<Node<'a>> {
        let value = &self.properties.iter().find(|property| property.name.as_str() == key)?.value;
        value.as_null_keyword().is_none().then(|| Node { value, path: self.path_of(key) })
    }

    /// The object under `key`, or an empty one.
    pub fn object(&self, key: &str, known: &[&str]) -> Result<Fields<'a>> {
        let empty = || Ok(Fields { properties: &[], path: self.path_of(key) });
        self.get(key).map_or_else(empty, |node| node.fields(known))
    }

    fn path_of(&self, key: &str) -> String {
        if self.path.is_empty() { key.to_owned() } else { format!("{}.{key}", self.path) }
    }
}

/// The keys that people use for comments in plain JSON, and editors for `$schema`.
fn is_remark(key: &str) -> bool {
    key.starts_with(['_', '$', '#']) || key.starts_with("//") || key == "comment" || key == "description"
}
