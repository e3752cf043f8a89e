//! The environment variables that set up translation at load time.

use std::ffi::OsString;
use std::path::PathBuf;
use std::str::FromStr;

use rj_code::MappedFile;
use rj_isa::Target;

pub mod names {
    pub const HOST: &str = "RJ_DBT_TARGET_ISA";
    pub const HOST_GPU_ID: &str = "RJ_DBT_TARGET_GPU_ID";
    pub const GUEST: &str = "RJ_DBT_SOURCE_ISA";
    pub const GUEST_NAME: &str = "RJ_DBT_SOURCE_NAME";
    pub const GUEST_DEVICE_ID: &str = "RJ_DBT_SOURCE_DEVICE_ID";
    pub const GUEST_LDS_KB: &str = "RJ_DBT_SOURCE_LDS_KB";
    pub const LDS_IN_GLOBAL: &str = "RJ_DBT_LDS_IN_GLOBAL";
    pub const LAZY_KB: &str = "RJ_DBT_LAZY_KB";
    pub const LOG: &str = "RJ_DBT_LOG";
    pub const CACHE_DIR: &str = "RJ_DBT_CACHE_DIR";
    pub const CACHE_MB: &str = "RJ_DBT_CACHE_MB";
    pub const DUMP_DIR: &str = "RJ_DBT_DUMP_SOURCE_DIR";
}

const DEFAULT_CACHE_MB: u32 = 4096;
const DEFAULT_LAZY_KB: u32 = 2048;

#[derive(Clone, Debug)]
pub struct Settings {
    pub host: Target,
    /// The driver's id of the only GPU to use.
    pub host_gpu_id: Option<u32>,
    /// What the host is shown as.
    pub guest: Option<Identity>,
    /// See [`rj_dbt::Translator::lds_in_global`].
    pub lds_in_global: bool,
    /// In a file of this size or more, a kernel is translated when it is first launched, if it can be.
    pub lazy_bytes: usize,
    pub log_level: u8,
    pub cache_dir: Option<PathBuf>,
    pub cache_bytes: u64,
    /// Where to copy each code object before it is translated.
    pub dump_dir: Option<PathBuf>,
}

/// Where this has nothing, the host's own answer stands.
#[derive(Clone, Debug)]
pub struct Identity {
    pub target: Target,
    pub product_name: Option<String>,
    pub device_id: Option<u32>,
    pub lds_bytes: u32,
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

/// rocjitsu's folder in the user's cache.
pub fn cache_home() -> Option<PathBuf> {
    let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    Some(absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?.join("rocjitsu"))
}

fn parsed<T: FromStr>(name: &str, expected: &str, is_fit: impl Fn(&T) -> bool) -> Result<Option<T>, String> {
    let parse = |text: OsString| {
        let value = text.to_str().and_then(|text| text.parse().ok()).filter(&is_fit);
        value.ok_or_else(|| format!("{name} is `{}`, and must be {expected}", text.display()))
    };
    variable(name).map(parse).transpose()
}

fn number(name: &str, most: u32) -> Result<Option<u32>, String> {
    parsed(name, &format!("a whole number from 0 to {most}"), |&number| number <= most)
}

fn target(name: &str) -> Result<Option<Target>, String> {
    parsed(name, &format!("one of {}", Target::ALL.map(Target::name).join(", ")), |_| true)
}

impl Identity {
    fn of(target: Target) -> Self {
        Self { target, product_name: None, device_id: None, lds_bytes: target.lds_bytes() }
    }

    fn from_environment(target: Target) -> Result<Self, String> {
        let lds_kb = number(names::GUEST_LDS_KB, target.lds_bytes() / 1024)?;
        Ok(Self {
            target,
            product_name: variable(names::GUEST_NAME).map(|name| name.to_string_lossy().into_owned()),
            device_id: number(names::GUEST_DEVICE_ID, u16::MAX.into())?,
            lds_bytes: lds_kb.map_or(target.lds_bytes(), |kb| kb * 1024),
        })
    }
}

impl Settings {
    /// Gives `None` if no host is named.
    pub fn from_environment() -> Result<Option<Self>, String> {
        let Some(host) = target(names::HOST)? else { return Ok(None) };
        let cache_mb = number(names::CACHE_MB, u32::MAX)?.unwrap_or(DEFAULT_CACHE_MB);
        let cache_dir = variable(names::CACHE_DIR).map(PathBuf::from);
        let cache_dir = cache_dir.or_else(|| Some(cache_home()?.join("translations")));
        Ok(Some(Self {
            host,
            host_gpu_id: number(names::HOST_GPU_ID, u32::MAX)?.filter(|&id| id != 0),
            guest: target(names::GUEST)?.map(Identity::from_environment).transpose()?,
            lds_in_global: number(names::LDS_IN_GLOBAL, 1)? == Some(1),
            lazy_bytes: (number(names::LAZY_KB, u32::MAX)?.unwrap_or(DEFAULT_LAZY_KB) as usize) << 10,
            log_level: number(names::LOG, 3)?.unwrap_or(0) as u8,
            cache_dir: cache_dir.filter(|_| cache_mb > 0),
            cache_bytes: u64::from(cache_mb) << 20,
            dump_dir: variable(names::DUMP_DIR).map(PathBuf::from),
        }))
    }

    /// If no guest is named and the program's own file has no code for the host, the guest is the target in that
    /// file which is most like the host.
    pub fn with_guest_of_program(self) -> Self {
        let find = || {
            let code = rj_code::targets(&MappedFile::open(&std::env::current_exe().ok()?).ok()?).ok()?;
            let distance = |target: &Target| target.version().abs_diff(self.host.version());
            let nearest = code.iter().filter_map(|id| id.target()).min_by_key(distance);
            nearest.filter(|_| !code.iter().any(|id| id.runs_on(self.host))).map(Identity::of)
        };
        Self { guest: self.guest.clone().or_else(find), ..self }
    }
}
