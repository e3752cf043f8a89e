//! Packs events of different sizes end to end, and walks them.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Deref;

use crate::{BarrierEvent, EndEvent, Event, EventHeader, EventKind, MemoryEvent, OperandsEvent, RunEvent};

/// The fixed part of an event.
///
/// # Safety
/// It is `repr(C)`, starts with an [`EventHeader`], and is the only type with its `KIND`.
pub unsafe trait Record: Copy {
    const KIND: EventKind;
}

macro_rules! records {
    ($($record:ident = $kind:ident),*) => {$(
        // SAFETY: see the types.
        unsafe impl Record for $record {
            const KIND: EventKind = EventKind::$kind;
        }
    )*};
}

records!(
    RunEvent = RUN,
    MemoryEvent = MEMORY,
    BarrierEvent = BARRIER,
    OperandsEvent = OPERANDS,
    EndEvent = END
);

/// An event together with the dwords that follow it.
#[derive(Clone, Copy)]
pub struct Stored<'a, T>(*const T, PhantomData<&'a T>);

impl<'a, T: Record> Stored<'a, T> {
    /// # Safety
    /// `event` comes from [`Self::as_ptr`], or is an event in a batch, and that lives for `'a`.
    pub unsafe fn from_ptr(event: *const T) -> Self {
        Self(event, PhantomData)
    }

    pub fn as_ptr(self) -> *const T {
        self.0
    }

    #[inline(always)]
    pub(crate) fn dwords(self, at: usize, count: usize) -> &'a [u32] {
        // SAFETY: a record starts with a header.
        let size = unsafe { (*self.0.cast::<EventHeader>()).size };
        assert!(at >= size_of::<T>() && at + 4 * count <= size.into());
        // SAFETY: just checked to lie among the event's dwords, which `push` has initialised.
        unsafe { std::slice::from_raw_parts(self.0.cast::<u32>().add(at / 4), count) }
    }
}

impl<T> Deref for Stored<'_, T> {
    type Target = T;
    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: it points into a buffer that is borrowed.
        unsafe { &*self.0 }
    }
}

/// The events of a batch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Events<'a> {
    first: *const EventHeader,
    end: *const EventHeader,
    _borrow: PhantomData<&'a EventBuffer>,
}

impl<'a> Iterator for Events<'a> {
    type Item = Event<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Event<'a>> {
        while self.first != self.end {
            let event = self.first;
            // SAFETY: `push` wrote a record of the header's kind here, and the next one `size` bytes on.
            unsafe {
                self.first = event.byte_add((*event).size.into());
                return Some(match (*event).kind {
                    EventKind::RUN => Event::Run(&*event.cast()),
                    EventKind::MEMORY => Event::Memory(Stored::from_ptr(event.cast())),
                    EventKind::BARRIER => Event::Barrier(&*event.cast()),
                    EventKind::OPERANDS => Event::Operands(Stored::from_ptr(event.cast())),
                    EventKind::END => Event::End(&*event.cast()),
                    _ => continue,
                });
            }
        }
        None
    }
}

/// Where the host collects a batch.
#[derive(Default)]
pub struct EventBuffer {
    words: Vec<MaybeUninit<u64>>,
    /// The word at which the latest run starts.
    run: Option<usize>,
}

impl EventBuffer {
    /// Appends `record`, and the dwords of each of `tail` after it.
    #[inline(always)]
    pub fn push<'t, T: Record>(&mut self, record: T, tail: impl Iterator<Item = &'t [u32]>) {
        let start = self.words.len();
        let mut size = size_of::<T>();
        self.words.reserve(usize::from(u16::MAX).div_ceil(8));
        // SAFETY: there is room for the largest event, and `size` is checked against that before each write.
        unsafe {
            let event = self.words.as_mut_ptr().add(start);
            event.cast::<T>().write(record);
            for dwords in tail {
                assert!(size + size_of_val(dwords) < usize::from(u16::MAX) - 8);
                event.byte_add(size).cast::<u32>().copy_from_nonoverlapping(dwords.as_ptr(), dwords.len());
                size += size_of_val(dwords);
            }
            if !size.is_multiple_of(8) {
                event.byte_add(size).cast::<u32>().write(0);
                size += 4;
            }
            let header = &mut *event.cast::<EventHeader>();
            (header.kind, header.size) = (T::KIND, size as u16);
            self.words.set_len(start + size / 8);
        }
        if T::KIND == EventKind::RUN {
            self.run = Some(start);
        }
    }

    /// Makes the latest run stop before the instruction at `end`, and gives the run as it was.
    #[inline]
    pub fn cut_run(&mut self, end: u32) -> Option<RunEvent> {
        let start = self.run?;
        // SAFETY: `push` wrote a run there.
        let run = unsafe { &mut *self.words.as_mut_ptr().add(start).cast::<RunEvent>() };
        let whole = *run;
        run.end = end;
        Some(whole)
    }

    /// In bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        8 * self.words.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    #[inline(always)]
    pub fn events(&self) -> Events<'_> {
        let words = self.words.as_ptr_range();
        Events { first: words.start.cast(), end: words.end.cast(), _borrow: PhantomData }
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.words.clear();
        self.run = None;
    }
}
