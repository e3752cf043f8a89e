//! Reads `errata.txt`: our corrections to the pseudo-code.

use std::sync::LazyLock;

use rj_isa::Generation;

use super::syntax::{Statement, parse};
use super::value::Type;
use crate::matches_any;

static TABLE: LazyLock<String> =
    LazyLock::new(|| std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/errata.txt")).unwrap());

fn lines(erratum: &str, key: &str) -> String {
    erratum.lines().filter_map(|line| line.strip_prefix(key)).collect::<Vec<_>>().join("\n")
}

/// What the entries for an instruction say under `key`.
pub fn lookup(generation: Generation, name: &str, key: &str) -> Vec<String> {
    let generation = format!("{generation:?}").to_lowercase();
    let applies = |erratum: &&str| {
        let matches = |key, word| matches_any(&lines(erratum, key), word);
        matches("for:", name)
            && !matches("not:", name)
            && (!erratum.contains("\non:") || matches("on:", &generation))
    };
    TABLE
        .split("\n\n")
        .filter(|erratum| erratum.contains(key))
        .filter(applies)
        .map(|erratum| lines(erratum, key))
        .collect()
}

/// What to run before an instruction's pseudo-code, and what after it.
pub fn corrections(generation: Generation, name: &str) -> [&'static [Statement]; 2] {
    let suffix = name.rsplit('_').find(|part| Type::from_suffix(part).is_some()).unwrap_or("b32");
    ["first:", "then:"].map(|key| {
        let text = lookup(generation, name, key).join(";\n").replace("$T", suffix);
        &*parse(text.leak()).unwrap_or_else(|error| panic!("the errata of {name} have {error}")).leak()
    })
}
