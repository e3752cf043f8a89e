//! Ways to damage an input, each suited to a kind of format. Each makes one change, and may borrow from the seeds.

mod elf;
mod json;
mod text;

use fastrand::Rng;

pub use self::elf::elf;
pub use self::json::{json, json_lines};
pub use self::text::text;

pub type Mutator = fn(&mut Rng, &mut Vec<u8>, &[Vec<u8>]);

fn pick<'a, T>(random: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[random.usize(..choices.len())]
}

/// One near `old`, or near an end of a type's range or a power of two.
fn number(random: &mut Rng, old: u64) -> u64 {
    let near = match random.u8(..8) {
        0 => return random.u64(..3),
        1 => return old ^ 1 << (random.u8(..64) >> random.u8(..3)),
        2 => return random.u64(..) >> random.u8(..64),
        3 => return *pick(random, &[u64::MAX, u32::MAX.into(), i64::MAX as u64, !0xfff, 0xffff]),
        4 => return old.wrapping_add_signed(*pick(random, &[-4096, -64, -8, -4, 4, 8, 64, 4096])),
        5 => old,
        _ => 1 << random.u8(..64),
    };
    near.wrapping_add_signed(random.i64(-1..=1))
}

/// Changes a little-endian number, or copies a few bytes.
fn in_place(random: &mut Rng, bytes: &mut [u8]) {
    let width = 1 << random.u8(..4);
    if bytes.len() < width {
        return;
    }
    let [at, from] = [(); 2].map(|()| random.usize(..bytes.len() / width) * width);
    let mut word = [0; 8];
    word[..width].copy_from_slice(&bytes[at..][..width]);
    match random.u8(..8) {
        0 => bytes.copy_within(from..from + width, at),
        1 | 2 => bytes[at + random.usize(..width)] ^= 1 << random.u8(..8),
        _ => bytes[at..][..width]
            .copy_from_slice(&number(random, u64::from_le_bytes(word)).to_le_bytes()[..width]),
    }
}

pub fn bytes(random: &mut Rng, input: &mut Vec<u8>, seeds: &[Vec<u8>]) {
    let (at, other) = (random.usize(..=input.len()), pick(random, seeds));
    match random.u8(..20) {
        0 => input.truncate(at),
        1 => drop(input.drain(at..input.len().min(at + random.usize(..16)))),
        2 => {
            drop(input.splice(
                at..at,
                other[random.usize(..other.len())..].iter().take(random.usize(..32)).copied(),
            ))
        }
        3 if input.len() < 1 << 16 => input.extend(other),
        // Headers come first.
        4..10 => in_place(random, &mut input[..at.min(256)]),
        _ => in_place(random, input),
    }
}
