//! A finding as people read it.

use std::fmt::Write;

use rj_plugin::{Host, SourceFrame, SourceLocation, Text};
use serde_json::Value;

use crate::excerpt::Sources;
use crate::{Finding, Site};

fn or_unknown(name: Text<'_>) -> &str {
    Some(name.as_str()).filter(|name| !name.is_empty()).unwrap_or("?")
}

/// The innermost frame that lies in the user's code rather than in the headers of a compiler or of ROCm.
pub fn own_frame(location: &SourceLocation) -> Option<&'static SourceFrame> {
    const SYSTEM: [&str; 4] = ["/include/hip/", "/lib/clang/", "/include/c++/", "/device-libs/"];
    let frames = location.frames.as_slice();
    let is_own = |frame: &&SourceFrame| !SYSTEM.iter().any(|part| frame.file.as_str().contains(part));
    frames.iter().find(is_own).or(frames.first())
}

pub fn line(frame: &SourceFrame) -> String {
    match frame.line {
        0 => frame.file.to_string(),
        line => format!("{}:{line}", frame.file),
    }
}

fn offset(location: &SourceLocation, site: &Site) -> String {
    match location.function.as_str() {
        "" => format!("pc {:#x}", site.instruction.pc),
        function => format!("{function} +{:#x}", location.offset),
    }
}

/// Where a site is, in a few words.
pub fn place(host: Host, site: &Site) -> String {
    let location = host.locate(site.instruction);
    own_frame(location).map_or_else(|| offset(location, site), line)
}

pub fn block(host: Host, tag: &str, finding: &Finding, sources: &mut Sources) -> String {
    // Scripts split the first line at spaces.
    let (kernel, symbol) = (or_unknown(finding.kernel).replace(' ', ""), or_unknown(finding.symbol));
    let mut text = format!("{tag} kernel={kernel} symbol={symbol} dispatch={}", finding.dispatch);
    for (name, value) in &finding.fields {
        let _ = match value {
            Value::String(value) => write!(text, " {name}={value}"),
            value => write!(text, " {name}={value}"),
        };
    }
    let _ = writeln!(text, "\n{}", finding.message);
    finding.trace.iter().for_each(|line| _ = writeln!(text, "{line}"));
    finding.sites.iter().for_each(|site| describe(host, site, sources, &mut text));
    finding.notes.iter().for_each(|(label, note)| _ = writeln!(text, "  {label}: {note}"));
    if finding.sites.iter().any(|site| host.locate(site.instruction).frames.is_empty()) {
        text += "  note: compile with -g to see source lines\n";
    }
    text + "END_" + tag + "\n"
}

fn describe(host: Host, site: &Site, sources: &mut Sources, text: &mut String) {
    let location = host.locate(site.instruction);
    let _ = writeln!(text, "  {}: {}", site.label, site.instruction.text);
    let Some(own) = own_frame(location) else {
        let _ = writeln!(text, "    in {}", offset(location, site));
        return;
    };
    for (depth, frame) in location.frames.iter().enumerate() {
        let _ = write!(text, "    {} {}", if depth == 0 { "at" } else { "inlined at" }, line(frame));
        if frame.line != 0 && frame.column != 0 {
            let _ = write!(text, ":{}", frame.column);
        }
        if depth == 0 && location.approximate {
            *text += " (approximate)";
        }
        if !frame.function.as_str().is_empty() {
            let _ = write!(text, ", in {}", frame.function);
        }
        text.push('\n');
        if std::ptr::eq(frame, own) {
            text.extend(sources.quote(frame));
        }
    }
}
