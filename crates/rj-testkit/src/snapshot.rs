//! Holds a committed file to what the code gives.

use std::collections::BTreeSet;
use std::fs;

use crate::root;

/// Fails unless the file at `path`, from the top of the repository, holds `text`. `UPDATE_SNAPSHOTS=1` makes it so.
#[track_caller]
pub fn snapshot(path: &str, text: &str) {
    let file = root().join(path);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&file, text).unwrap();
    }
    let stored = fs::read_to_string(&file).unwrap_or_default();
    let [old, new] = [&stored, text].map(|text| text.lines().collect::<BTreeSet<_>>());
    let gone = old.difference(&new).map(|line| format!("-{line}\n"));
    let changes: String = gone.chain(new.difference(&old).map(|line| format!("+{line}\n"))).collect();
    assert!(
        stored == text,
        "{path} has changed:\n{changes}help: if that is meant, run again with UPDATE_SNAPSHOTS=1"
    );
}
