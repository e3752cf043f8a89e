//! Runs a command so that a hang becomes a failure.

use std::fmt;
use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

/// How a command ended. Its `Display` shows everything, for the message of a failed assertion.
#[derive(Debug)]
pub struct Outcome {
    pub command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { command, status, stdout, stderr } = self;
        write!(f, "{command}\n{status}\n--- stdout\n{stdout}--- stderr\n{stderr}")
    }
}

/// Runs `command` to its end, or fails once `limit` has passed.
pub fn run(command: &mut Command, limit: Duration) -> Result<Outcome> {
    Running::start(command, limit)?.finish()
}

/// What [`Running::next_line`] found.
pub enum Line {
    Text(String),
    Pending,
    Ended,
}

enum Event {
    Output(usize, Vec<u8>),
    Exited,
}

/// A command in a process group of its own, which is killed when this is dropped.
pub struct Running {
    command: String,
    child: Child,
    reaped: bool,
    deadline: Instant,
    events: Receiver<Event>,
    /// Standard output, then standard error.
    output: [Vec<u8>; 2],
    /// How much of standard output [`Running::next_line`] has returned.
    consumed: usize,
}

impl Running {
    pub fn start(command: &mut Command, limit: Duration) -> Result<Self> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        let (sender, events) = channel();
        forward(child.stdout.take().context("no stdout")?, 0, sender.clone());
        forward(child.stderr.take().context("no stderr")?, 1, sender.clone());
        let pid = Pid::from_child(&child);
        std::thread::spawn(move || {
            // Not reaping keeps the id ours, so that signalling the group stays safe.
            let _ = waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let _ = sender.send(Event::Exited);
        });
        let (command, deadline) = (format!("{command:?}"), Instant::now() + limit);
        Ok(Self { command, child, reaped: false, deadline, events, output: Default::default(), consumed: 0 })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits until `text` has appeared on standard output.
    pub fn wait_for(&mut self, text: &str) -> Result<()> {
        while !self.text(0).contains(text) {
            if !self.receive()? {
                bail!("{} ended without printing {text:?}:\n{}{}", self.command, self.text(0), self.text(1));
            }
        }
        Ok(())
    }

    /// The next line of standard output, if it comes within `patience`.
    pub fn next_line(&mut self, patience: Duration) -> Line {
        let until = Instant::now() + patience;
        loop {
            let unread = &self.output[0][self.consumed..];
            if let Some(length) = unread.iter().position(|&byte| byte == b'\n') {
                self.consumed += length + 1;
                return Line::Text(String::from_utf8_lossy(&unread[..length]).into_owned());
            }
            match self.receive_until(until) {
                Ok(()) => {}
                Err(RecvTimeoutError::Timeout) => return Line::Pending,
                Err(RecvTimeoutError::Disconnected) => return Line::Ended,
            }
        }
    }

    /// Kills the command unless it ends within `patience`.
    pub fn stop_after(mut self, patience: Duration) -> Result<Outcome> {
        let until = Instant::now() + patience;
        while self.receive_until(until).is_ok() {}
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        self.finish()
    }

    /// Does what Ctrl-C does in a terminal.
    pub fn interrupt(&self) -> Result<()> {
        Ok(kill_process_group(Pid::from_child(&self.child), Signal::INT)?)
    }

    pub fn finish(mut self) -> Result<Outcome> {
        while self.receive()? {}
        self.reaped = true;
        let status = self.child.wait()?;
        Ok(Outcome { command: self.command.clone(), status, stdout: self.text(0), stderr: self.text(1) })
    }

    fn text(&self, stream: usize) -> String {
        String::from_utf8_lossy(&self.output[stream]).into_owned()
    }

    /// Returns false once the process has ended and its streams are closed.
    fn receive(&mut self) -> Result<bool> {
        match self.receive_until(self.deadline) {
            Ok(()) => Ok(true),
            Err(RecvTimeoutError::Disconnected) => Ok(false),
            Err(RecvTimeoutError::Timeout) => {
                bail!("{} passed its deadline:\n{}{}", self.command, self.text(0), self.text(1))
            }
        }
    }

    fn receive_until(&mut self, deadline: Instant) -> Result<(), RecvTimeoutError> {
        let left = deadline.checked_duration_since(Instant::now()).ok_or(RecvTimeoutError::Timeout)?;
        if let Event::Output(stream, bytes) = self.events.recv_timeout(left)? {
            self.output[stream].extend(bytes);
        }
        Ok(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.reaped {
            let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}

fn forward(mut pipe: impl Read + Send + 'static, stream: usize, sender: Sender<Event>) {
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = pipe.read(&mut buffer) {
            let _ = sender.send(Event::Output(stream, buffer[..count].to_vec()));
        }
    });
}
