//! Keeps the GPUs' default streams usable after a fault.
//!
//! A stream that has failed stays failed, and its owner makes a new one. Nobody owns a default
//! stream, so it starts afresh by itself, but only once the program has been told of the fault.

use std::sync::{Mutex, PoisonError};

use hsa::Fault;
use pyo3::prelude::*;

use crate::stream::Stream;

static ALL: Mutex<Vec<Py<Stream>>> = Mutex::new(Vec::new());

pub(crate) fn register(stream: Py<Stream>) {
    ALL.lock().unwrap_or_else(PoisonError::into_inner).push(stream);
}

/// Renews the default streams that have failed with `fault`, which is about to be raised.
pub(crate) fn renew_after(fault: &Fault) {
    let all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
    all.iter().for_each(|stream| stream.get().renew_after(fault));
}
