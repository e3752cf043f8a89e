//! The launcher as a user meets it: what passes through, which GPU is chosen, and each error message.

mod support;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rj_config::Config;
use rj_isa::Target;
use rj_testkit::{Rocm, Running, root};
use support::{DEADLINE, library, rocjitsu, run, succeed};
use tempfile::tempdir;

const DRAWN: &str = "1656 of 1656 points match the host's\n";

fn example(targets: &[&str]) -> PathBuf {
    Rocm::find().unwrap().compile(&root().join("examples/mandelbrot.hip"), targets, &["-O3"]).unwrap()
}

fn shell(script: &str) -> Command {
    let mut command = rocjitsu();
    command.args(["--target", "gfx950", "--", "sh", "-c", script]);
    command
}

/// Returns the message, which must be the only output.
#[track_caller]
fn refusal(command: &mut Command) -> String {
    let outcome = run(command);
    assert_eq!((outcome.status.code(), outcome.stdout.as_str()), (Some(1), ""), "{outcome}");
    outcome.stderr.strip_prefix("rocjitsu: ").expect(&outcome.stderr).trim_end().to_owned()
}

#[test]
fn arguments_pass_through() {
    let mut command = shell(r#"printf '[%s]' "$@" | od -An -c | tr -d ' \n'"#);
    command.args(["sh", "--target", "", "--"]).arg(OsStr::from_bytes(b"\xff"));
    assert_eq!(succeed(&mut command).stdout, "[--target][][--][377]");
}

#[test]
fn streams_and_status_pass_through() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("input"), "in\n").unwrap();
    let outcome =
        run(shell("cat; echo err >&2; exit 42").stdin(fs::File::open(dir.path().join("input")).unwrap()));
    assert_eq!((outcome.status.code(), &*outcome.stdout, &*outcome.stderr), (Some(42), "in\n", "err\n"));
}

#[test]
fn the_program_takes_over_the_process_and_its_signals() {
    let running = Running::start(&mut shell("echo $$; kill -PIPE $$"), DEADLINE).unwrap();
    let id = running.id();
    let outcome = running.finish().unwrap();
    assert_eq!((outcome.stdout, outcome.status.signal()), (format!("{id}\n"), Some(13)));
}

#[test]
fn the_users_preloads_follow_ours() {
    let outcome = succeed(shell("echo $LD_PRELOAD").env("LD_PRELOAD", "libm.so.6 libdl.so.2"));
    assert_eq!(
        outcome.stdout,
        format!("{}:libm.so.6:libdl.so.2\n", library().canonicalize().unwrap().display())
    );
}

#[test]
fn the_library_is_found_in_an_installation_with_spaces_in_its_path() {
    let dir = tempfile::Builder::new().prefix("my tools ").tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (command, lib) = (dir.path().join("bin/rocjitsu"), dir.path().canonicalize().unwrap().join("lib"));
    fs::create_dir(dir.path().join("bin")).unwrap();
    fs::hard_link(env!("CARGO_BIN_EXE_rocjitsu"), &command).unwrap();
    let message = refusal(Command::new(&command).arg("--print-lib-dir"));
    assert!(message.starts_with("librocjitsu.so is not in "), "{message}");

    fs::create_dir(&lib).unwrap();
    fs::hard_link(library(), lib.join("librocjitsu.so")).unwrap();
    assert_eq!(succeed(Command::new(&command).arg("--print-lib-dir")).stdout, format!("{}\n", lib.display()));
    let runtime = tempdir().unwrap();
    let mut maps = Command::new(&command);
    maps.args(["--", "cat", "/proc/self/maps"]).env("ROCJITSU_RUNTIME_DIR", runtime.path());
    assert!(succeed(&mut maps).stdout.contains("/lib/librocjitsu.so"));
}

#[test]
fn options_reach_the_library() {
    let script = r#"echo "$ROCJITSU_THREADS"; echo "$ROCJITSU_CONFIG_JSON"; cat "$(cat "$ROCJITSU_INVOCATION_DIR/config_path")""#;
    let options = ["--profile", "mi300x", "--gpus", "2", "--threads", "3", "--", "sh", "-c", script];
    let expected = Config { num_gpus: 2, threads: Some(3), ..Config::for_target(Target::Gfx942) }.to_json();
    assert_eq!(succeed(rocjitsu().args(options)).stdout, format!("3\n{expected}\n{expected}"));
}

#[test]
fn a_launch_tidies_up_after_finished_ones() {
    let runtime = tempdir().unwrap();
    for _ in 0..3 {
        succeed(shell("test -c /dev/kfd").env("ROCJITSU_RUNTIME_DIR", runtime.path()));
    }
    assert_eq!(runtime.path().read_dir().unwrap().count(), 1);
}

#[test]
fn one_launch_tidies_at_a_time_and_finishes_what_another_began() {
    let runtime = tempdir().unwrap();
    let launch = || {
        let mut command = shell("test -c /dev/kfd");
        Running::start(command.env("ROCJITSU_RUNTIME_DIR", runtime.path()), DEADLINE).unwrap()
    };
    // No process can have this id.
    let remains = runtime.path().join("2000000000");
    fs::create_dir_all(remains.join("root-0/sys")).unwrap();
    let tidying = fs::File::open(runtime.path()).unwrap();
    tidying.lock_shared().unwrap();
    assert!(launch().finish().unwrap().status.success() && remains.exists());
    tidying.unlock().unwrap();
    assert!(launch().finish().unwrap().status.success() && !remains.exists());
}

#[test]
fn a_child_that_outlives_its_launch_keeps_its_gpu() {
    let runtime = tempdir().unwrap();
    // The child waits for the launch's own process to go, then lets a second launch tidy up.
    let inner = r#"test -c /dev/kfd
        (while kill -0 $$ 2>/dev/null; do sleep 0.01; done
         "$0" -- true
         test -c /dev/kfd && echo kept) &"#;
    let mut outer = shell(r#""$0" -- sh -c "$1" "$0"; true"#);
    outer.args([env!("CARGO_BIN_EXE_rocjitsu"), inner]).env("ROCJITSU_RUNTIME_DIR", runtime.path());
    assert_eq!(succeed(&mut outer).stdout, "kept\n");
}

#[test]
fn help_and_version_go_to_stdout() {
    assert!(succeed(rocjitsu().arg("--help")).stdout.contains("--print-lib-dir"));
    assert_eq!(succeed(rocjitsu().arg("-v")).stdout, format!("rocjitsu {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn the_target_is_chosen_from_the_programs_code() {
    for (targets, chosen) in [(&["gfx1201", "gfx950"][..], "gfx950"), (&["gfx1201"], "gfx1201")] {
        let outcome = succeed(rocjitsu().arg("--").arg(example(targets)));
        assert!(outcome.stderr.starts_with(&format!("rocjitsu: simulating {chosen} (")), "{outcome}");
        assert!(
            outcome.stdout.contains(&format!("({chosen}")) && outcome.stdout.ends_with(DRAWN),
            "{outcome}"
        );
    }
    assert!(succeed(rocjitsu().args(["--", "true"])).stderr.starts_with("rocjitsu: simulating gfx950 ("));
}

#[test]
fn a_config_file_describes_the_device() {
    let config = root().join("compatibility/long-form.json");
    let outcome =
        succeed(rocjitsu().arg("--config").arg(config).arg("--").arg(example(&["gfx1201", "gfx950"])));
    assert!(outcome.stdout.starts_with("Running on Two small dies (gfx950"), "{outcome}");
    assert!(outcome.stdout.ends_with(DRAWN), "{outcome}");
}

#[test]
fn a_shells_children_find_the_gpu() {
    let outcome = succeed(shell(r#"cd / && "$0" | cat && ("$0")"#).arg(example(&["gfx1201", "gfx950"])));
    assert_eq!(outcome.stdout.matches(DRAWN).count(), 2, "{outcome}");
}

#[test]
fn ctests_children_find_the_gpu() {
    let dir = tempdir().unwrap();
    let test = format!("add_test(draw \"{}\")\n", example(&["gfx1201"]).display());
    fs::write(dir.path().join("CTestTestfile.cmake"), test).unwrap();
    let outcome = succeed(rocjitsu().args(["--target", "gfx1201", "--", "ctest", "-V"]).current_dir(&dir));
    assert!(outcome.stdout.contains(DRAWN) && outcome.stdout.contains("100% tests passed"), "{outcome}");
}

#[test]
fn a_missing_program_is_explained() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("app.hip"), "").unwrap();
    for (program, cause, cure) in [
        ("./app", "there is no such file", "build it first"),
        ("app.hip", "there is no such program on PATH", "write ./app.hip"),
        ("./app.hip", "it is not executable", "compile it"),
        ("/", "it is a folder", "name a program"),
        ("rocminfo", "there is no such program on PATH", "install ROCm"),
    ] {
        let message = refusal(rocjitsu().args(["--", program]).current_dir(&dir).env("PATH", "/nowhere"));
        assert!(message.starts_with(&format!("cannot run {program}: {cause}\n  help: ")), "{message}");
        assert!(message.contains(cure), "{message}");
    }
    assert!(refusal(&mut rocjitsu()).starts_with("no program to run"));
}

#[test]
fn a_bad_config_is_explained() {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join("gpu.json"), "{\n  \"traget\": \"gfx950\"\n}\n").unwrap();
    assert_eq!(
        refusal(rocjitsu().args(["--config", "gpu.json", "--", "true"]).current_dir(&dir)),
        "gpu.json:2:3: unknown key `traget`\n  |   \"traget\": \"gfx950\"\n  |   ^^^^^^^^\n  help: did you mean `target`?"
    );
}

#[test]
fn a_program_without_code_for_the_target_is_explained() {
    let message = refusal(rocjitsu().args(["--target", "gfx950", "--"]).arg(example(&["gfx1201"])));
    let expected = "has no code for gfx950, only for gfx1201\n  \
                    help: run it with --target gfx1201, or translate it with --guest gfx1201, \
                    or compile it with --offload-arch=gfx950";
    assert!(message.ends_with(expected), "{message}");

    let message = refusal(rocjitsu().arg("--").arg(example(&["gfx906", "gfx942:xnack+"])));
    assert!(
        message.contains("no code for a GPU that can be simulated, only for gfx906, gfx942:xnack+"),
        "{message}"
    );
}

/// Links a program against a runtime that is then taken away.
fn program_whose_runtime_is_gone(dir: &Path, link_flags: &[&str]) -> PathBuf {
    fs::write(dir.join("main.c"), "int main(void) { return 0; }").unwrap();
    let cc = |arguments: &[&str]| succeed(Command::new("cc").arg("main.c").args(arguments).current_dir(dir));
    cc(&["-shared", "-Wl,-soname,libamdhip64.so.99", "-o", "runtime.so"]);
    cc(&[&["-Wl,--no-as-needed", "runtime.so", "-o", "app"], link_flags].concat());
    dir.join("app")
}

#[test]
fn a_missing_rocm_is_explained() {
    let dir = tempdir().unwrap();
    let message = refusal(rocjitsu().arg("--").arg(program_whose_runtime_is_gone(dir.path(), &[])));
    assert!(
        message.contains("needs ROCm's libamdhip64.so.99, which was not found\n  help: install"),
        "{message}"
    );

    let program = program_whose_runtime_is_gone(dir.path(), &["-Wl,--dynamic-linker,/gone/ld.so"]);
    let message = refusal(rocjitsu().arg("--").arg(program));
    assert!(message.contains("its loader /gone/ld.so is missing\n  help: "), "{message}");
}

#[test]
fn features_that_do_not_exist_are_refused_by_name() {
    for flag in ["--vfio-socket", "--wait-checking"] {
        let message = refusal(rocjitsu().args([flag, "--", "true"]));
        assert!(message.starts_with(&format!("{} needs ", flag.split('=').next().unwrap())), "{message}");
    }
}

#[test]
fn bad_options_are_refused() {
    let message = |options: &[&str]| refusal(rocjitsu().args(options).args(["--", "true"]));
    assert!(message(&["--target", "gfx95"]).contains("the targets are gfx908"));
    assert!(message(&["--threads", "0"]).contains("0 is not in 1..=4096"));
    assert!(message(&["--target", "gfx950", "--profile", "mi350x"]).contains("cannot be used with"));
    assert!(
        refusal(shell("true").env("ROCJITSU_THREADS", "many")).starts_with("ROCJITSU_THREADS cannot be many")
    );
}
