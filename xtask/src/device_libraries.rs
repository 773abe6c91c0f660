//! AMD's device libraries, whose math functions the interpreter is tested on.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::rocr::{self, conda};

/// Its bitcode is LLVM 19's, like the compiler of the tests.
const PACKAGE: &str = "rocm-device-libs=6.4";

/// Tells clang and the tests the folder that has the bitcode.
pub const VARIABLE: &str = "HIP_DEVICE_LIB_PATH";

/// That folder, in `.rocm/`.
pub fn obtain() -> Result<PathBuf> {
    let (store, _lock) = rocr::lock_store()?;
    let folder = store.join("device-libraries");
    if !folder.exists() {
        // Moved into place last, so that an interrupted download is done again.
        let partial = store.join("device-libraries-partial");
        let outcome = conda::create(&partial, ["--no-deps", PACKAGE])
            .and_then(|()| Ok(fs::rename(partial.join("lib/amdgcn/bitcode"), &folder)?));
        let _ = fs::remove_dir_all(&partial);
        outcome?;
    }
    Ok(folder)
}
