//! Which work still uses a resource.
//!
//! A [`Timeline`] divides the work of a queue into numbered *ticks*. A resource's [`Uses`] remember
//! the last tick that used it on each timeline. A resource that is dropped while in use waits among
//! the `Retired` until those ticks finish.

mod lane;
mod retired;
mod timeline;
mod uses;

pub(crate) use retired::Retired;
pub use timeline::{CloseTick, Completion, Failure, Timeline};
pub use uses::{Access, Recorded, Stamp, Uses};
