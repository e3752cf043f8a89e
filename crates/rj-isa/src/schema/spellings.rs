//! The names that a target has for messages, hardware registers and buffer formats.

use super::{TargetSet, number};
use crate::Target;

#[derive(Debug, Default)]
pub struct Spellings(Vec<(&'static str, u32, &'static str)>);

impl Spellings {
    /// Reads lines of a kind, a value, targets and a text.
    pub fn parse(text: &'static str, target: Target) -> Self {
        let entry = |line: &'static str| {
            let mut columns = line.splitn(4, ' ');
            let (kind, value, targets) = (columns.next()?, columns.next()?, columns.next()?);
            TargetSet::parse(targets).contains(target).then_some((kind, number(value), columns.next()?))
        };
        Self(text.lines().filter(|line| !line.starts_with('#')).filter_map(entry).collect())
    }

    pub fn get(&self, kind: &str, value: u32) -> Option<&'static str> {
        self.0.iter().find(|entry| entry.1 == value && entry.0 == kind).map(|entry| entry.2)
    }
}
