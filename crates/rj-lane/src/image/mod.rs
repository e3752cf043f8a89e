//! What an image instruction does in one lane.

mod cube;
mod descriptor;
mod filter;
mod sampler;

use rj_isa::Generation;

use crate::ir::{Conversion, Coordinates, ImageAccess, ImageOp, Level, Sampling};
use crate::ops::half;
use crate::texel::{Texel, Width};
use descriptor::{Image, Shape};
use filter::Request;
use sampler::Sampler;

/// The memory that holds texels, each of at most 16 bytes.
pub trait TexelMemory {
    type Error;

    fn read(&mut self, address: u64, bytes: u32) -> Result<u128, Self::Error>;
    fn write(&mut self, address: u64, bytes: u32, bits: u128) -> Result<(), Self::Error>;
    /// Replaces a dword, or two if `wide`, atomically, and returns the old value.
    fn update(
        &mut self,
        address: u64,
        wide: bool,
        change: impl FnMut(u64) -> u64,
    ) -> Result<u64, Self::Error>;
}

/// An instruction with its descriptors, which all lanes share.
pub struct BoundAccess {
    access: ImageAccess,
    /// There is none behind a descriptor of zeros: loads give zero, and stores are dropped.
    image: Option<Image>,
    sampler: Sampler,
}

impl BoundAccess {
    /// The error names what is not modelled.
    pub fn new(
        generation: Generation,
        access: ImageAccess,
        image: &[u32; 8],
        sampler: &[u32; 4],
    ) -> Result<Self, String> {
        let (image, sampler) = (Image::new(generation, image)?, Sampler::new(generation, sampler));
        match (access.op, &image) {
            (ImageOp::Sample(sampling), Some(image)) => sampler.check(sampling.level, image)?,
            (ImageOp::Atomic(atomic), Some(image)) if image.format.bytes() != 4 << u32::from(atomic.wide) => {
                return Err(format!(
                    "an atomic operation that is not as wide as a texel of {}",
                    image.format
                ));
            }
            _ => {}
        }
        Ok(Self { access, image, sampler })
    }

    #[inline]
    pub fn run<M: TexelMemory>(
        &self,
        data: Texel,
        address: &[u32],
        memory: &mut M,
    ) -> Result<Texel, M::Error> {
        let Some(image) = &self.image else { return Ok([0; 4]) };
        let (format, width) = (image.format, self.access.data_width);
        let mut address = Address { dwords: address, half: 0 };
        match self.access.op {
            ImageOp::Load { has_level, conversion } => {
                let place = self.locate(image, &mut address, has_level);
                let bits = place.map(|place| memory.read(place, format.bytes())).transpose()?.unwrap_or(0);
                let unused = 32u32.saturating_sub(8 * format.bytes());
                Ok(match conversion {
                    Conversion::Formatted => format.to_registers(image.components(bits), width),
                    Conversion::PackedSigned if unused > 0 => {
                        [((bits as i32) << unused >> unused) as u32, 0, 0, 0]
                    }
                    _ => dwords(bits),
                })
            }
            ImageOp::Store { has_level, conversion } => {
                let bits = match conversion {
                    Conversion::Formatted => format.pack(image.swizzle.store(format.widen(data, width))),
                    _ => joined(data),
                };
                let place = self.locate(image, &mut address, has_level);
                place.map_or(Ok(()), |place| memory.write(place, format.bytes(), bits)).map(|()| [0; 4])
            }
            ImageOp::Atomic(atomic) => {
                let Some(place) = self.locate(image, &mut address, false) else { return Ok([0; 4]) };
                let operands = match atomic.wide {
                    true => [joined(data) as u64, (joined(data) >> 64) as u64],
                    false => [data[0].into(), data[1].into()],
                };
                Ok(dwords(memory.update(place, atomic.wide, |old| atomic.apply(old, operands))?.into()))
            }
            ImageOp::Size => Ok(image.describe(address.integer(self.access.address_width))),
            ImageOp::Sample(sampling) => {
                let request = self.request(image, sampling, address);
                Ok(format.to_registers(filter::sample(image, &self.sampler, &request, memory)?, width))
            }
        }
    }

    /// How many coordinates the address has, and how many of them have gradients.
    #[inline]
    fn coordinate_counts(&self, image: &Image) -> (usize, usize) {
        let axes = image.shape.axes();
        match self.access.coordinates {
            Coordinates::Given { count, axes } => (count.into(), axes.into()),
            Coordinates::OfImage { layered } => {
                ((axes + usize::from(layered || image.shape == Shape::Cube)).min(3), axes)
            }
        }
    }

    /// Reads the coordinates, and puts the layer after the image's last axis.
    #[inline]
    fn coordinates<T: Copy + Default>(&self, image: &Image, read: impl FnMut() -> T) -> [T; 3] {
        let ((count, axes), zero) = (self.coordinate_counts(image), T::default());
        let mut coordinates = [zero; 3];
        coordinates[..count].fill_with(read);
        // The runtime copies layered lines with instructions for layered planes.
        match (coordinates, axes == 1, image.shape == Shape::Line) {
            ([x, _, layer], false, true) => [x, layer, zero],
            ([x, layer, _], true, false) => [x, zero, layer],
            _ => coordinates,
        }
    }

    #[inline]
    fn locate(&self, image: &Image, address: &mut Address, has_level: bool) -> Option<u64> {
        let coordinates = self.coordinates(image, || address.integer(self.access.address_width));
        let level = if has_level { address.integer(self.access.address_width) } else { 0 };
        let (axes, mut position) = (image.shape.axes(), [0; 3]);
        position[..axes].copy_from_slice(&coordinates[..axes]);
        image.level(level)?.address(position, if image.is_layered { coordinates[axes] } else { 0 })
    }

    #[inline]
    fn request(&self, image: &Image, sampling: Sampling, mut address: Address) -> Request {
        let (axes, width) = (self.coordinate_counts(image).1, self.access.address_width);
        let mut request = Request {
            normalised: !sampling.unnormalised && !self.sampler.unnormalised,
            gathers: sampling.gathers,
            ..Request::default()
        };
        if sampling.has_offsets {
            // Six signed bits in each byte.
            let bytes = address.integer(Width::Full).to_le_bytes();
            request.offsets = std::array::from_fn(|axis| (bytes[axis] << 2) as i8 >> 2);
        }
        request.reference = sampling.compares.then(|| address.float(Width::Full));
        if let Level::Gradients { width, .. } = sampling.level {
            let gradients = [(); 2].map(|()| {
                let mut gradient = [0.0; 3];
                gradient[..axes].fill_with(|| address.float(width));
                address.align();
                gradient
            });
            request.level = filter::level_of_detail(image, gradients, request.normalised);
        }
        request.coordinates = self.coordinates(image, || address.float(width));
        match sampling.level {
            Level::Given => request.level = address.float(width),
            Level::Gradients { has_minimum: true, .. } => request.minimum_level = address.float(width),
            _ => {}
        }
        request
    }
}

#[inline]
fn dwords(bits: u128) -> Texel {
    [0, 32, 64, 96].map(|first| (bits >> first) as u32)
}

#[inline]
fn joined(dwords: Texel) -> u128 {
    dwords.into_iter().rfold(0, |high, dword| high << 32 | u128::from(dword))
}

/// Reads an instruction's address registers in order.
struct Address<'a> {
    dwords: &'a [u32],
    /// How many halves of registers have been read.
    half: usize,
}

impl Address<'_> {
    #[inline]
    fn align(&mut self) {
        self.half = self.half.next_multiple_of(2);
    }

    #[inline]
    fn integer(&mut self, width: Width) -> u32 {
        let value = self.dwords.get(self.half / 2).map_or(0, |dword| dword >> (16 * (self.half % 2)));
        self.half += if width == Width::Half { 1 } else { 2 };
        if width == Width::Half { value & 0xffff } else { value }
    }

    #[inline]
    fn float(&mut self, width: Width) -> f32 {
        let bits = self.integer(width);
        if width == Width::Half { half::f16_to_f32(bits) } else { f32::from_bits(bits) }
    }
}
