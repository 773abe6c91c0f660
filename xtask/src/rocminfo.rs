//! AMD's own rocminfo and rocm_agent_enumerator, which `hsa-info` is compared with.

use std::path::PathBuf;

use anyhow::Result;

use crate::rocr::{self, apt};

const VERSION: &str = "7.2.4";

/// Tells tests and benchmarks the folder that has both programs.
pub const VARIABLE: &str = "HSA_TEST_ROCMINFO";

/// That folder, in `.rocm/`. Debian unstable moves on, so the version may be gone.
pub fn obtain() -> Result<PathBuf> {
    rocr::keep_part("rocminfo", "usr/bin", |folder| {
        apt::unpack_from_unstable(folder, "rocminfo", VERSION)
    })
}
