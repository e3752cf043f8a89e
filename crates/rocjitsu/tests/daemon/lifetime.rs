//! When a daemon ends, and what is left of it.

use rustix::process::Signal;

use crate::support::{run, succeed};
use crate::{
    Runtime, assert_fails, device_processes, eventually, has_ended, is_empty, processes, send, start_until,
};

#[test]
fn it_ends_with_the_program_and_leaves_nothing() {
    let runtime = Runtime::new();
    let script = "echo $ROCJITSU_DAEMON_PID; \"$0\" one_kernel >&2; exit 7";
    let outcome = run(runtime.rocjitsu(&["--daemon", "--", "sh", "-c", script]).arg(processes()));
    assert_fails(&outcome, 7, "result=ok");
    assert!(is_empty(runtime.0.path()));
    eventually(|| has_ended(outcome.stdout.trim().parse().unwrap()));
}

#[test]
fn it_waits_for_a_child_that_outlives_the_program() {
    let runtime = Runtime::new();
    let script = "exec 3<&0; (read -r _ <&3; \"$0\" one_kernel) & echo started";
    let (program, feed) =
        start_until(runtime.rocjitsu(&["--daemon", "--", "sh", "-c", script]).arg(processes()), "started");
    eventually(|| has_ended(program.id()));
    // A later launch tidies up after finished ones.
    succeed(&mut runtime.rocjitsu(&["--daemon", "--", "true"]));
    drop(feed);
    let outcome = program.finish().unwrap();
    assert!(outcome.stdout.ends_with("result=ok\n"), "{outcome}");
    eventually(|| is_empty(runtime.0.path()));
}

#[test]
fn clients_end_with_it_and_its_socket_blocks_no_other() {
    let runtime = Runtime::new();
    for signal in [Signal::KILL, Signal::INT] {
        let daemon = runtime.serve();
        let (client, _feed) = runtime.busy_client();
        let children = device_processes(&daemon);
        send(daemon.id(), signal);
        assert_fails(&client.finish().unwrap(), 1, &format!("lost the daemon (process {})", daemon.id()));
        assert_eq!(daemon.finish().unwrap().status.success(), signal == Signal::INT);
        eventually(|| children.iter().all(|&pid| has_ended(pid)));
        let left = if signal == Signal::KILL { "no daemon listens at" } else { "no daemon socket at" };
        assert_fails(&run(&mut runtime.client("one_kernel")), 1, left);
    }
    succeed(&mut runtime.rocjitsu(&["--daemon", "--", "true"]));
    assert!(is_empty(runtime.0.path()));
}
