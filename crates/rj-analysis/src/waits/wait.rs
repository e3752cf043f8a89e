//! Waits for counters, to and from their instructions.

use rj_isa::{Builder, Field, Format, Generation, Instruction, Location, Role, Special, Target, WaveSize};

use super::Counter;

/// The highest value that each counter may have before the wave goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wait([u8; Counter::ALL.len()]);

/// Stands for a counter that is not waited for.
const ANY: u8 = u8::MAX;

impl Default for Wait {
    #[inline]
    fn default() -> Self {
        Self([ANY; Counter::ALL.len()])
    }
}

/// The pieces of `s_waitcnt`'s immediate: a counter, the piece's place in its value, its place in the
/// immediate, and its width.
fn packed_fields(generation: Generation) -> &'static [(Counter, u32, u32, u32)] {
    use Counter::*;
    match generation {
        Generation::Gfx9 => &[(Load, 0, 0, 4), (Load, 4, 14, 2), (Export, 0, 4, 3), (Ds, 0, 8, 4)],
        Generation::Gfx10 => &[(Load, 0, 0, 4), (Load, 4, 14, 2), (Export, 0, 4, 3), (Ds, 0, 8, 6)],
        Generation::Gfx11 | Generation::Gfx12 => &[(Load, 0, 10, 6), (Export, 0, 0, 3), (Ds, 0, 4, 6)],
    }
}

impl Wait {
    /// A wait for everything that a target can have unfinished.
    pub fn for_all(target: Target) -> Self {
        Self(Counter::ALL.map(|counter| if counter.exists_on(target) { 0 } else { ANY }))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    #[inline]
    pub fn get(&self, counter: Counter) -> Option<u8> {
        Some(self.0[counter as usize]).filter(|&most| most != ANY)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Counter, u8)> + use<> {
        Counter::ALL.into_iter().zip(self.0).filter(|&(_, most)| most != ANY)
    }

    /// This wait, and one for `counter` to fall to `most`.
    pub fn and(mut self, counter: Counter, most: u8) -> Self {
        self.0[counter as usize] = self.0[counter as usize].min(most);
        self
    }

    pub fn merge(self, other: Self) -> Self {
        other.iter().fold(self, |wait, (counter, most)| wait.and(counter, most))
    }

    /// What an instruction waits for, whether that is its purpose or a field of it.
    pub fn of(instruction: &Instruction) -> Self {
        let (target, name) = (instruction.target(), instruction.name());
        let immediate = || instruction.field(Field::Simm16).unwrap_or(0) as u32;
        let mut wait = Self::default();
        let mut add = |counter: Counter, most: u32| {
            if most < counter.limit(target).into() {
                wait = wait.and(counter, most as u8);
            }
        };
        match (instruction.format(), name) {
            (Format::Interpolation, _) => {
                add(Counter::Export, instruction.field(Field::WaitExports).unwrap_or(7) as u32)
            }
            (Format::Sopp, "s_wait_idle") => return Self::for_all(target),
            // gfx12 keeps the old instruction, as a wait for everything.
            (Format::Sopp, "s_waitcnt") if target.generation() == Generation::Gfx12 => {
                return Self::for_all(target);
            }
            (Format::Sopp, "s_waitcnt") => {
                for counter in [Counter::Load, Counter::Export, Counter::Ds] {
                    let pieces = packed_fields(target.generation()).iter().filter(|field| field.0 == counter);
                    add(
                        counter,
                        pieces
                            .map(|&(_, to, from, width)| (immediate() >> from & !(!0 << width)) << to)
                            .sum(),
                    );
                }
            }
            (Format::Sopp, "s_wait_loadcnt_dscnt" | "s_wait_storecnt_dscnt") => {
                add(
                    if name.contains("load") { Counter::Load } else { Counter::Store },
                    immediate() >> 8 & 63,
                );
                add(Counter::Ds, immediate() & 63);
            }
            (Format::Sopp | Format::Sopk, _) => {
                let waited = name.strip_prefix("s_wait_").or(name.strip_prefix("s_waitcnt_"));
                let counter = waited
                    .and_then(|name| Counter::ALL.into_iter().find(|counter| counter.name(target) == name));
                // With a register added to it, the count is not known here.
                let is_constant = || {
                    instruction
                        .operands()
                        .all(|(_, operand)| operand.location == Location::Special(Special::Null))
                };
                if let Some(counter) = counter.filter(|_| is_constant()) {
                    add(counter, immediate() & u32::from(counter.limit(target)));
                }
            }
            _ => {}
        }
        wait
    }

    /// The instructions that make this wait. Counters that the target lacks are left out.
    pub fn instructions(&self, target: Target, wave: WaveSize) -> Vec<Instruction> {
        let generation = target.generation();
        let build = |name: &str, immediate: u32| {
            let builder = Builder::new(target, wave, name).field(Field::Simm16, immediate as i32);
            let builder = if name == "s_waitcnt_vscnt" {
                builder.operand(Role::Src0, Location::Special(Special::Null))
            } else {
                builder
            };
            builder.build().expect("a target has the waits for its counters")
        };
        let most = |counter: Counter| u32::from(self.0[counter as usize].min(counter.limit(target)));
        let is_waited = |counter: Counter| most(counter) < counter.limit(target).into();
        if generation == Generation::Gfx12 {
            let waited = Counter::ALL.into_iter().filter(|&counter| is_waited(counter));
            return waited
                .map(|counter| build(&format!("s_wait_{}", counter.name(target)), most(counter)))
                .collect();
        }
        let fields = packed_fields(generation);
        let packed = fields
            .iter()
            .map(|&(counter, from, to, width)| (most(counter) >> from & !(!0 << width)) << to)
            .sum();
        let shared = fields.iter().any(|field| is_waited(field.0)).then(|| build("s_waitcnt", packed));
        shared
            .into_iter()
            .chain(is_waited(Counter::Store).then(|| build("s_waitcnt_vscnt", most(Counter::Store))))
            .collect()
    }

    /// Those instructions as text, such as `s_waitcnt vmcnt(1)`.
    pub fn text(&self, target: Target) -> String {
        let instructions = self.instructions(target, target.default_wave_size());
        instructions.iter().map(Instruction::to_string).collect::<Vec<_>>().join("; ")
    }
}
