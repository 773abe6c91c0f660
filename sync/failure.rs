//! The failure state of a queue or a GPU, and how a failure reaches the work that waits for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::{fmt, ptr};

use super::fault::{Cause, Unfinished};
use super::reactor::catch_panic;
use super::recovery::Recovery;
use super::{Activity, Dependency, Fault, FaultKind, Timeline, push_pruning};
use crate::hsa::{Status, format_as, lock, log, process};
use crate::{Error, Result};

/// The most characters of a device's message that a report keeps.
const LONGEST_NOTE: usize = 1024;

/// The first error that stopped a queue, or a whole GPU. Waiters poll it.
pub(crate) struct Failure {
    fault: OnceLock<Fault>,
    gpu: Arc<str>,
    activity: Weak<Activity>,
    /// What errors call the queue. It is empty for the GPU.
    name: Mutex<String>,
    note: Mutex<Option<String>>,
    is_raw: AtomicBool,
    /// Unset for a GPU, a raw queue and a job.
    timeline: OnceLock<Weak<Timeline>>,
    /// The dependencies through which other queues wait for this queue.
    dependents: Mutex<Vec<Weak<Dependency>>>,
    /// For an inherited failure: the failed work's name.
    cause: OnceLock<String>,
    pub(super) recovery: Recovery,
}

impl Failure {
    pub(super) fn new(gpu: Arc<str>, activity: Weak<Activity>) -> Self {
        let (fault, name, note, is_raw, timeline, dependents, cause) = Default::default();
        let recovery = Recovery::default();
        Self { fault, gpu, activity, name, note, is_raw, timeline, dependents, cause, recovery }
    }

    /// Sets what errors call the queue, before the name of its GPU.
    pub(crate) fn set_name(&self, name: String) {
        *lock(&self.name) = name;
    }

    pub(crate) fn name(&self) -> String {
        lock(&self.name).clone()
    }

    /// Sets whether this library submits untracked packets to the queue.
    pub(crate) fn set_raw(&self, is_raw: bool) {
        self.is_raw.store(is_raw, Ordering::Relaxed);
    }

    pub(crate) fn is_raw(&self) -> bool {
        self.is_raw.load(Ordering::Relaxed)
    }

    /// Keeps what the queue's kernels last wrote to standard error, for the report of a trap.
    pub(crate) fn note(&self, text: &str) {
        *lock(&self.note) = Some(text.chars().take(LONGEST_NOTE).collect());
    }

    /// Fails the queue, which ROCr has suspended with `status`. This does not block.
    pub(crate) fn report(self: &Arc<Self>, status: Status) {
        self.start_recovery(self.describe(Cause::of_queue_error(status)), None);
    }

    /// Fails the queue over a host call that cannot be served.
    pub(crate) fn report_host_call(&self, reason: String) {
        self.recover(self.describe_host_call(reason), None);
    }

    pub(crate) fn describe_host_call(&self, reason: String) -> Fault {
        self.describe(Cause::new(FaultKind::HostCall, reason))
    }

    /// This can run on ROCr's thread, where a subscriber's panic must not go.
    pub(super) fn log(&self) {
        if let Err(error) = self.check() {
            let _ = catch_panic(|| log!(ERROR, "{error}"));
        }
    }

    /// Builds the report of a fault that began on this queue or GPU.
    pub(super) fn describe(&self, cause: Cause) -> Fault {
        let kernels = self.timeline().map(|timeline| timeline.in_flight()).unwrap_or_default();
        let work = Unfinished { kernels, copies: 0 };
        Fault::new(self.gpu.clone(), cause, work, lock(&self.note).clone())
    }

    /// `None` once the runtime is closed.
    pub(super) fn activity(&self) -> Option<Arc<Activity>> {
        self.activity.upgrade()
    }

    pub(super) fn shares_gpu_with(&self, other: &Self) -> bool {
        self.activity.ptr_eq(&other.activity)
    }

    /// Whether the failure of `other` is also this queue's: it is this queue, or its whole GPU.
    pub(super) fn fails_with(&self, other: &Self) -> bool {
        ptr::eq(self, other) || self.activity().is_some_and(|gpu| ptr::eq(&*gpu.loss, other))
    }

    /// Records `fault`, unless it is not the first, and releases whatever waits for the queue.
    pub(super) fn set(&self, fault: Fault) {
        self.record(fault, None);
    }

    /// Fails the queue, which stands at a poison signal, with the fault of the work named `cause`.
    pub(super) fn inherit(self: &Arc<Self>, cause: String, fault: Fault) {
        self.start_recovery(fault, Some(cause));
    }

    pub(super) fn record(&self, fault: Fault, cause: Option<String>) {
        let mut dependents = lock(&self.dependents);
        if self.get().is_some() {
            return;
        }
        // Raise the poison signals first: a thread that sees the fault may lower a signal that
        // another queue waits for.
        let live = dependents.drain(..).filter_map(|dependency| dependency.upgrade());
        let doomed: Vec<_> =
            live.filter_map(|dependency| dependency.poison(self, &fault)).collect();
        let _ = cause.map(|cause| self.cause.set(cause));
        let _ = self.fault.set(fault);
        drop(dependents);
        self.release_waiters_if_stopped();
        doomed.into_iter().for_each(|pass_on| pass_on());
    }

    pub(super) fn add_dependent(&self, dependency: &Arc<Dependency>) {
        let mut dependents = lock(&self.dependents);
        push_pruning(&mut dependents, Arc::downgrade(dependency), |known| known.strong_count() > 0);
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&Fault> {
        self.fault.get()
    }

    /// Fails if a fault is recorded, or in a forked child.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        process::check_not_forked()?;
        self.check_stopped()
    }

    /// Like [`check`](Self::check), for a caller that has checked the process.
    #[inline(always)]
    pub(crate) fn check_stopped(&self) -> Result<()> {
        self.get().map_or(Ok(()), |fault| Err(self.error(fault)))
    }

    #[cold]
    fn error(&self, fault: &Fault) -> Error {
        let subject = match self.cause.get() {
            Some(cause) => format!("{self}, which waited for {cause},"),
            None => self.to_string(),
        };
        Error::Failed { subject, fault: fault.clone() }
    }

    pub(super) fn set_timeline(&self, timeline: &Arc<Timeline>) {
        self.timeline.get_or_init(|| Arc::downgrade(timeline));
    }

    fn timeline(&self) -> Option<Arc<Timeline>> {
        self.timeline.get()?.upgrade()
    }

    /// Lowers the signals of a failed queue, for the queues that wait only for its work to end.
    fn release_waiters_if_stopped(&self) {
        if self.has_stopped() || self.get().is_some_and(Fault::proves_a_stop) {
            self.timeline().inspect(|timeline| timeline.abandon());
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match lock(&self.name).as_str() {
            "" => f.write_str(&self.gpu),
            name => write!(f, "{name} on {}", self.gpu),
        }
    }
}

format_as!(Debug for Failure, |failure| "Failure({failure})");
