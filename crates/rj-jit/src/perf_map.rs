//! Names compiled code for Linux's `perf`, which reads `/tmp/perf-PID.map`.

use std::fs::OpenOptions;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::LazyLock;

use crate::Code;

/// `perf record` sets the second for the programs that it starts.
const SWITCHES: [&str; 2] = ["ROCJITSU_PERF_MAP", "PERF_BUILDID_DIR"];

pub fn is_wanted() -> bool {
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| {
        SWITCHES.into_iter().find_map(std::env::var_os).is_some_and(|value| !value.is_empty() && value != "0")
    });
    *IS_WANTED
}

/// Adds a line to the map.
pub fn describe(code: &Code, name: &str) {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let line = format!("{:x} {:x} {name}\n", code.addresses().start, code.addresses().len());
    let no_links = rustix::fs::OFlags::NOFOLLOW.bits() as i32;
    let file = OpenOptions::new().append(true).create(true).mode(0o600).custom_flags(no_links).open(&path);
    if let Err(error) = file.and_then(|mut file| file.write_all(line.as_bytes())) {
        eprintln!("rocjitsu: warning: cannot write {path}: {error}");
    }
}
