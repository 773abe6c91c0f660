//! What this crate needs of the operating system.

mod linux;

pub use linux::*;
