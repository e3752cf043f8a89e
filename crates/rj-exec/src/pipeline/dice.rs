//! How long things take under a seed. The figures, in cycles, are only roughly those of hardware.

use super::Time;

/// What an access waits for.
#[derive(Clone, Copy)]
pub enum Path {
    Lds,
    Scalar,
    Vector,
}

/// One workgroup's source of chance, so that its draws do not depend on which thread runs it.
pub struct Dice {
    rng: fastrand::Rng,
    /// The longest stall. Some races show when waves keep in step, and others when they drift far apart.
    stall: Time,
}

impl Dice {
    pub fn new(seed: u64, workgroup: [u32; 3]) -> Self {
        let mixed = workgroup
            .into_iter()
            .fold(seed, |seed, id| fastrand::Rng::with_seed(seed).u64(..) ^ u64::from(id));
        let mut rng = fastrand::Rng::with_seed(mixed);
        Self { stall: 64 << (2 * rng.u8(..5)), rng }
    }

    /// When a wave starts.
    pub fn start(&mut self) -> Time {
        self.rng.u64(..self.stall)
    }

    /// From a barrier's completion until a wave goes on.
    pub fn wake(&mut self) -> Time {
        self.rng.u64(4..32)
    }

    /// How long a workgroup runs before the next one does.
    pub fn quantum(&mut self) -> Time {
        128 << self.rng.u8(..6)
    }

    /// Up to twice `least`, and once in a while a stall on top.
    #[inline]
    fn around(&mut self, least: Time, stalls_once_in: u64) -> Time {
        let bits = self.rng.u64(..);
        let stall = if bits.is_multiple_of(stalls_once_in) { (bits >> 8) & (self.stall - 1) } else { 0 };
        least + (((bits >> 48) * least) >> 16) + stall
    }

    /// For instructions that take `cycles` when no other wave wants to issue.
    #[inline]
    pub fn issue(&mut self, cycles: Time) -> Time {
        self.around(cycles, 32)
    }

    #[inline]
    pub fn latency(&mut self, path: Path) -> Time {
        match path {
            Path::Lds => self.around(48, 8),
            Path::Scalar => self.around(80, 8),
            Path::Vector => self.around(400, 4),
        }
    }
}
