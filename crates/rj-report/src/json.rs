//! A finding as a JSON object.

use rj_plugin::{Host, SourceFrame};
use serde_json::{Map, Value, json};

use crate::{Finding, Site};

fn object<V: Clone + Into<Value>>(pairs: &[(&'static str, V)]) -> Map<String, Value> {
    pairs.iter().map(|(name, value)| ((*name).to_owned(), value.clone().into())).collect()
}

pub fn finding(host: Host, finding: &Finding) -> Value {
    json!({
        "dispatch": finding.dispatch,
        "kernel": finding.kernel.as_str(),
        "symbol": finding.symbol.as_str(),
        "message": finding.message,
        "fields": object(&finding.fields),
        "notes": object(&finding.notes),
        "sites": finding.sites.iter().map(|each| site(host, each)).collect::<Value>(),
    })
}

fn site(host: Host, site: &Site) -> Value {
    let location = host.locate(site.instruction);
    let frame = |frame: &SourceFrame| {
        let SourceFrame { function, file, line, column } = *frame;
        json!({"function": function.as_str(), "file": file.as_str(), "line": line, "column": column})
    };
    json!({
        "label": site.label,
        "pc": format!("{:#x}", site.instruction.pc),
        "instruction": site.instruction.text.as_str(),
        "function": location.function.as_str(),
        "offset": location.offset,
        "approximate": location.approximate,
        "frames": location.frames.iter().map(frame).collect::<Value>(),
    })
}
