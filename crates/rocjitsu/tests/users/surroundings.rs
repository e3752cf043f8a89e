//! Odd paths, full disks, low limits, other preloads and tools: each works, or fails with its cause.

use crate::{SHARED_OUT, Shell};

const LAUNCH: &str = "rocjitsu launch k.co --kernel reverse --block 128";

/// Each command that writes a file of its own, which is `$OUT`. `{}` stands for [`LAUNCH`].
const WRITERS: [&str; 5] = [
    r#"{} out:"$OUT":i32:128"#,
    r#"{} --grid 100000 out:unused.npy:i32:128 --checkpoint-after 1 --checkpoint "$OUT" || exit $(($? != 75))"#,
    r#"rocjitsu instrument k.co -o "$OUT""#,
    r#"co2asm k.co -o "$OUT""#,
    r#"rj_dbt_translate k.co --output-target gfx942 --output-mode code-object -o "$OUT""#,
];

/// Each option that names a file to add to as kernels run, with that file.
const LOGS: [(&str, &str); 5] = [
    ("--trace ", "trace.json"),
    ("--kernel-profile ", "profile.html"),
    ("--kernel-profile ", "profile.json"),
    ("--plugin race:sarif=", "races.sarif"),
    ("--plugin race:jsonl=", "races.jsonl"),
];

fn writers(out: &str) -> [String; 5] {
    WRITERS.map(|writer| format!("OUT='{out}'; {}", writer.replace("{}", LAUNCH)))
}

impl Shell {
    #[track_caller]
    fn share(&self, launcher: &str) -> String {
        let outcome = self.succeed(&format!("{launcher} ./share"));
        assert!(outcome.stdout.contains(SHARED_OUT), "{outcome}");
        outcome.stderr
    }

    fn listing(&self) -> String {
        self.succeed("find . -type f | sort | xargs -d '\\n' md5sum").stdout
    }
}

#[test]
fn paths_may_have_spaces_and_any_script() {
    let shell = Shell::in_folder("мои ядра 核函数 ").with_program(&[]);
    for writer in writers("résultat 結果") {
        shell.succeed(&format!("({writer}); test -s 'résultat 結果'; rm 'résultat 結果'"));
    }
    shell.write("εικονική gpu.json", r#"{"target": "gfx950"}"#);
    let logs = LOGS.map(|(option, file)| format!("{option}\"$PWD/{file}\"")).join(" ");
    let folders = r#"cp share 'ein Programm'; export ROCJITSU_RUNTIME_DIR="$PWD/run" TMPDIR="$PWD";"#;
    for mode in ["", "--daemon"] {
        let launcher = format!("rocjitsu --config 'εικονική gpu.json' {mode} {logs}");
        shell.share(&format!("{folders} {launcher} -- \"$PWD/ein Programm\""));
        LOGS.iter().for_each(|(_, file)| assert!(shell.read(file).contains("share"), "{file}"));
    }
    shell
        .share(&format!("{folders} mirage profile create mine --agent MI350X; mirage run --profile mine --"));
    shell.fail(r"rocjitsu --trace $'\xff.json' -- ./share", "is not UTF-8");
}

#[test]
fn a_home_that_cannot_be_written_stops_only_what_is_kept_there() {
    let shell = Shell::new().with_program(&[]);
    // Not even root can make a folder there.
    shell.share("HOME=/proc rocjitsu --guest gfx950 --target gfx942 --plugin race --");
    shell.share("env -u HOME mirage run --profile mi350x --");
    shell.fail("HOME=/proc mirage profile create mine --agent MI350X", "cannot write /proc/.config/mirage/");
    shell.fail("ROCJITSU_RUNTIME_DIR=/proc/x rocjitsu -- ./share", "help: set ROCJITSU_RUNTIME_DIR");
}

#[test]
fn a_file_that_does_not_fit_leaves_the_old_one() {
    let shell = Shell::new();
    shell.write("result", "old");
    let before = shell.listing();
    let others = [
        ("rocjitsu man .", "rocjitsu.1"),
        ("mirage profile create mine --agent MI350X", "mine.json"),
        ("mirage session start --profile mi350x", "session.json"),
        ("rocjitsu --error-exitcode 3 -- true", "--error-exitcode cannot write"),
        ("rocjitsu --daemon -- true", "the daemon cannot use"),
        ("rocjitsu demo", "cannot write in"),
    ];
    let writers = writers("result");
    for (command, file) in writers.iter().map(|writer| (&writer[..], "cannot write result")).chain(others) {
        let outcome = shell.fail(&format!("ulimit -f 0; {command}"), "File too large");
        assert!(outcome.status.code().is_some_and(|code| code < 10), "{outcome}");
        assert!(outcome.stderr.contains(file) && shell.listing() == before, "{outcome}");
    }
}

#[test]
fn a_log_that_does_not_fit_is_named() {
    let shell = Shell::new();
    for (option, file) in LOGS {
        let outcome = shell.run(&format!("ulimit -f 0; {LAUNCH} out:/dev/null:i32:128 {option}{file}"));
        assert!(outcome.stderr.contains(&format!("{file}: File too large")), "{outcome}");
    }
    let sink = "ulimit -f 0; RJ_SINKS=file RJ_SINK_DIR=.";
    let outcome = shell.run(&format!("{sink} {LAUNCH} out:/dev/null:i32:128 --plugin race"));
    assert!(outcome.stderr.contains("File too large") && outcome.stderr.contains("END_RACE"), "{outcome}");
}

#[test]
fn a_json_log_that_stops_fitting_stays_valid() {
    let shell = Shell::new();
    for (option, file) in [("--plugin race:sarif=", "races.sarif"), ("--kernel-profile ", "profile.json")] {
        let outcome = shell.run(&format!("ulimit -f 1; {LAUNCH} out:/dev/null:i32:128 {option}{file}"));
        assert!(outcome.stderr.contains(&format!("{file}: File too large")), "{outcome}");
        assert!(serde_json::from_str::<serde_json::Value>(&shell.read(file)).is_ok(), "{file}");
    }
}

#[test]
fn a_full_device_fails_every_command() {
    let shell = Shell::new();
    let printers = [
        "rocjitsu inspect k.co",
        "rocjitsu disasm k.co",
        "rocjitsu demo",
        "rocjitsu doctor",
        "rocjitsu completions bash",
        "rocjitsu --print-lib-dir",
        "rocjitsu --help",
        "co2asm k.co --print-target-id",
        "rj_waitcheck k.co",
        "rj_dbt_translate k.co --output-target gfx942",
        "mirage profile list",
    ];
    for command in printers.map(|printer| format!("{printer} >/dev/full")).iter().chain(&writers("/dev/full"))
    {
        shell.fail(command, "No space left on device");
    }
}

#[test]
fn the_program_gets_the_signal_of_a_file_that_is_too_large() {
    let write = "ulimit -f 0; rocjitsu --target gfx950 -- sh -c 'echo >file' || echo $?";
    assert_eq!(Shell::new().succeed(write).stdout, "153\n");
    assert_eq!(Shell::new().succeed(&format!("trap '' XFSZ; {write}")).stdout, "1\n");
}

#[test]
fn a_limit_that_stops_the_runtime_is_named() {
    let shell = Shell::new().with_program(&[]);
    for (limit, mode, cause) in [
        ("-n 6", "", "`ulimit -n` limits open files to 6"),
        ("-n 24", "--daemon", "`ulimit -n` limits open files to 24"),
        ("-v 8388608", "", "`ulimit -v` limits address space to 8192 MiB"),
        ("-f 0", "", "`ulimit -f` limits files to 0 KiB"),
        ("-f 1024", "--daemon", "`ulimit -f` limits files to 1024 KiB"),
    ] {
        shell.fail(&format!("ulimit -c 0 {limit}; rocjitsu {mode} -- ./share"), cause);
    }
}

#[test]
fn the_limits_that_are_advised_are_enough() {
    let shell = Shell::new().with_program(&[]);
    for launcher in [
        "ulimit -n 64 -v 41943040 -f 1024; rocjitsu",
        "ulimit -n 64; rocjitsu --daemon",
        "ulimit -v 4194304; HSA_SCRATCH_MEM=16 rocjitsu",
    ] {
        let said = shell.share(&format!("{launcher} --threads 2 --"));
        assert!(!said.contains("ulimit"), "{said}");
    }
    shell.succeed(&format!("ulimit -n 8 -v 1048576; {LAUNCH} --threads 2 out:a.npy:i32:128"));
    shell.fail(&format!("ulimit -v 1048576; {LAUNCH} out:a.npy:i32:1000000000"), "4000000000 bytes");
}

#[test]
fn the_users_preload_and_tool_run_beside_ours() {
    let shell = Shell::new().with_program(&[]);
    shell.write("mine.c", include_str!("mine.c"));
    shell.succeed("cc -shared -fPIC mine.c -o libmine.so");
    let said = shell.share("LD_PRELOAD=$PWD/libmine.so rocjitsu --");
    assert!(said.contains("mine: saw the driver opened"), "{said}");
    let said = shell
        .share("HSA_TOOLS_LIB=$PWD/libmine.so rocjitsu --supercollider --guest gfx950 --target gfx942 --");
    assert!(said.contains("mine: loaded as a tool") && said.contains("dbi-supercollider: "), "{said}");
}

#[test]
fn programs_with_address_sanitizer_run_and_are_still_checked() {
    // ROCm's runtime leaks. Ours must not, or it would fail the user's test.
    let launcher = "LSAN_OPTIONS=suppressions=leaks.supp rocjitsu";
    let resources = Shell::new().succeed("clang-$LLVM_MAJOR -print-resource-dir").stdout;
    let search = format!("-Wl,-rpath,{}/lib/linux", resources.trim_end());
    for runtime in [&["-static-libsan"][..], &["-shared-libsan", &search]] {
        let shell = Shell::new().with_program(&[&["-Xarch_host", "-fsanitize=address"], runtime].concat());
        shell.write("leaks.supp", "leak:libhsa-runtime64\n");
        shell.share(&format!("{launcher} --plugin race --"));
        shell.share(&format!("{launcher} --daemon --"));
    }
    let shell = Shell::new();
    shell.write("overrun.c", "int main(int n, char **v) { char *p = __builtin_malloc(n); return p[n]; }");
    shell.fail("gcc -fsanitize=address overrun.c; rocjitsu -- ./a.out", "heap-buffer-overflow");
}

#[test]
fn programs_run_under_gdb() {
    let shell = Shell::new().with_program(&[]);
    let gdb = "gdb -nx -batch -ex 'set breakpoint pending on' -ex 'break hipDeviceSynchronize' -ex run -ex continue";
    for line in [format!("rocjitsu --target gfx950 -- {gdb}"), format!("{gdb} --args rocjitsu --")] {
        let outcome = shell.succeed(&format!("{line} ./share"));
        for part in ["Breakpoint 1, ", SHARED_OUT, "exited normally"] {
            assert!(outcome.stdout.contains(part), "expected {part:?}: {outcome}");
        }
    }
}
