//! Texels: the elements of images and typed buffers, and their conversion to and from registers.

mod channel;
mod numbering;

use std::fmt;

use crate::ops::half;

/// Four 32-bit floats or integers.
pub type Texel = [u32; 4];

/// What a channel's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float,
    /// The fourth channel is `Unorm`.
    Srgb,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataFormat {
    /// The bits of each channel, from the lowest. A resource that is not bound has none.
    widths: [u8; 4],
    number: Number,
}

/// Which halves of registers carry the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    Full,
    /// Each component is 16 bits wide.
    Half,
}

impl DataFormat {
    pub const UNBOUND: Self = Self { widths: [0; 4], number: Number::Unorm };

    #[inline]
    pub fn bytes(self) -> u32 {
        self.widths.iter().map(|&width| u32::from(width)).sum::<u32>() / 8
    }

    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self.number, Number::Uint | Number::Sint)
    }

    #[inline]
    pub fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    /// The index, lowest bit, width and meaning of each channel.
    #[inline]
    fn channels(self) -> impl Iterator<Item = (usize, u32, u32, Number)> {
        let present = self.widths.into_iter().map(u32::from).take_while(|&width| width != 0);
        present.enumerate().scan(0, move |next, (index, width)| {
            let number = if self.number == Number::Srgb && index == 3 { Number::Unorm } else { self.number };
            *next += width;
            Some((index, *next - width, width, number))
        })
    }

    /// Channels that the format lacks are zero.
    #[inline]
    pub fn unpack(self, bits: u128) -> Texel {
        let mut texel = [0; 4];
        for (index, first, width, number) in self.channels() {
            texel[index] = channel::decode((bits >> first) as u32 & u32::MAX >> (32 - width), width, number);
        }
        texel
    }

    #[inline]
    pub fn pack(self, texel: Texel) -> u128 {
        self.channels().fold(0, |bits, (index, first, width, number)| {
            bits | u128::from(channel::encode(texel[index], width, number)) << first
        })
    }

    /// A loaded texel as registers get it. A 32-bit float is truncated to 16 bits, and other floats are rounded.
    #[inline]
    pub fn to_registers(self, texel: Texel, width: Width) -> Texel {
        texel.map(|value| match (width, self.number) {
            (Width::Full, _) => value,
            (_, Number::Uint | Number::Sint) => channel::encode(value, 16, self.number),
            (_, Number::Float) => half::f16_from_f32_toward_zero(f32::from_bits(value)),
            _ => half::f16_from_f32(f32::from_bits(value)),
        })
    }

    #[inline]
    pub fn widen(self, registers: Texel, width: Width) -> Texel {
        let number = if self.is_integer() { self.number } else { Number::Float };
        registers.map(
            |value| if width == Width::Half { channel::decode(value & 0xffff, 16, number) } else { value },
        )
    }
}

/// AMD's name, which gives the highest channel first.
impl fmt::Display for DataFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::UNBOUND {
            return f.write_str("INVALID");
        }
        self.widths.iter().rev().filter(|&&width| width != 0).try_for_each(|width| write!(f, "{width}_"))?;
        f.write_str(&format!("{:?}", self.number).to_uppercase())
    }
}

/// For each component in registers, three bits: 0 and 1 are those constants, and 4 to 7 the channels.
#[derive(Clone, Copy, Debug)]
pub struct Swizzle(pub u32);

impl Swizzle {
    pub const IDENTITY: Self = Self(0o7654);

    #[inline]
    fn selector(self, component: usize) -> usize {
        (self.0 >> (3 * component) & 7) as usize
    }

    #[inline]
    fn select(self, one: u32, channel: impl Fn(usize, usize) -> u32) -> Texel {
        std::array::from_fn(|component| match self.selector(component) {
            1 => one,
            selector @ 4.. => channel(component, selector - 4),
            _ => 0,
        })
    }

    #[inline]
    pub fn load(self, channels: Texel, one: u32) -> Texel {
        self.select(one, |_, channel| channels[channel])
    }

    /// Replaces only the components that are constants.
    #[inline]
    pub fn overlay(self, components: Texel, one: u32) -> Texel {
        self.select(one, |component, _| components[component])
    }

    /// Each channel gets the first component that would be loaded from it.
    #[inline]
    pub fn store(self, components: Texel) -> Texel {
        std::array::from_fn(|channel| {
            (0..4).find(|&component| self.selector(component) == 4 + channel).map_or(0, |i| components[i])
        })
    }
}
