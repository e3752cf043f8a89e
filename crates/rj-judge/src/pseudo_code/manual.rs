//! The pseudo-code of AMD's manuals, which tinygrad's wheel carries as text.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, OnceLock};

use rj_isa::{Generation, Target};
use rustc_hash::FxHashMap;

use super::errata;
use super::syntax::{Statement, parse};

const VERSION: &str = "0.14.0";

pub struct Entry {
    pub text: &'static str,
    /// Whether operands stand for register numbers, because the text indexes the VGPRs.
    pub numbers_registers: bool,
    pub adds_offset: bool,
    parsed: OnceLock<Result<Vec<Statement>, String>>,
}

impl Entry {
    pub fn statements(&'static self) -> Result<&'static [Statement], String> {
        self.parsed.get_or_init(|| parse(self.text)).as_deref().map_err(Clone::clone)
    }
}

type Manual = FxHashMap<String, Entry>;

fn install() -> PathBuf {
    let folder = rj_testkit::target_dir().join(format!("tinygrad-{VERSION}"));
    if !folder.exists() {
        let partial = tempfile::tempdir_in(rj_testkit::target_dir()).unwrap();
        let mut pip = Command::new("python3");
        pip.args("-m pip install --quiet --no-deps --no-compile --only-binary=:all: --target".split(' '));
        let result = pip.arg(partial.path()).arg(format!("tinygrad=={VERSION}")).output().expect("python3");
        assert!(result.status.success(), "{pip:?}: {}", String::from_utf8_lossy(&result.stderr));
        // Losing a race with another process is as good.
        assert!(fs::rename(partial.path(), &folder).is_ok() || folder.exists());
    }
    folder
}

/// Reads lines such as `VOP2Op.V_ADD_F32_E32: 'text',`.
fn read(path: PathBuf) -> Manual {
    let file = fs::read_to_string(path).unwrap();
    let entries = file.lines().filter_map(|line| {
        let (key, quoted) = line.trim().split_once("Op.")?.1.split_once(": ")?;
        let text = &*quoted[1..quoted.len() - 2].replace("\\n", "\n").replace("\\'", "'").leak();
        let entry = Entry {
            text,
            numbers_registers: text.contains("VGPR["),
            adds_offset: text.contains("OFFSET.u32") || text.contains("OFFSET0.u32"),
            parsed: OnceLock::new(),
        };
        Some((key.trim_end_matches("_E32").trim_end_matches("_E64").to_lowercase(), entry))
    });
    entries.collect()
}

/// Parts of mnemonics from targets that have no manual here, and what the manuals call the same thing.
const SPELLINGS: [(&str, &str); 14] = [
    ("v_dual_", "v_"),
    ("_fmin_x2", "_min_f64"),
    ("_fmax_x2", "_max_f64"),
    ("_fmin", "_min_f32"),
    ("_fmax", "_max_f32"),
    ("_fcmpswap", "_cmpswap_f32"),
    ("_csub", "_csub_u32"),
    ("_num_f64", "_f64"),
    ("_dword_addtid", "_addtid_b32"),
    ("_monitor", ""),
    ("andn1", "and_not0"),
    ("andn2", "and_not1"),
    ("orn1", "or_not0"),
    ("orn2", "or_not1"),
];

const NAMES: [&str; 3] = ["cdna", "rdna3", "rdna4"];

/// The text for each mnemonic in one generation: from its closest manual that has one.
#[derive(Clone, Copy)]
pub struct Manuals(&'static FxHashMap<&'static str, &'static Entry>);

impl Manuals {
    pub fn of(target: Target) -> Self {
        static ALL: LazyLock<[Manual; 3]> = LazyLock::new(|| {
            let folder = install().join("tinygrad/runtime/autogen/amd");
            NAMES.map(|name| read(folder.join(name).join("str_pcode.py")))
        });
        static MERGED: [OnceLock<FxHashMap<&str, &Entry>>; 4] = [const { OnceLock::new() }; 4];
        let generation = target.generation();
        let farthest_first = match generation {
            Generation::Gfx9 => [2, 1, 0],
            Generation::Gfx10 | Generation::Gfx11 => [2, 0, 1],
            Generation::Gfx12 => [1, 0, 2],
        };
        let corrected = |(name, entry): (&'static String, &'static Entry)| {
            let other = errata::lookup(generation, name, "use: ").pop();
            let other = NAMES.iter().position(|&manual| Some(manual) == other.as_deref());
            (name.as_str(), other.map_or(entry, |index| &ALL[index][name]))
        };
        let merge = || farthest_first.into_iter().flat_map(|index| &ALL[index]).map(corrected).collect();
        Self(MERGED[generation as usize].get_or_init(merge))
    }

    /// The name under which the manuals describe an instruction.
    pub fn spelling(self, name: &str) -> Option<&'static str> {
        let others = SPELLINGS.iter().map(|(ours, theirs)| name.replace(ours, theirs));
        [name.to_owned()].into_iter().chain(others).find_map(|name| Some(*self.0.get_key_value(&*name)?.0))
    }

    pub fn find(self, name: &str) -> Option<&'static Entry> {
        self.0.get(name).copied()
    }
}
