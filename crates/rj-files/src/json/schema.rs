//! A format as a JSON Schema of draft 7, which editors know best.

use serde_json::{Map, Value, json};

use super::shape::{REMARK_STARTS, REMARKS};
use super::{Shape, Table};

/// The schema of `format`. Each table of `files` is left to the file that is named beside it.
pub fn schema(format: &'static Table, files: &[(&str, &'static Table)]) -> Value {
    let mut writer = Writer { format, files, definitions: Map::new() };
    let mut schema = writer.table(format);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!(format!("rocjitsu {}", format.name));
    schema["definitions"] = writer.definitions.into();
    // These two are for Visual Studio Code.
    (schema["allowComments"], schema["allowTrailingCommas"]) = (json!(true), json!(true));
    schema
}

struct Writer<'a> {
    format: &'static Table,
    files: &'a [(&'a str, &'static Table)],
    definitions: Map<String, Value>,
}

impl Writer<'_> {
    fn table(&mut self, table: &'static Table) -> Value {
        let mut properties = Map::new();
        for key in table.keys {
            let mut property =
                if key.is_required { self.shape(&key.shape) } else { self.or_null(&key.shape) };
            // Draft 7 ignores all that stands beside a reference.
            if property.get("$ref").is_some() {
                property = json!({"allOf": [property]});
            }
            property["description"] = json!(key.description.trim());
            properties.insert(key.name.into(), property);
        }
        let required: Value = table.keys.iter().filter(|key| key.is_required).map(|key| key.name).collect();
        let mut schema = object(json!(false));
        (schema["properties"], schema["required"]) = (properties.into(), required);
        schema["description"] = json!(table.description);
        schema
    }

    fn or_null(&mut self, shape: &'static Shape) -> Value {
        let mut schema = self.shape(shape);
        match schema.get_mut("type") {
            Some(Value::Array(types)) => types.push(json!("null")),
            _ if matches!(shape, Shape::Any) => {}
            _ => schema = json!({"anyOf": [schema, {"type": "null"}]}),
        }
        schema
    }

    fn shape(&mut self, shape: &'static Shape) -> Value {
        match shape {
            Shape::Any => json!({}),
            Shape::Boolean => json!({"type": ["boolean"]}),
            Shape::Integer(range) => json!({
                "type": ["integer", "string"],
                "minimum": range.start(),
                "maximum": range.end(),
                "pattern": "^ *(0[xX][0-9a-fA-F]+|[0-9]+) *$",
            }),
            Shape::String => json!({"type": ["string"]}),
            Shape::Scalar => json!({"type": ["string", "number", "boolean"]}),
            Shape::Name(names) => {
                let list = (names.list)();
                let spellings: Vec<String> =
                    list.iter().map(|name| name.chars().map(any_case).collect()).collect();
                let features = if names.take_features { "(:.*)?" } else { "" };
                // The list is what an editor offers, and the pattern what it accepts.
                json!({"type": ["string"], "examples": list, "pattern": format!("^({}){features}$", spellings.join("|"))})
            }
            Shape::List(item) => json!({"type": ["array"], "items": self.shape(item)}),
            Shape::Map(value) => object(self.or_null(value)),
            Shape::Object(table) => json!({"$ref": self.reference(table)}),
            Shape::StringOr(other) => json!({"anyOf": [{"type": "string"}, self.shape(other)]}),
        }
    }

    fn reference(&mut self, table: &'static Table) -> String {
        let is_meant = |other: &'static Table| std::ptr::eq(other, table);
        if let Some((file, _)) =
            self.files.iter().find(|(_, other)| is_meant(other) && !is_meant(self.format))
        {
            return file.to_string();
        }
        if !self.definitions.contains_key(table.name) {
            // It is entered first, since a table can hold itself.
            self.definitions.insert(table.name.into(), Value::Null);
            self.definitions[table.name] = self.table(table);
        }
        format!("#/definitions/{}", table.name)
    }
}

/// An object with remarks, and whose keys beyond its `properties` are as `others` says.
fn object(others: Value) -> Value {
    let remarks = format!("^({})|^({})$", REMARK_STARTS.join("|").replace('$', "\\$"), REMARKS.join("|"));
    json!({"type": ["object"], "patternProperties": {remarks: true}, "additionalProperties": others})
}

fn any_case(letter: char) -> String {
    match letter.to_ascii_uppercase() {
        upper if upper == letter => letter.into(),
        upper => format!("[{letter}{upper}]"),
    }
}
