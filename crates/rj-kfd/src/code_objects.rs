//! Finds loaded code objects as a debugger does, through the runtime's `r_debug` list.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rj_gpu::{LoadedCode, Maps};
use zerocopy::{FromBytes, IntoBytes};

use crate::machine::Command;

/// The list is the program's, and may be damaged or changing.
const MOST_ENTRIES: usize = 1 << 16;
const LONGEST_URI: u64 = 16 << 10;
const LARGEST_OBJECT: u64 = 1 << 30;

/// Fills the bytes from an address of the program's, and returns whether it could.
type Reader = Box<dyn Fn(u64, &mut [u8]) -> bool + Send + Sync>;

pub(crate) struct CodeObjects {
    read: Reader,
    r_debug: AtomicU64,
    /// A path in the list, and the one that is meant.
    renamed: OnceLock<[String; 2]>,
}

/// Where the runtime says that it has loaded a code object from.
#[derive(Debug, PartialEq, Eq)]
pub struct Uri {
    /// `None` for the program's memory.
    path: Option<Vec<u8>>,
    offset: u64,
    size: Option<u64>,
}

/// What the GPUs must be told if this process was started as `ld.so PROGRAM`.
#[allow(unsafe_code)]
pub(crate) fn renaming() -> Option<Command> {
    let loader = std::env::current_exe().ok()?;
    loader.file_name().filter(|name| name.as_bytes().starts_with(b"ld-"))?;
    // SAFETY: the call has no requirements. The loader has made this entry the program's.
    let headers = unsafe { libc::getauxval(libc::AT_PHDR) };
    let (_, program) =
        Maps::own().ok()?.list().into_iter().find(|(area, _)| area.range.contains(&headers))?;
    Some(Command::RenameCode { loader: loader.to_str()?.into(), program })
}

impl CodeObjects {
    pub fn new(read: Reader) -> Self {
        Self { read, r_debug: 0.into(), renamed: OnceLock::new() }
    }

    fn read<T: FromBytes + IntoBytes>(&self, address: u64) -> Option<T> {
        let mut value = T::new_zeroed();
        (self.read)(address, value.as_mut_bytes()).then_some(value)
    }

    pub fn set_list(&self, r_debug: u64) {
        self.r_debug.store(r_debug, Ordering::Release);
    }

    pub fn rename(&self, listed: String, meant: String) {
        let _ = self.renamed.set([listed, meant]);
    }

    pub fn find(&self, pc: u64) -> Option<LoadedCode> {
        let [_version, first] = self.read::<[u64; 2]>(self.r_debug.load(Ordering::Acquire))?;
        // A `link_map` starts with the load offset, the name, the dynamic section and the next entry.
        let entry = |address| self.read::<[u64; 4]>(address);
        let entries = std::iter::successors(entry(first), |&[.., next]| entry(next)).take(MOST_ENTRIES);
        let [base, name, ..] = entries.filter(|&[base, ..]| base <= pc).max()?;
        let name = (name..name.saturating_add(LONGEST_URI))
            .map_while(|at| self.read::<u8>(at).filter(|&byte| byte != 0));
        let uri = Uri::parse(&String::from_utf8(name.collect()).ok()?)?;
        Some(LoadedCode { base, elf: self.contents(&uri)?.into() })
    }

    fn contents(&self, uri: &Uri) -> Option<Vec<u8>> {
        let room = |size: u64| (size <= LARGEST_OBJECT).then(|| vec![0; size as usize]);
        let Some(path) = &uri.path else {
            let mut bytes = room(uri.size?)?;
            return (self.read)(uri.offset, &mut bytes).then_some(bytes);
        };
        let renamed = self.renamed.get().filter(|[listed, _]| listed.as_bytes() == path);
        let path = renamed.map_or(&path[..], |[_, meant]| meant.as_bytes());
        let file = File::open(OsStr::from_bytes(path)).ok()?;
        let mut bytes = room(uri.size.or_else(|| file.metadata().ok()?.len().checked_sub(uri.offset))?)?;
        file.read_exact_at(&mut bytes, uri.offset).ok().map(|()| bytes)
    }
}

impl Uri {
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        let (place, parameters) = rest.split_once(['#', '?']).unwrap_or((rest, ""));
        let number = |key: &str| {
            let value = parameters.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))?;
            value.strip_prefix("0x").map_or_else(|| value.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
        };
        let path = match scheme {
            "file" => Some(unescape(place)?),
            "memory" => None,
            _ => return None,
        };
        Some(Self { path, offset: number("offset").unwrap_or(0), size: number("size") })
    }
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(code, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_kinds_of_uri() {
        let file = |path: &str, offset, size| Some(Uri { path: Some(path.into()), offset, size });
        assert_eq!(Uri::parse("file:///a%20b/c#offset=4096&size=0x20"), file("/a b/c", 4096, Some(32)));
        assert_eq!(Uri::parse("file:///k.co"), file("/k.co", 0, None));
        assert_eq!(
            Uri::parse("memory://7#offset=0x10&size=5"),
            Some(Uri { path: None, offset: 16, size: Some(5) })
        );
        assert_eq!(Uri::parse("file:///cut%2"), None);
        assert_eq!(Uri::parse("other://x"), None);
    }
}
