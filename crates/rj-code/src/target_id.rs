//! What a code object was compiled for, which may be a GPU that we do not simulate.

use std::fmt;

use rj_isa::Target;

/// A processor with the features that its code insists on, such as `gfx90a:xnack-`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TargetId {
    pub processor: String,
    /// `None` where the code runs either way.
    pub sramecc: Option<bool>,
    pub xnack: Option<bool>,
}

/// SPIR-V, which the runtime compiles for whichever GPU it finds.
const PORTABLE: &str = "amdgcnspirv";

/// Generic processors: `EF_AMDGPU_MACH`, name, and the members that we simulate.
const GENERIC: &[(u8, &str, &[Target])] = &[
    (0x51, "gfx9-generic", &[]),
    (0x5f, "gfx9-4-generic", &[Target::Gfx942, Target::Gfx950]),
    (0x52, "gfx10-1-generic", &[Target::Gfx1010]),
    (0x53, "gfx10-3-generic", &[Target::Gfx1030]),
    (0x54, "gfx11-generic", &[Target::Gfx1100, Target::Gfx1150, Target::Gfx1151]),
    (0x59, "gfx12-generic", &[Target::Gfx1200, Target::Gfx1201]),
];

/// Processors that we can only name.
#[rustfmt::skip]
const UNSIMULATED: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"), (0x22, "gfx700"), (0x23, "gfx701"),
    (0x24, "gfx702"), (0x25, "gfx703"), (0x26, "gfx704"), (0x3b, "gfx705"), (0x28, "gfx801"),
    (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"), (0x2c, "gfx900"),
    (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x31, "gfx909"), (0x32, "gfx90c"),
    (0x40, "gfx940"), (0x4b, "gfx941"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3e, "gfx1034"), (0x3d, "gfx1035"),
    (0x45, "gfx1036"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"), (0x55, "gfx1152"),
    (0x58, "gfx1153"), (0x5a, "gfx1251"),
];

impl TargetId {
    /// Reads `gfx90a:xnack-`, with or without a triple before it. Unknown features are dropped.
    pub fn parse(text: &str) -> Self {
        let mut parts = text.split(':');
        let qualified = parts.next().unwrap_or_default();
        let start = qualified.find("gfx").or_else(|| qualified.find(PORTABLE)).unwrap_or(0);
        let mut id = Self { processor: qualified[start..].to_owned(), sramecc: None, xnack: None };
        for feature in parts {
            match feature {
                "sramecc+" | "sramecc-" => id.sramecc = Some(feature.ends_with('+')),
                "xnack+" | "xnack-" => id.xnack = Some(feature.ends_with('+')),
                _ => {}
            }
        }
        id
    }

    /// Reads `e_flags`, whose feature bits changed with code object version 4.
    pub(crate) fn from_elf_flags(flags: u32, version: u32) -> Self {
        let machine = flags as u8;
        let name = Target::from_elf_machine(machine)
            .map(Target::name)
            .or_else(|| GENERIC.iter().find(|row| row.0 == machine).map(|row| row.1))
            .or_else(|| UNSIMULATED.iter().find(|row| row.0 == machine).map(|row| row.1));
        let processor = name.map_or_else(|| format!("unknown-{machine:#04x}"), str::to_owned);
        let setting = |shift: u32| (flags >> shift & 2 != 0).then_some(flags >> shift & 1 != 0);
        let if_set = |bit: u32| (flags >> bit & 1 != 0).then_some(true);
        let (xnack, sramecc) = if version >= 4 { (setting(8), setting(10)) } else { (if_set(8), if_set(9)) };
        Self { processor, sramecc, xnack }
    }

    fn members(&self) -> &'static [Target] {
        GENERIC.iter().find(|row| row.1 == self.processor).map_or(&[], |row| row.2)
    }

    /// The target with this very name.
    pub fn exact_target(&self) -> Option<Target> {
        Target::ALL.into_iter().find(|target| target.name() == self.processor)
    }

    /// A target whose tables decode this code: the exact one, or a member of a generic processor.
    pub fn target(&self) -> Option<Target> {
        self.exact_target().or(self.members().first().copied())
    }

    /// Whether this is SPIR-V rather than machine code.
    pub fn is_portable(&self) -> bool {
        self.processor == PORTABLE
    }

    /// Whether the runtime would accept this processor for `target`. Features are not compared.
    pub fn runs_on(&self, target: Target) -> bool {
        self.exact_target() == Some(target) || self.members().contains(&target) || self.is_portable()
    }

    /// Whether a user who asks for `wanted` means this: the same processor, or a generic one that
    /// includes it, with no feature set the other way.
    pub fn answers(&self, wanted: &Self) -> bool {
        let agree = |a: Option<bool>, b: Option<bool>| a.zip(b).is_none_or(|(a, b)| a == b);
        let includes = wanted.exact_target().is_some_and(|target| self.members().contains(&target));
        (self.processor == wanted.processor || includes)
            && agree(self.sramecc, wanted.sramecc)
            && agree(self.xnack, wanted.xnack)
    }
}

impl From<Target> for TargetId {
    fn from(target: Target) -> Self {
        Self::parse(target.name())
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}
