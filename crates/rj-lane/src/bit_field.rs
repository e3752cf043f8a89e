//! Fields of descriptors.

/// The `width` bits, fewer than 64, that start at bit `first` of `words`.
#[inline]
pub fn wide_field(words: &[u32], first: usize, width: usize) -> u64 {
    let window = words[first / 32..].iter().take(3).rfold(0, |high, &word| high << 32 | u128::from(word));
    (window >> (first % 32)) as u64 & ((1 << width) - 1)
}

/// As [`wide_field`], for at most 32 bits.
#[inline]
pub fn field(words: &[u32], first: usize, width: usize) -> u32 {
    wide_field(words, first, width) as u32
}
