//! AMD's own rocminfo and rocm_agent_enumerator, which `hsa-info` is compared with.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::rocr::{self, apt};

const VERSION: &str = "7.2.4";

/// Tells tests and benchmarks the folder that has both programs.
pub const VARIABLE: &str = "HSA_TEST_ROCMINFO";

/// That folder, in `.rocm/`. Debian unstable moves on, so the version may be gone.
pub fn obtain() -> Result<PathBuf> {
    let (store, _lock) = rocr::lock_store()?;
    let folder = store.join("rocminfo");
    if !folder.exists() {
        // Moved into place last, so that an interrupted download is done again.
        let partial = store.join("rocminfo-partial");
        let outcome = apt::unpack_from_unstable(&partial, "rocminfo", VERSION)
            .and_then(|()| Ok(fs::rename(partial.join("usr/bin"), &folder)?));
        let _ = fs::remove_dir_all(&partial);
        outcome?;
    }
    Ok(folder)
}
