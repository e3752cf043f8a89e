//! Has the HSA runtime of a program load the instrumentation library.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rj_dbi::{Instrumenter, Variables};

const NAME: &str = "librocjitsu_dbi_hooks.so";
const TOOLS: &str = "HSA_TOOLS_LIB";

/// Does nothing unless a variable turns a tool on. `library` is `librocjitsu.so`.
pub fn set_up(command: &mut Command, variables: &Variables, library: &Path) -> Result<()> {
    if !Instrumenter::from_variables(variables)?.has_tools() {
        return Ok(());
    }
    // The runtime would ignore its list of tools in favour of a profiler's.
    command.envs(variables.iter()).env("HSA_TOOLS_DISABLE_REGISTER", "1");
    let mut tools = std::env::var_os(TOOLS).unwrap_or_default();
    if tools.to_string_lossy().contains(NAME) {
        return Ok(());
    }
    let hooks = library.with_file_name(NAME);
    ensure!(
        hooks.is_file(),
        "{} does not exist\n  help: build the whole workspace with `cargo build --release`",
        hooks.display()
    );
    ensure!(
        !hooks.as_os_str().as_bytes().iter().any(|byte| b"\"\\".contains(byte)),
        "{TOOLS} cannot hold {}",
        hooks.display()
    );
    // The list is split at spaces, outside quotes.
    let separator = if tools.is_empty() { "\"" } else { " \"" };
    tools.extend([separator.into(), hooks.into_os_string(), OsString::from("\"")]);
    command.env(TOOLS, tools);
    Ok(())
}
