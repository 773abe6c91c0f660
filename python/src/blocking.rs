//! Calls that may wait. They release the GIL, and Ctrl-C ends them.

use std::cell::RefCell;
use std::time::Duration;

use hsa::Wait;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::OrRaise;

pub(crate) fn blocking<T: Send>(
    py: Python<'_>,
    call: impl FnOnce() -> hsa::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| {
        let raised = RefCell::new(None);
        let should_stop = || {
            let mut raised = raised.borrow_mut();
            if raised.is_none() {
                *raised = Python::try_attach(|py| py.check_signals().err()).flatten();
            }
            raised.is_some()
        };
        let outcome = Wait::interruptibly(&should_stop, call);
        raised.into_inner().map_or_else(|| outcome.or_raise(), Err)
    })
}

/// A wait for so many `seconds`, or with no limit.
pub(crate) fn wait_of(seconds: Option<f64>) -> PyResult<Wait> {
    match seconds {
        None => Ok(Wait::sleeping()),
        Some(seconds @ 0.0..) => {
            Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX).into())
        }
        Some(other) => Err(PyValueError::new_err(format!("a timeout cannot be {other} seconds"))),
    }
}
