//! Image descriptors, and where they put each texel.
//!
//! A linear image has the hardware's layout, since programs read it as ordinary memory. A tiled or
//! mipmapped one is opaque, and is stored without gaps, which fits in whatever was allocated for it:
//! layer after layer, each with all of its levels, largest first.

use rj_isa::Generation;

use crate::bit_field::{field, wide_field};
use crate::texel::{DataFormat, Swizzle, Texel};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Line,
    Plane,
    Volume,
    /// Each face is a layer.
    Cube,
}

impl Shape {
    #[inline]
    pub fn axes(self) -> usize {
        match self {
            Self::Line => 1,
            Self::Plane | Self::Cube => 2,
            Self::Volume => 3,
        }
    }
}

/// The first bit and the width of the fields that move between generations.
struct Fields {
    format: (usize, usize),
    /// Sizes are stored less one.
    width: (usize, usize),
    height: (usize, usize),
    /// Of a layered image, the last layer.
    depth: (usize, usize),
    /// From gfx10 on, this shares the bits of the depth.
    pitch: (usize, usize),
    first_layer: (usize, usize),
    first_level: (usize, usize),
    last_level: (usize, usize),
    /// The last level that is stored, whichever the descriptor shows.
    last_stored_level: (usize, usize),
    minimum_level: (usize, usize),
    /// Without a pitch, the rows of a linear image are a multiple of this many bytes apart.
    row_alignment: u32,
}

const GFX9: Fields = Fields {
    format: (52, 10),
    width: (64, 14),
    height: (78, 14),
    depth: (128, 13),
    pitch: (141, 16),
    first_layer: (160, 13),
    first_level: (108, 4),
    last_level: (112, 4),
    last_stored_level: (188, 4),
    minimum_level: (40, 12),
    row_alignment: 256,
};
const GFX10: Fields = Fields {
    format: (52, 9),
    width: (62, 14),
    pitch: (128, 14),
    first_layer: (144, 13),
    last_stored_level: (164, 4),
    ..GFX9
};
const GFX11: Fields =
    Fields { format: (52, 8), last_stored_level: (48, 4), minimum_level: (187, 12), ..GFX10 };
const GFX12: Fields = Fields {
    format: (49, 8),
    width: (62, 16),
    height: (78, 16),
    depth: (128, 14),
    pitch: (128, 16),
    first_layer: (144, 14),
    first_level: (57, 5),
    last_level: (111, 5),
    last_stored_level: (44, 5),
    minimum_level: (186, 13),
    row_alignment: 128,
};

pub struct Image {
    pub shape: Shape,
    pub is_layered: bool,
    pub format: DataFormat,
    pub swizzle: Swizzle,
    /// Those that the descriptor shows; there is at least one.
    levels: Vec<ImageLevel>,
    /// The least level of detail that a sample may have.
    pub minimum_level: f32,
}

/// One level of detail, in all layers.
#[derive(Clone, Copy)]
pub struct ImageLevel {
    start: u64,
    pub size: [u32; 3],
    pub layers: u32,
    /// In bytes, for each axis and then for layers.
    strides: [u64; 4],
}

impl Image {
    /// Gives `None` for a descriptor that is not bound, and as the error what is not modelled.
    pub fn new(generation: Generation, words: &[u32; 8]) -> Result<Option<Self>, String> {
        let fields = match generation {
            Generation::Gfx9 => &GFX9,
            Generation::Gfx10 => &GFX10,
            Generation::Gfx11 => &GFX11,
            Generation::Gfx12 => &GFX12,
        };
        let get = |(first, width)| field(words, first, width);
        let code = get(fields.format);
        let format =
            DataFormat::of_image(generation, code).ok_or_else(|| format!("image format {code:#x}"))?;
        let (shape, is_layered) = match get((124, 4)) {
            _ if format == DataFormat::UNBOUND => return Ok(None),
            8 => (Shape::Line, false),
            9 => (Shape::Plane, false),
            10 => (Shape::Volume, false),
            11 => (Shape::Cube, true),
            12 => (Shape::Line, true),
            13 => (Shape::Plane, true),
            14 | 15 => return Err("multisampled images".into()),
            _ => return Err("an image instruction on a buffer's descriptor".into()),
        };
        let mut size = [fields.width, fields.height, fields.depth].map(|side| get(side) + 1);
        size[shape.axes()..].fill(1);
        let [first_layer, last_layer] =
            if is_layered { [fields.first_layer, fields.depth].map(get) } else { [0; 2] };
        let [first_level, last_level] = [fields.first_level, fields.last_level].map(get);
        if first_level > last_level || first_layer > last_layer {
            return Err("an image whose first level or layer comes after its last".into());
        }

        let stored_levels = get(fields.last_stored_level).max(last_level) + 1;
        let is_linear = get((116, 5)) == 0 && stored_levels == 1;
        let has_pitch = generation == Generation::Gfx9 || !is_layered && shape != Shape::Volume;
        let alignment = fields.row_alignment >> format.bytes().trailing_zeros();
        let pitch = match get(fields.pitch) {
            last @ 1.. if has_pitch && last + 1 >= size[0] => last + 1,
            _ => size[0].next_multiple_of(alignment),
        };
        let mut layer_bytes = 0;
        let mut levels = Vec::from_iter((0..stored_levels).map(|level| {
            let size = size.map(|side| (side >> level).max(1));
            let row = u64::from(if is_linear { pitch } else { size[0] }) * u64::from(format.bytes());
            let (start, slice) = (layer_bytes, row * u64::from(size[1]));
            layer_bytes += slice * u64::from(size[2]);
            let layers = last_layer - first_layer + 1;
            ImageLevel { start, size, layers, strides: [format.bytes().into(), row, slice, 0] }
        }));
        levels.truncate(last_level as usize + 1);
        levels.drain(..first_level as usize);
        for level in &mut levels {
            level.start += (wide_field(words, 0, 40) << 8) + u64::from(first_layer) * layer_bytes;
            level.strides[3] = layer_bytes;
        }
        let minimum_level = get(fields.minimum_level) as f32 / 256.0 - first_level as f32;
        Ok(Some(Self { shape, is_layered, format, swizzle: Swizzle(get((96, 12))), levels, minimum_level }))
    }

    #[inline]
    pub fn levels(&self) -> &[ImageLevel] {
        &self.levels
    }

    #[inline]
    pub fn level(&self, level: u32) -> Option<&ImageLevel> {
        self.levels.get(level as usize)
    }

    /// What a texel's bits load as.
    #[inline]
    pub fn components(&self, bits: u128) -> Texel {
        self.swizzle.load(self.format.unpack(bits), self.format.one())
    }

    /// The size of a level, with the layers after the last axis, and then the number of levels.
    pub fn describe(&self, level: u32) -> Texel {
        let mut description = [0, 0, 0, self.levels.len() as u32];
        if let Some(level) = self.level(level) {
            description[..3].copy_from_slice(&level.size);
            if self.is_layered {
                description[self.shape.axes()] = level.layers;
            }
        }
        description
    }
}

impl ImageLevel {
    /// The address of a texel, unless it is out of range.
    #[inline]
    pub fn address(&self, [x, y, z]: [u32; 3], layer: u32) -> Option<u64> {
        let is_inside = x < self.size[0] && y < self.size[1] && z < self.size[2] && layer < self.layers;
        let steps = [x, y, z, layer].into_iter().zip(self.strides);
        is_inside
            .then(|| steps.fold(self.start, |address, (index, stride)| address + u64::from(index) * stride))
    }
}
