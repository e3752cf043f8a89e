//! Integer operations that take more than a line.

#[inline(always)]
pub fn extract_signed(value: i32, offset: u32, width: u32) -> i32 {
    let spare = width.wrapping_neg();
    if width & 31 == 0 { 0 } else { value.wrapping_shr(offset).wrapping_shl(spare).wrapping_shr(spare) }
}

/// Each selector byte picks a byte of `high:low` (0 to 7), the sign of one of its 16-bit parts
/// (8 to 11), zero (12) or all ones.
#[inline(always)]
pub fn permute_bytes(high: u32, low: u32, selectors: u32) -> u32 {
    let mut result = 0;
    for shift in [0, 8, 16, 24] {
        let selector = selectors >> shift & 0xff;
        let byte = (if selector & 4 == 0 { low } else { high }) >> ((selector & 3) * 8);
        let sign = (if selector & 2 == 0 { low } else { high }) >> (15 + (selector & 1) * 16) & 1;
        let filled = if selector < 12 { sign } else { u32::from(selector > 12) };
        result |= (if selector < 8 { byte } else { filled.wrapping_neg() } & 0xff) << shift;
    }
    result
}
