//! Clients that speak to the daemon without the library.

use std::fs::{self, File};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use rj_daemon::Channel;
use rj_daemon::protocol::{Reply, VERSION};
use rustix::io::Errno;
use rustix::process::{Signal, Uid};
use serde_json::{Value, json};

use crate::support::run;
use crate::{Runtime, assert_fails, send};

fn ask(channel: &Channel, message: &Value) -> std::io::Result<(Value, Vec<OwnedFd>)> {
    channel.send(message, &[]).and_then(|()| channel.receive())
}

fn greet(socket: &Path) -> Channel {
    let channel = Channel::connect(socket).unwrap();
    assert_eq!(ask(&channel, &json!({ "rocjitsu": VERSION })).unwrap().0["rocjitsu"], VERSION);
    channel
}

fn join(socket: &Path) -> Channel {
    let channel = greet(socket);
    let nothing = File::create("/dev/null").unwrap();
    let opening = json!({ "Join": { "config": r#"{"target": "gfx950"}"#, "environment": [] } });
    channel.send(&opening, &[nothing.as_fd(); 6]).unwrap();
    assert!(channel.receive::<Value>().unwrap().0["Ok"].is_object());
    channel
}

fn allocate(len: u64, card: usize) -> Value {
    json!({ "Allocate": { "len": len, "vram_of": card, "fixed": false } })
}

pub fn join_and_allocate(socket: &Path) {
    let channel = join(socket);
    let (reply, files) = ask(&channel, &allocate(1 << 30, 0)).unwrap();
    assert_eq!(reply, json!({ "Ok": 1 }));
    assert_eq!(rustix::io::pwrite(&files[0], &[1; 8192], 0), Ok(8192));
    assert_eq!(rustix::fs::ftruncate(&files[0], 0), Err(Errno::PERM));
}

pub fn send_malformed_requests(socket: &Path) {
    let channel = join(socket);
    let span = |start: u64, end: u64| json!({ "range": { "start": start, "end": end }, "permissions": { "write": true, "execute": false } });
    let layout = json!({ "kind": "Aql", "ring": 0, "ring_bytes": 3, "read_pointer": 0, "write_pointer": 0 });
    for wrong in [
        allocate(0, 0),
        allocate(u64::MAX, 0),
        allocate(4096, 9),
        json!("Import"),
        // Another client has a buffer with this id.
        json!({ "Export": 1 }),
        json!({ "Command": { "Map": { "card": 0, "span": span(4096, 8192), "buffer": 1, "offset": 0 } } }),
        json!({ "Command": { "Mirror": { "card": 0, "span": span(8192, 4096) } } }),
        json!({ "Command": { "MapHost": { "card": 0, "span": span(4096, 8192), "host": u64::MAX, "volatile": false } } }),
        json!({ "Command": { "DestroyQueue": { "id": 0 } } }),
        json!({ "Command": { "CreateQueue": { "id": 0, "layout": layout, "doorbells": 1, "origin": { "card": 0, "save_area": 0 } } } }),
    ] {
        let reply: Reply = serde_json::from_value(ask(&channel, &wrong).unwrap().0).unwrap();
        assert!(reply.is_err(), "{wrong}");
    }
    for nonsense in [json!("Resume"), json!({ "Allocate": 5 }), json!([])] {
        assert!(ask(&join(socket), &nonsense).is_err() && ask(&greet(socket), &nonsense).is_err());
    }
    for bytes in [&b"\xff\xff\xff\xff"[..], b"\x03\0\0\0abc"] {
        let channel = join(socket);
        rustix::io::write(&channel, bytes).unwrap();
        assert!(channel.receive::<Value>().is_err());
    }
}

#[test]
fn different_versions_say_so() {
    let runtime = Runtime::new();
    let daemon = runtime.serve();
    let channel = Channel::connect(&runtime.socket()).unwrap();
    assert_eq!(ask(&channel, &json!({ "rocjitsu": "0.0.1" })).unwrap().0["rocjitsu"], VERSION);
    assert!(channel.receive::<Value>().is_err());
    send(daemon.id(), Signal::TERM);
    assert!(daemon.finish().unwrap().stderr.contains("the client is rocjitsu 0.0.1"));

    let dir = tempfile::tempdir().unwrap();
    let newer = UnixListener::bind(dir.path().join(rj_daemon::SOCKET)).unwrap();
    std::thread::spawn(move || {
        let channel = Channel::from(OwnedFd::from(newer.accept().unwrap().0));
        channel.receive::<Value>().and_then(|_| channel.send(&json!({ "rocjitsu": "9.0.0" }), &[]))
    });
    let outcome = run(runtime.rocjitsu(&["--attach"]).arg(dir.path()).args(["--", "true"]));
    assert_fails(&outcome, 1, &format!("the daemon is rocjitsu 9.0.0, and the client is rocjitsu {VERSION}"));
}

#[test]
fn only_the_same_user_can_connect() {
    let runtime = Runtime(tempfile::tempdir().unwrap());
    let _daemon = runtime.serve();
    let socket = runtime.socket();
    assert_eq!(socket.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    // Only root can be another user, and so see what happens once the permissions have been loosened.
    if rustix::process::geteuid().is_root() {
        for path in [runtime.0.path(), &socket] {
            fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
        }
        let stranger = std::thread::spawn(move || {
            rustix::thread::set_thread_uid(Uid::from_raw(65534)).unwrap();
            let channel = Channel::from(OwnedFd::from(UnixStream::connect(&socket).unwrap()));
            assert!(ask(&channel, &json!({ "rocjitsu": VERSION })).is_err());
            assert!(matches!(rj_daemon::client::describe(&socket), Err(rj_daemon::Error::Foreign(_))));
        });
        stranger.join().unwrap();
    }
}
