//! Values scattered over an instruction's bits.

use super::number;

/// The dwords of the longest instruction.
pub type Words = [u32; 5];

/// Consecutive bits of a value that are stored side by side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Piece {
    mask: u32,
    word: u8,
    /// Where they start in the word, and in the value.
    stored_at: u8,
    value_at: u8,
}

/// Where a value's bits are, lowest first: `17-24` is a range, `!55` an inverted bit, `%01` constant bits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bits {
    /// Nearly all values have no more than these, which are read without a branch. Unused ones are empty.
    first: [Piece; 2],
    more: Vec<Piece>,
    /// The value when every stored bit is zero.
    flipped: u32,
    width: u8,
}

impl Bits {
    pub fn parse(text: &str) -> Self {
        let (mut this, mut pieces) = (Self::default(), Vec::new());
        for piece in text.split(',') {
            if let Some(digits) = piece.strip_prefix('%') {
                this.flipped |=
                    u32::from_str_radix(digits, 2).expect("constant bits are binary") << this.width;
                this.width += digits.len() as u8;
                continue;
            }
            let range = piece.trim_start_matches('!');
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (mut first, last) = (number(first) as u8, number(last) as u8);
            while first <= last {
                let width = last.min(first | 31) - first + 1;
                let mask = u32::MAX >> (32 - width);
                pieces.push(Piece { mask, word: first / 32, stored_at: first % 32, value_at: this.width });
                this.flipped |= if range == piece { 0 } else { mask << this.width };
                (first, this.width) = (first + width, this.width + width);
            }
        }
        this.first = std::array::from_fn(|index| pieces.get(index).copied().unwrap_or_default());
        Self { more: pieces.split_off(pieces.len().min(2)), ..this }
    }

    #[inline]
    pub fn width(&self) -> u32 {
        self.width.into()
    }

    /// The largest value.
    #[inline]
    pub fn max(&self) -> u32 {
        ((1u64 << self.width) - 1) as u32
    }

    #[inline]
    pub fn get(&self, words: &Words) -> u32 {
        let read = |piece: &Piece| {
            (words[usize::from(piece.word)] >> piece.stored_at & piece.mask) << piece.value_at
        };
        let first = self.flipped ^ read(&self.first[0]) ^ read(&self.first[1]);
        self.more.iter().fold(first, |value, piece| value ^ read(piece))
    }

    /// Stores as much of `value` as there is room for.
    #[inline]
    pub fn set(&self, words: &mut Words, value: u32) {
        let mut write = |&Piece { mask, word, stored_at, value_at }: &Piece| {
            let word = &mut words[usize::from(word)];
            *word = *word & !(mask << stored_at) | ((value ^ self.flipped) >> value_at & mask) << stored_at;
        };
        self.first.iter().for_each(&mut write);
        self.more.iter().for_each(write);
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
        self.first[0].mask == 0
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
