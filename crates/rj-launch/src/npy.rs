//! NumPy's `.npy` files, of plain numbers in C order.

use std::io::{self, Write};
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use rj_code::MappedFile;

use crate::{Error, Result};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit.
pub(crate) const MAX_DIMENSIONS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Array {
    /// The element type as NumPy names it, such as `<f4`.
    pub descr: String,
    pub shape: Vec<u64>,
    pub data: Bytes,
}

/// Bytes that may be the end of a mapped file, which spares a large input one copy.
#[derive(Clone)]
pub struct Bytes(Arc<dyn Deref<Target = [u8]> + Send + Sync>, usize);

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(bytes), 0)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0[self.1..]
    }
}

impl std::fmt::Debug for Bytes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Bytes {}

impl Array {
    pub fn read(path: &Path) -> Result<Self> {
        let file = MappedFile::open(path).map_err(|error| error.to_string());
        file.and_then(|file| Self::parse(Bytes(Arc::new(file), 0)))
            .map_err(|cause| Error::File { path: path.to_owned(), cause })
    }

    fn parse(file: Bytes) -> std::result::Result<Self, String> {
        let (header, data) = match file.strip_prefix(MAGIC) {
            Some([1, _, a, b, rest @ ..]) => rest.split_at_checked(u16::from_le_bytes([*a, *b]).into()),
            Some([2 | 3, _, a, b, c, d, rest @ ..]) => {
                rest.split_at_checked(u32::from_le_bytes([*a, *b, *c, *d]) as usize)
            }
            Some(_) => None,
            None if file.starts_with(b"PK") => {
                return Err("this is an .npz archive; save each array with numpy.save".into());
            }
            None => return Err("not a NumPy .npy file".into()),
        }
        .ok_or("the .npy header is cut short or of an unknown version")?;
        let corrupt = "the .npy header is corrupt";
        let header: String =
            str::from_utf8(header).or(Err(corrupt))?.replace('"', "'").split_whitespace().collect();
        let after = |key: &str| Some(header.split_once(&format!("'{key}':"))?.1);
        let between = |key, open, close| Some(after(key)?.strip_prefix(open)?.split_once(close)?.0);

        let descr = match between("descr", '\'', '\'') {
            Some(descr) => descr,
            None if after("descr").is_some() => {
                return Err("it holds records; save array.view(numpy.uint8)".into());
            }
            None => return Err(corrupt.into()),
        };
        let sides = between("shape", '(', ')').ok_or(corrupt)?.split_terminator(',');
        let shape: Vec<u64> =
            sides.map(|side| side.parse().or(Err(corrupt))).collect::<std::result::Result<_, _>>()?;
        if shape.len() > MAX_DIMENSIONS {
            return Err(corrupt.into());
        }
        let is_flat = shape.iter().filter(|&&side| side > 1).count() <= 1;
        if after("fortran_order").ok_or(corrupt)?.starts_with("True") && !is_flat {
            return Err("it is in Fortran order; save numpy.ascontiguousarray(array), or array.T".into());
        }
        let element_size = match descr.as_bytes() {
            [b'>', ..] => return Err("it is big-endian; save it little-endian".into()),
            [b'<' | b'|' | b'=', b'b' | b'i' | b'u' | b'f' | b'c' | b'V', ..] => {
                descr[2..].parse::<u16>().ok()
            }
            _ => None,
        };
        let element_size =
            element_size.ok_or_else(|| format!("its elements are {descr:?}, which are not numbers"))?;
        if byte_count(&shape, element_size.into()) != Some(data.len() as u64) {
            return Err(format!(
                "it has {} bytes of data, which do not fit its shape {shape:?} of {descr}",
                data.len()
            ));
        }
        Ok(Self { descr: descr.to_owned(), shape, data: Bytes(file.0.clone(), file.len() - data.len()) })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let sides = self.shape.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
        let comma = if self.shape.len() == 1 { "," } else { "" };
        let header =
            format!("{{'descr': '{}', 'fortran_order': False, 'shape': ({sides}{comma}), }}", self.descr);
        // The data starts at a multiple of 64, after the magic, the version, the length and a newline.
        let before = MAGIC.len() + 4;
        let length = (before + header.len() + 1).next_multiple_of(64) - before;
        out.write_all(&[MAGIC, &[1, 0], &(length as u16).to_le_bytes()].concat())?;
        writeln!(out, "{header:0$}", length - 1)?;
        out.write_all(&self.data)
    }
}

pub(crate) fn byte_count(shape: &[u64], element_size: u64) -> Option<u64> {
    shape.iter().try_fold(element_size, |bytes, &side| bytes.checked_mul(side))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `numpy.save` writes for `numpy.array([[1, 2, 3], [4, 5, 6]], dtype=numpy.uint8)`.
    fn saved(from: &str, to: &str) -> Vec<u8> {
        let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 3), }".replace(from, to);
        [b"\x93NUMPY\x01\x00v\x00", format!("{header:117}\n").as_bytes(), &[1, 2, 3, 4, 5, 6]].concat()
    }

    #[test]
    fn a_file_is_written_as_numpy_writes_it() {
        for file in [saved("", ""), saved("(2, 3)", "(6,)")] {
            let mut written = Vec::new();
            Array::parse(file.clone().into()).unwrap().write(&mut written).unwrap();
            assert_eq!(written, file);
        }
    }

    #[test]
    fn what_would_be_misread_is_refused() {
        for (from, to, cause) in [
            ("False", "True", "Fortran"),
            ("|u1", ">u2", "big-endian"),
            ("|u1", "|O", "not numbers"),
            ("'|u1'", "[('a', '|u1')]", "records"),
            ("(2, 3)", "(4294967296, 4294967296)", "do not fit"),
            ("(2, 3)", "(-6,)", "corrupt"),
        ] {
            assert!(Array::parse(saved(from, to).into()).unwrap_err().contains(cause), "{to}");
        }
        let file = saved("", "");
        assert!((0..file.len()).all(|length| Array::parse(file[..length].to_vec().into()).is_err()));
    }
}
