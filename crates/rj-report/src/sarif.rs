//! Reports as a SARIF 2.1.0 log, with one run for each checker.

use std::fmt::Write;

use rj_plugin::{Host, SourceFrame};
use serde_json::{Value, json};

use crate::reporter::Report;
use crate::{Site, text};

pub fn empty_log() -> Value {
    json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": []})
}

/// The log with `reports` added. Other processes and checkers may have written to it.
pub fn add(log: &str, host: Host, checker: &str, reports: &[Report]) -> String {
    let mut log =
        serde_json::from_str(log).ok().filter(|log: &Value| log["runs"].is_array()).unwrap_or_else(empty_log);
    let name = format!("rocjitsu-{checker}");
    let mut runs = take_list(&mut log["runs"]);
    let mut run = match runs.iter().position(|run| run["tool"]["driver"]["name"] == *name) {
        Some(index) => runs.remove(index),
        None => json!({"tool": {"driver": {"name": name, "version": env!("CARGO_PKG_VERSION")}}}),
    };
    let (mut rules, mut results) =
        (take_list(&mut run["tool"]["driver"]["rules"]), take_list(&mut run["results"]));
    for report in reports {
        if !rules.iter().any(|rule| rule["id"] == report.kind) {
            rules.push(json!({"id": report.kind}));
        }
        results.push(result(host, report));
    }
    (run["tool"]["driver"]["rules"], run["results"]) = (rules.into(), results.into());
    runs.push(run);
    log["runs"] = runs.into();
    format!("{log:#}\n")
}

fn take_list(list: &mut Value) -> Vec<Value> {
    serde_json::from_value(list.take()).unwrap_or_default()
}

fn result(host: Host, Report { kind, finding, count }: &Report) -> Value {
    let notes = finding.notes.iter().map(|(label, note)| format!("\n{label}: {note}"));
    // A message escapes braces by doubling them.
    let message =
        (finding.message.clone() + &notes.collect::<String>()).replace('{', "{{").replace('}', "}}");
    let mut sites = finding.sites.iter().rev().map(|site| location(host, site));
    let stack = |site: &Site| {
        let frames = host.locate(site.instruction).frames.as_slice().iter();
        let frames = frames.map(|frame| json!({"location": {"physicalLocation": physical(frame)}}));
        json!({"message": {"text": site.label}, "frames": frames.collect::<Value>()})
    };
    let mut stacks: Vec<Value> = finding.sites.iter().rev().map(stack).collect();
    stacks.dedup();
    json!({
        "ruleId": kind,
        "level": "error",
        "message": {"text": message},
        "occurrenceCount": (*count).max(1),
        "locations": sites.next().into_iter().collect::<Value>(),
        "relatedLocations": sites.collect::<Value>(),
        "stacks": stacks,
        "properties": {"kernel": finding.kernel.as_str(), "dispatch": finding.dispatch},
    })
}

fn location(host: Host, site: &Site) -> Value {
    let source = host.locate(site.instruction);
    let mut location = json!({
        "message": {"text": format!("{}: {}", site.label, site.instruction.text)},
        "logicalLocations": [{"fullyQualifiedName": source.function.as_str(), "kind": "function"}],
        "properties": {"approximate": source.approximate, "offset": source.offset},
    });
    if let Some(frame) = text::own_frame(source) {
        location["physicalLocation"] = physical(frame);
    }
    location
}

fn physical(frame: &SourceFrame) -> Value {
    let mut location = json!({"artifactLocation": {"uri": uri(frame.file.as_str())}});
    for (key, number) in [("startLine", frame.line), ("startColumn", frame.column)] {
        if frame.line != 0 && number != 0 {
            location["region"][key] = number.into();
        }
    }
    location
}

fn uri(path: &str) -> String {
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.bytes() {
        match byte {
            b'/' | b'.' | b'-' | b'_' | b'~' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => {
                uri.push(byte.into())
            }
            _ => _ = write!(uri, "%{byte:02X}"),
        }
    }
    uri
}

#[test]
fn paths_become_uris() {
    assert_eq!(uri("/a b/é#.hip"), "file:///a%20b/%C3%A9%23.hip");
    assert_eq!(uri("src/k.hip"), "src/k.hip");
}
