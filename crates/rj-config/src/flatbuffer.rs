//! Turns a config in FlatBuffers' binary form into JSON, by the schema that ships.

use std::collections::HashMap;

use serde_json::{Map, Value};

const SCHEMA: &str = include_str!("../../../schemas/config.fbs");
const ROOT: &str = "Config";
const IDENTIFIER: &[u8] = b"RJCF";
const DEEPEST: usize = 24;
/// Parts of a buffer may be shared, so its size does not bound that of its JSON.
const MOST_BYTES: usize = rj_files::MAX_TEXT_BYTES as usize;

type Result<T> = std::result::Result<T, &'static str>;

const DAMAGED: &str = "it is a truncated or damaged FlatBuffer";

/// For each table, the names and types of its fields in order. The schema has one field to a line.
type Tables = HashMap<&'static str, Vec<(&'static str, &'static str)>>;

fn tables() -> Tables {
    let field = |line: &'static str| {
        let (name, rest) = line.split("//").next()?.split_once(':')?;
        Some((name.trim(), rest.split(['=', ';']).next()?.trim()))
    };
    let table = |text: &'static str| {
        let (name, body) = text.split_once(" {")?;
        Some((name, body.split("\n}").next()?.lines().filter_map(field).collect()))
    };
    SCHEMA.split("\ntable ").skip(1).filter_map(table).collect()
}

pub fn is_config(bytes: &[u8]) -> bool {
    bytes.get(4..8) == Some(IDENTIFIER)
}

pub fn to_json(bytes: &[u8]) -> Result<String> {
    let value = Reader { bytes, tables: &tables(), budget: MOST_BYTES }.value(ROOT, 0, 0)?;
    Ok(format!("{value:#}"))
}

struct Reader<'a> {
    bytes: &'a [u8],
    tables: &'a Tables,
    budget: usize,
}

impl Reader<'_> {
    fn slice(&mut self, at: usize, len: usize) -> Result<&[u8]> {
        let bytes = self.bytes.get(at..).and_then(|rest| rest.get(..len)).ok_or(DAMAGED)?;
        self.budget = self.budget.checked_sub(len).ok_or("it stands for more than 4 MiB of settings")?;
        Ok(bytes)
    }

    fn number(&mut self, at: usize, len: usize) -> Result<u64> {
        Ok(self.slice(at, len)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// The value of a type that is at `at`, or that the offset there leads to.
    fn value(&mut self, kind: &str, at: usize, depth: usize) -> Result<Value> {
        match kind {
            "bool" => return Ok((self.number(at, 1)? != 0).into()),
            "uint32" => return Ok(self.number(at, 4)?.into()),
            "uint64" => return Ok(self.number(at, 8)?.into()),
            _ if depth > DEEPEST => return Err("its tables are nested too deeply"),
            _ => {}
        }
        let at = at + self.number(at, 4)? as usize;
        if let Some(fields) = self.tables.get(kind) {
            return self.table(fields, at, depth);
        }
        let len = self.number(at, 4)? as usize;
        if let Some(element) = kind.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            return (1..=len).map(|index| self.value(element, at + 4 * index, depth + 1)).collect();
        }
        let text = str::from_utf8(self.slice(at + 4, len)?).or(Err(DAMAGED))?;
        match kind {
            "string (json)" => serde_json::from_str(text).or(Err("a string that must hold JSON does not")),
            _ => Ok(text.into()),
        }
    }

    fn table(&mut self, fields: &[(&str, &str)], at: usize, depth: usize) -> Result<Value> {
        let directory = at.checked_add_signed(-(self.number(at, 4)? as i32 as isize)).ok_or(DAMAGED)?;
        let (count, mut object) = ((self.number(directory, 2)? as usize).saturating_sub(4) / 2, Map::new());
        for index in 0..count {
            let offset = self.number(directory + 4 + 2 * index, 2)? as usize;
            if offset != 0 {
                let &(name, kind) =
                    fields.get(index).ok_or("it has a field of a newer schema than this release's")?;
                object.insert(name.into(), self.value(kind, at + offset, depth + 1)?);
            }
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use rj_files::json::{Shape, Table};

    use super::*;

    /// The first two are only compared with each other, and the last is for daemons.
    const LEFT_OUT: [&str; 3] = ["guest_revision", "host_revision", "findings"];

    fn compare(name: &str, table: &Table, seen: &mut Vec<String>) {
        seen.push(name.into());
        let fields = &tables()[name];
        assert!(fields.iter().all(|field| table.keys.iter().any(|key| key.name == field.0)), "{name}");
        for key in
            table.keys.iter().filter(|key| !matches!(key.shape, Shape::Any) && !LEFT_OUT.contains(&key.name))
        {
            let field = fields.iter().find(|field| field.0 == key.name);
            let kind =
                field.unwrap_or_else(|| panic!("{name} lacks {}", key.name)).1.trim_matches(['[', ']']);
            if let Shape::Object(inner) | Shape::List(Shape::Object(inner)) = &key.shape
                && !seen.iter().any(|seen| seen == kind)
            {
                compare(kind, inner, seen);
            }
        }
    }

    #[test]
    fn the_schema_has_every_key_that_is_used() {
        compare(ROOT, &crate::keys::CONFIG, &mut Vec::new());
    }
}
