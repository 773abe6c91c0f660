//! Loading code, and what a module has besides kernels.

mod bundles;
#[path = "../../../kernels/compress.rs"]
mod compress;
mod damage;
mod deferred;
mod field;
mod lifetime;
mod loading;
mod lookup;
#[path = "../../../kernels/rewrite.rs"]
mod rewrite;
#[path = "../../../kernels/toolchain.rs"]
pub mod toolchain;
mod variable_order;
pub mod variables;

use crate::harness::Test;
use crate::recipes::Recipe;
use crate::rig::gpu;

pub const MODULES: [&[Test]; 9] = [
    bundles::TESTS,
    damage::TESTS,
    deferred::TESTS,
    field::TESTS,
    lifetime::TESTS,
    loading::TESTS,
    lookup::TESTS,
    variable_order::TESTS,
    variables::TESTS,
];

pub const RECIPES: [Recipe; 2] = [lifetime::RECIPE, variables::RECIPE];

fn load(bytes: &[u8]) -> hsa::Result<hsa::Module> {
    // SAFETY: the bytes are clang's output, or are refused before ROCr sees them.
    unsafe { gpu().load(bytes) }
}

fn load_file(path: impl AsRef<std::path::Path>) -> hsa::Result<hsa::Module> {
    // SAFETY: as above, and the files do not change.
    unsafe { gpu().load_file(path) }
}

fn own_object() -> Vec<u8> {
    std::fs::read(crate::kernels::object(&gpu()).unwrap()).unwrap()
}
