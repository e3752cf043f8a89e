//! The section in which a translation says how its kernels must be launched, so that any loader can.

use rj_code::{CodeObject, Error, GUEST_SECTION, Result};
use rj_dbt::{Translation, Translator};
use serde::{Deserialize, Serialize};

use crate::Needs;

const SECTION: &str = ".rocjitsu.translation";

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    /// The target that the code was compiled for.
    pub guest: String,
    /// In the order of [`CodeObject::kernels`].
    pub kernels: Vec<Needs>,
}

impl Manifest {
    /// Gives `None` for a code object that is no translation.
    pub fn read(object: &CodeObject) -> Result<Option<Self>> {
        let Some(section) = object.sections.iter().rfind(|section| section.name == SECTION) else {
            return Ok(None);
        };
        let fits = |manifest: &Self| {
            let names = manifest.kernels.iter().map(|needs| needs.kernel.as_str());
            names.eq(object.kernels.iter().map(|kernel| kernel.name))
        };
        let manifest = serde_json::from_slice(section.bytes).ok().filter(fits);
        manifest
            .map(Some)
            .ok_or_else(|| Error::Elf(format!("the section {SECTION} does not match the kernels")))
    }
}

/// As [`Translator::translate`], with a manifest in the new file.
pub fn translate(translator: &mut Translator, elf: &[u8]) -> Result<Translation> {
    let mut translation = translator.translate(elf)?;
    if translation.elf == elf {
        return Ok(translation);
    }
    let (old, new) = (CodeObject::parse(elf)?, CodeObject::parse(&translation.elf)?);
    let host =
        new.target_id.target().ok_or_else(|| Error::Unsupported(format!("code for {}", new.target_id)))?;
    let kernels = old.kernels.iter().zip(&new.kernels).zip(&translation.kernels);
    let kernels = kernels.map(|((old, new), outcome)| {
        Needs::of_growth(old, new).with_translation(&outcome.result, translation.guest, host)
    });
    let manifest = match Manifest::read(&old)? {
        None => Manifest { guest: translation.guest.to_string(), kernels: kernels.collect() },
        Some(first) => {
            let kernels = kernels.zip(first.kernels).map(|(second, first)| second.after(first)).collect();
            Manifest { kernels, ..first }
        }
    };
    let bytes = serde_json::to_vec(&manifest).expect("it has only text and numbers");
    for (name, bytes) in [(SECTION, &bytes[..]), (GUEST_SECTION, translation.guest.name().as_bytes())] {
        translation.elf = rj_rewrite::add_section(translation.elf, name, bytes)?;
    }
    Ok(translation)
}
