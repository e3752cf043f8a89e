//! What a history keeps of an instruction.

use std::rc::Rc;
use std::sync::Arc;

use rj_lane::ir::Scalar;

use crate::register_set::SCALAR_WORDS;
use crate::{Effects, Op, RegisterList, Uses};

/// SCC and MODE, which have no hazards, in the first words of a set.
const HARMLESS: [u64; SCALAR_WORDS] = [0, 1 << (Scalar::SCC.index() - 64), 1 << (Scalar::MODE.index() - 128)];

/// A cheap handle on an instruction's effects.
pub trait HasEffects: Clone {
    fn effects(&self) -> &Effects;

    /// See [`Op::shape`].
    #[inline]
    fn shape(&self) -> &Effects {
        self.effects()
    }

    #[inline]
    fn footprint(&self) -> Footprint {
        Footprint { writes: [u64::MAX; 2], touches: [u64::MAX; 2] }
    }

    /// The SGPRs, VCC and trap temporaries that it writes, or else reads, as a bit for each.
    fn sgprs(&self, is_write: bool) -> u128 {
        let spans = self.effects().profile.spans.iter().filter(|span| span.is_write == is_write);
        spans.fold(0, |bits, span| bits | span.sgprs())
    }
}

impl HasEffects for &Effects {
    fn effects(&self) -> &Effects {
        self
    }
}

impl HasEffects for Arc<Effects> {
    fn effects(&self) -> &Effects {
        self
    }
}

macro_rules! op_handles {
    ($($handle:ty),*) => {$(
        impl HasEffects for $handle {
            #[inline]
            fn effects(&self) -> &Effects {
                Op::effects(self)
            }

            #[inline]
            fn shape(&self) -> &Effects {
                Op::shape(self)
            }

            #[inline]
            fn footprint(&self) -> Footprint {
                Op::footprint(self)
            }

            #[inline]
            fn sgprs(&self, is_write: bool) -> u128 {
                Op::sgprs(self, is_write)
            }
        }
    )*};
}
op_handles!(&Op, Rc<Op>);

/// An instruction's registers, folded into a few bits, which prove most pairs unrelated.
#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    writes: [u64; 2],
    touches: [u64; 2],
}

impl Footprint {
    #[inline]
    pub(crate) fn of(uses: &Uses) -> Self {
        let fold = |list: &RegisterList| {
            let mut folded = [0; 2];
            list.each(|word, bits| match word.checked_sub(SCALAR_WORDS) {
                Some(word) => folded[(word + word / 4) % 2] |= bits,
                // The low registers of each file are the busiest.
                None => folded[!word % 2] |= (bits & !HARMLESS[word]).swap_bytes(),
            });
            folded
        };
        let (reads, writes) = (fold(&uses.reads), fold(&uses.writes));
        Self { writes, touches: [reads[0] | writes[0], reads[1] | writes[1]] }
    }

    #[inline]
    pub(super) fn unite(&mut self, other: &Self) {
        for word in 0..2 {
            self.writes[word] |= other.writes[word];
            self.touches[word] |= other.touches[word];
        }
    }

    /// Whether one may write a register that the other touches.
    #[inline]
    pub(super) fn may_depend(&self, other: &Self) -> bool {
        let common =
            |word: usize| self.writes[word] & other.touches[word] | self.touches[word] & other.writes[word];
        common(0) | common(1) != 0
    }

    #[inline]
    pub(super) fn may_share(&self, other: &Self) -> bool {
        self.touches[0] & other.touches[0] | self.touches[1] & other.touches[1] != 0
    }
}
