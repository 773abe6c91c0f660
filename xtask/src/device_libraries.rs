//! AMD's device libraries, for the tests of the interpreter's math, of cooperative launches and of
//! host calls.

use std::path::PathBuf;

use anyhow::Result;

use crate::rocr::{self, conda};

/// Its bitcode is LLVM 19's, like the compiler of the tests.
const PACKAGE: &str = "rocm-device-libs=6.4";

/// Tells clang and the tests the folder that has the bitcode.
pub const VARIABLE: &str = "HIP_DEVICE_LIB_PATH";

/// That folder, in `.rocm/`.
pub fn obtain() -> Result<PathBuf> {
    rocr::keep_part("device-libraries", "lib/amdgcn/bitcode", |folder| {
        conda::create(folder, ["--no-deps", PACKAGE])
    })
}
