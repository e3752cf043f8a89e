//! Guesses where a wave's loads go next. A host's prefetcher misses the long strides of GPU code.

/// For each of a few steps: the low half of its last address, and how far that was from the one before.
#[derive(Default)]
pub struct Strides([(u32, i32); 32]);

impl Strides {
    /// The distance to the step's next address, if it has just moved by the same twice.
    #[inline(always)]
    pub fn observe(&mut self, key: usize, address: u32) -> Option<isize> {
        let entry = &mut self.0[key % 32];
        let stride = address.wrapping_sub(entry.0) as i32;
        (std::mem::replace(entry, (address, stride)).1 == stride && stride != 0).then_some(stride as isize)
    }
}
