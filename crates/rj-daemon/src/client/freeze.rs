//! Holds the program's other threads still, so that no write is lost while its pages are replaced.
//!
//! It borrows the signal with which glibc does the same for `setuid`, as no program can block that one. The threads
//! may be holding any lock, so nothing here takes one or allocates while they wait.

use std::ffi::c_int;
use std::io;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags, RawDir, SeekFrom};
use rustix::thread::futex;

const SIGNAL: c_int = 33;
/// A thread that has not answered by now is asleep in Linux, and will take the signal before it runs again.
const PATIENCE: Duration = Duration::from_secs(2);
const MOST_THREADS: usize = 1 << 14;

/// It lives on the stack of the thread that goes on, which is never replaced.
#[derive(Default)]
struct Freeze {
    still: AtomicU32,
    thawed: AtomicU32,
}

static CURRENT: AtomicPtr<Freeze> = AtomicPtr::new(null_mut());
/// Handlers that may still be using `CURRENT`.
static INSIDE: AtomicU32 = AtomicU32::new(0);

/// Linux's own `struct sigaction`; glibc's function refuses this signal.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: u64,
    restorer: usize,
    mask: u64,
}

static GLIBC_HANDLER: AtomicPtr<()> = AtomicPtr::new(null_mut());

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    INSIDE.fetch_add(1, SeqCst);
    // SAFETY: `frozen` does not return while a handler is inside.
    if let Some(freeze) = unsafe { CURRENT.load(SeqCst).as_ref() } {
        // SAFETY: Linux passes a valid `info`.
        freeze.still.fetch_add(u32::from(unsafe { (*info).si_code } == libc::SI_QUEUE), SeqCst);
        while freeze.thawed.load(SeqCst) == 0 {
            let _ = futex::wait(&freeze.thawed, futex::Flags::PRIVATE, 0, None);
        }
    }
    INSIDE.fetch_sub(1, SeqCst);
    type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut libc::c_void);
    // SAFETY: glibc's handler has this type. It ignores signals that it did not send, such as ours.
    unsafe { std::mem::transmute::<*mut (), Handler>(GLIBC_HANDLER.load(SeqCst))(signal, info, context) };
}

/// glibc installs its handler with the first thread, and ours then stays in front of it.
fn install() -> io::Result<()> {
    let exchange = |new: *const Action, old: *mut Action| {
        // SAFETY: the structures have Linux's layout.
        let result = unsafe { libc::syscall(libc::SYS_rt_sigaction, SIGNAL, new, old, size_of::<u64>()) };
        if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    let (mut glibc, handler) = (Action::default(), on_signal as *const () as usize);
    exchange(std::ptr::null(), &mut glibc)?;
    if glibc.flags & libc::SA_SIGINFO as u64 == 0 {
        return Err(io::Error::other("that needs glibc's threads"));
    } else if glibc.handler != handler {
        GLIBC_HANDLER.store(std::ptr::with_exposed_provenance_mut(glibc.handler), SeqCst);
        exchange(&Action { handler, mask: u64::MAX, ..glibc }, null_mut())?;
    }
    Ok(())
}

/// Returns whether the thread is there. Signal 0 only asks.
fn send(thread: i32, signal: c_int) -> bool {
    let mut info = [0; 32];
    (info[0], info[2]) = (signal, libc::SI_QUEUE);
    // SAFETY: `info` has the size of a `siginfo_t`.
    unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), thread, signal, info.as_ptr()) == 0 }
}

/// Runs `work` while no other thread runs. Only one thread at a time may call it.
pub(super) fn frozen<R>(work: impl FnOnce() -> R) -> io::Result<R> {
    install()?;
    let tasks = rustix::fs::open("/proc/self/task", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let freeze = Freeze::default();
    CURRENT.store((&raw const freeze).cast_mut(), SeqCst);
    let (start, mut threads, mut count) =
        (Instant::now(), [rustix::thread::gettid().as_raw_pid(); MOST_THREADS], 1);
    // A thread can start another before it stops, so the list is read until it has nothing new.
    loop {
        let (known, mut space) = (count, [MaybeUninit::uninit(); 4096]);
        let _ = rustix::fs::seek(&tasks, SeekFrom::Start(0));
        let mut entries = RawDir::new(&tasks, &mut space);
        while let Some(Ok(entry)) = entries.next() {
            let thread = entry.file_name().to_str().ok().and_then(|name| name.parse().ok());
            if let Some(thread) = thread
                .filter(|id| !threads[..count].contains(id) && count < MOST_THREADS && send(*id, SIGNAL))
            {
                threads[count] = thread;
                count += 1;
            }
        }
        if count == known {
            break;
        }
        let living = || threads[1..count].iter().filter(|&&thread| send(thread, 0)).count();
        while (freeze.still.load(SeqCst) as usize) < living() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(50));
        }
    }
    let result = work();
    CURRENT.store(null_mut(), SeqCst);
    freeze.thawed.store(1, SeqCst);
    let _ = futex::wake(&freeze.thawed, futex::Flags::PRIVATE, i32::MAX as u32);
    while INSIDE.load(SeqCst) != 0 {
        std::thread::sleep(Duration::from_micros(50));
    }
    Ok(result)
}

pub(super) fn own_stack() -> Range<u64> {
    // SAFETY: the attributes are filled in before they are read, and then released.
    unsafe {
        let (mut attributes, mut start, mut len) = (std::mem::zeroed(), null_mut(), 0);
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut start, &mut len);
            libc::pthread_attr_destroy(&mut attributes);
        }
        start.addr() as u64..(start.addr() + len) as u64
    }
}
