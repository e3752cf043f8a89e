//! Compressed offload bundles (`CCOB`, versions 1 to 3), read as a stream.

use std::io::Read;

use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::table::{Slot, Table};
use super::{MAX_CODE_OBJECT_BYTES, take_number};
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"CCOB";
const MAX_BUNDLE_BYTES: u64 = 16 << 30;
/// Up to this size a bundle may be mostly zeros, as one with a large initialised array is.
const MAX_SPARSE_BYTES: u64 = 256 << 20;
/// How many times its compressed size a larger one may have.
const MAX_RATIO: u64 = 1000;
/// Enough for the largest table that is accepted.
const TABLE_BYTES: u64 = 120 << 10;
const CHUNK_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
enum Method {
    Zlib,
    Zstd,
}

impl Method {
    /// The most bytes that one compressed byte can stand for.
    fn best_ratio(self) -> u64 {
        match self {
            Self::Zlib => 1032,
            Self::Zstd => 1 << 15,
        }
    }
}

pub(super) struct Compressed<'a> {
    pub size_in_file: usize,
    method: Method,
    payload: &'a [u8],
    uncompressed_size: u64,
    /// The first half of the MD5 sum of the uncompressed bundle.
    hash: u64,
}

fn corrupt(message: impl ToString) -> Error {
    Error::Bundle(message.to_string())
}

fn undecodable(error: impl std::fmt::Display) -> Error {
    corrupt(format_args!("it does not decompress: {error}"))
}

impl<'a> Compressed<'a> {
    /// Reads the header at the start of `data`, which may go on past the bundle.
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let mut rest = &data[MAGIC.len()..];
        let version = take_number::<2>(&mut rest)?;
        let method = match take_number::<2>(&mut rest)? {
            0 => Method::Zlib,
            1 => Method::Zstd,
            other => {
                return Err(Error::Unsupported(format!("compression method {other} of an offload bundle")));
            }
        };
        let (total, uncompressed_size) = match version {
            1 => (None, take_number::<4>(&mut rest)?),
            2 => (Some(take_number::<4>(&mut rest)?), take_number::<4>(&mut rest)?),
            3 => (Some(take_number::<8>(&mut rest)?), take_number::<8>(&mut rest)?),
            _ => {
                return Err(Error::Unsupported(format!(
                    "version {version} of the compressed offload bundle"
                )));
            }
        };
        let hash = take_number::<8>(&mut rest)?;
        let header_size = data.len() - rest.len();
        let claimed = total.unwrap_or(data.len() as u64);
        let payload = data.get(header_size..claimed as usize).ok_or_else(|| {
            corrupt(format!("it claims {claimed} bytes, and the file has {} left", data.len()))
        })?;
        if uncompressed_size > MAX_BUNDLE_BYTES {
            let what = "a compressed offload bundle";
            return Err(Error::TooLarge { what, size: uncompressed_size, limit: MAX_BUNDLE_BYTES });
        }
        if uncompressed_size / method.best_ratio() > payload.len() as u64 {
            let size = payload.len();
            return Err(corrupt(format!("it claims that {size} bytes decompress to {uncompressed_size}")));
        }
        if uncompressed_size > MAX_SPARSE_BYTES.max(payload.len() as u64 * MAX_RATIO) {
            let what = "an offload bundle that is compressed over 1000 times";
            return Err(Error::TooLarge { what, size: uncompressed_size, limit: MAX_SPARSE_BYTES });
        }
        let mut bundle = Self { size_in_file: claimed as usize, method, payload, uncompressed_size, hash };
        if total.is_none() {
            // Version 1 does not say where it ends. The table comes first so that rubbish is refused early.
            bundle.table()?;
            bundle.size_in_file = header_size + bundle.decompress_all(|_, _| Ok(()))?;
        }
        Ok(bundle)
    }

    /// Decompresses just enough to read the table.
    pub fn table(&self) -> Result<Table> {
        let mut start = Vec::new();
        self.decompress(TABLE_BYTES, |chunk| {
            start.extend_from_slice(chunk);
            Ok(())
        })?;
        Table::parse(&start, self.uncompressed_size)
    }

    pub fn extract(&self, slots: &[&Slot]) -> Result<Vec<Vec<u8>>> {
        let sizes = || slots.iter().map(|slot| slot.range.end - slot.range.start);
        if let Some(size) = sizes().find(|&size| size > MAX_CODE_OBJECT_BYTES) {
            return Err(Error::TooLarge { what: "a code object", size, limit: MAX_CODE_OBJECT_BYTES });
        }
        if sizes().sum::<u64>() > self.uncompressed_size {
            return Err(corrupt("its entries overlap"));
        }
        let mut contents = vec![Vec::new(); slots.len()];
        let mut md5 = md5::Context::new();
        self.decompress_all(|position, chunk| {
            md5.consume(chunk);
            let within = |offset: u64| offset.saturating_sub(position).min(chunk.len() as u64) as usize;
            for (slot, bytes) in slots.iter().zip(&mut contents) {
                bytes.extend_from_slice(&chunk[within(slot.range.start)..within(slot.range.end)]);
                if bytes.len() >= 4 && !bytes.starts_with(b"\x7fELF") {
                    return Err(corrupt(format!("the entry for {} is not an ELF code object", slot.target)));
                }
            }
            Ok(())
        })?;
        if md5.finalize().0[..8] != self.hash.to_le_bytes() {
            return Err(corrupt("its contents do not match its checksum"));
        }
        Ok(contents)
    }

    /// Passes each chunk to `sink` with its position, and returns the size of the compressed stream.
    fn decompress_all(&self, mut sink: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<usize> {
        let claimed = self.uncompressed_size;
        let mut position = 0;
        let consumed = self.decompress(claimed + 1, |chunk| {
            sink(position, chunk)?;
            position += chunk.len() as u64;
            Ok(())
        })?;
        if position != claimed {
            return Err(corrupt(format!("it does not decompress to the {claimed} bytes that it claims")));
        }
        Ok(consumed)
    }

    /// Decompresses to the end of the stream, or until at least `enough` bytes have come out.
    fn decompress(&self, enough: u64, mut sink: impl FnMut(&[u8]) -> Result<()>) -> Result<usize> {
        let mut input = self.payload;
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut drain = |decoder: &mut dyn Read| loop {
            match decoder.read(&mut chunk).map_err(undecodable)? {
                0 => return Ok::<(), Error>(()),
                count => sink(&chunk[..count])?,
            }
        };
        match self.method {
            Method::Zlib => drain(&mut flate2::bufread::ZlibDecoder::new(&mut input).take(enough))?,
            Method::Zstd => {
                // LLVM matches over long distances, with a window of 128 MiB.
                let mut decoder = FrameDecoder::new();
                decoder.set_max_window_size(256 << 20);
                decoder.init(&mut input).map_err(undecodable)?;
                let step = CHUNK_BYTES.min(enough as usize);
                let mut decoded = 0;
                while !decoder.is_finished() {
                    if decoded < enough {
                        decoder.decode_blocks(&mut input, BlockDecodingStrategy::UptoBytes(step))
                    } else {
                        // The decoder holds a whole window back until the frame ends, so end it here:
                        // an empty last block, and room for a checksum.
                        decoder.decode_blocks(&[1, 0, 0, 0, 0, 0, 0][..], BlockDecodingStrategy::All)
                    }
                    .map_err(undecodable)?;
                    decoded += step as u64;
                    drain(&mut decoder)?;
                }
            }
        }
        Ok(self.payload.len() - input.len())
    }
}
