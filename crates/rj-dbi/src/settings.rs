//! The environment variables that choose and set up tools.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::RangeInclusive;

/// Every variable of the bundled tools.
pub mod names {
    pub const LOG: &str = "RJ_DBI_LOG";
    pub const KERNEL: &str = "RJ_DBI_KERNEL";
    pub const FAIL_CLOSED: &str = "RJ_DBI_FAIL_CLOSED";
    pub const SUPERCOLLIDER: &str = "RJ_DBI_SUPERCOLLIDER";
    pub const DELAY: &str = "RJ_DBI_SC_DELAY";
    pub const SEED: &str = "RJ_DBI_SC_SEED";
    pub const TRAP: &str = "RJ_DBI_SC_TRAP";
    pub const GLOBAL: &str = "RJ_DBI_SC_GLOBAL";
    pub const EXIT_CODE: &str = "RJ_DBI_SC_EXITCODE";
    pub const PROFILE: &str = "RJ_DBI_PROFILE";
    pub const TRACE: &str = "RJ_DBI_TRACE";
    pub const TRACE_LIMIT: &str = "RJ_DBI_TRACE_LIMIT";
    pub const ALL: [&str; 12] = [
        LOG,
        KERNEL,
        FAIL_CLOSED,
        SUPERCOLLIDER,
        DELAY,
        SEED,
        TRAP,
        GLOBAL,
        EXIT_CODE,
        PROFILE,
        TRACE,
        TRACE_LIMIT,
    ];
}

const PREFIX: &str = "RJ_DBI_";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} is `{value}`, and must be {expected}")]
pub struct BadVariable {
    pub name: String,
    pub value: String,
    pub expected: String,
}

/// The `RJ_DBI_*` variables. An empty one counts as unset.
#[derive(Clone, Debug, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub fn from_environment() -> Self {
        let text = |text: OsString| text.to_string_lossy().into_owned();
        let all = std::env::vars_os().map(|(name, value)| (text(name), text(value)));
        Self(all.filter(|(name, value)| name.starts_with(PREFIX) && !value.is_empty()).collect())
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(name.to_owned(), value.to_string());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn flag(&self, name: &str) -> Result<bool, BadVariable> {
        match self.text(name) {
            None | Some("0") => Ok(false),
            Some("1") => Ok(true),
            Some(_) => Err(self.bad(name, "0 or 1".into())),
        }
    }

    pub fn number(&self, name: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, BadVariable> {
        let parse = |text: &str| text.parse().ok().filter(|number| range.contains(number));
        let bad = || self.bad(name, format!("a whole number from {} to {}", range.start(), range.end()));
        self.text(name).map(|text| parse(text).ok_or_else(bad)).transpose()
    }

    /// Those that no bundled tool reads.
    pub fn unknown(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str).filter(|name| !names::ALL.contains(name))
    }

    fn bad(&self, name: &str, expected: String) -> BadVariable {
        BadVariable { name: name.to_owned(), value: self.text(name).unwrap_or_default().to_owned(), expected }
    }
}
