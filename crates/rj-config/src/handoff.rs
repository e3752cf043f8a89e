//! How a config travels from the launcher to the program and its descendants.
//!
//! The library takes the first of: the text in [`CONFIG_JSON`]; the file that `config_path` names in
//! [`INVOCATION_DIR`], in `<runtime>/<own pid>/` or in `<runtime>/`. [`THREADS`] overrides any of them.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Config, ConfigError, MAX_THREADS, reader};

pub const CONFIG_JSON: &str = "ROCJITSU_CONFIG_JSON";
pub const THREADS: &str = "ROCJITSU_THREADS";
pub const INVOCATION_DIR: &str = "ROCJITSU_INVOCATION_DIR";
pub const RUNTIME_DIR: &str = "ROCJITSU_RUNTIME_DIR";
/// Names the file in which checkers say that they have found something.
pub const FINDINGS_FILE: &str = "ROCJITSU_FINDINGS_FILE";
/// The socket of the daemon that runs the GPUs. Without it they run inside the program.
pub const DAEMON_SOCKET: &str = "ROCJITSU_DAEMON_SOCKET";
/// The process id of the daemon that was started for this launch.
pub const DAEMON_PID: &str = "ROCJITSU_DAEMON_PID";
/// The target that a guest's code is translated for. The launcher sets it, with the library that reads it.
pub const TRANSLATION_TARGET: &str = "RJ_DBT_TARGET_ISA";
/// The name of the text file that holds a config's path.
pub const CONFIG_PATH_FILE: &str = "config_path";
/// Starts the name of each simulated `/dev` and `/sys` that the library writes in a launch's folder.
/// A process that uses one holds a shared lock on its `dev/kfd`.
pub const TREE_PREFIX: &str = "root-";

/// Looks up an environment variable.
pub type Environment<'a> = &'a dyn Fn(&str) -> Option<OsString>;

pub(crate) fn variable(environment: Environment, name: &str) -> Option<OsString> {
    environment(name).filter(|value| !value.is_empty())
}

/// The folder in which each launch has a folder named after its process id.
pub fn runtime_dir(environment: Environment) -> PathBuf {
    let own = || variable(environment, RUNTIME_DIR).map(PathBuf::from);
    let session = || variable(environment, "XDG_RUNTIME_DIR").map(|dir| Path::new(&dir).join("rocjitsu"));
    own().or_else(session).unwrap_or_else(|| format!("/tmp/rocjitsu-{}", user_id()).into())
}

fn user_id() -> u32 {
    rustix::process::getuid().as_raw()
}

/// Whether no other user can have put anything in `dir`. One in `/tmp` can be anybody's.
pub fn is_private(dir: &Path) -> bool {
    std::fs::symlink_metadata(dir).is_ok_and(|entry| entry.uid() == user_id())
        && std::fs::metadata(dir).is_ok_and(|folder| folder.mode() & 0o002 == 0)
}

/// [`Config::from_environment`] over any environment.
pub fn receive(environment: Environment) -> Result<Config, ConfigError> {
    let mut config = match variable(environment, CONFIG_JSON) {
        Some(text) => reader::parse(CONFIG_JSON, text.as_bytes())?,
        None => Config::load(&config_path(environment)?)?,
    };
    if config.guest.is_some() && variable(environment, TRANSLATION_TARGET).is_none() {
        return Err(ConfigError::Unavailable {
            message: format!("the config has a `dbt_guest`, and {TRANSLATION_TARGET} is not set"),
            help: "start the program with `rocjitsu --config FILE -- PROGRAM`".into(),
        });
    }
    config.threads = threads(environment)?.or(config.threads);
    config.plugins.apply_variables(environment, false)?;
    Ok(config)
}

/// The value of [`THREADS`], if it is set.
pub fn threads(environment: Environment) -> Result<Option<usize>, ConfigError> {
    let Some(text) = variable(environment, THREADS) else { return Ok(None) };
    match text.to_str().and_then(|text| text.trim().parse().ok()) {
        Some(count @ 1..=MAX_THREADS) => Ok(Some(count as usize)),
        _ => Err(ConfigError::Unavailable {
            message: format!("{THREADS} cannot be {}", text.display()),
            help: format!("give a whole number from 1 to {MAX_THREADS}, or unset it"),
        }),
    }
}

/// Tells a launcher that was given `--error-exitcode`, if there is one.
pub fn note_finding(checker: &str) {
    if let Some(path) = variable(&|name| std::env::var_os(name), FINDINGS_FILE) {
        note_finding_in(path.as_ref(), checker);
    }
}

/// As [`note_finding`], given what [`FINDINGS_FILE`] names.
pub fn note_finding_in(path: &Path, checker: &str) {
    // The file is gone if the launcher is.
    let _ = File::options()
        .append(true)
        .open(path)
        .and_then(|mut file| file.write_all(format!("{checker}\n").as_bytes()));
}

fn config_path(environment: Environment) -> Result<PathBuf, ConfigError> {
    let runtime = runtime_dir(environment);
    let mut dirs: Vec<PathBuf> = variable(environment, INVOCATION_DIR).map(Into::into).into_iter().collect();
    if is_private(&runtime) {
        dirs.extend([runtime.join(std::process::id().to_string()), runtime]);
    }
    let text = dirs
        .iter()
        .find_map(|dir| File::open(dir.join(CONFIG_PATH_FILE)).and_then(rj_files::read_bounded).ok());
    let text = text.ok_or_else(|| ConfigError::Unavailable {
        message: "the library was loaded without a config".into(),
        help: format!(
            r#"start the program with `rocjitsu -- PROGRAM`, or set {CONFIG_JSON}='{{"target": "gfx950"}}'"#
        ),
    })?;
    Ok(OsStr::from_bytes(text.trim_ascii_end()).into())
}
