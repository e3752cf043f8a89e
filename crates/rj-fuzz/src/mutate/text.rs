//! Changes text a word at a time.

use fastrand::Rng;

use super::{bytes, number, pick};

#[rustfmt::skip]
const AWKWARD: &[&str] = &[
    "", "-1", "0x", "1e999", "1.0", ".5", "+1", "NaN", "-Infinity", "99999999999999999999999", "0xfffffffffffffffff", "null",
    "{", "}", "[", "]", "(", ")", ",", ":", "=", "'", "\"", "\\", "\\ud800", "\\u0000", "/*", "//", "#", "*", "\r", "\n", "\0",
    "\u{feff}", "é", "İ", "𝄞", "\u{2028}",
];

/// Runs of letters and digits, and single other bytes.
fn words(text: &[u8]) -> Vec<&[u8]> {
    let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    text.chunk_by(|a, b| is_inside(a) && is_inside(b)).collect()
}

pub fn text(random: &mut Rng, input: &mut Vec<u8>, seeds: &[Vec<u8>]) {
    if input.is_empty() || random.u8(..10) == 0 {
        return bytes(random, input, seeds);
    }
    let (mut own, other) = (words(input), words(pick::<Vec<u8>>(random, seeds)));
    let value = |word: &[u8]| str::from_utf8(word).ok()?.parse::<u64>().ok();
    let numbers: Vec<_> = (0..).zip(&own).filter_map(|(at, word)| Some((at, value(word)?))).collect();
    let (at, new);
    match random.u8(..8) {
        0..3 if !numbers.is_empty() => {
            let &(place, old) = pick(random, &numbers);
            (at, new) = (place, number(random, old).to_string().into_bytes());
        }
        kind => {
            at = random.usize(..own.len());
            new = match kind {
                3 => other[random.usize(..other.len())..]
                    .iter()
                    .take(random.usize(1..8))
                    .copied()
                    .flatten()
                    .copied()
                    .collect(),
                4 => own[at].repeat((1 << random.u8(..12)).min(1 + (1 << 12) / own[at].len())),
                5 => [own[at], pick(random, AWKWARD).as_bytes()].concat(),
                _ => pick(random, AWKWARD).as_bytes().to_vec(),
            };
        }
    }
    own[at] = &new;
    *input = own.concat();
}
