//! The bytes of Python's own objects, as the ends of copies.

use std::slice;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use smallvec::smallvec;

use crate::dtype::{DataType, Shape, shape_of};

/// Contiguous bytes, which stay where they are while this lives.
pub(crate) struct HostMemory(PyUntypedBuffer);

impl HostMemory {
    /// An array with gaps, or of a type that the buffer protocol lacks, is copied.
    pub(crate) fn readable(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        match PyUntypedBuffer::get(object) {
            Ok(view) if view.is_c_contiguous() => Ok(Self(view)),
            _ => match object.getattr_opt(intern!(object.py(), "tobytes"))? {
                Some(method) => Ok(Self(PyUntypedBuffer::get(&method.call0()?)?)),
                None => {
                    let remedy = match object.hasattr(intern!(object.py(), "__float__"))? {
                        true => ": give the number a size, as numpy.int32(0) does",
                        false => "",
                    };
                    let kind = object.get_type().name()?;
                    Err(PyTypeError::new_err(format!(
                        "{kind} is neither an array nor bytes{remedy}"
                    )))
                }
            },
        }
    }

    pub(crate) fn writable(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        match PyUntypedBuffer::get(object)? {
            view if view.is_c_contiguous() && !view.readonly() => Ok(Self(view)),
            _ => Err(PyValueError::new_err("the destination is read-only or not contiguous")),
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match self.0.len_bytes() {
            0 => &[],
            // SAFETY: the exporter keeps so many contiguous bytes until the view is released.
            len => unsafe { slice::from_raw_parts(self.0.buf_ptr().cast(), len) },
        }
    }

    /// It must have been found [writable](Self::writable).
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        assert!(!self.0.readonly());
        match self.0.len_bytes() {
            0 => &mut [],
            // SAFETY: as above, and they may be written.
            len => unsafe { slice::from_raw_parts_mut(self.0.buf_ptr().cast(), len) },
        }
    }
}

/// The shape and the type of an array, or of anything with the buffer protocol.
pub(crate) fn layout_of(object: &Bound<'_, PyAny>) -> PyResult<(Shape, &'static DataType)> {
    let py = object.py();
    if let Some(dtype) = object.getattr_opt(intern!(py, "dtype"))? {
        return Ok((
            shape_of(&object.getattr(intern!(py, "shape"))?)?,
            DataType::of(Some(&dtype))?,
        ));
    }
    let view = PyUntypedBuffer::get(object)?;
    Ok(match DataType::of_format(view.format()) {
        Some(dtype) => (view.shape().into(), dtype),
        None => (smallvec![view.len_bytes()], DataType::byte()),
    })
}
