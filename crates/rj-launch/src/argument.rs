//! Kernel arguments as a command line gives them.

use std::path::{Path, PathBuf};

use crate::error::refuse;
use crate::npy::{MAX_DIMENSIONS, byte_count};
use crate::scalar::ScalarType;
use crate::{Array, Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A number, a vector or a null pointer, which is aligned to its size.
    Scalar(Vec<u8>),
    /// A pointer to an array, which is saved afterwards if it has a path.
    Buffer { array: Array, result: Option<PathBuf> },
    /// A pointer to this many bytes of LDS.
    Lds(u32),
    /// Scalars and buffers, laid out as in C.
    Struct(Vec<Argument>),
}

const FORMS: &str =
    "TYPE:NUMBER, in:FILE, out:FILE:TYPE:SHAPE, inout:FILE[:RESULT], null, lds:BYTES or { FIELD... }";

/// Reads the files that the words name, too.
pub fn parse_arguments(words: &[String]) -> Result<Vec<Argument>> {
    let mut arguments = Vec::new();
    let mut fields: Option<Vec<Argument>> = None;
    for word in words {
        match (word.as_str(), fields.take()) {
            ("{", None) => fields = Some(Vec::new()),
            ("}", Some(done)) => arguments.push(Argument::Struct(done)),
            ("{", Some(_)) => refuse!("structs do not nest; list the inner one's fields in its place"),
            ("}", None) => refuse!("a `}}` has no `{{`"),
            (_, None) => arguments.push(parse(word)?),
            (_, Some(earlier)) => fields.insert(earlier).push(parse(word)?),
        }
    }
    if fields.is_some() {
        refuse!("a `{{` has no `}}`");
    }
    Ok(arguments)
}

fn parse(word: &str) -> Result<Argument> {
    let parsed = match word.split_once(':') {
        None if word == "null" => Ok(Argument::Scalar(vec![0; 8])),
        None => refuse!("argument `{word}`: write it as {FORMS}"),
        Some(("in", path)) => {
            Array::read(path.as_ref()).map(|array| Argument::Buffer { array, result: None })
        }
        Some(("inout", paths)) => {
            let pair = paths.split_once(':').filter(|_| !Path::new(paths).exists());
            let (path, result) = pair.unwrap_or((paths, paths));
            Array::read(path.as_ref()).map(|array| Argument::Buffer { array, result: Some(result.into()) })
        }
        Some(("out", rest)) => parse_result(rest),
        Some(("lds", bytes)) => bytes
            .parse()
            .map(Argument::Lds)
            .map_err(|_| Error::Usage(format!("`{bytes}` is not a count of bytes"))),
        Some((name, numbers)) => parse_scalar(name, numbers),
    };
    parsed.map_err(|error| match error {
        Error::Usage(cause) => Error::Usage(format!("argument `{word}`: {cause}")),
        other => other,
    })
}

fn parse_scalar(name: &str, numbers: &str) -> Result<Argument> {
    let element: ScalarType = name.parse()?;
    let elements = numbers.split(',').map(|number| element.encode(number)).collect::<Result<Vec<_>>>()?;
    Ok(Argument::Scalar(elements.concat()))
}

fn parse_result(text: &str) -> Result<Argument> {
    let [shape, element, path] = text.rsplitn(3, ':').collect::<Vec<_>>()[..] else {
        refuse!("write it as out:FILE:TYPE:SHAPE, such as out:y.npy:f32:16x64");
    };
    let element: ScalarType = element.parse()?;
    let sides: Option<Vec<u64>> = shape.split(['x', ',']).map(|side| side.parse().ok()).collect();
    let Some(sides) = sides.filter(|sides| sides.len() <= MAX_DIMENSIONS) else {
        refuse!("`{shape}` is not a shape such as 1024 or 16x64");
    };
    let size = byte_count(&sides, element.size as u64).unwrap_or(u64::MAX);
    let mut data = Vec::new();
    data.try_reserve_exact(size as usize).or(Err(Error::OutOfMemory(size)))?;
    data.resize(size as usize, 0);
    Ok(Argument::Buffer {
        array: Array { descr: element.descr.into(), shape: sides, data: data.into() },
        result: Some(path.into()),
    })
}

impl Argument {
    /// The files that the argument's arrays are saved to.
    pub fn results(&self) -> Vec<&Path> {
        match self {
            Self::Buffer { result: Some(path), .. } => vec![path],
            Self::Struct(fields) => fields.iter().flat_map(Self::results).collect(),
            _ => Vec::new(),
        }
    }
}
