//! Textures and surfaces, on the targets that have them.

use rj_isa::{Feature, Target};
use rj_testkit::Rocm;

use crate::builds::{programs_dir, runtime_targets};
use crate::support::rocjitsu;

pub fn targets() -> impl Iterator<Item = Target> {
    runtime_targets().filter(|target| target.has(Feature::Images))
}

pub fn check(target: Target) {
    let (source, names) =
        (programs_dir().join("images/textures.hip"), Vec::from_iter(targets().map(Target::name)));
    let program = Rocm::find().unwrap().compile(&source, &names, &["-O2"]).unwrap();
    crate::expect_ok(rocjitsu().args(["--target", target.name(), "--"]).arg(program));
}
