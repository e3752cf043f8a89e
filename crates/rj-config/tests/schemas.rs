//! The JSON schemas, with Python's `jsonschema` as the judge.

use std::fs;
use std::process::Command;

use rj_config::mirage::{Agent, Profile, Topology};
use rj_config::{Config, json_schemas};
use rj_files::Text;
use rj_testkit::{root, snapshot};

#[test]
fn the_files_are_what_the_keys_say() {
    for (name, schema) in json_schemas() {
        snapshot(&format!("schemas/{name}"), &format!("{schema:#}\n"));
    }
}

fn is_read(format: &str, text: &str) -> bool {
    match format {
        "mirage-agent" => Agent::parse(&Text::new("", text)).is_ok(),
        "mirage-topology" => Topology::parse(&Text::new("", text)).is_ok(),
        "mirage-profile" => Profile::parse(&Text::new("", text)).is_ok(),
        _ => Config::from_json(text).is_ok(),
    }
}

/// The judge and the reader must both take each of `right`, and neither any of `wrong`.
fn judge(format: &str, right: &[&str], wrong: &[&str]) {
    let (folder, mut command) = (tempfile::tempdir().unwrap(), Command::new("jsonschema"));
    for (name, schema) in json_schemas() {
        fs::write(folder.path().join(name), schema.to_string()).unwrap();
    }
    for (index, text) in right.iter().chain(wrong).enumerate() {
        fs::write(folder.path().join(index.to_string()), text).unwrap();
        command.args(["--instance", &index.to_string()]);
    }
    command.args(["--output=pretty", &format!("--base-uri=file://{}/", folder.path().display())]);
    let output =
        command.arg(format!("{format}.schema.json")).current_dir(&folder).output().expect("jsonschema");
    let [passed, complaints] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    for (index, text) in right.iter().chain(wrong).enumerate() {
        let verdicts = [passed.contains(&format!("[SUCCESS]===({index})")), is_read(format, text)];
        assert_eq!(verdicts, [index < right.len(); 2], "{text}\n{complaints}");
    }
}

#[test]
fn the_judge_and_the_reader_agree_on_configs() {
    let shipped = root().join("configs").read_dir().unwrap();
    let mut right = Vec::from_iter(shipped.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()));
    right.push(Config::for_profile("guest_gfx950_on_gfx942").unwrap().to_json());
    right.push(include_str!("../../../compatibility/long-form.json").into());
    right.push(
        r#"{"$schema": "", "target": "GFX942:xnack-", "seed": "0x10", "trace": null, "kernel_profile": "-"}"#
            .into(),
    );
    let wrong = [
        r#"{"traget": "gfx950"}"#,
        r#"{"target": "gfx951"}"#,
        r#"{"target": "gfx950", "num_gpus": 65}"#,
        r#"{"target": "gfx950", "strict": "yes"}"#,
        r#"{"target": "gfx950", "device": {"num_xcc": "many"}}"#,
        r#"{"target": "gfx950", "plugins": {"race": {"global": []}}}"#,
        r#"{"target": "gfx950", "topology": {"root": {"type": "soc", "children": [{"name": "a"}]}}}"#,
    ];
    judge("config", &Vec::from_iter(right.iter().map(String::as_str)), &wrong);
}

#[test]
fn the_judge_and_the_reader_agree_on_mirages_documents() {
    for (kind, wrong) in [
        ("agent", r#"{"name": "a", "config": {"target": "gfx950", "thread": 1}}"#),
        ("topology", r#"{"name": "t", "agent": "a", "num_nodes": 257}"#),
        ("profile", r#"{"name": "p", "emulator": {"topology": {"num_nodes": 2}}}"#),
    ] {
        let sample =
            fs::read_to_string(root().join(format!("compatibility/mirage/{kind}/kept.json"))).unwrap();
        judge(&format!("mirage-{kind}"), &[&sample], &[wrong, "{}"]);
    }
}
