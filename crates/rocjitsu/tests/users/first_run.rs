//! `demo`, `doctor`, completions and man pages, and what goes to a terminal and to the program's output.

use rj_testkit::root;

use crate::{SHARED_OUT, Shell};

/// Starts `rocjitsu` on a host that has nothing else.
const BARE: &str = r#"rocjitsu=$(type -P rocjitsu); PATH=/nowhere ROCM_PATH=/nowhere "$rocjitsu""#;

#[test]
fn the_demo_shows_a_race_with_no_rocm_and_no_compiler() {
    let outcome = Shell::new().succeed(&format!("{BARE} demo"));
    let (racy, correct) = outcome.stdout.split_once("With the barrier").expect(&outcome.stdout);
    for part in [
        "\nRACE kernel=reverse ",
        "reverse.hip:13:15\n       13 |   values[i] = tile[127 - i];",
        "missing: a barrier",
    ] {
        assert!(racy.contains(part), "expected {part:?}: {outcome}");
    }
    assert!(correct.contains("128 of 128 values are right") && correct.contains("1 race(s)"), "{outcome}");
    assert_eq!(outcome.stderr, "");
}

#[test]
fn the_demos_code_is_what_its_source_compiles_to() {
    let shell = Shell::new();
    let mut compile = shell.command(r#""$0" fresh.co"#);
    crate::support::succeed(compile.arg(root().join("crates/rocjitsu/demo/compile.sh")));
    let [stored, fresh] =
        ["k", "fresh"].map(|name| shell.succeed(&format!("rocjitsu disasm --lines {name}.co")).stdout);
    assert_eq!(stored, fresh, "run crates/rocjitsu/demo/compile.sh");
}

#[test]
fn the_doctor_says_what_it_found() {
    let outcome = Shell::new().succeed("rocjitsu doctor");
    let row = |subject: &str| outcome.stdout.lines().find(|line| line.contains(subject)).unwrap_or_default();
    for (subject, found) in [
        (" plugins ", "race"),
        (" simulator ", "the right result"),
        (" targets ", "gfx1201"),
        (" ROCm runtime ", "libamdhip64.so"),
        (" ROCm compiler ", "hipcc"),
    ] {
        assert!(row(subject).starts_with("ok ") && row(subject).contains(found), "{subject}: {outcome}");
    }
    assert_eq!(row(" vector units ").contains("avx2"), rj_exec::VectorUnit::available().len() > 1);
}

#[test]
fn the_doctor_says_what_to_do() {
    let shell = Shell::new();
    let outcome = shell.succeed(&format!("ulimit -v 8000000; {BARE} doctor"));
    for part in ["hipcc is not on PATH or in /nowhere", "help: install ROCm's hipcc", "`ulimit -v` limits"] {
        assert!(outcome.stdout.contains(part), "expected {part:?}: {outcome}");
    }
    let outcome =
        shell.fail("ROCJITSU_LIB=/nowhere ROCJITSU_RUNTIME_DIR=/proc/x rocjitsu doctor", "see libraries, ");
    assert!(outcome.stdout.contains("help: set ROCJITSU_RUNTIME_DIR"), "{outcome}");
}

#[test]
fn a_mistyped_command_gets_the_nearest() {
    let shell = Shell::new();
    shell.fail("rocjitsu docter", "did you mean `doctor`?");
    shell.fail("rocjitsu -- doctor", "no such program on PATH");
    shell.succeed("rocjitsu true");
}

#[test]
fn bash_completes_every_command() {
    let script = r#"source <(rocjitsu completions bash)
        try() {
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            read -r _ _ function _ < <(complete -p "$1" | sed 's/ -o [a-z]*//g')
            "$function" "$1" "${@: -1}" "${@: -2:1}" || true
            echo "${COMPREPLY[*]}"
        }
        try rocjitsu --superc; try rocjitsu doc; try rocjitsu launch --blo; try rocjitsu --exec-mode cl
        try mirage session sto; try co2asm --veri; try rj_waitcheck --haz; try rj_dbt_translate --output-t"#;
    let expected = "--supercollider\ndoctor\n--block\nclocked\nstop\n--verify\n--hazards\n--output-target\n";
    assert_eq!(Shell::new().succeed(script).stdout, expected);
    let zsh = Shell::new().succeed("rocjitsu completions zsh mirage").stdout;
    assert!(zsh.starts_with("#compdef mirage\n") && zsh.matches("#compdef").count() == 1);
}

#[test]
fn every_command_has_a_man_page() {
    let shell = Shell::new();
    shell.succeed("rocjitsu man man/man1");
    for (page, part) in [
        ("rocjitsu", r"\-\-supercollider"),
        ("rocjitsu-launch", r"\-\-block"),
        ("mirage-session-start", r"\-\-id"),
        ("co2asm", "Examples"),
        ("rj_waitcheck", "Exit status"),
        ("rj_dbt_translate", "Examples"),
    ] {
        let text = shell.read(&format!("man/man1/{page}.1"));
        assert!(text.contains(&format!(".TH {page} 1")) && text.contains(part), "{text}");
    }
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let shell = Shell::new();
    for command in ["rocjitsu doctor", "rocjitsu --help", "mirage --help", "rj_waitcheck --wrong"] {
        let has_colour = |script: &str| {
            let outcome = shell.run(&format!("export TERM=xterm; {script}"));
            assert_ne!(outcome.stdout, "", "{outcome}");
            outcome.stdout.contains('\x1b')
        };
        let on_terminal = format!("script --quiet --command '{command}' /dev/null </dev/null");
        assert!(has_colour(&on_terminal), "{command}");
        assert!(!has_colour(&format!("NO_COLOR=1 {on_terminal}")), "{command}");
        assert!(!has_colour(&format!("{command} 2>&1")), "{command}");
    }
}

#[test]
fn the_programs_output_is_its_own_unless_a_sink_asks() {
    let shell = Shell::new().with_program(&[]);
    for launcher in [
        "rocjitsu --plugin race --plugin memcheck --plugin logging",
        "ROCJITSU_STATS=1 RJ_DBI_LOG=2 rocjitsu --supercollider --strict",
        "rocjitsu --kernel-profile - --trace trace.json",
        "rocjitsu --daemon --plugin race",
        "RJ_DBT_LOG=3 rocjitsu --guest gfx950 --target gfx942",
        "mirage -v run --profile mi350x",
    ] {
        let outcome = shell.succeed(&format!("{launcher} -- ./share"));
        assert!(outcome.stdout == SHARED_OUT && !outcome.stderr.contains('\x1b'), "{outcome}");
    }
    let outcome = shell.succeed("RJ_SINKS=stdout rocjitsu --plugin race -- ./share");
    assert!(outcome.stdout.contains("\nRACE kernel=share "), "{outcome}");
}
