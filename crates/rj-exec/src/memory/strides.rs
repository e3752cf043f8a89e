//! Guesses where a wave's accesses go next. A host's prefetcher misses the long strides of GPU code.

const SITES: usize = 64;

/// For each of a few steps: the low half of its last address, and how far that was from the one before.
#[repr(transparent)]
pub struct Strides([[u32; 2]; SITES]);

impl Default for Strides {
    fn default() -> Self {
        Self([[0; 2]; SITES])
    }
}

impl Strides {
    /// One turn of a loop is quicker than memory.
    const AHEAD: isize = 4;

    /// Where compiled code keeps a step's last address.
    pub fn offset_of(key: usize) -> u32 {
        (key % SITES * size_of::<[u32; 2]>()) as u32
    }

    /// How far ahead to fetch, if the step has just moved by the same twice.
    #[inline(always)]
    pub fn observe(&mut self, key: usize, address: u32) -> Option<isize> {
        let entry = &mut self.0[key % SITES];
        let stride = address.wrapping_sub(entry[0]);
        let is_steady = std::mem::replace(entry, [address, stride])[1] == stride && stride != 0;
        is_steady.then_some(stride as i32 as isize * Self::AHEAD)
    }
}
