//! Tensor descriptors, which describe a copy of a tile between global memory and LDS.

use crate::bit_field::{field, wide_field};

/// The four groups of registers together.
pub const DESCRIPTOR_DWORDS: usize = 20;
const AXES: usize = 5;

/// A run of the tile's innermost axis.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub address: u64,
    /// Where it starts in LDS, counted from the tile's start and without padding.
    pub position: u64,
    pub bytes: u32,
    /// How many of those lie inside the tensor. The rest load as zeros, and are not stored.
    pub inside: u32,
}

#[derive(Debug)]
pub struct TensorCopy {
    pub rows: Vec<Row>,
    lds_base: u32,
    /// After each so many bytes, so many bytes of LDS are skipped.
    padding: Option<(u64, u64)>,
    /// The LDS address of a barrier to arrive at afterwards.
    pub barrier: Option<u32>,
}

/// Sizes and strides are in elements, the innermost axis first.
struct Tile {
    base: u64,
    element_bytes: u32,
    size: [u32; AXES],
    tensor_size: [u32; AXES],
    stride: [u64; AXES],
}

impl TensorCopy {
    /// Gives `None` for a descriptor that is switched off, and as the error what is not modelled.
    pub fn new(
        words: &[u32; DESCRIPTOR_DWORDS],
        store: bool,
        lds_bytes: u32,
    ) -> Result<Option<Self>, String> {
        let (group0, group1, group2, group3) = (&words[..4], &words[4..12], &words[12..16], &words[16..]);
        match field(group0, 0, 2) {
            0 => return Ok(None),
            1 => {}
            count => return Err(format!("a tensor descriptor whose count is {count}")),
        }
        let flag = |bit| field(group1, bit, 1) != 0;
        let size = [(group1, 112), (group1, 128), (group1, 144), (group2, 112), (group3, 80)];
        let tensor_size = [(group1, 48), (group1, 80), (group2, 0), (group2, 32), (group3, 48)];
        let [s1, s2, s3, s4] = [(group1, 160), (group1, 208), (group2, 64), (group3, 0)]
            .map(|(group, first)| wide_field(group, first, 48));
        let mut tile = Tile {
            base: wide_field(group0, 64, 57),
            element_bytes: 1 << field(group1, 16, 2),
            size: size.map(|(group, first)| field(group, first, 16)),
            tensor_size: tensor_size.map(|(group, first)| field(group, first, 32)),
            stride: [1, s1, s2, s3, s4],
        };
        let rows = if field(group0, 31, 1) != 0 {
            tile.gathered_rows(&words[12..], if field(group0, 30, 1) != 0 { 32 } else { 16 })?
        } else if flag(19) {
            // The fields of the fourth axis say how the tile repeats.
            let repeats = tile.size[3] + 1;
            tile.size[3..].fill(0);
            tile.rows(repeats, s3, tile.tensor_size[3].into(), lds_bytes)?
        } else {
            tile.rows(1, 0, 0, lds_bytes)?
        };
        let padding = (8 << field(group1, 22, 3), 4 + 4 * wide_field(group1, 25, 7));
        Ok(Some(Self {
            rows,
            lds_base: group0[1],
            padding: (flag(20) && !store).then_some(padding),
            barrier: flag(18).then(|| field(group1, 32, 16) << 3),
        }))
    }

    /// The LDS address of a position in the tile, and how many bytes follow it without a gap.
    pub fn lds_run(&self, position: u64) -> (u64, u64) {
        let (interval, gap) = self.padding.unwrap_or((u64::MAX, 0));
        (u64::from(self.lds_base) + position + position / interval * gap, interval - position % interval)
    }
}

impl Tile {
    /// Both offsets are in elements.
    fn row(&self, global_offset: u64, lds_offset: u64, is_inside: bool) -> Row {
        Row {
            address: self.base.wrapping_add(global_offset.wrapping_mul(self.element_bytes.into())),
            position: lds_offset * u64::from(self.element_bytes),
            bytes: self.size[0] * self.element_bytes,
            inside: if is_inside { self.size[0].min(self.tensor_size[0]) * self.element_bytes } else { 0 },
        }
    }

    /// The second axis of the tile counts indices, each of which picks a row of the tensor.
    fn gathered_rows(&self, indices: &[u32], index_bits: usize) -> Result<Vec<Row>, String> {
        let count = self.size[1] as usize;
        if count * index_bits > 32 * indices.len() {
            return Err(format!("a tensor gather with {count} indices of {index_bits} bits"));
        }
        let row = |number: usize| {
            let index = field(indices, number * index_bits, index_bits);
            let lds_offset = number as u64 * u64::from(self.size[0]);
            self.row(self.stride[1].wrapping_mul(index.into()), lds_offset, index < self.tensor_size[1])
        };
        Ok((0..count).map(row).collect())
    }

    fn rows(
        &self,
        repeats: u32,
        global_step: u64,
        lds_step: u64,
        lds_bytes: u32,
    ) -> Result<Vec<Row>, String> {
        let Some(outermost) = self.size.iter().rposition(|&side| side != 0) else { return Ok(Vec::new()) };
        let size = &self.size[..=outermost];
        let elements: u128 = size.iter().map(|&side| u128::from(side)).product();
        if elements == 0 || elements * u128::from(repeats * self.element_bytes) > lds_bytes.into() {
            return Err(format!("a tensor tile of {size:?} elements, which is empty or larger than LDS"));
        }
        if repeats > 1 && !self.fits_at(u64::from(repeats - 1) * global_step, outermost) {
            return Err("a repeated tensor tile that reaches past the tensor's edge".into());
        }
        let mut rows = Vec::new();
        for repeat in 0..u64::from(repeats) {
            for number in 0..elements as u32 / size[0] {
                let (mut rest, mut offset, mut is_inside) = (number, repeat * global_step, true);
                for (axis, &side) in size.iter().enumerate().skip(1) {
                    offset = offset.wrapping_add(u64::from(rest % side) * self.stride[axis]);
                    is_inside &= rest % side < self.tensor_size[axis];
                    rest /= side;
                }
                rows.push(self.row(offset, repeat * lds_step + u64::from(number * size[0]), is_inside));
            }
        }
        Ok(rows)
    }

    /// Whether the tile, moved on by `offset` elements, is cut by the tensor's edges just as it was before.
    /// It is not published whether hardware moves the bounds with a repeated tile.
    fn fits_at(&self, mut offset: u64, outermost: usize) -> bool {
        (0..=outermost).rev().all(|axis| {
            let origin = offset.checked_div(self.stride[axis]).unwrap_or(0);
            offset -= origin * self.stride[axis];
            origin == 0 || origin + u64::from(self.size[axis]) <= self.tensor_size[axis].into()
        })
    }
}
