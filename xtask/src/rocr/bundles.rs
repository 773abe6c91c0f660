//! ROCr with more of AMD's software beside it. Each has a folder of its own, so that the library's
//! tests never find HIP.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Result, ensure};

use super::apt::{self, Extras};
use super::{Install, check_version, conda};

/// The verdicts on its tests were written for this version's output.
const ROCRTST_VERSION: &str = "7.2.4";

const HIP_HEADERS: &str = "libamdhip64-dev";

impl Install {
    /// With the HIP runtime and its headers. Debian's comes with AMD's OpenCL runtime too.
    pub fn with_hip(version: &str) -> Result<Self> {
        check_version(version)?;
        let extras = Extras {
            rocm: &["libamdhip64-7", "libamd-comgr3", "rocm-opencl-icd"],
            rocm_alone: &[HIP_HEADERS],
            others: &[],
        };
        let name = &format!("hip-{version}");
        Self::first_of(&[
            (name, &|folder| install_hip_from_conda(folder, version)),
            (name, &|folder| apt::install_unstable(folder, version, &extras)),
        ])
    }

    /// With rocBLAS, ggml, the HIP that they are built on, and the headers of all three.
    pub fn with_matmuls() -> Result<Self> {
        const VERSION: &str = "6.4";
        let others = &["librocblas4", "libggml0-backend-hip", "libggml-dev"];
        let extras = Extras { rocm: &[], rocm_alone: &[HIP_HEADERS], others };
        Self::first_of(&[("matmuls", &|folder| {
            apt::unpack_from_unstable(folder, "librocblas-dev", VERSION)?;
            apt::install_unstable(folder, VERSION, &extras)
        })])
    }

    /// With AMD's test suite.
    pub fn with_rocrtst() -> Result<Self> {
        Self::first_of(&[("rocrtst", &install_rocrtst)])
    }
}

/// conda-forge's package has no headers. Debian's of HIP 7 serve, since the calls that we make have
/// not changed since 6.0.
fn install_hip_from_conda(folder: &Path, version: &str) -> Result<Install> {
    let install = conda::install(folder, version, &["hip-runtime-amd"])?;
    let unpacked = folder.join(HIP_HEADERS);
    apt::unpack_from_unstable(&unpacked, HIP_HEADERS, "7")?;
    fs::rename(unpacked.join("usr/include/hip"), folder.join("include/hip"))?;
    Ok(install)
}

/// The suite depends on an AMD SMI that Debian no longer has. It calls that only when asked to
/// monitor, so the next one serves.
fn install_rocrtst(folder: &Path) -> Result<Install> {
    const WANTED: &str = "libamd_smi.so.26";
    const NEXT: &str = "libamd_smi.so.27";
    let extras = Extras {
        rocm: &[],
        rocm_alone: &["libhsa-runtime64-tests"],
        others: &["libamd-smi27", "libhwloc15"],
    };
    let install = apt::install_unstable(folder, ROCRTST_VERSION, &extras)?;
    ensure!(install.libraries.join(NEXT).exists(), "the packages hold no {NEXT}");
    symlink(NEXT, install.libraries.join(WANTED))?;
    Ok(install)
}
