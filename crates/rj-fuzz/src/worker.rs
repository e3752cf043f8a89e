//! The process in which a parser runs, under limits, so that any way of going wrong ends only one case.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use rj_daemon::Channel;
use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};
use tempfile::TempDir;

use crate::parsers::Parser;

/// The case, in the worker's own folder.
pub const INPUT: &str = "input";
const LOG: &str = "log";
const MOST_BYTES: u64 = 1 << 30;
const MOST_PROCESSOR_SECONDS: u64 = 10;
/// For a case that sleeps.
const PATIENCE: Duration = Duration::from_secs(300);
/// Descriptions of code are kept for as long as a process lives.
const CASES_IN_A_LIFE: u32 = 2000;
/// What a thread or a device process says as it goes wrong.
const SYMPTOMS: [&str; 4] =
    ["panicked at", "memory allocation of", "has overflowed its stack", "was ended by signal"];

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict {
    Accepted,
    Refused,
    /// Findings with the same first line count as one.
    Finding(String),
}

pub struct Worker {
    parser: &'static Parser,
    folder: TempDir,
    log: File,
    process: Option<Process>,
}

struct Process {
    child: Child,
    channel: Channel,
    cases: u32,
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Worker {
    pub fn new(parser: &'static Parser) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let log = File::options().append(true).create(true).open(folder.path().join(LOG))?;
        Ok(Self { parser, folder, log, process: None })
    }

    fn start(&self) -> Result<Process> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["--worker", self.parser.name]).current_dir(&self.folder).env_clear();
        command.envs(std::env::var_os("RUST_BACKTRACE").map(|value| ("RUST_BACKTRACE", value)));
        command.env(rj_config::handoff::RUNTIME_DIR, self.folder.path());
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(self.log.try_clone()?);
        let channel = Channel::from(OwnedFd::from(ours));
        channel.set_patience(Some(PATIENCE))?;
        Ok(Process { child: command.spawn()?, channel, cases: 0 })
    }

    /// What the last case has printed.
    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.folder.path().join(LOG))?).into_owned())
    }

    pub fn judge(&mut self, input: &[u8]) -> Result<Verdict> {
        self.log.set_len(0)?;
        // Truncating a file to nothing would have it written to disk.
        let file =
            File::options().write(true).create(true).truncate(false).open(self.folder.path().join(INPUT))?;
        std::os::unix::fs::FileExt::write_all_at(&file, input, 0)
            .and_then(|()| file.set_len(input.len() as u64))?;
        let mut process = self.process.take().map_or_else(|| self.start(), Ok)?;
        let answer = process.channel.send(&(), &[]).and_then(|()| process.channel.receive::<bool>());
        let log = self.log()?;
        if let Some(at) = SYMPTOMS.iter().find_map(|symptom| log.find(symptom)) {
            return Ok(Verdict::Finding(Vec::from_iter(log[at..].lines().take(2)).join("\n  ")));
        }
        Ok(match answer {
            Ok((is_accepted, _)) => {
                process.cases += 1;
                self.process = Some(process).filter(|process| process.cases < CASES_IN_A_LIFE);
                if is_accepted { Verdict::Accepted } else { Verdict::Refused }
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Verdict::Finding("it hangs".into()),
            Err(_) => Verdict::Finding(format!("it ends with {}", process.child.wait()?)),
        })
    }
}

/// Answers each message on standard input with whether the parser accepts [`INPUT`].
pub fn serve(parser: &Parser) -> Result<()> {
    let channel = Channel::from(rustix::io::fcntl_dupfd_cloexec(rustix::stdio::stdin(), 3)?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let limit = |resource, most| {
        setrlimit(resource, Rlimit { current: Some(most), ..rustix::process::getrlimit(resource) })
    };
    limit(Resource::Core, 0).and(limit(Resource::Data, MOST_BYTES))?;
    while channel.receive::<()>().is_ok() {
        limit(Resource::Cpu, clock_gettime(ClockId::ProcessCPUTime).tv_sec as u64 + MOST_PROCESSOR_SECONDS)?;
        let outcome = (parser.read)(&fs::read(INPUT)?).inspect_err(|error| eprintln!("refused: {error:#}"));
        channel.send(&outcome.is_ok(), &[])?;
    }
    Ok(())
}
