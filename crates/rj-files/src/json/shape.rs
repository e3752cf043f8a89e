//! What the keys of a format are, and which values each takes.

use std::ops::RangeInclusive;

pub enum Shape {
    /// For what is accepted and not used.
    Any,
    Boolean,
    /// Decimal or hexadecimal, quoted or not.
    Integer(RangeInclusive<u64>),
    String,
    /// A string, a number or a boolean.
    Scalar,
    Name(&'static Names),
    List(&'static Shape),
    /// An object whose keys are its author's choice.
    Map(&'static Shape),
    Object(&'static Table),
    StringOr(&'static Shape),
}

/// The strings that a key takes, in any letter case.
pub struct Names {
    /// It completes "is not", as "a sink" does.
    pub noun: &'static str,
    pub list: fn() -> Vec<&'static str>,
    /// Whether a colon and any text may follow, as in `gfx942:xnack-`.
    pub take_features: bool,
}

pub struct Table {
    pub name: &'static str,
    pub description: &'static str,
    pub keys: &'static [Key],
}

pub struct Key {
    pub name: &'static str,
    pub shape: Shape,
    pub description: &'static str,
    pub is_required: bool,
}

impl Key {
    pub const fn new(name: &'static str, shape: Shape, description: &'static str) -> Self {
        Self { name, shape, description, is_required: false }
    }

    pub const fn required(name: &'static str, shape: Shape, description: &'static str) -> Self {
        Self { name, shape, description, is_required: true }
    }
}

impl Table {
    pub(super) fn key(&'static self, name: &str) -> Option<&'static Key> {
        self.keys.iter().find(|key| key.name == name)
    }
}

/// The keys that people use for comments in plain JSON, and editors for `$schema`: how they start, or all of them.
pub(super) const REMARK_STARTS: [&str; 4] = ["_", "$", "#", "//"];
pub(super) const REMARKS: [&str; 2] = ["comment", "description"];

pub(super) fn is_remark(key: &str) -> bool {
    REMARKS.contains(&key) || REMARK_STARTS.iter().any(|start| key.starts_with(start))
}
