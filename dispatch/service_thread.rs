//! A thread that ends with its owner.

use std::convert::Infallible;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::sync::{Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::hsa::{lock, pin_own_module, process};
use crate::{Error, Result};

/// How long anyone waits for a service thread. The thread of a failed queue can still be in a
/// user's sink or function, which may never return.
pub(crate) const SERVICE_TIMEOUT: Duration = Duration::from_secs(1);

/// Joins the thread on drop. The owner first tells the thread to end. The thread owns what it uses.
pub(crate) struct ServiceThread {
    handle: Option<JoinHandle<()>>,
    ended: Mutex<Receiver<Infallible>>,
}

impl ServiceThread {
    pub(crate) fn spawn(name: &str, serve: impl FnOnce() + Send + 'static) -> Result<Self> {
        pin_own_module();
        let (running, ended) = mpsc::channel();
        let handle = thread::Builder::new().name(name.into()).spawn(move || {
            serve();
            drop(running);
        });
        let handle = handle.map_err(|error| Error::Thread { error })?;
        Ok(Self { handle: Some(handle), ended: Mutex::new(ended) })
    }
}

impl Drop for ServiceThread {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            // In a child of `fork`, the handle may stand for another thread by now.
            return std::mem::forget(self.handle.take());
        }
        // Any allocation can release dropped queues, so the service thread itself may get here.
        if let Some(handle) = self.handle.take()
            && handle.thread().id() != thread::current().id()
            && lock(&self.ended).recv_timeout(SERVICE_TIMEOUT)
                == Err(RecvTimeoutError::Disconnected)
        {
            let _ = handle.join();
        }
    }
}
