//! Names the `ulimit` behind a failure, which the runtime turns into an assertion or a bare error code.

use std::io::{Cursor, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use rj_kfd::Errno;
use rustix::fs::{Mode, OFlags};
use rustix::process::{Resource, getrlimit};

/// As it starts, the runtime opens a few files at a time, and compiles kernels of its own through others.
const SPARE_DESCRIPTORS: usize = 8;
const LARGEST_FILE: u64 = 1 << 20;

struct Limit {
    resource: Resource,
    /// What a call that meets it fails with.
    errno: Errno,
    /// The text before and after its value.
    message: [&'static str; 2],
    /// The units of that value.
    unit: u64,
    is_explained: AtomicBool,
}

static LIMITS: [Limit; 3] = [
    Limit {
        resource: Resource::As,
        errno: Errno::NOMEM,
        message: [
            "an allocation has failed, and `ulimit -v` limits address space to",
            " MiB\n  help: raise it; ROCm reserves up to 32 GiB for each GPU, \
             or on gfx942 and gfx950 about 1 GiB with HSA_SCRATCH_MEM=16",
        ],
        unit: 1 << 20,
        is_explained: AtomicBool::new(false),
    },
    Limit {
        resource: Resource::Nofile,
        errno: Errno::MFILE,
        message: ["descriptors are running out, and `ulimit -n` limits open files to", "\n  help: raise it"],
        unit: 1,
        is_explained: AtomicBool::new(false),
    },
    Limit {
        resource: Resource::Fsize,
        errno: Errno::FBIG,
        message: [
            "`ulimit -f` limits files to",
            " KiB, which is too little for ROCm's temporary files or for shared GPU memory\n  help: raise it",
        ],
        unit: 1 << 10,
        is_explained: AtomicBool::new(false),
    },
];

/// Warns of the limits under which the runtime would fail in calls that we do not see.
pub fn check_at_start() {
    let open = |()| rustix::fs::open(c"/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    if matches!([(); SPARE_DESCRIPTORS].map(open), [.., Err(Errno::MFILE)]) {
        explain(Errno::MFILE);
    }
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < LARGEST_FILE) {
        explain(Errno::FBIG);
    }
}

/// Warns once of a limit that is set and gives this error. It does not allocate, as the caller may be the allocator.
pub fn explain(errno: Errno) {
    if let Some(limit) = LIMITS.iter().find(|limit| limit.errno == errno)
        && let Some(value) = getrlimit(limit.resource).current
        && !limit.is_explained.swap(true, Ordering::Relaxed)
    {
        let ([before, after], mut text) = (limit.message, Cursor::new([0; 512]));
        let _ = writeln!(text, "rocjitsu: warning: {before} {}{after}", value / limit.unit);
        let _ = std::io::stderr().write_all(&text.get_ref()[..text.position() as usize]);
    }
}
