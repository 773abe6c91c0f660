//! The library's errors as exceptions.

use std::io;

use hsa::error::{CodeObjectError, SharingError};
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTimeoutError, PyValueError};
use pyo3::{PyErr, PyResult, create_exception};

use crate::default_stream;

create_exception!(hsa_driver, Error, PyRuntimeError);
create_exception!(hsa_driver, Fault, Error);

pub(crate) fn exception(error: hsa::Error) -> PyErr {
    use hsa::Error::*;
    let message = error.to_string();
    match error {
        CodeObject(CodeObjectError::Read { error, .. }) => {
            io::Error::new(error.kind(), message).into()
        }
        Failed { .. } | Overrun { .. } => Fault::new_err(message),
        OutOfMemory { .. } | HostMemory { .. } => PyMemoryError::new_err(message),
        Timeout { .. } => PyTimeoutError::new_err(message),
        Buffer(_)
        | Choice(_)
        | CodeObject(_)
        | Launch { .. }
        | NoStep { .. }
        | Sharing(SharingError::BadHandle { .. })
        | SizeOverflow { .. } => PyValueError::new_err(message),
        _ => Error::new_err(message),
    }
}

/// The exception for an error that ends a call, and so tells the program of any fault.
fn raised(error: hsa::Error) -> PyErr {
    error.fault().into_iter().for_each(default_stream::renew_after);
    exception(error)
}

pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for hsa::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(raised)
    }
}
