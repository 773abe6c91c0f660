//! The runner, with programs that crash, hang and lie. `cargo xtask bundle --try` has real ones.

mod comparing;
mod node;
mod running;
