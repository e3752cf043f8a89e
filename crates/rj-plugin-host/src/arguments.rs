//! Checks a plugin's arguments against its schema.

use rj_config::Arguments;
use serde_json::Value;

/// An argument from the command line, whose type the schema gives.
pub struct Override {
    pub plugin: String,
    pub key: String,
    pub text: String,
}

/// What is wrong, and with which argument if with one.
#[derive(Debug)]
pub struct Refusal {
    pub key: Option<String>,
    pub problem: String,
}

impl From<String> for Refusal {
    fn from(problem: String) -> Self {
        Self { key: None, problem }
    }
}

fn has_type(value: &Value, kind: &str) -> Option<bool> {
    match kind {
        "string" => Some(value.is_string()),
        "number" => Some(value.is_number()),
        "boolean" => Some(value.is_boolean()),
        _ => None,
    }
}

/// Gives every argument that the schema has. Paths become absolute, since the program may change its folder.
pub fn resolve<'a>(
    schema: &str,
    given: &Arguments,
    overrides: impl Iterator<Item = &'a Override>,
) -> Result<Arguments, Refusal> {
    let schema: Arguments = serde_json::from_str(if schema.trim().is_empty() { "{}" } else { schema })
        .map_err(|error| format!("its schema is not a JSON object: {error}"))?;
    let mut arguments = given.clone();
    for Override { key, text, .. } in overrides {
        let is_string = schema.get(key).is_none_or(|entry| entry["type"] == "string");
        let typed = serde_json::from_str(text).ok().filter(|_| !is_string);
        arguments.insert(key.clone(), typed.unwrap_or_else(|| text.as_str().into()));
    }
    if let Some(key) = arguments.keys().find(|key| !schema.contains_key(*key)) {
        let known: Vec<_> = schema.keys().map(String::as_str).collect();
        let help =
            if known.is_empty() { "it takes no arguments".into() } else { rj_files::suggest(key, &known) };
        return Err(Refusal {
            key: Some(key.clone()),
            problem: format!("unknown argument `{key}`\n  help: {help}"),
        });
    }
    for (key, entry) in &schema {
        let kind = entry["type"].as_str().unwrap_or_default();
        let help =
            entry["description"].as_str().map_or(String::new(), |text| format!("\n  help: {key}: {text}"));
        let Some(value) = arguments.get(key).or(entry.get("default")) else {
            return Err(format!("the argument `{key}` is required{help}").into());
        };
        match has_type(value, kind) {
            Some(true) => {}
            Some(false) => {
                let problem = format!("the argument `{key}` must be a {kind}, not {value}{help}");
                return Err(Refusal { key: Some(key.clone()), problem });
            }
            None => {
                return Err(format!("its schema gives `{key}` no type of string, number or boolean").into());
            }
        }
        let path = value
            .as_str()
            .filter(|_| entry["format"] == "path")
            .and_then(|path| std::path::absolute(path).ok());
        let value = path.and_then(|path| Some(path.to_str()?.into())).unwrap_or_else(|| value.clone());
        arguments.insert(key.clone(), value);
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SCHEMA: &str = r#"{
        "label": {"type": "string", "description": "What to print"},
        "limit": {"type": "number", "default": 3},
        "loud": {"type": "boolean", "default": false}}"#;

    fn check(schema: &str, given: Value, overrides: &[(&str, &str)]) -> Result<Value, String> {
        let of =
            |&(key, text): &(&str, &str)| Override { plugin: "p".into(), key: key.into(), text: text.into() };
        let overrides: Vec<_> = overrides.iter().map(of).collect();
        resolve(schema, given.as_object().unwrap(), overrides.iter())
            .map(Value::Object)
            .map_err(|refusal| refusal.problem)
    }

    #[test]
    fn defaults_are_merged_and_overrides_take_the_schemas_type() {
        let merged = check(SCHEMA, json!({"label": "a", "limit": 1}), &[("label", "12"), ("loud", "true")]);
        assert_eq!(merged, Ok(json!({"label": "12", "limit": 1, "loud": true})));
        assert_eq!(check("", json!({}), &[]), Ok(json!({})));
    }

    #[test]
    fn each_fault_is_named() {
        for (schema, given, overrides, expected) in [
            (SCHEMA, json!({}), &[][..], "`label` is required\n  help: label: What to print"),
            (SCHEMA, json!({"label": 1}), &[], "`label` must be a string, not 1"),
            (SCHEMA, json!({"label": ""}), &[("limit", "x")], r#"`limit` must be a number, not "x""#),
            (SCHEMA, json!({"lable": ""}), &[], "unknown argument `lable`\n  help: did you mean `label`?"),
            (r#"{"a": {"type": "list", "default": []}}"#, json!({}), &[], "gives `a` no type"),
            ("[", json!({}), &[], "its schema is not a JSON object"),
        ] {
            let error = check(schema, given, overrides).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
