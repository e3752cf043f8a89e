//! Accesses to typed buffers and images, whose descriptors say at run time how data is converted.

use super::Atomic;
use crate::texel::Width;

/// `(descriptor x4, scalar offset, index, offset)`, and four components that a store takes or a load gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypedAccess {
    pub store: bool,
    pub indexed: bool,
    /// The number of a format that replaces the descriptor's format and swizzle.
    pub format: Option<u8>,
    pub width: Width,
}

/// `(image descriptor x8, sampler x4, data x4, address...) -> four components`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageAccess {
    pub op: ImageOp,
    pub coordinates: Coordinates,
    /// That of the coordinates, and of a level that follows them.
    pub address_width: Width,
    pub data_width: Width,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    Load {
        has_level: bool,
        conversion: Conversion,
    },
    Store {
        has_level: bool,
        conversion: Conversion,
    },
    Atomic(Atomic),
    /// The width, height, depth and number of levels from the level that is the address.
    Size,
    Sample(Sampling),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    Formatted,
    /// The texel's bits as they are, a dword to a component.
    Packed,
    PackedSigned,
}

/// How many coordinates the address has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coordinates {
    /// With gradients along `axes` of them.
    Given { count: u8, axes: u8 },
    /// As many as the descriptor has axes, and perhaps a layer.
    OfImage { layered: bool },
}

/// The address holds texel offsets, a depth to compare with, gradients, coordinates, and a level or its
/// minimum, in that order, each if the instruction has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    pub has_offsets: bool,
    pub compares: bool,
    pub level: Level,
    pub unnormalised: bool,
    /// Gives this component of four texels, unfiltered.
    pub gathers: Option<u8>,
}

/// Where a sample's level of detail comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    Zero,
    Given,
    Gradients {
        width: Width,
        has_minimum: bool,
    },
    /// The coordinates of neighbouring lanes, which only graphics arranges for.
    Implicit,
}
