//! The types and expressions of the random kernels.
//!
//! In a form, `T` is the type wanted and `$T` an expression of it; `$E` has its element type, `$B` is a
//! condition, `$U` a `u32`, `$I` and `$F` are any integer and any float, `$H` is any 16-bit or 32-bit
//! float, `$S` a shift count for `T`, and `$K` a constant one.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Integer,
    Float,
    Integers,
    Floats,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub name: &'static str,
    pub class: Class,
    pub bytes: u32,
}

const fn ty(name: &'static str, class: Class, bytes: u32) -> Type {
    Type { name, class, bytes }
}

pub const U32: Type = ty("u32", Class::Integer, 4);

pub const TYPES: [Type; 18] = [
    ty("u8", Class::Integer, 1),
    ty("i8", Class::Integer, 1),
    ty("u16", Class::Integer, 2),
    ty("i16", Class::Integer, 2),
    U32,
    ty("i32", Class::Integer, 4),
    ty("u64", Class::Integer, 8),
    ty("i64", Class::Integer, 8),
    ty("f16", Class::Float, 2),
    ty("bf16", Class::Float, 2),
    ty("f32", Class::Float, 4),
    ty("f64", Class::Float, 8),
    ty("u8x4", Class::Integers, 4),
    ty("u16x2", Class::Integers, 4),
    ty("i16x2", Class::Integers, 4),
    ty("f16x2", Class::Floats, 4),
    ty("bf16x2", Class::Floats, 4),
    ty("f32x2", Class::Floats, 8),
];

impl Type {
    pub fn named(name: &str) -> Self {
        TYPES.into_iter().find(|ty| ty.name == name).expect(name)
    }

    /// A scalar type is its own element.
    pub fn element(self) -> Self {
        self.name.split_once('x').map_or(self, |(element, _)| Self::named(element))
    }

    pub fn forms(self) -> Vec<&'static str> {
        let by_class: &[&[&str]] = match self.class {
            Class::Integer => &[ANY, INTEGRAL, INTEGER],
            Class::Integers => &[ANY, INTEGRAL, VECTOR],
            Class::Float => &[ANY, FLOATING, FLOAT],
            Class::Floats => &[ANY, FLOATING, VECTOR],
        };
        let own = BY_TYPE.iter().filter(|(names, _)| names.split(' ').any(|name| name == self.name));
        by_class.concat().into_iter().chain(own.map(|&(_, form)| form)).collect()
    }
}

const ANY: &[&str] = &["$T + $T", "$T - $T", "$T * $T", "-$T", "$B ? $T : $T", "choose<T>($T, $T, $B)"];

const INTEGRAL: &[&str] = &[
    "$T * $T + $T",
    "$T + $T + $T",
    "$T & $T",
    "$T | $T",
    "$T ^ $T",
    "~$T",
    "$T & ~$T | $T",
    "~($T ^ $T) & $T",
    "$T << $S",
    "$T >> $S",
    "($T << $K) + $T",
    "($T << $K) | $T",
    "$T >> $K",
    "min<T>($T, $T)",
    "max<T>($T, $T)",
    "min<T>(max<T>($T, $T), $T)",
    "max<T>(max<T>($T, $T), $T)",
    "max<T>(min<T>($T, (T)100), (T)3)",
    "add_sat<T>($T, $T)",
    "sub_sat<T>($T, $T)",
];

const INTEGER: &[&str] = &[
    "$I",
    "$T + $B",
    "$T - $B",
    "(T)$I * (T)$I",
    "truncate<T>($F)",
    "bits($F)",
    "$T / divisor($T)",
    "$T % divisor($T)",
    "$T / 7",
    "$T >> $K & 0xff",
    "(T)($T << $K) >> $K",
    "distance($T, $T) + $T",
    "__builtin_elementwise_bitreverse($T)",
    "__builtin_elementwise_fshl($T, $T, $T)",
    "__builtin_elementwise_fshr($T, $T, $T)",
    "__builtin_popcountl(bits($T)) + $T",
    "__builtin_clzg($U, 32)",
    "__builtin_ctzg($U, -1)",
    "__builtin_clzg(bits($T), 64) + __builtin_ctzg(bits($T), 64)",
];

const FLOATING: &[&str] = &[
    "$T / $T",
    "(T)($T * $T) + $T",
    "__builtin_elementwise_fma($T, $T, $T)",
    "__builtin_elementwise_fma($T, (T)-$T, __builtin_elementwise_abs($T))",
    "__builtin_elementwise_abs($T) * $T",
    "__builtin_elementwise_sqrt(__builtin_elementwise_abs($T))",
    "__builtin_elementwise_floor($T)",
    "__builtin_elementwise_ceil($T)",
    "__builtin_elementwise_trunc($T)",
    "__builtin_elementwise_rint($T)",
    "__builtin_elementwise_round($T)",
    "__builtin_elementwise_copysign($T, tidy($T))",
    "__builtin_elementwise_minimum($T, $T)",
    "__builtin_elementwise_maximum(__builtin_elementwise_maximum($T, $T), $T)",
    "fmin<T>($T, $T)",
    "fmax<T>($T, $T)",
    "__builtin_elementwise_minnum(__builtin_elementwise_maxnum($T, $T), $T) + (T)0",
    "fmin<T>(__builtin_elementwise_maxnum((T)($T + $T), (T)0), (T)1)",
    "(T)($T + $T) * (T)2",
];

// Clang 22 loses the sign of a zero product that it narrows, which adding zero hides.
const FLOAT: &[&str] = &["(f32)$H + 0.0f", "(f32)$I", "(f32)(u8)($U >> 8)"];

const VECTOR: &[&str] = &["T{$E, $E}", "$E", "$T < $T ? $T : $T"];

const BY_TYPE: &[(&str, &str)] = &[
    ("u32", "(u64)$T * $T >> 32"),
    ("i32", "(i64)$T * $T >> 32"),
    ("u32", "($T & 0xffffff) * ($T >> 8) + $T"),
    ("i32", "($T >> 8) * (i16)$T + $T"),
    ("u32", "$T & 0xff00ff | $T << 8 & 0xff00ff00"),
    ("u32", "(u16)$T | $T << 16"),
    ("u32 i32", "__builtin_elementwise_fshr($T, $T, (T)($U >> 16))"),
    ("f16x2", "fmin<T>(__builtin_elementwise_maxnum(__builtin_convertvector($f32x2 + 0.0f, T), (T)0), (T)1)"),
    ("u32 i32", "__builtin_bswap32($T)"),
    ("u32 i32", "__builtin_clrsb($T)"),
    ("u32 i32", "bits((u8x4)$u8x4)"),
    ("u32 i32", "bits((f16x2)$f16x2)"),
    ("u32 i32", "stir($T, $U & 3)"),
    ("u32 i32", "($B ? stir : spill)($T, $U & 7)"),
    ("i8 i16 i32 i64 i16x2", "__builtin_elementwise_abs($T)"),
    ("u64", "(u64)$U * $U + $T"),
    ("i64", "(i64)$i32 * $i32 + $T"),
    ("u64", "(unsigned __int128)$T * $T >> 64"),
    ("u16", "$u16x2.y"),
    ("i16", "$i16x2.y"),
    ("u8", "$u8x4[$U & 3]"),
    ("f16", "$f16x2.y"),
    ("bf16", "$bf16x2.y"),
    ("f32", "$f32x2.y"),
    ("f16 f32 f64", "$f64 + 0.0"),
    ("f16 bf16", "__builtin_fmaf($f16, $f32, $f32)"),
    ("f16 f64", "$I"),
    ("f32", "__builtin_fmaf($f16, $f16, $T)"),
    ("f32", "__builtin_fmaf($bf16, $T, $bf16)"),
    ("f32", "__builtin_ldexpf($T, (i16)$U >> 6)"),
    ("f64", "__builtin_ldexp($T, (i16)$U >> 4)"),
    ("u16x2 i16x2 f16x2 bf16x2 f32x2", "$T.yx * $T.yy"),
    ("u16x2 i16x2 f16x2 bf16x2 f32x2", "__builtin_shufflevector($T, $T, 1, 2)"),
    ("u8x4", "__builtin_shufflevector($T, $T, 5, 0, 7, 2)"),
    ("f16x2 bf16x2", "__builtin_convertvector($f32x2 + 0.0f, T)"),
    ("f32x2", "__builtin_convertvector($f16x2, T)"),
];

/// `T` is any scalar type.
pub const CONDITIONS: &[&str] = &[
    "$T < $T",
    "$T <= $T",
    "$T > $T",
    "!($T >= $T)",
    "$T == $T",
    "$T != $T",
    "$T < $T && $B",
    "$T > $T || $B",
    "($T < $T) ^ $B",
    "$U >> 5 & 1",
    "__builtin_isfpclass($F, 0x198)",
    "__builtin_isunordered($f32, $f32)",
];

/// For each row of `Memory::totals`: the operation, its type, and its operand.
pub const ATOMICS: [(&str, &str, &str); 10] = [
    ("fetch_add", "u32", "$T"),
    ("fetch_sub", "u64", "$T"),
    ("fetch_min", "i32", "$T"),
    ("fetch_max", "u32", "$T"),
    ("fetch_min", "i64", "$T"),
    ("fetch_xor", "u64", "$T"),
    ("fetch_or", "u32", "1u << $S"),
    ("fetch_add", "u16", "$T"),
    // Small integers add exactly.
    ("fetch_add", "f32", "(T)($U & 255)"),
    ("fetch_add", "f64", "(T)$U"),
];
