//! The IR's arithmetic, defined for one lane.
//!
//! Constant folding, scalar execution and the vector loops all derive from [`table`]. Definitions avoid
//! branches and library calls where they can, so that a loop over them vectorises, and use nothing
//! whose result differs between hosts.

mod directed;
mod division;
pub mod float;
pub mod half;
mod integer;
pub mod small;
mod table;
pub mod transcendental;

pub use directed::Rounding;
pub use table::PureOp;

use crate::ir::Type;

/// An operation's inputs as zero-extended bits. Those that it does not have are ignored.
pub type Arguments = [u64; 4];

/// A Rust type that an operation computes with.
pub trait Word: Copy {
    const TYPE: Type;
    fn from_word(bits: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! words {
    ($($rust:ty: $ir:ident, |$bits:ident| $from:expr, |$value:ident| $to:expr;)*) => {$(
        impl Word for $rust {
            const TYPE: Type = Type::$ir;
            #[inline(always)]
            fn from_word($bits: u64) -> Self { $from }
            #[inline(always)]
            fn to_word(self) -> u64 { let $value = self; $to }
        }
    )*};
}

words! {
    bool: Bool, |bits| bits != 0, |value| value.into();
    u32: B32, |bits| bits as u32, |value| value.into();
    i32: B32, |bits| bits as i32, |value| (value as u32).into();
    f32: B32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    u64: B64, |bits| bits, |value| value;
    i64: B64, |bits| bits as i64, |value| value as u64;
    f64: B64, |bits| f64::from_bits(bits), |value| value.to_bits();
}

/// One [`PureOp`] as a type, so that a back end can be instantiated for it.
pub trait Operation {
    const INPUTS: &'static [Type];
    const OUTPUT: Type;
    /// Whether the result is a float, and a NaN from [`Self::fast`] must be replaced by [`Self::on_nan`].
    /// Hosts disagree on which NaN they give, and this keeps the choice off the common path.
    const REFINES_NAN: bool;

    fn fast(args: Arguments) -> u64;
    fn on_nan(args: Arguments) -> u64;

    #[inline(always)]
    fn needs_refining(result: u64) -> bool {
        Self::REFINES_NAN
            && if Self::OUTPUT == Type::B32 {
                f32::from_word(result).is_nan()
            } else {
                f64::from_word(result).is_nan()
            }
    }

    #[inline(always)]
    fn evaluate(args: Arguments) -> u64 {
        let result = Self::fast(args);
        if Self::needs_refining(result) { Self::on_nan(args) } else { result }
    }
}

/// Something to do with an operation whose type is known.
pub trait Visitor {
    type Output;
    fn visit<O: Operation>(self) -> Self::Output;
}

/// Declares the operations: `Name(inputs) -> output = definition [, on_nan = replacement];`.
macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $input:ty),*) -> $output:ty = $fast:expr $(, on_nan = $nan:expr)?;)*) => {
        /// An operation whose result depends only on its inputs in the same lane.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum PureOp { $($(#[$doc])* $name),* }

        mod types { $(pub struct $name;)* }

        $(impl Operation for types::$name {
            const INPUTS: &'static [Type] = &[$(<$input>::TYPE),*];
            const OUTPUT: Type = <$output>::TYPE;
            const REFINES_NAN: bool = operations!(@refines $($nan)?);

            #[inline(always)]
            fn fast(args: Arguments) -> u64 {
                let [$($arg,)* ..] = args;
                $(let $arg = <$input>::from_word($arg);)*
                <$output>::to_word($fast)
            }

            #[inline(always)]
            #[allow(unused_variables)]
            fn on_nan(args: Arguments) -> u64 {
                let [$($arg,)* ..] = args;
                $(let $arg = <$input>::from_word($arg);)*
                <$output>::to_word(operations!(@first $($nan,)? $fast))
            }
        })*

        impl PureOp {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
                match self { $(Self::$name => visitor.visit::<types::$name>()),* }
            }

            pub fn inputs(self) -> &'static [Type] {
                match self { $(Self::$name => types::$name::INPUTS),* }
            }

            pub fn output(self) -> Type {
                match self { $(Self::$name => types::$name::OUTPUT),* }
            }

            pub fn evaluate(self, args: Arguments) -> u64 {
                match self { $(Self::$name => types::$name::evaluate(args)),* }
            }
        }
    };
    (@refines) => { false };
    (@refines $nan:expr) => { true };
    (@first $first:expr $(, $rest:expr)?) => { $first };
}
use operations;
