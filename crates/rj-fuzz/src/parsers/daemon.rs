//! Conversations with a daemon that the worker starts in its own folder.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};
use std::sync::Once;

use anyhow::{Result, ensure};
use rj_config::Config;
use rj_daemon::protocol::VERSION;
use rj_daemon::server::Daemon;
use rj_daemon::{Channel, SOCKET};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde_json::Value;

/// It closes its standard output once it serves.
pub fn serve_as_daemon() -> Result<()> {
    set_parent_process_death_signal(Some(Signal::TERM))?;
    let daemon = loop {
        // The previous worker's may not have ended yet.
        match Daemon::bind(".".as_ref(), &Config::for_target(rj_isa::Target::Gfx950)) {
            Err(rj_daemon::Error::Taken(_)) => {}
            bound => break bound?,
        }
    };
    Ok(daemon.serve(|| rustix::stdio::dup2_stdout(rustix::stdio::stderr()).unwrap())?)
}

#[allow(clippy::zombie_processes, reason = "it ends with the worker")]
fn start() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    let daemon = command.arg("--daemon").stdout(Stdio::piped()).spawn().unwrap();
    daemon.stdout.unwrap().read_to_end(&mut Vec::new()).unwrap();
}

/// Each line that is JSON is sent as a message, with the files that it needs, and any other as it is.
pub fn converse(input: &[u8]) -> Result<()> {
    static STARTED: Once = Once::new();
    STARTED.call_once(start);
    let stream = UnixStream::connect(SOCKET).expect("the daemon has gone");
    let channel = Channel::from(OwnedFd::from(stream.try_clone()?));
    let (nothing, page) = (File::open("/dev/null")?, rj_gpu::pages::file(c"page", rj_gpu::PAGE)?);
    let (errors, mut sent) = (rustix::stdio::stderr(), 0);
    for line in input.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()) {
        let outcome =
            match serde_json::from_str::<Value>(&String::from_utf8_lossy(line).replace("VERSION", VERSION)) {
                Ok(message) if message == "Import" => channel.send(&message, &[page.as_fd()]),
                Ok(message) if message.get("Join").is_some() => {
                    channel.send(&message, &[&[nothing.as_fd(); 5][..], &[errors]].concat())
                }
                Ok(message) => channel.send(&message, &[]),
                Err(_) => std::io::Write::write_all(&mut &stream, line),
            };
        sent += 1;
        if outcome.is_err() {
            break;
        }
    }
    let _ = stream.shutdown(std::net::Shutdown::Write);
    let answered = std::iter::from_fn(|| channel.receive::<Value>().ok()).count();
    // By the time that it answers another, the daemon has said if this one's process has crashed.
    rj_daemon::client::describe(SOCKET.as_ref()).expect("the daemon no longer serves");
    ensure!(answered == sent, "{answered} of {sent} messages were answered");
    Ok(())
}
