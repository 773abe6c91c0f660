//! Tracking other runtimes' work on a buffer.

use std::sync::Arc;

use super::Elements;
use crate::Result;
use crate::hsa::{Signal, process};
use crate::sync::{Access, Completion, WorkSet};

impl<T> Elements<T> {
    /// Lends the buffer to another runtime's work that reads it, and returns the device pointer.
    /// Until `done` reaches 0, this library's writes to the buffer wait, and a drop frees nothing.
    ///
    /// The caller must order that work after this library's earlier writes, as by calling
    /// [`wait`](Self::wait) first. [`Completion::of_signal`] has the rules for `done`. A borrowed
    /// signal must live until [`wait_idle`](Self::wait_idle) has succeeded.
    pub fn lend(&self, done: Arc<Signal>) -> Result<*const T> {
        self.lend_for(Access::Read, done).map(<*mut T>::cast_const)
    }

    /// Like [`lend`](Self::lend), for work that may write. This library's reads also wait for
    /// `done`, and then see the writes.
    ///
    /// The caller must order that work after all of this library's earlier work on the buffer, as
    /// by calling [`wait_idle`](Self::wait_idle) first. The work must release its writes at system
    /// scope before `done` reaches 0.
    pub fn lend_mut(&mut self, done: Arc<Signal>) -> Result<*mut T> {
        self.lend_for(Access::Write, done)
    }

    /// Tells the library that other code has finished writing the elements through a raw pointer.
    /// Later launches then see those writes.
    pub fn note_outside_write(&mut self) {
        if !process::leaks_on_drop() {
            self.block().usage.note_host_write();
        }
    }

    fn lend_for(&self, access: Access, done: Arc<Signal>) -> Result<*mut T> {
        process::check()?;
        self.block().usage.record_job(&Completion::of_signal(done), access, &WorkSet::default());
        Ok(self.as_ptr())
    }
}
