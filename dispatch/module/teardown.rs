//! What `Gpu::wait` must know of the destructors of a GPU's dropped modules.
//!
//! A destructor that fails while it runs fails its queue, which a wait for the GPU reports like any
//! other. But destructors often start inside that very wait, and can fail to start at all.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use crate::agents::{Agent, PerAgent};
use crate::dispatch::CodeObjectError;
use crate::hsa::lock;
use crate::{Error, Result};

static ALL: PerAgent<Teardown> = PerAgent::new();

#[derive(Debug)]
pub(crate) struct Teardown {
    _gpu: Agent,
    /// Whether destructors have been launched, or have failed to be, since the last wait.
    has_news: AtomicBool,
    /// The first failure to launch that no wait has reported.
    failure: Mutex<Option<Error>>,
}

impl Teardown {
    pub(crate) fn of(gpu: &Agent) -> Result<Arc<Self>> {
        let new = || Self { _gpu: gpu.clone(), has_news: false.into(), failure: Mutex::default() };
        ALL.get_or_make(gpu, || Ok(new()))
    }

    /// Records the outcome of launching one module's destructors.
    pub(super) fn record(&self, launched: Result<()>) {
        if let Err(error) = launched {
            lock(&self.failure).get_or_insert(error);
        }
        self.has_news.store(true, Ordering::Release);
    }

    /// Has `wait_for_gpu` wait for any destructors that were launched since the last call.
    pub(crate) fn finish(&self, wait_for_gpu: impl FnOnce() -> Result<()>) -> Result<()> {
        if !self.has_news.swap(false, Ordering::Acquire) {
            return Ok(());
        }
        let failure = lock(&self.failure).take();
        match failure {
            Some(error) => Err(CodeObjectError::Destructors { error: Box::new(error) }.into()),
            None => wait_for_gpu(),
        }
    }
}
