//! The text of a file, however an editor has saved it.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use crate::Mistake;

pub const MAX_TEXT_BYTES: u64 = 4 << 20;

/// Its lines end in `\n`. Clones share the contents.
#[derive(Clone, Debug)]
pub struct Text {
    /// How messages refer to it.
    pub(crate) name: Arc<str>,
    contents: Arc<str>,
}

/// Reads all of `source`, unless that is more than [`MAX_TEXT_BYTES`].
pub fn read_bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_TEXT_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_TEXT_BYTES >> 20)));
    }
    Ok(bytes)
}

impl Text {
    /// `bytes` are UTF-8, or UTF-16 with a byte-order mark. Others can stand in comments: see [`Self::intact`].
    pub fn new(name: impl ToString, bytes: impl AsRef<[u8]>) -> Self {
        let (contents, ..) = encoding_rs::UTF_8.decode(bytes.as_ref());
        Self {
            name: name.to_string().into(),
            contents: contents.replace("\r\n", "\n").replace('\r', "\n").into(),
        }
    }

    pub fn read(path: &Path) -> io::Result<Self> {
        Ok(Self::new(path.display(), read_bounded(File::open(path)?)?))
    }

    pub fn as_str(&self) -> &str {
        &self.contents
    }

    /// Fails if bytes were lost in decoding `span`, which as a path or a name would then be another one.
    pub fn intact(&self, span: Range<usize>) -> Result<(), Mistake> {
        self.contents[span.clone()].find(char::REPLACEMENT_CHARACTER).map_or(Ok(()), |offset| {
            let at = span.start + offset;
            Err(self.mistake(at..at, "this character is not UTF-8", "save the file as UTF-8"))
        })
    }
}
