//! A crate depends only on crates that come before it in the table of ARCHITECTURE.md.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

fn layers() -> Vec<&'static str> {
    let section =
        include_str!("../../ARCHITECTURE.md").split("\n## ").find(|text| text.starts_with("Crates"));
    let first_cells = section.unwrap().lines().filter_map(|row| row.split('|').nth(1));
    first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

#[test]
fn crates_depend_only_on_earlier_layers() {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).output().unwrap();
    let (metadata, layers): (Value, _) = (serde_json::from_slice(&output.stdout).unwrap(), layers());
    let packages = metadata["packages"].as_array().unwrap();
    let names = packages.iter().filter_map(|package| package["name"].as_str());
    assert_eq!(
        BTreeSet::from_iter(names),
        BTreeSet::from_iter(layers.clone()),
        "the table must list each crate"
    );
    let layer = |package: &Value| layers.iter().position(|layer| package["name"] == *layer);
    for package in packages {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        for used in dependencies.filter(|used| used["path"].is_string() && used["kind"] != "dev") {
            assert!(layer(used) < layer(package), "{} must not depend on {}", package["name"], used["name"]);
        }
    }
}
