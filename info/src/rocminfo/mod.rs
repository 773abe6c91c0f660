//! rocminfo's text. One table of its lines serves both to print and to read it.

mod failure;
mod forms;
mod lines;
mod print;
mod read;

pub use failure::{NOT_LIVE, NOT_LOADED, call_failure, kfd_failure};
pub use print::print;
pub use read::read;

const SYSTEM_HEADING: &str = "HSA System Attributes";
const AGENTS_HEADING: &str = "HSA Agents";
const WSL_LINE: &str = "WSL environment detected.";
