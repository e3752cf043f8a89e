//! A session: a folder that describes a cluster, with a daemon in a folder of its own for each node.

use std::fmt;
use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rj_config::{Config, handoff};
use rj_daemon::SOCKET;
use rj_daemon::server::{Daemon, Detached, is_serving};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::machine::Plan;
use super::store::{check_name, variable};
use crate::launcher::{invocation, library};

const FILE: &str = "session.json";
pub const RUNTIME: &str = "MIRAGE_RUNTIME";
pub const SESSION: &str = "MIRAGE_SESSION";

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    profile: String,
    config: String,
    pub nodes: u32,
    pub tools: Vec<(String, String)>,
    /// `None` if it has no daemons.
    #[serde(skip)]
    dir: Option<PathBuf>,
}

pub fn runtime_dir() -> PathBuf {
    let general = || Some(variable("XDG_RUNTIME_DIR")?.join("mirage"));
    let dir = variable(RUNTIME)
        .or_else(general)
        .unwrap_or_else(|| format!("/tmp/mirage-{}", rustix::process::getuid().as_raw()).into());
    std::path::absolute(&dir).unwrap_or(dir)
}

/// For rank 0 to listen on.
pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot find a free port")?.local_addr()?.port())
}

/// Keeps others from taking a session that is being started for a dead one.
fn lock_runtime_dir() -> Result<File> {
    let dir = runtime_dir();
    let help = || {
        format!(
            "cannot keep sessions in {} (set {RUNTIME} to a folder that only you can write to)",
            dir.display()
        )
    };
    DirBuilder::new().recursive(true).mode(0o700).create(&dir).with_context(help)?;
    ensure!(handoff::is_private(&dir), help());
    let lock = File::open(&dir).with_context(help)?;
    lock.lock().with_context(help)?;
    Ok(lock)
}

impl Session {
    pub fn without_daemons(plan: Plan) -> Self {
        let id = std::process::id().to_string();
        Self {
            id,
            profile: plan.profile,
            config: plan.config.to_json(),
            nodes: plan.nodes,
            tools: plan.tools,
            dir: None,
        }
    }

    /// If `leased`, it ends with this process and all that it starts. Otherwise it must be stopped.
    pub fn start(plan: Plan, id: Option<String>, leased: bool) -> Result<(Self, Vec<Detached>)> {
        library::provide_plugins()?;
        let config = plan.config.clone();
        let mut session = Self::without_daemons(plan);
        session.id = id.unwrap_or(session.id);
        check_name(&session.id)?;
        Self::clean_up(false)?;
        let lock = lock_runtime_dir()?;
        let dir = runtime_dir().join(&session.id);
        match fs::create_dir(&dir) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("the session {} already exists", session.id)
            }
            made => made.with_context(|| format!("cannot make {}", dir.display()))?,
        }
        let file = dir.join(FILE);
        fs::write(&file, serde_json::to_string(&session)?)
            .inspect_err(|_| _ = fs::remove_dir_all(&dir))
            .with_context(|| format!("cannot write {}", file.display()))?;
        session.dir = Some(dir);
        // Each is bound only when the one before has been forked, so that no daemon holds another's lock.
        let start = |node: PathBuf| {
            fs::create_dir(&node)?;
            anyhow::Ok(Daemon::bind(&node, &config)?.detach(leased, || session.remove_node(&node))?)
        };
        let daemons = session.node_dirs().map(start).collect::<Result<_>>();
        // The daemons have the descriptor too, so closing it would not do.
        lock.unlock()?;
        let daemons = daemons.inspect_err(|_| _ = session.stop())?;
        Ok((session, daemons))
    }

    pub fn config(&self) -> Result<Config> {
        Ok(Config::from_json(&self.config)?)
    }

    pub fn node_dir(&self, node: u32) -> Option<PathBuf> {
        Some(self.dir.as_ref()?.join(format!("node{node}")))
    }

    fn node_dirs(&self) -> impl Iterator<Item = PathBuf> {
        (0..self.nodes).filter_map(|node| self.node_dir(node))
    }

    /// The last node takes the session with it.
    fn remove_node(&self, node: &Path) {
        let _ = invocation::remove_launch(node);
        if let Some(dir) = self.dir.as_ref().filter(|_| self.node_dirs().all(|node| !node.exists())) {
            let _ = fs::remove_file(dir.join(FILE)).and_then(|()| fs::remove_dir(dir));
        }
    }

    fn all() -> Result<Vec<Self>> {
        let read = |dir: PathBuf| {
            Some(Self {
                dir: Some(dir.clone()),
                ..serde_json::from_slice(&fs::read(dir.join(FILE)).ok()?).ok()?
            })
        };
        let entries =
            Some(runtime_dir()).filter(|dir| handoff::is_private(dir)).map(fs::read_dir).transpose()?;
        let mut sessions: Vec<_> =
            entries.into_iter().flatten().flatten().filter_map(|entry| read(entry.path())).collect();
        sessions.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(sessions)
    }

    fn is_live(&self) -> bool {
        self.node_dirs().any(|node| is_serving(&node))
    }

    pub fn live() -> Result<Vec<Self>> {
        Ok(Self::all()?.into_iter().filter(Self::is_live).collect())
    }

    pub fn find(id: Option<String>) -> Result<Self> {
        let id = id.or_else(|| std::env::var(SESSION).ok().filter(|id| !id.is_empty()));
        let mut sessions = Self::live()?;
        let ids = Vec::from_iter(sessions.iter().map(|session| session.id.as_str())).join(", ");
        sessions.retain(|session| id.as_ref().is_none_or(|id| *id == session.id));
        let help = if ids.is_empty() {
            "start one with `mirage session start`".into()
        } else {
            format!("name one of: {ids}")
        };
        match (sessions.pop(), id) {
            (Some(session), _) if sessions.is_empty() => Ok(session),
            (Some(_), _) => bail!("there are several live sessions\n  help: {help}"),
            (None, Some(id)) => bail!("there is no live session {id}\n  help: {help}"),
            (None, None) => bail!("there is no live session\n  help: {help}"),
        }
    }

    /// Keeps the session of a run alive for as long as this process.
    pub fn hold(&self) {
        self.node_dirs().for_each(|node| rj_daemon::lease::hold(&node.join(SOCKET)));
    }

    /// Returns once the daemons have gone.
    pub fn stop(&self) -> Result<()> {
        for node in self.node_dirs().filter(|node| is_serving(node)) {
            let folder = File::open(&node)?;
            let pid = rj_daemon::client::describe(&node.join(SOCKET))?.pid;
            kill_process(Pid::from_raw(pid as i32).context("the daemon has no process id")?, Signal::TERM)?;
            folder.lock_shared()?;
        }
        self.remove()
    }

    fn remove(&self) -> Result<()> {
        match self.dir.as_ref().map(fs::remove_dir_all) {
            Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
                Err(error).context(format!("cannot remove the session {}", self.id))
            }
            _ => Ok(()),
        }
    }

    /// Returns the ids of the dead sessions.
    pub fn clean_up(dry_run: bool) -> Result<Vec<String>> {
        let _lock = lock_runtime_dir()?;
        let dead = Self::all()?.into_iter().filter(|session| !session.is_live());
        dead.map(|session| if dry_run { Ok(session.id) } else { session.remove().map(|()| session.id) })
            .collect()
    }

    pub fn summary(&self) -> Value {
        let config = self.config().ok();
        let node = |dir: PathBuf| {
            let daemon = rj_daemon::client::describe(&dir.join(SOCKET)).ok();
            json!({ "socket": dir.join(SOCKET).display().to_string(), "pid": daemon.map(|daemon| daemon.pid) })
        };
        json!({
            "id": self.id,
            "profile": self.profile,
            "target": config.as_ref().map(|config| config.device.target.name()),
            "gpus_per_node": config.as_ref().map(|config| config.num_gpus),
            "plugins": config.map(|config| Vec::from_iter(config.plugins.list.into_keys())),
            "nodes": Value::from_iter(self.node_dirs().map(node)),
        })
    }
}

impl fmt::Display for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gpus = self.config().map_or(0, |config| config.num_gpus);
        write!(f, "{}  {}  {}x{gpus}", self.id, self.profile, self.nodes)
    }
}
