//! Which work has finished, which has failed, and which still uses a resource.

mod activity;
mod completion;
mod dependency;
mod epoch_signals;
mod event;
mod failure;
mod fault;
mod forecast;
mod job;
mod journal;
mod lists;
mod loss;
mod many;
mod prerequisites;
mod producer;
pub(crate) mod ranges;
mod reactor;
mod recovery;
mod registry;
mod retired;
mod store;
mod timeline;
mod timeout;
mod trace;
mod unreported;
mod usage;
mod work_set;

pub(crate) use self::activity::Activity;
pub use self::completion::Completion;
pub(crate) use self::completion::ignoring_panic;
pub(crate) use self::dependency::Dependency;
pub(crate) use self::failure::Failure;
pub(crate) use self::fault::{
    BufferName, Listing, REMEMBERED_BUFFERS, Registration, Visibility, events as fault_events,
};
pub use self::fault::{Fault, FaultKind, FaultPolicy, InFlight, NearbyBuffer, PagePosition};
pub(crate) use self::forecast::Forecast;
pub(crate) use self::job::Job;
pub(crate) use self::journal::KernelNames;
pub(crate) use self::lists::push_pruning;
pub(crate) use self::prerequisites::Prerequisites;
pub(crate) use self::producer::{Doorbell, Full, Obstacle, Producer, ProducerWith};
pub use self::reactor::CompletionFuture;
pub(crate) use self::reactor::{
    Join, drop_after, is_in_callback, run_as_callback, settle_drops, settle_threads,
};
pub(crate) use self::retired::{
    is_sweeping, release_after, release_finished, release_memory_after,
};
pub(crate) use self::store::{HeldMemory, Releasing, Store};
pub(crate) use self::timeline::Timeline;
pub use self::trace::{Span, SpanKind, Timings, Trace};

pub(crate) use self::usage::{Access, Cut, StandingReads, Usage};
pub(crate) use self::work_set::WorkSet;
