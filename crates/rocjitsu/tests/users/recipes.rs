//! Runs the commands of the README, of docs/ci.md and of the example workflow, as they are written.

use rj_testkit::{root, shell_lines};
use serde_json::Value;

use crate::{SHARED_OUT, Shell};

fn in_checkout() -> Shell {
    let shell = Shell::new();
    crate::support::succeed(shell.command(r#"cp -r "$0" ."#).arg(root().join("examples")));
    shell
}

/// Those that start Cargo are left to `cargo xtask install` and `.ci/run`.
fn script(page: &str) -> String {
    let lines = shell_lines(page).unwrap().into_iter().filter(|line| !line.starts_with("cargo "));
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_readmes_commands_work() {
    let outcome = in_checkout().succeed(&script("README.md"));
    assert!(
        outcome.stdout.contains("RACE kernel=reverse ") && outcome.stdout.contains(SHARED_OUT),
        "{outcome}"
    );
    assert!(outcome.stderr.contains("examples/share.hip:8 and "), "{outcome}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = std::fs::read_to_string(root().join("README.md")).unwrap();
    for page in root().join("docs").read_dir().unwrap() {
        let link = format!("docs/{}", page.unwrap().file_name().display());
        assert!(readme.contains(&link), "the README does not link to {link}");
    }
}

#[test]
fn the_recipes_for_ctest_and_pytest_work() {
    let outcome = in_checkout().succeed(&script("docs/ci.md"));
    assert!(outcome.stdout.contains("100% tests passed, 0 tests failed out of 1"), "{outcome}");
    assert!(outcome.stdout.contains("2 passed, 1 xfailed"), "{outcome}");
}

#[test]
fn the_workflows_steps_fail_on_a_race_and_leave_it_to_be_uploaded() {
    let shell = in_checkout();
    let workflow = shell.read("examples/ci/github-workflow.yml");
    let values = |key: &'static str| workflow.lines().filter_map(move |line| line.trim().strip_prefix(key));
    let outcome = shell.run(&format!("cd examples/ci\n{}", values("- run: ").collect::<Vec<_>>().join("\n")));
    assert!(outcome.status.code() == Some(1) && outcome.stdout.contains("100% tests passed"), "{outcome}");

    let log = shell.read(&format!("examples/ci/{}", values("sarif_file: ").next().unwrap()));
    let log: Value = serde_json::from_str(&log).unwrap();
    let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
    assert!(place["artifactLocation"]["uri"].as_str().unwrap().ends_with("/share.hip"), "{log}");
    assert_eq!(place["region"]["startLine"], 9);
}
