//! Work that someone else runs, of which we know only the signal.

use std::sync::Arc;

use super::{Job, Runner, Running};
use crate::hsa::{Signal, deadline};
use crate::sync::{Completion, Prerequisites};

impl Completion {
    /// A completion for work that other code runs, such as another runtime's. It has finished when
    /// `signal` is 0. The host and queues can wait for it as for any other completion.
    ///
    /// Submit that work before anything that waits for it, since a waiting launch holds up its
    /// hardware queue.
    ///
    /// The signal must stay at 0 until the work that waits for it has finished, so use a new signal
    /// each time. A negative value fails the host's waits, but a GPU keeps waiting for 0.
    ///
    /// A [borrowed](Signal::borrow_raw) signal must live until a wait for this completion has
    /// succeeded, and until the work that waits for it has finished.
    pub fn of_signal(signal: Arc<Signal>) -> Self {
        // A lost GPU may have been meant to lower the signal.
        deadline::note_blind_spot();
        let name = format!("the work behind signal {:#x}", signal.raw().handle);
        let running = Running { signal, after: Prerequisites::default() };
        Arc::new(Job::new(name.into(), Some(running), Runner::Outside)).completion()
    }
}
