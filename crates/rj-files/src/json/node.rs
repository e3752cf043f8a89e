//! Typed access to parsed JSON, with errors that know their key and place.
//!
//! Asking a value for what its shape does not give is a bug of the caller's, whatever the text says, and panics.

use std::collections::HashSet;
use std::fmt::Display;

use jsonc_parser::ast::{ObjectProp, Value};
use jsonc_parser::common::Ranged;

use super::shape::is_remark;
use super::{Document, Key, Origin, Result, Shape, Table, span};
use crate::{Mistake, suggest};

/// A value, and the shape that it must have.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    value: &'a Value<'a>,
    shape: &'static Shape,
}

/// An object whose keys are all known, and none repeated.
#[derive(Clone, Copy)]
pub struct Fields<'a> {
    /// The object, or if that is absent the nearest one around it.
    pub node: Node<'a>,
    properties: &'a [ObjectProp<'a>],
    table: &'static Table,
}

impl<'a> Node<'a> {
    pub(super) fn root(document: &'a Document<'a>) -> Self {
        Self { document, value: document.root, shape: &Shape::Any }
    }

    /// A `null` counts as absent.
    fn child(self, value: &'a Value<'a>, shape: &'static Shape) -> Option<Self> {
        value.as_null_keyword().is_none().then_some(Self { value, shape, ..self })
    }

    /// The shape of a value that is not a string.
    fn compound_shape(self) -> &'static Shape {
        if let Shape::StringOr(shape) = self.shape { shape } else { self.shape }
    }

    pub fn origin(self) -> Origin {
        Origin::new(self.document.text, span(self.value.range()))
    }

    /// `complaint` continues a sentence that starts with this value's key.
    pub fn problem(self, complaint: impl Display, help: impl Display) -> Mistake {
        let subject = match self.document.path_to(self.value.start()) {
            path if path.is_empty() => format!("the {}", self.document.noun),
            path => format!("`{path}`"),
        };
        self.document.text.mistake(span(self.value.range()), format_args!("{subject} {complaint}"), help)
    }

    /// With a table, the keys must be in it.
    fn properties(self, table: Option<&'static Table>) -> Result<&'a [ObjectProp<'a>]> {
        let Value::Object(object) = self.value else {
            return Err(self.problem("must be an object", "write its keys between { and }"));
        };
        let (mut seen, text) = (HashSet::new(), self.document.text);
        for property in &object.properties {
            let (key, place) = (property.name.as_str(), span(property.name.range()));
            let path = || self.document.path_to(property.value.start());
            match table {
                Some(table) if table.key(key).is_some() => {}
                _ if is_remark(key) => continue,
                Some(table) => {
                    let known: Vec<_> = table.keys.iter().map(|key| key.name).collect();
                    return Err(text.mistake(
                        place,
                        format!("unknown key `{}`", path()),
                        suggest(key, &known),
                    ));
                }
                None => text.intact(place.clone())?,
            }
            if !seen.insert(key) {
                return Err(text.mistake(
                    place,
                    format!("`{}` is given twice", path()),
                    "keep one of the two",
                ));
            }
        }
        Ok(&object.properties)
    }

    pub(super) fn fields_of(self, table: &'static Table) -> Result<Fields<'a>> {
        Ok(Fields { node: self, properties: self.properties(Some(table))?, table })
    }

    pub fn fields(self) -> Result<Fields<'a>> {
        let Shape::Object(table) = self.compound_shape() else { panic!("the shape is not an object") };
        self.fields_of(table)
    }

    /// The keys of a map, each with its value unless that is `null`.
    pub fn entries(self) -> Result<impl Iterator<Item = (&'a str, Option<Self>)>> {
        let Shape::Map(shape) = self.compound_shape() else { panic!("the shape is not a map") };
        let properties = self.properties(None)?.iter().filter(|property| !is_remark(property.name.as_str()));
        Ok(properties.map(move |property| (property.name.as_str(), self.child(&property.value, shape))))
    }

    pub fn elements(self) -> Result<impl Iterator<Item = Self>> {
        let Shape::List(shape) = self.compound_shape() else { panic!("the shape is not a list") };
        let Value::Array(array) = self.value else {
            return Err(self.problem("must be a list", "write its items between [ and ]"));
        };
        Ok(array.elements.iter().map(move |value| Self { value, shape, ..self }))
    }

    /// Whether this is an object or a list with nothing in it.
    pub fn is_empty(self) -> bool {
        match self.value {
            Value::Object(object) => object.properties.is_empty(),
            Value::Array(array) => array.elements.is_empty(),
            _ => false,
        }
    }

    pub fn is_string(self) -> bool {
        self.value.as_string_lit().is_some()
    }

    pub fn string(self) -> Result<&'a str> {
        match self.value {
            Value::StringLit(string) => {
                self.document.text.intact(span(string.range)).map(|()| &*string.value)
            }
            _ => Err(self.problem("must be a string", "put it in double quotes")),
        }
    }

    /// As its list spells it.
    pub fn name(self) -> Result<&'static str> {
        let Shape::Name(names) = self.shape else { panic!("the shape is not a name") };
        let (given, list) = (self.string()?, (names.list)());
        let given =
            given.split_once(':').filter(|_| names.take_features).map_or(given, |parts| parts.0).trim();
        let found = list.iter().find(|name| name.eq_ignore_ascii_case(given)).copied();
        found.ok_or_else(|| self.problem(format_args!("is not {}", names.noun), suggest(given, &list)))
    }

    pub fn boolean(self) -> Result<bool> {
        match self.value {
            Value::BooleanLit(boolean) => Ok(boolean.value),
            _ => Err(self.problem("must be true or false", "write true or false, without quotes")),
        }
    }

    /// It never passes through a float.
    pub fn integer<T: TryFrom<u64>>(self) -> Result<T> {
        let range = if let Shape::Integer(range) = self.shape { range } else { &(0..=u64::MAX) };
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

    /// Checks all of it, and gives it as plain JSON with no remarks.
    pub fn to_value(self) -> Result<serde_json::Value> {
        Ok(match (self.shape, self.value) {
            (Shape::Any, value) => value.clone().into(),
            (Shape::String, _) | (Shape::Scalar | Shape::StringOr(_), Value::StringLit(_)) => {
                self.string()?.into()
            }
            (Shape::Boolean, _) | (Shape::Scalar, Value::BooleanLit(_)) => self.boolean()?.into(),
            (Shape::Integer(_), _) => self.integer::<u64>()?.into(),
            (Shape::Scalar, Value::NumberLit(number)) => {
                serde_json::from_str(number.value).or_else(|_| self.integer::<u64>().map(Into::into))?
            }
            (Shape::Scalar, _) => {
                return Err(self.problem("must be a string, a number or a boolean", "give a single value"));
            }
            (Shape::Name(_), _) => self.name()?.into(),
            (Shape::List(_), _) => self.elements()?.map(Self::to_value).collect::<Result<_>>()?,
            (Shape::Map(_), _) => {
                let entry = |(key, node): (_, Option<Self>)| Ok((key, node.map(Self::to_value).transpose()?));
                self.entries()?.map(entry).collect::<Result<_>>()?
            }
            (Shape::Object(_), _) => self.fields()?.to_value()?,
            (Shape::StringOr(shape), _) => Self { shape, ..self }.to_value()?,
        })
    }
}

impl<'a> Fields<'a> {
    fn key(self, name: &str) -> &'static Key {
        self.table.key(name).unwrap_or_else(|| panic!("the table {} has no key {name}", self.table.name))
    }

    pub fn get(self, name: &str) -> Option<Node<'a>> {
        let shape = &self.key(name).shape;
        self.node.child(&self.properties.iter().find(|property| property.name.as_str() == name)?.value, shape)
    }

    /// What `read` makes of a key's value, if it has one.
    pub fn read<T>(self, name: &str, read: impl FnOnce(Node<'a>) -> Result<T>) -> Result<Option<T>> {
        self.get(name).map(read).transpose()
    }

    /// What `read` makes of each item of a list, which may be absent.
    pub fn list<T>(self, name: &str, read: impl FnMut(Node<'a>) -> Result<T>) -> Result<Vec<T>> {
        Ok(self.read(name, |node| node.elements()?.map(read).collect())?.unwrap_or_default())
    }

    pub fn require(self, name: &str) -> Result<Node<'a>> {
        let help = format_args!("add `{name}`. {}", self.key(name).description);
        self.get(name).ok_or_else(|| self.node.problem(format_args!("has no `{name}`"), help))
    }

    /// The object under a key, or an empty one.
    pub fn object(self, name: &str) -> Result<Self> {
        let Shape::Object(table) = self.key(name).shape else { panic!("{name} is not an object") };
        self.get(name).map_or(Ok(Self { properties: &[], table, ..self }), Node::fields)
    }

    /// As [`Node::to_value`].
    pub fn to_value(self) -> Result<serde_json::Value> {
        let node = |key: &Key| {
            if key.is_required { Some(self.require(key.name)) } else { self.get(key.name).map(Ok) }
        };
        let entry = |key: &Key| Some(node(key)?.and_then(Node::to_value).map(|value| (key.name, value)));
        self.table.keys.iter().filter_map(entry).collect()
    }
}
