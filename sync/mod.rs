//! Which work still uses a resource.
//!
//! A [`Timeline`] divides the work of a queue into numbered *ticks*, and a [`Job`] is one copy or
//! callback. A [`Completion`] is the end of either. A resource's [`Uses`] remember the work that
//! uses it. A resource that is dropped while in use waits among the `Retired` until that work
//! finishes.

mod activity;
mod callbacks;
mod completion;
mod dependency;
mod failure;
mod future;
mod job;
mod journal;
mod lane;
mod loss;
mod many;
mod prerequisites;
mod retired;
mod rounds;
mod suspects;
mod timeline;
mod uses;
mod watcher;
mod work_set;
mod worker;

pub use activity::Activity;
pub(crate) use callbacks::Callbacks;
pub use callbacks::{is_in_callback, run_as_callback};
pub use completion::Completion;
pub use dependency::Dependency;
pub use failure::Failure;
pub use future::CompletionFuture;
pub use job::Job;
pub use journal::KernelNames;
pub use prerequisites::Prerequisites;
pub(crate) use retired::Retired;
pub use retired::{HeldMemory, Releasing};
pub use timeline::{CloseTick, Timeline};
pub use uses::{Access, Recorded, Stamp, Uses};
pub(crate) use watcher::Watcher;

pub use crate::trace::TraceSink;
pub use work_set::WorkSet;
