//! Runs a job in a container, by starting this same command inside it.

use std::io::IsTerminal;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow, ensure};
use rj_config::mirage::Container;

use super::Output;
use super::machine::Plan;
use super::ranks::Job;
use crate::launcher::{library, program};

const PROVIDER: &str = "MIRAGE_CONTAINER_PROVIDER";
const COMMAND: &str = "/opt/rocjitsu/bin/mirage";
const LIBRARIES: &str = "/opt/rocjitsu/lib";

#[derive(clap::Args)]
pub struct ContainerOptions {
    /// Run in a container of this image
    #[arg(long)]
    image: Option<String>,
    /// Show a folder or file to the container; may be repeated
    #[arg(long, value_name = "HOST[:CONTAINER[:ro|rw]]")]
    mount: Vec<String>,
    /// Publish a port of the container; may be repeated
    #[arg(long, value_name = "HOST[:CONTAINER]")]
    port: Vec<String>,
    /// The engine's command [default: podman, else docker]
    #[arg(long, value_name = "COMMAND")]
    container_provider: Option<String>,
}

impl ContainerOptions {
    /// These options on top of a profile's.
    pub fn over(&self, profile: Option<Container>) -> Result<Option<Container>> {
        if profile.is_none() && self.image.is_none() {
            let is_unused =
                self.mount.is_empty() && self.port.is_empty() && self.container_provider.is_none();
            ensure!(
                is_unused,
                "--mount, --port and --container-provider need a container\n  help: add --image"
            );
            return Ok(None);
        }
        let mut container = profile.unwrap_or_default();
        container.image = self.image.clone().unwrap_or(container.image);
        container.provider = self.container_provider.clone().or(container.provider);
        container.mounts =
            container.mounts.iter().chain(&self.mount).map(|mount| volume(mount)).collect::<Result<_>>()?;
        container.ports.extend_from_slice(&self.port);
        Ok(Some(container))
    }
}

/// In full, as an engine would take a relative path for the name of a volume, and make a missing one.
fn volume(mount: &str) -> Result<String> {
    let mut parts = mount.splitn(3, ':');
    let host = std::fs::canonicalize(parts.next().unwrap_or_default())
        .with_context(|| format!("cannot mount {mount}"))?;
    let host = host.display().to_string();
    let (inside, mode) = (parts.next().unwrap_or(&host), parts.next().unwrap_or("rw"));
    ensure!(
        inside.starts_with('/') && ["ro", "rw"].contains(&mode),
        "cannot mount {mount}\n  help: write HOST[:/CONTAINER[:ro|rw]]"
    );
    Ok(format!("{host}:{inside}:{mode}"))
}

/// Becomes the engine, and so returns only on failure.
pub(super) fn run(
    container: &Container,
    plan: &Plan,
    job: &Job,
    in_process: bool,
    error_exitcode: Option<u8>,
    output: Output,
) -> Result<ExitCode> {
    let engine = match container.provider.clone().map(Into::into).or_else(|| super::store::variable(PROVIDER)) {
        Some(named) => program::find(named.as_os_str())?,
        None => ["podman", "docker"].iter().find_map(|name| program::find(name.as_ref()).ok()).ok_or_else(|| {
            anyhow!("the image {} needs podman or docker, and neither is on PATH\n  help: install one, or set {PROVIDER}", container.image)
        })?,
    };
    let own = [(std::env::current_exe()?, COMMAND), (library::folder()?, LIBRARIES)]
        .map(|(host, inside)| format!("{}:{inside}:ro", host.display()));
    let mut command = Command::new(&engine);
    // RCCL keeps its buffers in /dev/shm, which engines limit to 64 MiB.
    command.args(["run", "--rm", "--init", "--interactive", "--shm-size=8g"]);
    command.args((std::io::stdin().is_terminal() && std::io::stdout().is_terminal()).then_some("--tty"));
    command.args(own.iter().chain(&container.mounts).map(|mount| format!("--volume={mount}")));
    let both_ends = |port: &String| if port.contains(':') { port.clone() } else { format!("{port}:{port}") };
    command.args(container.ports.iter().map(|port| format!("--publish={}", both_ends(port))));
    command.args(plan.tools.iter().map(|(name, value)| format!("--env={name}={value}")));
    command.arg(format!("--entrypoint={COMMAND}")).args([&container.image, "run"]);
    command
        .arg(format!("--config-json={}", plan.config.to_json()))
        .arg(format!("--num-nodes={}", plan.nodes));
    command
        .args(in_process.then_some("--in-process"))
        .args(error_exitcode.map(|code| format!("--error-exitcode={code}")));
    job.repeat(&mut command);
    output.log(format_args!("running {command:?}"));
    Err(program::explain_failure(&engine, &command.exec()))
}
