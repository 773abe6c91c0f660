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

/// The sink. The inner lock serialises its calls. The outer lock is not held during a call, so a
/// sink that blocks can be replaced.
#[derive(Default)]
pub(super) struct Output(Mutex<Arc<Mutex<Option<Sink>>>>);

impl Output {
    pub(super) fn set_sink(&self, sink: Option<Sink>) {
        let _dropped_unlocked = mem::replace(&mut *lock(&self.0), Arc::new(Mutex::new(sink)));
    }

    pub(super) fn write(&self, Printed { stream, bytes }: &Printed) -> Result<(), HostCallError> {
        let sink = lock(&self.0).clone();
        // A replaced sink is dropped in this closure, and its error formatted: both can panic.
        let write = move || {
            let outcome = match &mut *lock(&sink) {
                Some(sink) => sink(*stream, bytes),
                None => write_to_process(*stream, bytes),
            };
            outcome.map_err(|error| HostCallError::SinkFailed {
                kind: error.kind(),
                reason: error.to_string(),
            })
        };
        run_as_callback(write).map_err(|message| HostCallError::SinkPanicked { message })?
    }
}

impl Drop for Output {
    /// The last handle of the host calls can go with any module or queue, inside any call.
    fn drop(&mut self) {
        if let Some(sink) = lock(&lock(&self.0)).take() {
            drop_after(Vec::new(), Box::new(sink));
        }
    }
}

/// Bypasses the locks of Rust's `stdout` and `stderr`, which a thread may hold while it waits for
/// the kernel.
fn write_to_process(stream: StandardStream, bytes: &[u8]) -> io::Result<()> {
    let descriptor = match stream {
        StandardStream::Output => 1,
        StandardStream::Error => 2,
    };
    // SAFETY: any code may write to these two, and they are not closed here.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }).write_all(bytes)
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
