//! How a launch must change for a kernel that has been rewritten.

use rj_code::{Kernel, demangle};
use rj_dbt::{LDS_SLOTS, Launch, Refusal};
use rj_isa::Target;
use serde::{Deserialize, Serialize};

const LARGEST_WORKGROUP: u32 = 1024;

/// The part of a dispatch packet that may change. The grid is in work-items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    pub workgroup: [u16; 3],
    pub grid: [u32; 3],
    pub scratch_bytes: u32,
    pub lds_bytes: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Needs {
    pub kernel: String,
    /// Why it has no translation.
    pub refusal: Option<String>,
    /// It is translated when it is first launched: see [`Loader::prepare_copy`](crate::Loader::prepare_copy).
    #[serde(skip)]
    pub is_deferred: bool,
    /// How many work-items it takes for each that the program asks for, along x.
    pub factor: u32,
    /// See [`Launch::wants_guest_packet`].
    pub wants_guest_packet: bool,
    least_scratch: u32,
    /// How far a dynamic stack was moved up.
    more_scratch: u32,
    more_lds: u32,
    /// What the host has, if that is less than the program may ask for.
    most_lds: Option<u32>,
    /// All the LDS that it takes, if the program's is in global memory or is never used.
    own_lds: Option<u32>,
}

impl Needs {
    /// Those that show in the descriptors.
    pub fn of_growth(old: &Kernel, new: &Kernel) -> Self {
        let (name, old, new) = (new.name, old.descriptor, new.descriptor);
        let scratch = new.private_segment_size();
        let growth = scratch.saturating_sub(old.private_segment_size());
        Self {
            kernel: name.to_owned(),
            refusal: None,
            is_deferred: false,
            factor: 1,
            wants_guest_packet: false,
            least_scratch: if growth > 0 { scratch } else { 0 },
            more_scratch: if new.uses_dynamic_stack() { growth } else { 0 },
            more_lds: new.group_segment_size().saturating_sub(old.group_segment_size()),
            most_lds: None,
            own_lds: None,
        }
    }

    pub(crate) fn with_translation(
        self,
        result: &Result<Launch, Refusal>,
        guest: Target,
        host: Target,
    ) -> Self {
        match result {
            Ok(launch) => Self {
                factor: launch.factor,
                wants_guest_packet: launch.wants_guest_packet,
                most_lds: (guest.lds_bytes() + self.more_lds > host.lds_bytes()
                    && launch.lds_bytes.is_none())
                .then_some(host.lds_bytes()),
                own_lds: launch.lds_bytes,
                ..self
            },
            Err(refusal) => {
                Self { refusal: Some(format!("it has no translation for {host}: {refusal}")), ..self }
            }
        }
    }

    /// Those of a translation's translation.
    pub(crate) fn after(self, first: Self) -> Self {
        Self {
            kernel: self.kernel,
            is_deferred: false,
            refusal: first.refusal.or(self.refusal),
            factor: first.factor.saturating_mul(self.factor),
            wants_guest_packet: first.wants_guest_packet || self.wants_guest_packet,
            least_scratch: first.least_scratch.max(self.least_scratch),
            more_scratch: first.more_scratch.saturating_add(self.more_scratch),
            more_lds: first.more_lds.saturating_add(self.more_lds),
            most_lds: self.most_lds.or(first.most_lds),
            own_lds: self.own_lds.or(first.own_lds),
        }
    }

    pub fn changes_launches(&self) -> bool {
        let is_limited = self.refusal.is_some() || self.most_lds.is_some() || self.own_lds.is_some();
        is_limited || (self.factor, self.least_scratch, self.more_lds) != (1, 0, 0)
    }

    /// Whether some launch that the guest allows has too much LDS for the host.
    pub fn may_lack_lds(&self) -> bool {
        self.most_lds.is_some()
    }

    pub fn lacks_lds(&self, asked: u32) -> bool {
        self.most_lds.is_some_and(|most| asked > most)
    }

    /// Turns what the program asks for into what the host must launch, or says why nothing will do.
    pub fn fit(&self, asked: Sizes) -> Result<Sizes, String> {
        self.try_to_fit(asked).map_err(|reason| format!("{} cannot run: {reason}", demangle(&self.kernel)))
    }

    /// As [`Self::fit`], for a launch whose workgroups must all run at once.
    pub fn fit_cooperative(&self, asked: Sizes) -> Result<Sizes, String> {
        let counts = asked
            .grid
            .into_iter()
            .zip(asked.workgroup)
            .map(|(items, size)| items.div_ceil(size.max(1).into()));
        let count = counts.fold(1, u32::saturating_mul);
        if self.own_lds.is_some_and(|bytes| bytes != 0) && count > LDS_SLOTS {
            let reason = format!("with its LDS in global memory, at most {LDS_SLOTS} workgroups run at once");
            return Err(format!(
                "{} cannot run {count} workgroups cooperatively: {reason}",
                demangle(&self.kernel)
            ));
        }
        self.fit(asked)
    }

    fn try_to_fit(&self, asked: Sizes) -> Result<Sizes, String> {
        self.refusal.clone().map_or(Ok(()), Err)?;
        let (mut sizes, factor) = (asked, self.factor);
        if factor > 1 {
            let (items, most) =
                (asked.workgroup.map(u64::from).iter().product::<u64>(), LARGEST_WORKGROUP / factor);
            if items > most.into() {
                return Err(format!(
                    "its workgroup has {items} work-items, and each takes {factor} of the host's, so the most is {most}"
                ));
            }
            sizes.workgroup[0] = asked.workgroup[0].saturating_mul(factor as u16);
            sizes.grid[0] = asked.grid[0].checked_mul(factor).ok_or_else(|| {
                format!(
                    "its grid is {} work-items wide, and the host cannot launch {factor} times that",
                    asked.grid[0]
                )
            })?;
        }
        sizes.scratch_bytes = asked.scratch_bytes.saturating_add(self.more_scratch).max(self.least_scratch);
        sizes.lds_bytes = self.own_lds.unwrap_or(asked.lds_bytes.saturating_add(self.more_lds));
        match self.most_lds {
            Some(most) if sizes.lds_bytes > most => {
                Err(format!("it needs {} bytes of LDS, and the host has {most}", sizes.lds_bytes))
            }
            _ => Ok(sizes),
        }
    }
}
