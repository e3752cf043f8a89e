//! Sampler descriptors.

use rj_isa::Generation;

use super::descriptor::Image;
use crate::bit_field::field;
use crate::ir::Level;
use crate::texel::Texel;

/// Coordinates and levels of detail have eight fractional bits in the texture unit.
pub const ONE: i64 = 256;

/// What lies beyond an image's edge.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Wrap,
    Mirror,
    Clamp,
    /// The coordinate stops at the edge, where a linear filter gives half of the border's colour.
    HalfBorder,
    Border,
}

#[derive(Clone, Copy)]
pub struct AddressMode {
    pub edge: Edge,
    /// Negative coordinates are reflected first.
    pub mirrors_once: bool,
}

impl AddressMode {
    pub const CLAMP: Self = Self { edge: Edge::Clamp, mirrors_once: false };

    fn new(code: u32) -> Self {
        let edge = match code {
            0 => Edge::Wrap,
            1 => Edge::Mirror,
            2 | 3 => Edge::Clamp,
            4 | 5 => Edge::HalfBorder,
            _ => Edge::Border,
        };
        Self { edge, mirrors_once: code > 1 && code % 2 == 1 }
    }

    /// The texel that stands for `index` on an axis of `size`, or none for the border.
    #[inline]
    pub fn resolve(self, index: i64, size: u32) -> Option<u32> {
        let (size, index) = (i64::from(size), if self.mirrors_once { index.max(!index) } else { index });
        let index = match self.edge {
            _ if (0..size).contains(&index) => index,
            Edge::Wrap => index.rem_euclid(size),
            Edge::Mirror => index.rem_euclid(2 * size).min((!index).rem_euclid(2 * size)),
            Edge::Clamp => index.clamp(0, size - 1),
            Edge::HalfBorder | Edge::Border => return None,
        };
        Some(index as u32)
    }
}

/// How a filter joins its texels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Blend,
    Minimum,
    Maximum,
}

pub struct Sampler {
    pub modes: [AddressMode; 3],
    pub unnormalised: bool,
    /// Coordinates lose their further fractional bits without rounding, for a point filter.
    pub truncates: bool,
    /// A filter goes on across the edges of a cube's faces.
    pub is_seamless: bool,
    pub reduction: Reduction,
    /// Whether each axis has a linear filter, when magnifying and when minifying.
    pub is_linear: [[bool; 3]; 2],
    /// Whether levels are blended, unless only the first is used.
    pub blends_levels: Option<bool>,
    pub level_bias: f32,
    pub level_range: [f32; 2],
    /// Bits for a reference that is less than, equal to and greater than the texel.
    comparison: u32,
    border: u32,
    is_anisotropic: bool,
    forces_degamma: bool,
}

impl Sampler {
    pub fn new(generation: Generation, words: &[u32; 4]) -> Self {
        let get = |first, width| field(words, first, width);
        let level_bits = if generation >= Generation::Gfx12 { 13 } else { 12 };
        let filter = |first| {
            let is_linear = get(first, 1) != 0;
            // Without a filter of its own, the third axis follows the others.
            [is_linear, is_linear, if get(88, 2) == 0 { is_linear } else { get(88, 2) == 2 }]
        };
        Self {
            modes: [0, 3, 6].map(|first| AddressMode::new(get(first, 3))),
            unnormalised: get(15, 1) != 0,
            truncates: get(27, 1) != 0,
            is_seamless: get(28, 1) == 0,
            reduction: match get(29, 2) {
                1 => Reduction::Minimum,
                2 => Reduction::Maximum,
                _ => Reduction::Blend,
            },
            is_linear: [filter(84), filter(86)],
            blends_levels: (get(90, 2) != 0).then_some(get(90, 2) == 2),
            level_bias: ((get(64, 14) << 18) as i32 >> 18) as f32 / ONE as f32,
            level_range: [32, 32 + level_bits].map(|first| get(first, level_bits) as f32 / ONE as f32),
            comparison: get(12, 3),
            border: get(126, 2),
            is_anisotropic: get(9, 3) != 0 && get(87, 1) != 0,
            forces_degamma: get(20, 1) != 0,
        }
    }

    /// The error names what is not modelled.
    pub fn check(&self, level: Level, image: &Image) -> Result<(), &'static str> {
        let modes = &self.modes[..image.shape.axes()];
        let has_border = modes.iter().any(|mode| matches!(mode.edge, Edge::Border | Edge::HalfBorder));
        let level_matters = self.is_anisotropic
            || self.is_linear[0] != self.is_linear[1]
            || self.blends_levels.is_some() && image.levels().len() > 1;
        match level {
            _ if has_border && self.border == 3 => Err("a sampler with a border colour from a table"),
            _ if self.forces_degamma => Err("a sampler that forces sRGB decoding"),
            Level::Implicit if level_matters => {
                Err("image_sample where implicit derivatives choose the level or filter")
            }
            Level::Gradients { .. } if self.is_anisotropic => Err("anisotropic filtering"),
            _ => Ok(()),
        }
    }

    /// Transparent black, black or white.
    #[inline]
    pub fn border(&self, one: u32) -> Texel {
        [[0; 4], [0, 0, 0, one], [one; 4]][self.border as usize % 3]
    }

    #[inline]
    pub fn passes(&self, reference: f32, depth: f32) -> bool {
        // Only "not equal" and "always" hold for a NaN.
        let wanted = reference.partial_cmp(&depth).map_or(0b101, |order| 1 << (order as i32 + 1));
        self.comparison & wanted == wanted
    }
}
