//! The table's columns: the kinds of wait. Each sets up what it needs, dooms the work and waits.

/// Lists a module's columns.
macro_rules! columns {
    ($($name:ident),* $(,)?) => {
        pub const COLUMNS: &[super::Column] = &[$((stringify!($name), $name)),*];
    };
}

mod completions;
mod endings;
mod memory;
mod modules;
mod queues;
mod raw;

pub use self::raw::dispatch;
use crate::scene::Scene;

pub type Column = (&'static str, fn(&mut Scene));

pub fn columns() -> impl Iterator<Item = Column> {
    let modules = [
        completions::COLUMNS,
        queues::COLUMNS,
        memory::COLUMNS,
        modules::COLUMNS,
        raw::COLUMNS,
        endings::COLUMNS,
    ];
    modules.into_iter().flatten().copied()
}
