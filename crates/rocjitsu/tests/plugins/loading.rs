//! What cannot run stops the run before the program starts.

use crate::support::run;
use crate::{Folder, build_plugin, expect_in, here};

#[track_caller]
fn refuse(config: &str, options: &str, cause: &str) {
    let folder = Folder::new();
    folder.write("gpu.json", &format!(r#"{{"target": "gfx950", {config}}}"#));
    folder.write("bad.supp", "# fine\nnot fine\n");
    let outcome = run(&mut folder.command(&format!("--config gpu.json {options} -- echo started")));
    assert!(outcome.status.code() == Some(1) && outcome.stdout.is_empty(), "{outcome}");
    assert!(outcome.stderr.starts_with("rocjitsu: "), "{outcome}");
    expect_in(&outcome, cause);
}

#[test]
fn a_plugin_that_cannot_be_loaded_is_named() {
    refuse("", "--plugin absent", "librocjitsu_plugin_absent.so was not found");
    // The list holds whichever plugins have been built.
    refuse(r#""plugins": {"absent": {}}"#, "", "logging, memcheck");
    refuse(r#""plugins": {"memchek": {}}"#, "", "gpu.json:1:34: plugin `memchek`");
    refuse("", "--plugin memchek", "did you mean `memcheck`?");
    refuse("", "--plugin ../x", "a plugin's name has only letters");
    for (flaw, cause) in [
        ("ABI=999", "it was built for ABI version 999, and this rocjitsu has version 1"),
        ("FUTURE", "it needs revision"),
        ("FOREIGN", "gave no table of hooks"),
        ("FAILS", "rocjitsu_plugin_create failed"),
        ("INCOMPLETE", "does not export rocjitsu_plugin_destroy"),
    ] {
        build_plugin(&flaw[..3], &here("odd.c"), &format!("-D{flaw}"));
        refuse("", &format!("--plugin {}:word=a", &flaw[..3]), cause);
    }
    std::fs::write(crate::built().join("librocjitsu_plugin_text.so"), "not a library").unwrap();
    refuse("", "--plugin text", "plugin `text`: it cannot be loaded: ");
}

#[test]
fn a_bad_argument_or_sink_is_named() {
    build_plugin("odd", &here("odd.c"), "");
    refuse("", "--plugin odd", "the argument `word` is required");
    refuse(r#""plugins": {"odd": {"word": 1}}"#, "", "`word` must be a string, not 1");
    refuse(
        r#""plugins": {"memcheck": {"sariff": ""}}"#,
        "",
        "gpu.json:1:47: plugin `memcheck`: unknown argument",
    );
    refuse("", "--plugin memcheck:suppressions=/dev/zero", "/dev/zero: it is larger than 4 MiB");
    refuse("", "--plugin logging:loud=true", "unknown argument `loud`");
    refuse("", "--plugin odd:word", "`word` has no value");
    refuse("", "--plugin occupancy:least=101", "plugin `occupancy`: `least` is a percentage");
    refuse("", "--plugin memcheck:suppressions=bad.supp", "bad.supp:2:1: a suppression is KIND:PLACE");
    refuse("", "--plugin memcheck:sarif=no/such.sarif", "no/such.sarif: No such file");
    refuse(r#""sinks": {"types": ["file"]}"#, "--plugin logging", "the `file` sink has no folder");
    refuse(
        r#""sinks": {"types": ["file"], "dir": "gpu.json"}"#,
        "--plugin logging",
        "gpu.json/logging.log cannot be written",
    );
    refuse(r#""sinks": {"types": ["stdin"]}"#, "", "`sinks.types[0]` is not a sink");
    refuse(r#""profiled": true, "num_threads": 2"#, "", "`num_threads` must be 1 for `profiled`");
    refuse(r#""profiled": true"#, "--threads 2", "`profiled` needs one thread");
    refuse("", "--plugin absent --error-exitcode 7", "was not found");
}

#[test]
fn a_plugin_with_a_shorter_table_gets_its_arguments_and_their_defaults() {
    build_plugin("odd", &here("odd.c"), "");
    let outcome =
        Folder::new().launch("gfx950", "--plugin odd:word=12 --kernel fill --block 1 out:a.npy:u32:1 i32:0");
    assert!(outcome.status.success() && outcome.stderr == r#"{"count":3,"word":"12"}"#, "{outcome}");
}
