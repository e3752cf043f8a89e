//! Slices and strings in the form that C takes.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

/// A pointer and a count.
#[repr(C)]
pub struct List<'a, T> {
    items: *const T,
    count: usize,
    _borrow: PhantomData<&'a [T]>,
}

// SAFETY: it is a `&[T]`.
unsafe impl<T: Sync> Send for List<'_, T> {}
// SAFETY: likewise.
unsafe impl<T: Sync> Sync for List<'_, T> {}

impl<'a, T> List<'a, T> {
    pub const fn new(items: &'a [T]) -> Self {
        Self { items: items.as_ptr(), count: items.len(), _borrow: PhantomData }
    }

    #[inline(always)]
    pub fn as_slice(self) -> &'a [T] {
        // SAFETY: only `new` makes a list.
        unsafe { std::slice::from_raw_parts(self.items, self.count) }
    }
}

impl<T> List<'static, T> {
    /// A list that lasts as long as the process.
    pub fn leak(items: impl IntoIterator<Item = T>) -> Self {
        Self::new(Box::leak(items.into_iter().collect()))
    }
}

impl<T> Clone for List<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for List<'_, T> {}

impl<T> Deref for List<'_, T> {
    type Target = [T];
    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T: fmt::Debug> fmt::Debug for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// A C string. Null reads as empty.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(*const c_char, PhantomData<&'a CStr>);

// SAFETY: it is an `Option<&CStr>`.
unsafe impl Send for Text<'_> {}
// SAFETY: likewise.
unsafe impl Sync for Text<'_> {}

impl<'a> Text<'a> {
    pub const NULL: Self = Self(std::ptr::null(), PhantomData);

    pub const fn new(text: &'a CStr) -> Self {
        Self(text.as_ptr(), PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    /// The text, as far as it is UTF-8.
    pub fn as_str(self) -> &'a str {
        if self.is_null() {
            return "";
        }
        // SAFETY: a pointer that is not null is that of a C string that lives for `'a`.
        let bytes = unsafe { CStr::from_ptr(self.0) }.to_bytes();
        bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

impl Text<'static> {
    /// A copy of `text`, up to its first NUL, that lasts as long as the process.
    pub fn leak(text: &str) -> Self {
        Self(Box::leak(text.bytes().chain([0]).collect::<Box<[u8]>>()).as_ptr().cast(), PhantomData)
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
