//! Which bytes of a wave's registers are undefined, and how they differ.

use rj_plugin::{Instruction, Register, RegisterAccess, RegisterFlags, Traits};

use super::origin::{Origin, Origins, Source};
use super::worlds::Write;
use super::{Delta, garbage};
use crate::Kernel;

#[derive(Clone, Default)]
struct Shadow {
    /// For each byte, the lanes in which it differs in some world. A scalar register has only lane 0.
    undefined: [u64; 4],
    /// Counts only in those bytes. Without one they hold their first garbage.
    delta: Option<Box<Delta>>,
    origin: Origin,
}

impl Shadow {
    #[inline(always)]
    fn lanes(&self, bytes: u8) -> u64 {
        (0..4)
            .fold(0, |lanes, byte| lanes | self.undefined[byte] & u64::from(bytes >> byte & 1).wrapping_neg())
    }
}

/// By [`Register`].
pub struct Registers(Vec<Shadow>);

impl Registers {
    pub fn new(kernel: &Kernel, instruction: &Instruction) -> Self {
        let all_lanes = u64::MAX >> (64 - instruction.wave_size);
        let shadow = |number: u16| {
            let undefined = match Register(number).vector() {
                Some(index) => [if u32::from(index) < kernel.id_vgprs { 0 } else { all_lanes }; 4],
                None if kernel.initial_scalars[usize::from(number) / 64] >> (number % 64) & 1 != 0 => [0; 4],
                None => [1; 4],
            };
            Shadow { undefined, ..Shadow::default() }
        };
        Self((0..Register::V0.0 + instruction.vector_registers).map(shadow).collect())
    }

    #[inline(always)]
    fn is_undefined(&self, access: &RegisterAccess, exec: u64) -> bool {
        let shadow = self.0.get(usize::from(access.register.0));
        shadow.is_some_and(|shadow| shadow.lanes(access.bytes) & access.lanes_under(exec) != 0)
    }

    /// Runs an instruction that nothing undefined can reach the results of. Returns false for any other.
    #[inline]
    pub fn try_plain_step(&mut self, instruction: &Instruction, exec: u64) -> bool {
        let may_keep =
            |write: &&RegisterAccess| write.flags.has(RegisterFlags::VARIES | RegisterFlags::CONDITIONAL);
        let mut inputs = instruction.reads.iter().chain(instruction.writes.iter().filter(may_keep));
        if instruction.traits.has(Traits::INDEXES) || inputs.any(|input| self.is_undefined(input, exec)) {
            return false;
        }
        for write in instruction.writes.iter() {
            if let Some(shadow) = self.0.get_mut(usize::from(write.register.0)) {
                for byte in 0..4 {
                    shadow.undefined[byte] &=
                        !(write.lanes_under(exec) & u64::from(write.bytes >> byte & 1).wrapping_neg());
                }
            }
        }
        true
    }

    /// The origin of what is undefined in an instruction's results.
    pub fn blame(&self, instruction: &'static Instruction, exec: u64, origins: &mut Origins) -> Origin {
        let undefined = instruction.reads.iter().filter(|read| self.is_undefined(read, exec));
        let origin = |read: &RegisterAccess| self.0[usize::from(read.register.0)].origin;
        // Compilers themselves read registers that were never written, in ways that do not matter.
        let is_register = |read: &&RegisterAccess| origins.is_register(origin(read));
        match undefined.min_by_key(is_register) {
            Some(read) => origins.or_new(origin(read), Source::Register(read.register), instruction),
            None if instruction.traits.has(Traits::INDEXES) => {
                let first = instruction.reads.first().map_or(Register::V0, |read| read.register);
                origins.or_new(Origin::HERE, Source::Register(first), instruction)
            }
            None => Origin::NONE,
        }
    }

    /// `None` if the register is wholly defined.
    pub fn delta(&self, register: Register, world: usize) -> Option<[u32; 64]> {
        let shadow = self.0.get(usize::from(register.0)).filter(|shadow| shadow.lanes(0xf) != 0)?;
        let first = garbage(world, register.0.into()) & if register == Register::SCC { 1 } else { u32::MAX };
        let lanes = std::array::from_fn(|lane| {
            let bytes = shadow.undefined.map(|lanes| (lanes >> lane & 1) as u8 * 0xff);
            u32::from_le_bytes(bytes) & shadow.delta.as_ref().map_or(first, |delta| delta[world][lane])
        });
        Some(if register.vector().is_some() { lanes } else { [lanes[0]; 64] })
    }

    /// `origin` is `NONE` if whatever differs in the write is what the register held before.
    pub fn replace(&mut self, write: &Write, origin: Origin) {
        self.combine(write, origin, |_, new| new);
    }

    /// Makes the register differ as `write` does, besides how it already differs.
    pub fn add(&mut self, write: &Write, origin: Origin) {
        if write.differs() {
            self.combine(write, origin, |old, new| old ^ new);
        }
    }

    fn combine(&mut self, write: &Write, origin: Origin, combine: impl Fn(u32, u32) -> u32) {
        let mut delta: Delta =
            std::array::from_fn(|world| self.delta(write.register, world).unwrap_or([0; 64]));
        let Some(shadow) = self.0.get_mut(usize::from(write.register.0)) else { return };
        for lane in (0..64).filter(|lane| write.lanes >> lane & 1 != 0) {
            let mut any = 0;
            for (old, new) in delta.iter_mut().zip(&write.delta) {
                old[lane] = combine(old[lane], new[lane]);
                any |= old[lane];
            }
            for (lanes, byte) in shadow.undefined.iter_mut().zip(any.to_le_bytes()) {
                *lanes = *lanes & !(1 << lane) | u64::from(byte != 0) << lane;
            }
        }
        if write.differs() {
            **shadow.delta.get_or_insert_with(|| Box::new(delta)) = delta;
            shadow.origin = if origin == Origin::NONE { shadow.origin } else { origin };
        }
    }
}
