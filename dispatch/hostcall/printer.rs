//! Takes a queue's messages to the sink, or in batches to the process's standard output.

use super::caller::ServiceContext;
use crate::dispatch::{Printed, PrintfError, StandardStream};

/// A pipe keeps a write of this size whole, so other writers cannot split a message.
const BATCH_BYTES: usize = 4096;

/// A system call costs more than a message's formatting, so messages share one. The owner must
/// [flush](Self::flush) before it lets the kernel go on, or its launch finish.
pub(super) struct Printer<'a> {
    context: &'a ServiceContext,
    /// Whole messages for the process's standard output.
    batch: Vec<u8>,
}

impl<'a> Printer<'a> {
    pub(super) fn new(context: &'a ServiceContext) -> Self {
        Self { context, batch: Vec::new() }
    }

    pub(super) fn print(&mut self, message: Result<Printed, PrintfError>) {
        let context = self.context;
        let printed = match message {
            Ok(printed) => printed,
            Err(problem) => return context.report(problem.into()),
        };
        // A failed `assert` traps next, and the trap's report quotes this text.
        if printed.stream == StandardStream::Error {
            context.caller.failure.note(&String::from_utf8_lossy(&printed.bytes));
        }
        let output = &context.calls.0.output;
        let written = match output.sink() {
            None if printed.stream == StandardStream::Output => return self.add(&printed.bytes),
            None => {
                self.flush();
                output.write_to_process(printed.stream, &printed.bytes)
            }
            Some(sink) => sink.write(&printed),
        };
        written.unwrap_or_else(|problem| context.report(problem));
    }

    fn add(&mut self, message: &[u8]) {
        if self.batch.len() + message.len() > BATCH_BYTES {
            self.flush();
        }
        self.batch.extend_from_slice(message);
    }

    pub(super) fn flush(&mut self) {
        if self.batch.is_empty() {
            return;
        }
        let output = &self.context.calls.0.output;
        let written = output.write_to_process(StandardStream::Output, &self.batch);
        written.unwrap_or_else(|problem| self.context.report(problem));
        self.batch.clear();
    }
}
