//! Joins many small HIP programs into one.
//!
//! Nearly all the time to compile a small program goes into HIP's headers, once for each target. A suite
//! pays that once: each program is included, unchanged, in a namespace of its own.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::compile::cache_dir;

/// The `.hip` files in `dir`, in order.
pub fn hip_sources(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries = dir.read_dir().with_context(|| format!("cannot list {}", dir.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "hip"));
    paths.sort();
    Ok(paths)
}

/// The name of the program that `source` makes.
pub fn stem(source: &Path) -> String {
    source.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// The source of a program whose first argument names the member to run.
/// A member's headers must guard against a second inclusion, and its `main` must end in a `return`.
pub struct Suite {
    pub source: PathBuf,
}

const MAIN: &str = r#"
static int call(int (*main)(), int, char**) { return main(); }
static int call(int (*main)(int, char**), int argc, char** argv) { return main(argc, argv); }

int main(int argc, char** argv) {
  if (argc < 2) return 2;
"#;

impl Suite {
    /// Every program of `corpus/bench` and `corpus/races`.
    pub fn corpus() -> Result<Self> {
        let [bench, races] =
            ["bench", "races"].map(|dir| hip_sources(&crate::root().join("corpus").join(dir)));
        Self::new("corpus", &[bench?, races?].concat())
    }

    pub fn new(name: &str, members: &[PathBuf]) -> Result<Self> {
        let mut headers = BTreeSet::new();
        let (mut bodies, mut main) = (String::new(), MAIN.to_owned());
        for member in members {
            let text = fs::read_to_string(member)?;
            headers.extend(text.lines().filter_map(|line| shared_include(line, member)));
            let name = stem(member);
            writeln!(bodies, "namespace {name}_hip {{\n#include \"{}\"\n}}", member.display())?;
            for defined in
                text.lines().filter_map(|line| line.strip_prefix("#define ")?.split([' ', '(']).next())
            {
                writeln!(bodies, "#undef {defined}")?;
            }
            let call = format!("call({name}_hip::main, argc - 1, argv + 1)");
            writeln!(main, "  if (!std::strcmp(argv[1], \"{name}\")) return {call};")?;
        }
        let headers = Vec::from_iter(headers).join("\n");
        let text = format!("#include \"harness.h\"\n{headers}\n{bodies}{main}  return 2;\n}}\n");

        let mut key = DefaultHasher::new();
        text.hash(&mut key);
        let dir = cache_dir().join(format!("{:016x}", key.finish()));
        fs::create_dir_all(&dir)?;
        let lock = fs::File::create(dir.join(".lock"))?;
        lock.lock()?;
        let source = dir.join(format!("{name}.hip"));
        if fs::read_to_string(&source).ok().as_ref() != Some(&text) {
            fs::write(&source, text)?;
        }
        Ok(Self { source })
    }
}

/// An `#include` of `member`, as it must read outside the namespace, where all members can share it.
fn shared_include(line: &str, member: &Path) -> Option<String> {
    let name = line.strip_prefix("#include ")?.split('"').nth(1);
    match name.map(|name| member.with_file_name(name)).filter(|beside| beside.is_file()) {
        Some(header) => Some(format!("#include \"{}\"", header.display())),
        None => Some(line.to_owned()),
    }
}
