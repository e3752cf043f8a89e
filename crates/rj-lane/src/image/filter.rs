//! Sampling: the choice of levels and texels, and their filtering.

use super::descriptor::{Image, ImageLevel, Shape};
use super::sampler::{AddressMode, Edge, ONE, Reduction, Sampler};
use super::{TexelMemory, cube};
use crate::ops::transcendental;
use crate::texel::Texel;

/// One lane's sample.
#[derive(Default)]
pub struct Request {
    /// A layer comes after the last axis. That of a cube map is its face, plus eight times the cube.
    pub coordinates: [f32; 3],
    pub normalised: bool,
    pub offsets: [i8; 3],
    pub level: f32,
    pub minimum_level: f32,
    pub reference: Option<f32>,
    pub gathers: Option<u8>,
}

/// The level at which the longer of two gradients spans one texel.
pub fn level_of_detail(image: &Image, gradients: [[f32; 3]; 2], normalised: bool) -> f32 {
    let size = image.levels()[0].size.map(|side| if normalised { side as f32 } else { 1.0 });
    let [across, down] = gradients.map(|gradient| {
        (0..image.shape.axes()).map(|axis| gradient[axis] * size[axis]).map(|step| step * step).sum::<f32>()
    });
    0.5 * transcendental::log2(across.max(down))
}

#[inline]
pub fn sample<M: TexelMemory>(
    image: &Image,
    sampler: &Sampler,
    request: &Request,
    memory: &mut M,
) -> Result<Texel, M::Error> {
    let [lowest, highest] = sampler.level_range;
    let level = (request.level + sampler.level_bias).max(request.minimum_level).max(lowest).min(highest);
    let level = (level.max(image.minimum_level) * ONE as f32) as i64;
    let can_blend = !image.format.is_integer() && request.gathers.is_none();
    let is_linear = match request.gathers {
        Some(_) => [true, true, false],
        None => sampler.is_linear[usize::from(level > 0)].map(|is_linear| is_linear && can_blend),
    };
    let level = match sampler.blends_levels {
        None => 0,
        Some(true) if can_blend => level,
        Some(_) => (level + ONE / 2) / ONE * ONE,
    };
    let level = level.min((image.levels().len() as i64 - 1) * ONE);
    let mut sum = Sum::new(sampler.reduction);
    for (index, weight) in [(level / ONE, ONE - level % ONE), (level / ONE + 1, level % ONE)] {
        if weight == 0 {
            continue;
        }
        let footprint = Footprint::new(image, &image.levels()[index as usize], sampler, request, is_linear);
        if let Some(component) = request.gathers {
            let mut gathered = [0; 4];
            for (value, corner) in gathered.iter_mut().zip([0b10, 0b11, 0b01, 0b00]) {
                *value = footprint.fetch(corner, memory)?[usize::from(component)];
            }
            return Ok(gathered);
        }
        for corner in 0..1 << image.shape.axes() {
            let weight = weight * footprint.weight(corner);
            if weight != 0 {
                sum.add(footprint.fetch(corner, memory)?, weight);
            }
        }
    }
    Ok(sum.result())
}

/// A weighted mean. That of a single texel is that texel, bit for bit.
struct Sum {
    reduction: Reduction,
    values: [f64; 4],
    weight: i64,
    only: Option<Texel>,
}

impl Sum {
    #[inline]
    fn new(reduction: Reduction) -> Self {
        Self {
            reduction,
            values: [if reduction == Reduction::Blend { 0.0 } else { f64::NAN }; 4],
            weight: 0,
            only: None,
        }
    }

    #[inline]
    fn add(&mut self, texel: Texel, weight: i64) {
        self.only = (self.weight == 0).then_some(texel);
        self.weight += weight;
        for (sum, value) in self.values.iter_mut().zip(texel.map(|bits| f64::from(f32::from_bits(bits)))) {
            *sum = match self.reduction {
                Reduction::Blend => *sum + value * weight as f64,
                Reduction::Minimum if value < *sum || sum.is_nan() => value,
                Reduction::Maximum if value > *sum || sum.is_nan() => value,
                _ => *sum,
            };
        }
    }

    #[inline]
    fn result(&self) -> Texel {
        let divisor = if self.reduction == Reduction::Blend { self.weight as f64 } else { 1.0 };
        // Hosts differ in the NaNs that they make.
        let bits = |value: f32| if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() };
        self.only.unwrap_or_else(|| self.values.map(|sum| bits((sum / divisor) as f32)))
    }
}

/// The texels of one level around a sample. A corner has a bit for each axis, set for the further texel.
struct Footprint<'a> {
    image: &'a Image,
    level: &'a ImageLevel,
    sampler: &'a Sampler,
    reference: Option<f32>,
    modes: [AddressMode; 3],
    crosses_faces: bool,
    /// Of corner 0, in fixed point.
    position: [i64; 3],
    layer: u32,
}

impl<'a> Footprint<'a> {
    #[inline]
    fn new(
        image: &'a Image,
        level: &'a ImageLevel,
        sampler: &'a Sampler,
        request: &Request,
        is_linear: [bool; 3],
    ) -> Self {
        let (axes, mut coordinates, mut modes) = (image.shape.axes(), request.coordinates, sampler.modes);
        let mut layer = if image.is_layered { coordinates[axes].round_ties_even() as u32 } else { 0 };
        let is_cube = image.shape == Shape::Cube;
        if is_cube {
            layer = (layer / 8).min((level.layers - 1) / 6) * 6 + (layer % 8).min(5);
            // The manuals put a face between 1 and 2, and ROCm's device library between 0 and 1.
            if coordinates[0].min(coordinates[1]) >= 1.0 {
                coordinates = coordinates.map(|coordinate| coordinate - 1.0);
            }
            if sampler.is_seamless {
                modes = [AddressMode::CLAMP; 3];
            }
        }
        let mut position = [0; 3];
        for axis in 0..axes {
            let end = i64::from(level.size[axis]) * ONE;
            let exact = f64::from(coordinates[axis]) * if request.normalised { end } else { ONE } as f64;
            let rounded = if sampler.truncates && !is_linear[axis] { exact } else { exact + 0.5 }.floor();
            let mut fixed =
                (rounded as i64).clamp(-1 << 60, 1 << 60) + i64::from(request.offsets[axis]) * ONE;
            if modes[axis].edge == Edge::HalfBorder {
                let lowest = if modes[axis].mirrors_once { -end } else { 0 };
                fixed = fixed.clamp(lowest, end - i64::from(!is_linear[axis]));
            }
            position[axis] = if is_linear[axis] { fixed - ONE / 2 } else { fixed & -ONE };
        }
        let crosses_faces = is_cube && sampler.is_seamless && is_linear[0];
        let layer = layer.min(level.layers - 1);
        Self { image, level, sampler, reference: request.reference, modes, crosses_faces, position, layer }
    }

    #[inline]
    fn weight(&self, corner: usize) -> i64 {
        let along = |axis: usize| {
            let fraction = self.position[axis].rem_euclid(ONE);
            if corner >> axis & 1 != 0 { fraction } else { ONE - fraction }
        };
        along(0) * along(1) * along(2)
    }

    #[inline]
    fn fetch<M: TexelMemory>(&self, corner: usize, memory: &mut M) -> Result<Texel, M::Error> {
        let index = [0, 1, 2].map(|axis| self.position[axis].div_euclid(ONE) + (corner >> axis & 1) as i64);
        if self.crosses_faces {
            return self.fetch_from_cube([index[0], index[1]], memory);
        }
        let [x, y, z] = [0, 1, 2].map(|axis| self.modes[axis].resolve(index[axis], self.level.size[axis]));
        self.read(x.zip(y).zip(z).and_then(|((x, y), z)| self.level.address([x, y, z], self.layer)), memory)
    }

    fn fetch_from_cube<M: TexelMemory>(&self, index: [i64; 2], memory: &mut M) -> Result<Texel, M::Error> {
        let (size, face) = (i64::from(self.level.size[0]), self.layer % 6);
        let (index, inside) = (index.map(|i| i.clamp(-1, size)), index.map(|i| i.clamp(0, size - 1)));
        let mut read = |index| {
            let (next, [x, y]) = cube::across_edge(face as usize, index, size);
            self.read(self.level.address([x as u32, y as u32, 0], self.layer - face + next as u32), memory)
        };
        if index[0] == inside[0] || index[1] == inside[1] {
            return read(index);
        }
        if self.image.format.is_integer() {
            return read(inside);
        }
        // Only three texels meet at a corner, and their mean stands for the fourth.
        let mut sum = Sum::new(self.sampler.reduction);
        for index in [inside, [index[0], inside[1]], [inside[0], index[1]]] {
            sum.add(read(index)?, 1);
        }
        Ok(sum.result())
    }

    /// Without an address, the border.
    #[inline]
    fn read<M: TexelMemory>(&self, address: Option<u64>, memory: &mut M) -> Result<Texel, M::Error> {
        let format = self.image.format;
        let texel = match address {
            Some(address) => self.image.components(memory.read(address, format.bytes())?),
            None => self.image.swizzle.overlay(self.sampler.border(format.one()), format.one()),
        };
        Ok(match self.reference {
            Some(reference) => {
                [f32::from(self.sampler.passes(reference, f32::from_bits(texel[0]))).to_bits(); 4]
            }
            None => texel,
        })
    }
}
