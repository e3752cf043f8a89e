//! The folder that stands in for the driver's parts of `/dev` and `/sys`.

use std::ffi::{CStr, CString};
use std::fs::{self, DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rj_config::{Config, handoff};
use rj_kfd::topology::{self, Entry, PCI_BUSES, PRODUCT_NAMES, ROOTS};
use rj_kfd::{Node, complain};
use rustix::mm::{MapFlags, ProtFlags};

use crate::next::shielded;
use crate::once::Leaked;

static TREE: Leaked<Option<Tree>> = Leaked::new();

pub struct Tree {
    pub config: Config,
    root: PathBuf,
    devices: Vec<DeviceFile>,
}

/// An empty file that stands for a character device.
pub struct DeviceFile {
    file_system: u64,
    inode: u64,
    pub node: Node,
    pub major: u32,
    pub minor: u32,
}

/// The tree, if the program has ever asked for a path in it.
pub fn existing() -> Option<&'static Tree> {
    TREE.get()?.as_ref()
}

/// Where `path` really is, if it is one of the driver's.
pub fn redirect(path: &CStr) -> Option<CString> {
    let path = path.to_bytes();
    let under = |root: &&str| {
        path.strip_prefix(root.as_bytes())
            .is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || root.ends_with(':'))
    };
    let inside = if ROOTS.iter().any(under) || path.starts_with(PCI_BUSES.as_bytes()) && is_simulated(path) {
        &path[1..]
    } else if path.ends_with(b"/amdgpu.ids") && existing().is_some() {
        // Each build of libdrm has its own place for this.
        PRODUCT_NAMES.as_bytes()
    } else {
        return None;
    };
    shielded(|| {
        let _timer = crate::stats::Timer::start();
        let tree = TREE
            .get_or_init(|| Tree::open().inspect_err(|problem| complain("error", problem)).ok())
            .as_ref()?;
        CString::new([tree.root.as_os_str().as_bytes(), b"/", inside].concat()).ok()
    })?
}

fn is_simulated(path: &[u8]) -> bool {
    let exists = |tree: &Tree| rustix::fs::stat([tree.root.as_os_str().as_bytes(), path].concat()).is_ok();
    existing().is_some_and(exists)
}

impl Tree {
    fn open() -> Result<Self, String> {
        crate::limits::check_at_start();
        let config = Config::from_environment().map_err(|error| error.to_string())?;
        let files = topology::files(&config);
        // The processes of one launch share the tree, unless one of them has changed the config.
        let mut hasher = DefaultHasher::new();
        format!("{files:?}").hash(&mut hasher);
        let home = launch_folder();
        let root = home.join(format!("{}{:016x}", handoff::TREE_PREFIX, hasher.finish()));
        let devices = write(&root, &files).and_then(|()| pin_devices(&root, &files)).map_err(|error| {
            let cure = format!("set {} to a folder that only you can write to", handoff::RUNTIME_DIR);
            format!("cannot write the simulated /dev and /sys in {}: {error}\n  help: {cure}", home.display())
        })?;
        Ok(Self { config, root, devices })
    }

    pub fn device(&self, file_system: u64, inode: u64) -> Option<&DeviceFile> {
        self.devices.iter().find(|device| (device.file_system, device.inode) == (file_system, inode))
    }
}

/// A later launch removes it, once the process that it is named after has gone.
fn launch_folder() -> PathBuf {
    let given = std::env::var_os(handoff::INVOCATION_DIR).map(PathBuf::from);
    let given = given.filter(|folder| folder.is_absolute() && handoff::is_private(folder));
    given.unwrap_or_else(|| {
        let folder =
            handoff::runtime_dir(&|name| std::env::var_os(name)).join(std::process::id().to_string());
        std::path::absolute(&folder).unwrap_or(folder)
    })
}

/// Other processes and threads see the whole tree or none of it.
fn write(root: &Path, files: &[(String, Entry)]) -> io::Result<()> {
    let home = root.parent().unwrap_or(root);
    DirBuilder::new().recursive(true).mode(0o700).create(home)?;
    if !handoff::is_private(home) {
        return Err(io::Error::other("another user can change that folder"));
    }
    if root.exists() {
        return Ok(());
    }
    // SAFETY: the call has no preconditions.
    let draft = root.with_extension(unsafe { libc::gettid() }.to_string());
    let result = topology::write(&draft, files).and_then(|()| fs::rename(&draft, root));
    if result.is_err() {
        let _ = fs::remove_dir_all(&draft);
    }
    if root.exists() { Ok(()) } else { result }
}

fn pin_devices(root: &Path, files: &[(String, Entry)]) -> io::Result<Vec<DeviceFile>> {
    let mut devices = Vec::new();
    for (path, entry) in files {
        let &Entry::Device { node, major, minor } = entry else { continue };
        let file = File::open(root.join(path))?;
        let stat = rustix::fs::fstat(&file)?;
        // Tells later launches that the tree is in use, for as long as the mapping below lasts.
        let _ = file.try_lock_shared();
        // SAFETY: Linux picks the address. The mapping keeps the inode's number from going to another file,
        // should the tree be removed, and unlike a descriptor the program will not close it.
        unsafe {
            rustix::mm::mmap(std::ptr::null_mut(), 1, ProtFlags::empty(), MapFlags::PRIVATE, &file, 0)
        }?;
        devices.push(DeviceFile { file_system: stat.st_dev, inode: stat.st_ino, node, major, minor });
    }
    Ok(devices)
}
