//! A checkpoint's bytes: a header, and then a manifest and memory in one gzip stream.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Deserializer;

use super::Flaw;

const MAGIC: &[u8; 20] = b"rocjitsu checkpoint\n";
/// The newest format that this release reads, and the one that it writes.
pub const VERSION: u32 = 1;
/// Memory goes in pieces of this size, each after a byte that is 0 if it is all zeros and so left out.
const PIECE: u64 = 64 << 10;
const LONGEST_MANIFEST: u64 = 2 << 30;
const DAMAGED: &str = "the checkpoint is truncated or damaged";

/// The offset and length of each piece.
fn pieces(len: u64) -> impl Iterator<Item = (u64, usize)> {
    (0..len).step_by(PIECE as usize).map(move |offset| (offset, (len - offset).min(PIECE) as usize))
}

pub struct Writer<'a>(BufWriter<GzEncoder<&'a mut dyn Write>>);

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut dyn Write, manifest: &impl Serialize) -> io::Result<Self> {
        let text = serde_json::to_vec(manifest)?;
        if text.len() as u64 >= LONGEST_MANIFEST {
            return Err(io::Error::other("too many waves are resident for a checkpoint to hold"));
        }
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        let mut stream = BufWriter::new(GzEncoder::new(out, Compression::fast()));
        stream.write_all(&text)?;
        stream.write_all(b"\n")?;
        Ok(Self(stream))
    }

    /// `read` fills its second argument from an offset.
    pub fn memory(
        &mut self,
        len: u64,
        mut read: impl FnMut(u64, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let (zeros, mut buffer) = (vec![0; PIECE.min(len) as usize], vec![0; PIECE.min(len) as usize]);
        for (offset, count) in pieces(len) {
            read(offset, &mut buffer[..count])?;
            let is_given = buffer[..count] != zeros[..count];
            self.0.write_all(&[is_given.into()])?;
            self.0.write_all(&buffer[..if is_given { count } else { 0 }])?;
        }
        Ok(())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.into_inner()?.finish().map(drop)
    }
}

pub struct Reader(BufReader<GzDecoder<File>>);

impl Reader {
    pub fn new<T: DeserializeOwned>(mut file: File) -> Result<(Self, T), Flaw> {
        let mut header = Vec::new();
        (&mut file).take(MAGIC.len() as u64 + 4).read_to_end(&mut header)?;
        if !header.iter().zip(MAGIC).all(|(byte, expected)| byte == expected) {
            return Err("it is not a checkpoint".into());
        }
        let version =
            u32::from_le_bytes(*header.get(MAGIC.len()..).and_then(<[u8]>::first_chunk).ok_or(DAMAGED)?);
        if version > VERSION {
            return Err(format!(
                "the checkpoint has format version {version}, and this rocjitsu reads up to version {VERSION}\n  \
                 help: restore it with the release that saved it, or a newer one"
            )
            .into());
        }
        // It is parsed as it is unpacked, so that what is no manifest is refused at its first bytes.
        let mut reader = Self(BufReader::new(GzDecoder::new(file)));
        let manifest = T::deserialize(&mut Deserializer::from_reader((&mut reader.0).take(LONGEST_MANIFEST)));
        let manifest = manifest.ok().filter(|_| version != 0).ok_or(DAMAGED)?;
        if reader.bytes(1)? == b"\n" { Ok((reader, manifest)) } else { Err(DAMAGED.into()) }
    }

    /// Calls `write` with each piece that is not all zeros, and its offset.
    pub fn memory(
        &mut self,
        len: u64,
        mut write: impl FnMut(u64, &[u8]) -> Result<(), Flaw>,
    ) -> Result<(), Flaw> {
        for (offset, count) in pieces(len) {
            if self.bytes(1)? != [0] {
                write(offset, &self.bytes(count as u64)?)?;
            }
        }
        Ok(())
    }

    pub fn bytes(&mut self, len: u64) -> Result<Vec<u8>, Flaw> {
        let mut bytes = Vec::new();
        match (&mut self.0).take(len).read_to_end(&mut bytes) {
            Ok(count) if count as u64 == len => Ok(bytes),
            _ => Err(DAMAGED.into()),
        }
    }

    /// The stream's checksum is checked at its end.
    pub fn finish(mut self) -> Result<(), Flaw> {
        match self.0.fill_buf() {
            Ok([]) => Ok(()),
            _ => Err(DAMAGED.into()),
        }
    }
}
