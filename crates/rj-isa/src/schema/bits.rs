//! Values scattered over an instruction's bits.

use super::number;

/// The dwords of the longest instruction.
pub type Words = [u32; 5];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Piece {
    Stored { word: u8, shift: u8, width: u8, inverted: bool },
    Constant { value: u32, width: u8 },
}

/// Where a value's bits are, lowest first: `17-24` is a range, `!55` an inverted bit, `%01` constant bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bits(Vec<Piece>);

fn ones(width: u8) -> u32 {
    u32::MAX >> (32 - width)
}

impl Bits {
    pub fn parse(text: &str) -> Self {
        let mut pieces = Vec::new();
        for piece in text.split(',') {
            if let Some(digits) = piece.strip_prefix('%') {
                let value = u32::from_str_radix(digits, 2).expect("constant bits are binary");
                pieces.push(Piece::Constant { value, width: digits.len() as u8 });
                continue;
            }
            let range = piece.trim_start_matches('!');
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (mut first, last) = (number(first) as u8, number(last) as u8);
            while first <= last {
                let width = last.min(first | 31) - first + 1;
                pieces.push(Piece::Stored {
                    word: first / 32,
                    shift: first % 32,
                    width,
                    inverted: range != piece,
                });
                first += width;
            }
        }
        Self(pieces)
    }

    pub fn width(&self) -> u32 {
        self.0
            .iter()
            .map(|&(Piece::Stored { width, .. } | Piece::Constant { width, .. })| u32::from(width))
            .sum()
    }

    /// The largest value.
    pub fn max(&self) -> u32 {
        ((1u64 << self.width()) - 1) as u32
    }

    #[inline]
    pub fn get(&self, words: &Words) -> u32 {
        self.0.iter().rev().fold(0, |value, piece| match *piece {
            Piece::Stored { word, shift, width, inverted } => {
                let stored = words[usize::from(word)] >> shift;
                value << width | (if inverted { !stored } else { stored }) & ones(width)
            }
            Piece::Constant { value: constant, width } => value << width | constant,
        })
    }

    /// Stores as much of `value` as there is room for.
    pub fn set(&self, words: &mut Words, mut value: u32) {
        for piece in &self.0 {
            let (Piece::Stored { width, .. } | Piece::Constant { width, .. }) = *piece;
            if let Piece::Stored { word, shift, inverted, .. } = *piece {
                let stored = (if inverted { !value } else { value }) & ones(width);
                let word = &mut words[usize::from(word)];
                *word = *word & !(ones(width) << shift) | stored << shift;
            }
            value >>= width;
        }
    }

    /// A copy of `words` that holds `value`.
    pub fn with(&self, words: &Words, value: u32) -> Words {
        let mut words = *words;
        self.set(&mut words, value);
        words
    }

    /// The instruction bits that hold the bits `selected` of the value.
    pub fn footprint(&self, selected: u32) -> Words {
        let (clear, set) = (self.with(&[0; 5], 0), self.with(&[0; 5], selected));
        std::array::from_fn(|word| clear[word] ^ set[word])
    }

    /// Whether no instruction bit takes part.
    pub fn is_constant(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, Piece::Constant { .. }))
    }
}

/// Values for some of an instruction's bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pattern {
    pub mask: Words,
    pub value: Words,
}

impl Pattern {
    /// Adds an assignment such as `23-31=0x17d`.
    pub fn add(&mut self, assignment: &str) {
        let (bits, value) = assignment.split_once('=').expect("an assignment has `=`");
        let bits = Bits::parse(bits);
        bits.set(&mut self.mask, u32::MAX);
        bits.set(&mut self.value, number(value));
    }

    #[inline]
    pub fn matches(&self, words: &Words) -> bool {
        (0..words.len()).all(|word| words[word] & self.mask[word] == self.value[word])
    }

    pub fn applied_to(&self, words: &Words) -> Words {
        std::array::from_fn(|word| words[word] & !self.mask[word] | self.value[word])
    }
}
