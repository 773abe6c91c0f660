//! What a service thread works for: a hardware queue, and its GPU's [`HostCalls`].

use std::mem;
use std::sync::Arc;

use super::HostCalls;
use crate::dispatch::HostCallError;
use crate::sync::Failure;

/// A hardware queue, as its services see it. It must not keep the services alive.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) failure: Arc<Failure>,
    /// Fails the waits for the kernel that is running, for this reason.
    pub(crate) abort: Arc<dyn Fn(String) + Send + Sync>,
}

impl Caller {
    /// A queue that is ours alone, so that a bad call can fail it.
    pub(crate) fn of_queue(failure: Arc<Failure>) -> Self {
        let own = failure.clone();
        Self { failure, abort: Arc::new(move |reason| own.report_host_call(reason)) }
    }
}

pub(super) struct ServiceContext {
    pub(super) caller: Caller,
    pub(super) calls: HostCalls,
}

impl ServiceContext {
    /// Whether the queue runs no more kernels.
    pub(super) fn has_failed(&self) -> bool {
        self.caller.failure.get().is_some()
    }

    /// Drops resources that a kernel was given, or leaks them if the GPU is lost. A lost GPU's
    /// queues may outlive the service, and some resets leave them running.
    pub(super) fn release(&self, given: impl Sized) {
        if self.calls.agent().fault().is_some() {
            mem::forget(given);
        }
    }

    pub(super) fn report(&self, problem: HostCallError) {
        self.calls.0.errors.add(self.caller.failure.to_string(), problem);
    }

    /// Reports an error after which the kernel cannot go on, and fails its queue.
    pub(super) fn abort(&self, problem: HostCallError) {
        let reason = problem.to_string();
        self.report(problem);
        (self.caller.abort)(reason);
    }
}
