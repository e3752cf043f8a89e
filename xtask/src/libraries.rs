//! The files of AMD's libraries that hold a target's code.

use std::path::PathBuf;

use anyhow::Result;

use crate::conformance::install;
use crate::conformance::suites::rocblas::{GEMM_KERNELS, LIBRARY};
use crate::round_trip::{aiter, code_objects};

#[derive(Clone, Copy)]
pub enum Library {
    Aiter,
    /// The compiled kernels in `librocblas.so`.
    Rocblas,
    /// Tensile's, which lie beside it.
    RocblasGemms,
}

impl Library {
    pub fn name(self) -> &'static str {
        match self {
            Self::Aiter => "AITER",
            Self::Rocblas => "rocBLAS, `librocblas.so`",
            Self::RocblasGemms => "rocBLAS, GEMM kernels",
        }
    }

    /// In order. The library is installed if need be.
    pub fn files(self, target: &str) -> Result<Vec<PathBuf>> {
        let in_rocblas = |path| install::debian(&["librocblas5"]).map(|rocm| rocm.dir().join(path));
        match self {
            Self::Aiter => code_objects(&aiter()?.join("aiter_meta/hsa").join(target)),
            Self::Rocblas => Ok(vec![in_rocblas(LIBRARY)?]),
            Self::RocblasGemms => {
                let mut files = code_objects(&in_rocblas(GEMM_KERNELS)?)?;
                files.retain(|file| {
                    file.file_name().is_some_and(|name| name.to_string_lossy().contains(target))
                });
                Ok(files)
            }
        }
    }

    /// Every so many of those, with a name for them.
    pub fn sample(self, target: &str, one_in: usize) -> Result<(String, Vec<PathBuf>)> {
        let name = if one_in == 1 {
            self.name().to_owned()
        } else {
            format!("{}, one file in {one_in}", self.name())
        };
        Ok((name, self.files(target)?.into_iter().step_by(one_in).collect()))
    }
}
