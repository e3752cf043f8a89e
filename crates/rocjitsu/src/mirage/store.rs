//! Named documents, kept as `<config>/<kind>/<name>.json`, and the commands that all kinds share.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rj_files::json::Origin;
use rj_files::{Mistake, Text, read_bounded, suggest};
use serde::Serialize;
use serde_json::{Value, json};

use super::Output;

pub trait Document: Serialize + Sized {
    const KIND: &str;
    /// The options of `create`.
    type Parts: clap::Args;

    fn parse(text: &Text) -> Result<Self, Mistake>;
    fn name(&self) -> &str;
    fn builtin_names() -> Vec<String>;
    /// It may answer to more names than are listed.
    fn builtin(name: &str) -> Option<Self>;
    fn create(name: String, parts: Self::Parts) -> Result<Self>;
    /// Whether all that it refers to is there.
    fn check(&self) -> Result<()>;
}

#[derive(clap::Subcommand)]
pub enum Command<D: Document> {
    /// List yours and the built-in ones
    List,
    /// Print one as JSON
    Show { name: String },
    /// Make one
    Create {
        name: String,
        #[command(flatten)]
        parts: D::Parts,
        /// Accepted for scripts; nothing is ever asked
        #[arg(long)]
        no_input: bool,
    },
    /// Add one from a JSON file, or with `-` from standard input
    Import { file: PathBuf },
    /// Remove one of yours
    Delete {
        name: String,
        /// Do not ask first
        #[arg(short, long)]
        force: bool,
    },
}

pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

pub fn config_dir() -> Result<PathBuf> {
    let general = || variable("XDG_CONFIG_HOME").or_else(|| Some(variable("HOME")?.join(".config")));
    variable("MIRAGE_CONFIG")
        .or_else(|| Some(general()?.join("mirage")))
        .context("there is no folder for profiles\n  help: set MIRAGE_CONFIG or HOME")
}

/// A name becomes part of a path.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_plain);
    ensure!(
        is_valid,
        "`{name}` cannot be a name\n  help: start with a letter or digit, and use only those, -, _ and ."
    );
    Ok(())
}

fn path<D: Document>(name: &str) -> Result<PathBuf> {
    check_name(name)?;
    Ok(config_dir()?.join(D::KIND).join(format!("{name}.json")))
}

fn own_names<D: Document>() -> Vec<String> {
    let entries = config_dir().into_iter().flat_map(|dir| dir.join(D::KIND).read_dir()).flatten().flatten();
    entries.filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned())).collect()
}

fn names<D: Document>() -> Vec<String> {
    std::collections::BTreeSet::from_iter([own_names::<D>(), D::builtin_names()].concat())
        .into_iter()
        .collect()
}

fn read<D: Document>(file: &Path) -> Result<D> {
    let text = match file == "-" {
        true => read_bounded(io::stdin()).map(|bytes| Text::new("standard input", bytes)),
        false => Text::read(file),
    };
    Ok(D::parse(&text.with_context(|| format!("cannot read {}", file.display()))?)?)
}

/// The user's own document hides a built-in one.
pub fn load<D: Document>(name: &str) -> Result<D> {
    match path::<D>(name) {
        Ok(file) if file.exists() => read(&file),
        _ => D::builtin(name).ok_or_else(|| {
            anyhow!("there is no {} `{name}`\n  help: {}", D::KIND, suggest(name, &names::<D>()))
        }),
    }
}

/// As [`load`], for a name that stands under `key` in another document.
pub fn load_named_in<D: Document>(name: &str, origin: &Origin, key: &str) -> Result<D> {
    // A mistake inside the named document has a place of its own.
    load(name).map_err(|error| {
        if error.is::<Mistake>() { error } else { anyhow!(origin.blame(&[key], format_args!("{error:#}"))) }
    })
}

fn save<D: Document>(document: &D, output: Output) -> Result<ExitCode> {
    let (name, kind) = (document.name(), D::KIND);
    let file = path::<D>(name)?;
    document.check()?;
    ensure!(
        !file.exists(),
        "the {kind} `{name}` already exists\n  help: `mirage {kind} delete {name}` removes it"
    );
    let write = || {
        let folder = file.parent().unwrap_or(&file);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(draft, "{:#}", json!(document))?;
        io::Result::Ok(draft.persist_noclobber(&file)?)
    };
    write().with_context(|| format!("cannot write {}", file.display()))?;
    output.print(json!(document), [file.display().to_string()])
}

fn is_confirmed(question: &str) -> Result<bool> {
    let mut answer = String::new();
    if io::stdin().is_terminal() {
        write!(io::stderr(), "{question} [y/N] ")?;
        io::stdin().read_line(&mut answer)?;
    }
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

impl<D: Document> Command<D> {
    pub(super) fn run(self, output: Output) -> Result<ExitCode> {
        match self {
            Self::List => {
                let (names, own) = (names::<D>(), own_names::<D>());
                let entries =
                    names.iter().map(|name| json!({ "name": name, "builtin": !own.contains(name) }));
                output.print(Value::from_iter(entries), names.clone())
            }
            Self::Show { name } => Output { json: true, ..output }.print(json!(load::<D>(&name)?), []),
            Self::Create { name, parts, .. } => save(&D::create(name, parts)?, output),
            Self::Import { file } => save(&read::<D>(&file)?, output),
            Self::Delete { name, force } => {
                let file = path::<D>(&name)?;
                if !file.exists() {
                    load::<D>(&name)?;
                    bail!("the {} `{name}` is built in, and cannot be deleted", D::KIND);
                }
                if !force && !is_confirmed(&format!("Delete {}?", file.display()))? {
                    writeln!(io::stderr(), "mirage: nothing was deleted\n  help: -f deletes without asking")?;
                    return Ok(2.into());
                }
                fs::remove_file(&file).with_context(|| format!("cannot delete {}", file.display()))?;
                output.print(json!({ "deleted": name }), [])
            }
        }
    }
}
