//! WSL2, where ROCr reaches the GPU through a library that is installed apart.

use std::path::Path;
use std::{env, fs};

use super::{Driver, driver};
use crate::hsa::platform;

/// ROCr looks for WSL2's GPU only if this is 1. That is the default from ROCm 7.13.
pub(super) const DXG_DETECTION: &str = "HSA_ENABLE_DXG_DETECTION";

/// Whether the ROCr in the file `rocr` is told to use librocdxg, and cannot load it. ROCr 7.2 then
/// calls a null pointer.
pub(super) fn lacks_its_library(rocr: &Path) -> bool {
    let reads_variable = || {
        let name = DXG_DETECTION.as_bytes();
        fs::read(rocr).is_ok_and(|bytes| bytes.windows(name.len()).any(|it| it == name))
    };
    let loads = |name| {
        platform::can_load(Path::new(name)) || platform::can_load(&rocr.with_file_name(name))
    };
    env::var_os(DXG_DETECTION).is_some_and(|value| value == "1")
        && driver() == Driver::Wsl
        && reads_variable()
        && !["librocdxg.so", "librocdxg.so.1"].into_iter().any(loads)
}
