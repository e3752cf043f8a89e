//! The files of `configs/`, compiled in, and the names that lead to them.

use rj_files::suggest;
use rj_isa::Target;

use crate::{Config, ConfigError, reader};

struct Shipped {
    name: &'static str,
    text: &'static str,
    /// The target whose built-in device this is.
    device_of: Option<Target>,
    profiles: &'static [&'static str],
    /// What other revisions of AMD's rocjitsu call the file.
    aliases: &'static [&'static str],
}

macro_rules! shipped {
    ($name:literal, $device_of:expr, $profiles:expr, $aliases:expr) => {
        Shipped {
            name: $name,
            text: include_str!(concat!("../../../configs/", $name, ".json")),
            device_of: $device_of,
            profiles: &$profiles,
            aliases: &$aliases,
        }
    };
}

#[rustfmt::skip]
const SHIPPED: &[Shipped] = &[
    shipped!("gfx908_mi100", Some(Target::Gfx908), ["mi100"], []),
    shipped!("gfx90a_mi210_kmd", Some(Target::Gfx90a), ["mi210"], []),
    shipped!("gfx942_cdna3", None, [], ["amdgpu_cdna3"]),
    shipped!("gfx942_cdna3_kmd", Some(Target::Gfx942), ["mi300x"], ["amdgpu_cdna3_kmd"]),
    shipped!("gfx950_cdna4", None, [], ["gfx950_mi355x", "gfx950_mi350x", "amdgpu_cdna4"]),
    shipped!("gfx950_cdna4_kmd", Some(Target::Gfx950), ["mi350x"],
             ["gfx950_mi355x_kmd", "gfx950_mi350x_kmd", "amdgpu_cdna4_kmd"]),
    shipped!("gfx950_cdna4_kmd_2gpu", None, [], ["gfx950_mi355x_kmd_2gpu", "amdgpu_cdna4_kmd_2gpu"]),
    shipped!("gfx1010_rx5700xt", Some(Target::Gfx1010), [], []),
    shipped!("gfx1030_w6800", Some(Target::Gfx1030), [], []),
    shipped!("gfx1100_w7900", Some(Target::Gfx1100), [], ["amdgpu_rdna3_gfx1100_w7900_kmd"]),
    shipped!("gfx1150_890m", Some(Target::Gfx1150), [], []),
    shipped!("gfx1151", Some(Target::Gfx1151), [], []),
    shipped!("gfx1200_rx9060xt", Some(Target::Gfx1200), [], []),
    shipped!("gfx1201_r9700", Some(Target::Gfx1201), [], ["amdgpu_rdna4_gfx1201_r9700_kmd"]),
    shipped!("gfx1250", Some(Target::Gfx1250), ["mi450x"],
             ["gfx1250_mi455x", "gfx1250_mi455x_kmd", "amdgpu_gfx1250"]),
    shipped!("gfx1250_mi455x_kmd_4gpu", None, [], []),
    shipped!("guest_gfx950_on_gfx942", None, [], []),
    shipped!("guest_gfx950_on_gfx1201", None, [], []),
    shipped!("guest_gfx950_on_simulated_gfx942", None, [], []),
];

/// Names that AMD's rocjitsu ships, with what each needs that this version lacks.
const UNAVAILABLE: &[(&str, &str)] = &[("gfx1251_synthetic", "the target gfx1251")];

/// The shipped files, without `.json`.
pub fn shipped_names() -> Vec<&'static str> {
    SHIPPED.iter().map(|file| file.name).collect()
}

/// The short names of products, then the shipped files.
pub fn profile_names() -> Vec<&'static str> {
    SHIPPED.iter().flat_map(|file| file.profiles).copied().chain(shipped_names()).collect()
}

impl Shipped {
    fn config(&self) -> Config {
        reader::parse(self.name, self.text).expect("a test loads every shipped file")
    }
}

pub(crate) fn for_target(target: Target) -> Config {
    let file = SHIPPED.iter().find(|file| file.device_of == Some(target));
    file.expect("a test checks that every target has a device").config()
}

pub(crate) fn named(name: &str) -> Option<Result<Config, ConfigError>> {
    let name = name.trim().to_ascii_lowercase();
    let name = name.strip_prefix("rocjitsu-").unwrap_or(&name);
    if let Some((_, feature)) = UNAVAILABLE.iter().find(|(known, _)| *known == name) {
        return Some(Err(ConfigError::Unavailable {
            message: format!("`{name}` needs {feature}, which this version does not have"),
            help: format!("use one of: {}", profile_names().join(", ")),
        }));
    }
    let goes_by =
        |file: &&Shipped| file.name == name || file.profiles.contains(&name) || file.aliases.contains(&name);
    let config = SHIPPED.iter().find(goes_by).map(Shipped::config);
    config.or_else(|| name.parse().ok().map(for_target)).map(Ok)
}

pub(crate) fn unknown_profile(name: &str) -> ConfigError {
    ConfigError::Unavailable {
        message: format!("unknown profile `{name}`"),
        help: suggest(name, &profile_names()),
    }
}
