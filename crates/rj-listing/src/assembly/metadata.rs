//! Writes the metadata note as the YAML of an `.amdgpu_metadata` block.

use std::fmt::Write;

use rj_code::{MetadataValue as Value, TargetId};

use super::writer::{Writer, line};

pub(super) fn write(out: &mut Writer, mut document: Value, target_id: &TargetId) {
    if let Value::Map(entries) = &mut document
        && let Some((_, target)) = entries.iter_mut().find(|(key, _)| key.as_str() == Some("amdhsa.target"))
    {
        *target = format!("amdgcn-amd-amdhsa--{target_id}").into();
    }
    out.text.push('\n');
    line!(out, ".amdgpu_metadata");
    out.text.push_str("---\n");
    push_value(&mut out.text, &document, 0);
    out.text.push_str("...\n");
    line!(out, ".end_amdgpu_metadata");
}

fn is_block(value: &Value) -> bool {
    value.as_map().is_some_and(|map| !map.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

/// Continues the current line, which is `indent` long if `value` is a block.
fn push_value(text: &mut String, value: &Value, indent: usize) {
    let start_entry =
        |text: &mut String, index| text.extend(std::iter::repeat_n(' ', if index == 0 { 0 } else { indent }));
    match value {
        Value::Map(entries) if is_block(value) => {
            for (index, (key, value)) in entries.iter().enumerate() {
                start_entry(text, index);
                push_scalar(text, key);
                if is_block(value) {
                    _ = write!(text, ":\n{:1$}", "", indent + 2);
                } else {
                    text.push_str(": ");
                }
                push_value(text, value, indent + 2);
            }
        }
        Value::Array(items) if is_block(value) => {
            for (index, item) in items.iter().enumerate() {
                start_entry(text, index);
                text.push_str("- ");
                push_value(text, item, indent + 2);
            }
        }
        _ => {
            push_scalar(text, value);
            text.push('\n');
        }
    }
}

fn push_scalar(text: &mut String, value: &Value) {
    match value {
        Value::Nil => text.push_str("!nil ''"),
        Value::F32(_) | Value::F64(_) => _ = write!(text, "!float {value}"),
        Value::Boolean(_) | Value::Integer(_) => _ = write!(text, "{value}"),
        Value::String(string) => push_string(text, &String::from_utf8_lossy(string.as_bytes())),
        Value::Binary(bytes) | Value::Ext(_, bytes) => push_string(text, &String::from_utf8_lossy(bytes)),
        Value::Array(_) => text.push_str("[]"),
        Value::Map(_) => text.push_str("{}"),
    }
}

/// LLVM takes an untagged `n` or `1` for a boolean or a number even in quotes, and its lexer takes `;`
/// for a comment.
fn push_string(text: &mut String, string: &str) {
    const NOT_STRINGS: &[&str] =
        &["y", "n", "yes", "no", "true", "false", "on", "off", "null", "inf", "infinity", "nan"];
    let is_plain = string.trim_start_matches('.').starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && string.chars().all(|c| c.is_ascii_alphanumeric() || "_.-* ".contains(c))
        && !string.ends_with(' ')
        && !NOT_STRINGS.iter().any(|word| word.eq_ignore_ascii_case(string));
    if is_plain {
        return text.push_str(string);
    }
    text.push_str("!str \"");
    for c in string.chars() {
        if c.is_control() || "\"\\;#/".contains(c) {
            _ = write!(text, "\\x{:02x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    text.push('"');
}
