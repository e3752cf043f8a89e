//! What the simulator reads about a program: where its code objects came from, and what it has mapped.

use anyhow::{Context, Result};

pub const URIS: [&str; 2] = ["file:///a%20b/k.co#offset=4096&size=0x20", "memory://7#offset=0x7f0010&size=5"];
pub const AREAS: [&str; 2] = [
    "7f0000000000-7f0000021000 rw-s 00001000 00:01 2051   /memfd:a b (deleted)",
    "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0",
];

pub fn uri(input: &[u8]) -> Result<()> {
    rj_kfd::Uri::parse(&String::from_utf8_lossy(input)).map(drop).context("not a URI")
}

pub fn area(input: &[u8]) -> Result<()> {
    let (area, _) = rj_gpu::Area::parse(&String::from_utf8_lossy(input)).context("not an area")?;
    std::hint::black_box([area.range.start, area.range.end].map(|address| area.place(address)));
    Ok(())
}
