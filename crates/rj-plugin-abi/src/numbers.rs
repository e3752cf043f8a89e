//! Macros for codes and flags, which are plain numbers because later releases add to them.

macro_rules! codes {
    ($(#[$about:meta])* $name:ident: $repr:ty { $($(#[$doc:meta])* $code:ident = $value:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(transparent)]
        pub struct $name(pub $repr);

        impl $name {
            $($(#[$doc])* pub const $code: Self = Self($value);)*

            /// The constants of this release, by name.
            pub const KNOWN: &[(&str, Self)] = &[$((stringify!($code), Self::$code)),*];
        }
    };
}

macro_rules! flags {
    ($(#[$about:meta])* $name:ident: $repr:ty { $($body:tt)* }) => {
        $crate::numbers::codes! { $(#[$about])* $name: $repr { $($body)* } }

        impl $name {
            pub const NONE: Self = Self(0);

            /// Whether any flag of `other` is set.
            #[inline(always)]
            pub fn has(self, other: Self) -> bool {
                self.0 & other.0 != 0
            }

            /// These flags if `condition` holds, else none.
            pub fn when(self, condition: bool) -> Self {
                if condition { self } else { Self::NONE }
            }
        }

        impl std::ops::BitOr for $name {
            type Output = Self;
            #[inline(always)]
            fn bitor(self, other: Self) -> Self {
                Self(self.0 | other.0)
            }
        }

        impl std::ops::BitOrAssign for $name {
            fn bitor_assign(&mut self, other: Self) {
                self.0 |= other.0;
            }
        }
    };
}

pub(crate) use {codes, flags};
