//! Where kernels' text goes, and the list of errors for `HostCalls::take_errors`.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};
use std::{io, mem};

use crate::Error;
use crate::agents::Agent;
use crate::dispatch::{HostCallError, Printed, StandardStream};
use crate::hsa::lock;
use crate::hsa::platform::fd::FromRawFd;
use crate::sync::{drop_after, run_as_callback};

const MOST_ERRORS: usize = 64;

type Sink = Box<dyn FnMut(StandardStream, &[u8]) -> io::Result<()> + Send>;

/// Serialises the calls of a sink.
pub(super) struct LockedSink(Mutex<Sink>);

#[derive(Default)]
pub(super) struct Output {
    /// This lock is not held during a call, so a sink that blocks can be replaced.
    sink: Mutex<Option<Arc<LockedSink>>>,
    /// Keeps one queue's text out of the middle of another's.
    process: Mutex<()>,
}

impl Output {
    pub(super) fn set_sink(&self, sink: Option<Sink>) {
        let sink = sink.map(|sink| Arc::new(LockedSink(Mutex::new(sink))));
        let _dropped_unlocked = mem::replace(&mut *lock(&self.sink), sink);
    }

    /// `None` while text goes to the process's own streams.
    pub(super) fn sink(&self) -> Option<Arc<LockedSink>> {
        lock(&self.sink).clone()
    }

    /// Bypasses the locks of Rust's `stdout` and `stderr`, which a thread may hold while it waits
    /// for the kernel.
    pub(super) fn write_to_process(
        &self,
        stream: StandardStream,
        bytes: &[u8],
    ) -> Result<(), HostCallError> {
        let descriptor = match stream {
            StandardStream::Output => 1,
            StandardStream::Error => 2,
        };
        let _turn = lock(&self.process);
        // SAFETY: any code may write to these two, and they are not closed here.
        let mut file = ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) });
        file.write_all(bytes).map_err(sink_failure)
    }
}

impl Drop for Output {
    /// The last handle of the host calls can go with any module or queue, inside any call.
    fn drop(&mut self) {
        if let Some(sink) = lock(&self.sink).take() {
            drop_after(Vec::new(), Box::new(sink));
        }
    }
}

impl LockedSink {
    pub(super) fn write(self: Arc<Self>, printed: &Printed) -> Result<(), HostCallError> {
        // A replaced sink is dropped in this closure, and its error formatted: both can panic.
        let write = move || {
            let outcome = lock(&self.0)(printed.stream, &printed.bytes);
            outcome.map_err(sink_failure)
        };
        run_as_callback(write).map_err(|message| HostCallError::SinkPanicked { message })?
    }
}

fn sink_failure(error: io::Error) -> HostCallError {
    HostCallError::SinkFailed { kind: error.kind(), reason: error.to_string() }
}

#[derive(Default)]
pub(super) struct Errors(Mutex<ErrorList>);

#[derive(Default)]
struct ErrorList {
    errors: Vec<Error>,
    omitted: u64,
}

impl Errors {
    pub(super) fn add(&self, subject: String, problem: HostCallError) {
        match &mut *lock(&self.0) {
            ErrorList { errors, omitted } if errors.len() == MOST_ERRORS => *omitted += 1,
            ErrorList { errors, .. } => errors.push(error(subject, problem)),
        }
    }

    pub(super) fn take(&self, gpu: &Agent) -> Vec<Error> {
        let ErrorList { mut errors, omitted: count } = mem::take(&mut *lock(&self.0));
        if count > 0 {
            errors.push(error(gpu.to_string(), HostCallError::Omitted { count }));
        }
        errors
    }
}

fn error(subject: String, problem: HostCallError) -> Error {
    Error::HostCall { subject, problem: Box::new(problem) }
}
