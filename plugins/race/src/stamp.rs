//! Who made an access, when, and of what kind.

/// A wave numbers its accesses in each class apart, because they complete apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// `ds` instructions, and `flat` ones that reach LDS.
    Lds,
    /// Copies that the counter of vector memory covers.
    DirectCopy,
    AsyncCopy,
    TensorCopy,
    /// These count as performed when they are issued.
    GlobalRead,
    GlobalWrite,
}

impl Class {
    #[inline(always)]
    pub fn is_copy(self) -> bool {
        matches!(self, Self::DirectCopy | Self::AsyncCopy | Self::TensorCopy)
    }
}

/// What an access does, as far as its machine code tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kind(u8);

impl Kind {
    pub const READ: Self = Self(0);
    pub const WRITES: Self = Self(1);
    pub const ATOMIC: Self = Self(2);
    /// A plain store, which is also what an atomic store compiles to.
    pub const MAYBE_ATOMIC: Self = Self(4);
    /// As an atomic, it is one for the whole device and not only for its workgroup.
    pub const DEVICE: Self = Self(8);
    /// It looks for another wave's store: an atomic load, an exchange or a poll.
    pub const WATCHES: Self = Self(0x10);
    /// It gives the wave a value that can tell of another's progress.
    pub const ACQUIRES: Self = Self(0x20);
    /// It can tell others of the wave's progress.
    pub const RELEASES: Self = Self(0x40);
    /// It released at many addresses at once.
    pub const WIDE: Self = Self(0x80);

    #[inline(always)]
    pub fn has(self, flags: Self) -> bool {
        self.0 & flags.0 != 0
    }

    #[inline(always)]
    pub fn with(self, flags: Self, condition: bool) -> Self {
        Self(self.0 | if condition { flags.0 } else { 0 })
    }

    #[inline(always)]
    pub fn and(self, flags: Self) -> Self {
        self.with(flags, true)
    }

    #[inline(always)]
    pub fn is_plain_write(self) -> bool {
        self.0 & (Self::WRITES.0 | Self::ATOMIC.0) == Self::WRITES.0
    }

    /// Whether two accesses to one byte race unless they are ordered.
    #[inline(always)]
    pub fn conflicts_with(self, other: Self, same_workgroup: bool) -> bool {
        let is_atomic =
            |a: Self, b: Self| a.has(Self::ATOMIC) || a.has(Self::MAYBE_ATOMIC) && b.has(Self::WATCHES);
        let in_scope = same_workgroup || self.has(Self::DEVICE) && other.has(Self::DEVICE);
        self.and(other).has(Self::WRITES) && !(is_atomic(self, other) && is_atomic(other, self) && in_scope)
    }

    pub fn name(self) -> &'static str {
        match (self.has(Self::ATOMIC), self.has(Self::WRITES)) {
            (false, false) => "read",
            (false, true) => "write",
            (true, false) => "atomic read",
            (true, true) => "atomic write",
        }
    }
}

/// A dispatch, by its place in its queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(2))]
pub struct Work {
    pub position: u32,
    pub queue: u16,
}

/// Stands for finished workgroups whose records were merged.
pub const SEVERAL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub workgroup: u32,
    /// The instruction's id.
    pub site: u32,
    /// How many instructions of its class the wave had issued before it.
    pub number: u32,
    pub work: Work,
    pub wave: u8,
    pub class: Class,
    pub kind: Kind,
}

impl Stamp {
    #[inline(always)]
    pub fn shares_workgroup(&self, other: &Self) -> bool {
        self.workgroup == other.workgroup && self.work == other.work
    }

    #[inline(always)]
    pub fn shares_wave(&self, other: &Self) -> bool {
        self.wave == other.wave && self.shares_workgroup(other)
    }
}
