//! Python's functions as a stream's callbacks, which run on a thread of the library.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::error::exception;

static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Held while a callback runs. It is never awaited with the GIL.
static RUNNING: Mutex<()> = Mutex::new(());

/// Python's shutdown unwinds any thread that asks for the GIL, which would abort the process. So
/// an exit first waits for the callback that is running, and leaves out the rest.
pub(crate) fn stop_at_exit(py: Python<'_>) -> PyResult<()> {
    py.import("atexit")?.call_method1("register", (wrap_pyfunction!(stop_callbacks, py)?,))?;
    Ok(())
}

#[pyfunction]
fn stop_callbacks(py: Python<'_>) {
    IS_EXITING.store(true, Ordering::Relaxed);
    // A child of `fork` may have the lock, but not the thread that would release it.
    if hsa::Runtime::check_process().is_ok() {
        py.detach(|| drop(RUNNING.lock()));
    }
}

/// Calls `callback` with the exception of the work before it, or with `None`.
pub(crate) fn closure(
    callback: &Bound<'_, PyAny>,
) -> PyResult<impl FnOnce(hsa::Result<()>) + Send + 'static + use<>> {
    if !callback.is_callable() {
        let kind = callback.get_type().name()?;
        return Err(PyTypeError::new_err(format!("{kind} is not callable")));
    }
    let callback = callback.clone().unbind();
    Ok(move |outcome: hsa::Result<()>| {
        let _running = RUNNING.lock();
        if IS_EXITING.load(Ordering::Relaxed) {
            return;
        }
        Python::try_attach(|py| {
            let callback = callback.into_bound(py);
            let failure = outcome.err().map(|error| exception(error).into_value(py));
            if let Err(raised) = callback.call1((failure,)) {
                raised.write_unraisable(py, Some(&callback));
            }
        });
    })
}
