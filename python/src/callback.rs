//! Python's functions as a stream's callbacks, which run on a thread of the library.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::error::exception;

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
        // Once the interpreter has shut down, the call is left out.
        Python::try_attach(|py| {
            let callback = callback.into_bound(py);
            let failure = outcome.err().map(|error| exception(error).into_value(py));
            if let Err(raised) = callback.call1((failure,)) {
                raised.write_unraisable(py, Some(&callback));
            }
        });
    })
}
