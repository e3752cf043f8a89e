//! Starts daemons, and finds running ones.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rj_config::{Config, handoff};
use rj_daemon::SOCKET;
use rj_daemon::server::{Daemon, Detached};

use super::{invocation, library};

pub fn no_folder(error: &io::Error) -> anyhow::Error {
    let dir = handoff::runtime_dir(&|name| std::env::var_os(name));
    let cure = format!("set {} to a folder that only you can write to", handoff::RUNTIME_DIR);
    anyhow!("the daemon cannot use {}: {error}\n  help: {cure}", dir.display())
}

/// Serves at the well-known socket until a signal comes.
pub fn serve(config: &Config) -> Result<()> {
    let runtime = invocation::runtime_dir().map_err(|error| no_folder(&error))?;
    library::provide_plugins()?;
    let daemon = Daemon::bind(&runtime, config)?;
    let (gpus, target, socket) = (config.num_gpus, config.device.target, daemon.socket().display());
    let news = format!(
        "rocjitsu: serving {gpus} x {target} at {socket}; join with `rocjitsu --attach -- PROGRAM`\n"
    );
    daemon.serve(|| _ = io::stderr().write_all(news.as_bytes()))?;
    let _ = invocation::remove_finished_launches(&runtime);
    Ok(())
}

/// Starts a daemon that lives for as long as this process and its descendants, and then removes the launch's folder.
pub fn start_for_launch(dir: &Path, config: &Config) -> Result<Detached> {
    Ok(Daemon::bind(dir, config)?.detach(true, || _ = invocation::remove_launch(dir))?)
}

/// The socket that `--attach` names, and what its daemon simulates.
pub fn find(name: &OsStr) -> Result<(PathBuf, Config)> {
    let runtime = handoff::runtime_dir(&|name| std::env::var_os(name));
    let place = match Path::new(name) {
        _ if name == "default" => runtime,
        _ if runtime.join(name).is_dir() => runtime.join(name),
        path => path.to_owned(),
    };
    let is_socket = (place.exists() || place.extension().is_some_and(|end| end == "sock")) && !place.is_dir();
    let socket = std::path::absolute(if is_socket { place } else { place.join(SOCKET) })?;
    let config = Config::from_json(&rj_daemon::client::describe(&socket)?.config)?;
    Ok((socket, config))
}

/// A client cannot change the GPUs of a running daemon.
pub fn note_ignored_choice(served: &Config, chosen: Option<&Config>, gpus: Option<u32>) {
    let gpus = gpus.or(chosen.map(|chosen| chosen.num_gpus));
    if chosen.is_some_and(|chosen| chosen.device != served.device)
        || gpus.is_some_and(|gpus| gpus != served.num_gpus)
    {
        let (gpus, target) = (served.num_gpus, served.device.target);
        let _ = writeln!(
            io::stderr(),
            "rocjitsu: simulating the daemon's {gpus} x {target}, which --attach does not change"
        );
    }
}
