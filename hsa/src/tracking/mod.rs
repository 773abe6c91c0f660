//! Which work still uses a resource.
//!
//! A [`Timeline`] divides the work of a queue into numbered *ticks*, and a [`Job`] is one copy. A
//! [`Completion`] is the end of either. A resource's [`Uses`] remember the work that uses it. A
//! resource that is dropped while in use waits among the `Retired` until that work finishes.

mod completion;
mod failure;
mod job;
mod lane;
mod prerequisites;
mod retired;
mod timeline;
mod uses;

pub use completion::Completion;
pub use failure::Failure;
pub use job::Job;
pub use prerequisites::Prerequisites;
pub(crate) use retired::Retired;
pub use retired::{HeldMemory, Releasing};
pub use timeline::{CloseTick, Timeline};
pub use uses::{Access, Recorded, Stamp, Uses};
