//! The commands of `mirage`.

use std::fs;
use std::process::Command;

use rj_testkit::Outcome;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{library, run};
use crate::{assert_fails, eventually, has_ended, is_empty, processes, script, send, start_until};

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// `words` are split at spaces.
    fn mirage(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mirage"));
        command
            .env("MIRAGE_CONFIG", self.0.path().join("config"))
            .env("MIRAGE_RUNTIME", self.0.path().join("run"));
        command.env("ROCJITSU_LIB", library()).current_dir(self.0.path()).args(words.split(' '));
        command.stdin(std::process::Stdio::null());
        command
    }

    fn run(&self, words: &str) -> Outcome {
        run(&mut self.mirage(words))
    }

    fn shell(&self, words: &str, script: &str) -> Outcome {
        run(self.mirage(words).args(["--", "sh", "-c", script]))
    }

    #[track_caller]
    fn json(&self, words: &str) -> Value {
        let outcome = self.run(&format!("--json {words}"));
        serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome}"))
    }

    fn has_no_sessions(&self) -> bool {
        is_empty(&self.0.path().join("run"))
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        for session in self.json("session list").as_array().unwrap() {
            self.run(&format!("session stop {}", session["id"].as_str().unwrap()));
        }
    }
}

#[test]
fn ranks_get_their_variables_and_a_label() {
    let home = Home::new();
    let script =
        "echo $RANK $LOCAL_RANK $WORLD_SIZE $MASTER_ADDR ${NCCL_HOSTID##*-} $MINE ${MASTER_PORT:+port}";
    let outcome = home.shell("run --num-nodes 2 --nproc_per_node 2 --env MINE=x --env RANK=9", script);
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    lines.sort();
    assert_eq!(
        lines,
        [0, 1, 2, 3].map(|rank| format!("[{rank}] {rank} {} 4 127.0.0.1 node{} x port", rank % 2, rank / 2))
    );
    eventually(|| home.has_no_sessions());
    assert_eq!(home.shell("--workdir / --clear-env-vars", "echo $PWD $MIRAGE_CONFIG").stdout, "/\n");
    assert!(home.shell("--supercollider", "echo $HSA_TOOLS_LIB").stdout.contains("librocjitsu_dbi_hooks.so"));
    assert_eq!(home.shell("--in-process", "echo $ROCJITSU_DAEMON_SOCKET").stdout, "\n");
}

#[test]
fn the_first_failure_gives_the_status_and_ends_the_rest() {
    let home = Home::new();
    assert_eq!(home.shell("run", "kill -9 $$").status.code(), Some(137));
    assert_fails(
        &home.shell("run --nproc-per-node 2", "[ $RANK = 1 ] && exit 5; exec sleep 1000"),
        5,
        "rank 1 has failed",
    );
    assert_fails(&home.run("run -- ./absent"), 1, "mirage: cannot run ./absent");
    assert_fails(&home.run("run --profile absent -- true"), 1, "there is no profile `absent`");
    assert_fails(&home.run("run --config a.json --plugin race -- true"), 2, "cannot be used with");
    assert_fails(&home.run("run --exec-mode clocked --strict -- true"), 1, "cannot be combined");
    assert_fails(&home.run("run -o thread=1 -- true"), 1, "did you mean `threads`");
    assert!(home.has_no_sessions());
}

#[test]
fn a_session_serves_until_it_is_stopped() {
    let home = Home::new();
    home.json("profile create logged --plugin logging --gpus-per-node 2 --num-nodes 2");
    let session = home.json("session start --profile logged --plugin race --id first");
    assert_eq!((&session["plugins"], &session["gpus_per_node"]), (&json!(["logging", "race"]), &json!(2)));
    assert_eq!(home.json("session list"), json!([session]));
    assert_fails(&home.run("session start --id first"), 1, "already exists");
    let outcome = run(home.mirage("exec -n 1 --").arg(processes()).arg("ipc_memory"));
    assert!(outcome.stdout.ends_with("result=ok\n") && outcome.stderr.contains("Kernel #1"), "{outcome}");
    assert_fails(&home.run("exec -n 2 -- true"), 1, "nodes are 0 to 1");

    let second = home.json("session start --id second")["nodes"][0]["pid"].as_u64().unwrap() as u32;
    assert_fails(&home.run("exec -- true"), 1, "name one of: first, second");
    send(second, Signal::KILL);
    eventually(|| has_ended(second));
    assert_eq!(home.json("cleanup --dry-run")["sessions"], json!(["second"]));
    assert_eq!(home.run("cleanup").stdout, "removed second\n");
    assert_eq!(home.json("session stop"), json!({ "stopped": "first" }));
    assert!(home.has_no_sessions());
}

#[test]
fn exec_keeps_a_run_alive() {
    let home = Home::new();
    let wait = ["--", "sh", "-c", "echo started; read -r _; exec \"$0\" one_kernel"];
    let (first, first_feed) = start_until(home.mirage("run").args(wait).arg("true"), "started");
    let (second, second_feed) = start_until(home.mirage("exec").args(wait).arg(processes()), "started");
    drop(first_feed);
    first.finish().unwrap();
    drop(second_feed);
    assert!(second.finish().unwrap().stdout.ends_with("result=ok\n"));
    eventually(|| home.has_no_sessions());
}

#[test]
fn documents_are_made_shown_and_deleted() {
    let home = Home::new();
    let write = |name: &str, value: Value| fs::write(home.0.path().join(name), value.to_string()).unwrap();
    write("agent.json", json!({ "name": "small", "config": { "target": "gfx1201" } }));
    home.json("agent import agent.json");
    home.json("topology create pair --agent small --gpus-per-node 2");
    home.json("profile create mine --topology pair --description Two");
    assert!(
        home.json("profile list").as_array().unwrap().contains(&json!({ "name": "mine", "builtin": false }))
    );
    let config: Value =
        serde_json::from_str(&home.shell("run --profile mine", "echo $ROCJITSU_CONFIG_JSON").stdout).unwrap();
    assert_eq!((&config["device"]["gfx_target_version"], &config["num_gpus"]), (&json!(120001), &json!(2)));
    assert_eq!(home.json("topology show MI300X-2x8")["num_nodes"], 2);

    write("profile.json", home.json("profile show mine"));
    assert_fails(&home.run("profile import profile.json"), 1, "already exists");
    assert_fails(&home.run("profile delete mine"), 2, "nothing was deleted");
    home.json("profile delete -f mine");
    home.json("profile import profile.json");
    write("wrong.json", json!({ "name": "wrong", "agent": "small", "gpus": 2 }));
    assert_fails(&home.run("topology import wrong.json"), 1, "wrong.json:1:18: unknown key `gpus`");
    assert_fails(&home.run("topology create ../up"), 1, "cannot be a name");
    assert_fails(&home.run("agent delete -f MI300X"), 1, "built in");
    assert_eq!(home.json("paths")["config"], home.0.path().join("config").to_str().unwrap());
}

#[test]
fn documents_are_read_as_people_save_them_and_mistakes_are_pointed_at() {
    let home = Home::new();
    let import = |kind: &str, bytes: &[u8]| {
        fs::write(home.0.path().join("new.json"), bytes).unwrap();
        home.run(&format!("{kind} import new.json"))
    };
    let untidy = "\u{feff}{ // Mine\r\n name: 'a', config: {target: 'GFX942:xnack-', num_gpus: 0x2,},\r\n}";
    import("agent", &Vec::from_iter(untidy.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(
        home.json("agent show a"),
        json!({ "name": "a", "config": { "target": "gfx942", "num_gpus": 2 } })
    );
    for (kind, rest, place, help) in [
        (
            "agent",
            "config: {target: 'gfx942', device: {lds_size_kb: 65}}",
            "2:50: `config.device.lds",
            "at most 64",
        ),
        ("topology", "agent: 'MI35OX'", "2:1: there is no agent `MI35OX`", "`MI350X`?"),
        ("profile", "emulator: {topology: 'MI300X-1y8'}", "2:12: there is no topology", "`MI300X-1x8`?"),
        ("profile", "emulator: {topology: {agent: 'b'}}", "2:23: there is no agent `b`", "use one of"),
        ("profile", "emulator: {topology: 'a-1x1', options: {sed: 1}}", "2:41: unknown key", "`seed`?"),
    ] {
        let outcome = import(kind, format!("{{name: 'new',\n{rest}}}").as_bytes());
        [&format!("mirage: new.json:{place}"), "^^", help]
            .iter()
            .for_each(|part| assert_fails(&outcome, 1, part));
    }
    import("profile", b"{name: 'p', emulator: {topology: 'a-1x1', plugins: {memcheck: {undefind: false}}}}");
    assert_fails(&home.run("run --profile p -- true"), 1, "p.json:9:9: plugin `memcheck`: unknown argument");
    assert_fails(&home.run("profile import /dev/zero"), 1, "larger than 4 MiB");
}

/// No engine is needed: a script prints the command line, and runs the part that is meant for the container.
#[test]
fn an_image_runs_under_an_engine() {
    let (home, mirage) = (Home::new(), env!("CARGO_BIN_EXE_mirage"));
    let engine = home.0.path().join("engine");
    script(
        &engine,
        &format!("while [ \"$1\" != rocm:7 ]; do echo \"$1\"; shift; done; shift; exec {mirage} \"$@\""),
    );
    home.json("profile create boxed --agent MI300X --image rocm:7 --mount /usr:/data:ro --port 8000");
    let mut command = home.mirage("run --profile boxed --gpus-per-node 2 --mount /etc --env A=b -- sh -c");
    command.arg("echo $A; echo $ROCJITSU_CONFIG_JSON | grep -c '90402.*\"num_gpus\":2'");
    let outcome = run(command.env("MIRAGE_CONTAINER_PROVIDER", engine));
    let expected = format!(
        "run --rm --init --interactive --shm-size=8g --volume={mirage}:/opt/rocjitsu/bin/mirage:ro \
         --volume={}:/opt/rocjitsu/lib:ro --volume=/usr:/data:ro --volume=/etc:/etc:rw --publish=8000:8000 \
         --entrypoint=/opt/rocjitsu/bin/mirage b 1 ",
        library().parent().unwrap().display()
    );
    assert_eq!(outcome.stdout.replace('\n', " "), expected, "{outcome}");
    assert_fails(&home.run("run --mount /etc -- true"), 1, "add --image");
}
