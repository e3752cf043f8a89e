//! Finds and opens a plugin's shared library.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::mem::{ManuallyDrop, offset_of};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{RTLD_LOCAL, RTLD_NOW};
use rj_plugin_abi::{Hooks, MAGIC, Metadata, REVISION, VERSION};

/// It is never closed, since its threads and destructors may outlive any instance.
pub struct Library {
    pub schema: &'static str,
    create: unsafe extern "C" fn(*const c_char) -> *mut c_void,
    destroy: unsafe extern "C" fn(*mut c_void),
}

/// What `rocjitsu_plugin_create` made.
pub struct Instance {
    pub hooks: Hooks,
    handle: usize,
    destroy: unsafe extern "C" fn(*mut c_void),
}

static ADDED_FOLDERS: std::sync::Mutex<Vec<PathBuf>> = std::sync::Mutex::new(Vec::new());

/// Has plugins sought there first.
pub fn add_folder(folder: PathBuf) {
    crate::lock(&ADDED_FOLDERS).insert(0, folder);
}

fn folders() -> Vec<PathBuf> {
    [crate::lock(&ADDED_FOLDERS).clone(), own_folders()].concat()
}

/// Where rocjitsu's libraries may be, whether this code is in one of them or in a command.
pub fn own_folders() -> Vec<PathBuf> {
    // SAFETY: `dladdr` gives a string or null.
    let own = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(folders as *const c_void, &mut info);
        (!info.dli_fname.is_null())
            .then(|| PathBuf::from(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())))
    };
    let own =
        own.filter(|path| path.extension().is_some_and(|end| end == "so")).or(std::env::current_exe().ok());
    let files = std::env::var_os("ROCJITSU_LIB").map(PathBuf::from).into_iter().chain(own);
    let folders = files.filter_map(|file| Some(file.canonicalize().ok()?.parent()?.to_owned()));
    folders.flat_map(|folder| [folder.clone(), folder.join("../lib"), folder.join("../lib64")]).collect()
}

fn names_in(folder: &Path) -> Vec<String> {
    let name = |file: &str| Some(file.strip_prefix("librocjitsu_plugin_")?.strip_suffix(".so")?.to_owned());
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| name(entry.file_name().to_str()?))
        .collect()
}

/// Those beside rocjitsu's libraries, in order.
pub fn plugin_names() -> Vec<String> {
    let mut names: Vec<_> = folders().iter().flat_map(|folder| names_in(folder)).collect();
    names.sort();
    names.dedup();
    names
}

fn explain(error: &libloading::Error) -> String {
    std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string)
}

impl Library {
    pub fn open(name: &str) -> Result<Self, String> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-') {
            return Err("a plugin's name has only letters, digits, _ and -\n  \
                        help: call the file librocjitsu_plugin_NAME.so, and put its folder in LD_LIBRARY_PATH"
                .into());
        }
        let (file, folders) = (format!("librocjitsu_plugin_{name}.so"), folders());
        let path = folders.iter().map(|folder| folder.join(&file)).find(|path| path.exists());
        // SAFETY: the user has asked to run this code, and the symbols have the types that the ABI gives them.
        unsafe {
            let library = libloading::os::unix::Library::open(
                Some(path.unwrap_or(file.clone().into())),
                RTLD_NOW | RTLD_LOCAL,
            );
            let library = ManuallyDrop::new(library.map_err(|error| match explain(&error) {
                cause if cause.starts_with(&file) && cause.contains("No such file") => {
                    format!(
                        "{file} was not found beside librocjitsu.so or on the loader's path\n  \
                         help: add its folder to LD_LIBRARY_PATH, or {}",
                        rj_files::suggest(name, &plugin_names())
                    )
                }
                cause => format!("it cannot be loaded: {cause}"),
            })?);
            let symbol = |name: &str| {
                let found = library.get::<*mut c_void>(name.as_bytes()).map(|symbol| *symbol);
                found
                    .map_err(|_| format!("{file} does not export {name}\n  help: use ROCJITSU_DEFINE_PLUGIN"))
            };
            let metadata: unsafe extern "C" fn() -> *const Metadata =
                std::mem::transmute(symbol("rocjitsu_plugin_metadata")?);
            let metadata = metadata();
            if metadata.is_null() {
                return Err("its metadata is null".into());
            }
            // Nothing else of the metadata is known to exist in another version.
            let abi = (&raw const (*metadata).abi).read();
            if abi != VERSION {
                return Err(format!(
                    "it was built for ABI version {abi}, and this rocjitsu has version {VERSION}\n  {REBUILD}"
                ));
            }
            Ok(Self {
                schema: (*metadata).config_schema.as_str(),
                create: std::mem::transmute::<*mut c_void, unsafe extern "C" fn(*const c_char) -> *mut c_void>(
                    symbol("rocjitsu_plugin_create")?,
                ),
                destroy: std::mem::transmute::<*mut c_void, unsafe extern "C" fn(*mut c_void)>(symbol(
                    "rocjitsu_plugin_destroy",
                )?),
            })
        }
    }

    pub fn create(&self, config: &str) -> Result<Instance, String> {
        let config = CString::new(config).map_err(|error| error.to_string())?;
        // SAFETY: a handle starts with the magic number, or else with a C++ object's first word. After the magic
        // number come the size and that many bytes of hooks.
        unsafe {
            let handle = (self.create)(config.as_ptr());
            if handle.is_null() {
                return Err("rocjitsu_plugin_create failed".into());
            }
            if handle.cast::<u64>().read_unaligned() != MAGIC {
                return Err(format!("rocjitsu_plugin_create gave no table of hooks\n  {REBUILD}"));
            }
            let mut instance =
                Instance { hooks: Hooks::NONE, handle: handle.expose_provenance(), destroy: self.destroy };
            let size = handle.byte_add(offset_of!(Hooks, size)).cast::<u32>().read() as usize;
            let known = size.min(size_of::<Hooks>()) / align_of::<Hooks>() * align_of::<Hooks>();
            (&raw mut instance.hooks).cast::<u8>().copy_from(handle.cast(), known);
            match instance.hooks.revision {
                ..=REVISION => Ok(instance),
                later => Err(format!(
                    "it needs revision {later} of the ABI, and this rocjitsu has {REVISION}\n  {REBUILD}"
                )),
            }
        }
    }
}

const REBUILD: &str =
    "help: rebuild it with the headers in the folder that `rocjitsu --print-lib-dir` prints";

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: `create` gave the handle, and no hook is called after this.
        unsafe { (self.destroy)(std::ptr::with_exposed_provenance_mut(self.handle)) }
    }
}
