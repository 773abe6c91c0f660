//! Tracking other runtimes' work on a buffer.

use std::sync::Arc;

use super::Elements;
use crate::Result;
use crate::hsa::{Signal, process};
use crate::sync::{Access, Completion, WorkSet};

impl<T> Elements<T> {
    /// The address for another runtime's work, which reads the buffer until `done` falls to 0.
    /// Until then our writes wait, and a drop frees nothing.
    ///
    /// That work must itself follow our earlier writes, as after [`wait`](Self::wait).
    /// [`Completion::of_signal`] has the rules for `done`. A borrowed signal is read until
    /// [`wait_idle`](Self::wait_idle) has succeeded.
    pub fn lend(&self, done: Arc<Signal>) -> Result<*const T> {
        self.lend_for(Access::Read, done).map(<*mut T>::cast_const)
    }

    /// Like [`lend`](Self::lend), for work that may write. Our reads wait too, and see its writes.
    ///
    /// That work must follow all our earlier work on the buffer, as after
    /// [`wait_idle`](Self::wait_idle), and release its writes at system scope before `done` falls.
    pub fn lend_mut(&mut self, done: Arc<Signal>) -> Result<*mut T> {
        self.lend_for(Access::Write, done)
    }

    /// Says that something has written the elements through their address, and has finished. Later
    /// launches then see those writes.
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
