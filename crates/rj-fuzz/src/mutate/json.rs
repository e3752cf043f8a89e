//! Changes JSON a value at a time, so that most mutants get past the syntax.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{number, pick, text};

/// Some value inside `value`. Each level counts alike, so that a long list does not draw every change.
fn descend<'a>(random: &mut Rng, value: &'a mut Value) -> &'a mut Value {
    let len = value.as_array().map(Vec::len).or(value.as_object().map(|object| object.len())).unwrap_or(0);
    if len == 0 || random.u8(..8) == 0 {
        return value;
    }
    let index = random.usize(..len);
    let inner = match value {
        Value::Array(items) => items.get_mut(index),
        other => other.as_object_mut().and_then(|object| object.values_mut().nth(index)),
    };
    descend(random, inner.expect("the index is below the length"))
}

fn change(random: &mut Rng, root: &mut Value, mut other: Value) {
    let (borrowed, keeps_type) = (descend(random, &mut other).take(), random.u8(..8) != 0);
    match descend(random, root) {
        Value::Number(old) if keeps_type => *old = number(random, old.as_u64().unwrap_or(0)).into(),
        Value::Bool(old) if keeps_type => *old ^= true,
        Value::String(old) if keeps_type && !old.is_empty() => {
            let (mut bytes, own) = (old.clone().into_bytes(), [old.clone().into_bytes()]);
            text(random, &mut bytes, &own);
            *old = borrowed.as_str().map_or_else(|| String::from_utf8_lossy(&bytes).into(), Into::into);
        }
        Value::Array(items) if keeps_type && !items.is_empty() => {
            match (random.usize(..items.len()), random.u8(..3)) {
                (at, 0) => items.truncate(at),
                (at, 1) => drop(items.remove(at)),
                (at, _) => items.push(items[at].clone()),
            }
        }
        Value::Object(object) if keeps_type => match borrowed {
            Value::Object(more) => object.extend(more.into_iter().filter(|_| random.bool())),
            _ => object.retain(|_, _| random.u8(..4) != 0),
        },
        value => {
            let others = [borrowed, json!(null), json!([]), json!({}), json!(-1), json!(number(random, 0))];
            *value = pick(random, &others).clone();
        }
    }
}

pub fn json(random: &mut Rng, input: &mut Vec<u8>, seeds: &[Vec<u8>]) {
    match serde_json::from_slice(input) {
        Ok(mut root) if random.u8(..8) != 0 => {
            let other = serde_json::from_slice(pick::<Vec<u8>>(random, seeds)).unwrap_or_default();
            change(random, &mut root, other);
            *input = root.to_string().into();
        }
        _ => text(random, input, seeds),
    }
}

/// For a value on each line. Lines are also moved, repeated and left out.
pub fn json_lines(random: &mut Rng, input: &mut Vec<u8>, seeds: &[Vec<u8>]) {
    let split =
        |text: &[u8]| Vec::from_iter(text.trim_ascii_end().split(|&byte| byte == b'\n').map(<[u8]>::to_vec));
    let (mut lines, others) = (split(input), split(pick::<Vec<u8>>(random, seeds)));
    let [at, other] = [(); 2].map(|()| random.usize(..lines.len()));
    match random.u8(..10) {
        0 => lines.swap(at, other),
        1 => lines.insert(at, pick(random, &others).clone()),
        2 => drop(lines.remove(at)),
        _ => json(random, &mut lines[at], &others),
    }
    *input = lines.join(&b'\n');
}
