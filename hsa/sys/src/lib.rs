//! Bindings to ROCr, AMD's HSA runtime: `hsa.h`, `hsa_ext_amd.h` and the loader extension.
//!
//! Nothing is linked. [`Library::load`] finds ROCr at run time, and its [`Api`] has one method for
//! each C function, under the C name. C enums are integer newtypes, because their values grow.
//!
//! The declarations are generated from ROCr's headers, which are copyright Advanced Micro Devices,
//! Inc. under the University of Illinois/NCSA licence. Those headers document each item.

mod api;
mod library;
mod loader;
mod search;

#[allow(missing_docs, missing_debug_implementations, nonstandard_style, clippy::all)]
#[allow(clippy::undocumented_unsafe_blocks)]
mod types {
    include!("generated/types.rs");
}

pub use api::Api;
pub use library::{Attempt, Library, LoadError};
pub use loader::mapped_libraries;
pub use search::installed_copies;
pub use types::*;
