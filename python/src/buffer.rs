//! Arrays in memory that a GPU reaches.

use std::ffi::c_int;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hsa::{Slice, SliceMut};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use pyo3::{ffi, intern};

use crate::blocking::{blocking, wait_of};
use crate::dlpack;
use crate::dtype::{DataType, Shape, shape_of};
use crate::host_memory::HostMemory;

/// What a buffer and its views share.
struct Storage {
    bytes: hsa::Buffer<u8>,
    /// How many objects can write the bytes with no word to the library.
    exports: AtomicUsize,
}

/// A range of a buffer's bytes.
#[derive(Clone)]
pub(crate) struct Bytes {
    storage: Arc<Storage>,
    range: Range<usize>,
}

impl Bytes {
    #[inline]
    pub(crate) fn read(&self) -> Slice<'_, u8> {
        self.storage.bytes.slice(self.range.clone()).expect("a view is within its buffer")
    }

    #[inline]
    pub(crate) fn write(&self) -> SliceMut<'_, u8> {
        // SAFETY: no reference to the bytes outlasts a call. Threads that race on the same bytes get
        // a mixture, as they do with numpy's arrays.
        let slice = unsafe { self.storage.bytes.slice_mut_unchecked(self.range.clone()) };
        slice.expect("a view is within its buffer")
    }

    #[inline]
    pub(crate) fn is_exported(&self) -> bool {
        self.storage.exports.load(Ordering::Relaxed) > 0
    }
}

/// Lets another library use some bytes in place, for as long as it lives.
pub(crate) struct Export {
    pub(crate) bytes: Bytes,
    /// In elements, as DLPack has them.
    pub(crate) strides: Vec<isize>,
    pub(crate) shape: Vec<isize>,
}

impl Drop for Export {
    fn drop(&mut self) {
        self.bytes.storage.exports.fetch_sub(1, Ordering::Relaxed);
        // The GPU's caches may hold bytes that the export's user has replaced.
        self.bytes.write().note_outside_write();
    }
}

/// The source of a copy.
pub(crate) enum Source {
    Buffer(Bytes),
    Host(HostMemory),
}

impl Source {
    pub(crate) fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(match object.cast::<Buffer>() {
            Ok(buffer) => Self::Buffer(buffer.get().bytes.clone()),
            Err(_) => Self::Host(HostMemory::readable(object)?),
        })
    }

    pub(crate) fn submit(&self, target: &mut impl hsa::Submit, to: &Bytes) -> hsa::Result<()> {
        match self {
            // SAFETY: the closure submits the copy.
            Self::Buffer(from) => unsafe {
                to.write().move_with(&from.read(), |to, from| target.copy(to, from))
            },
            Self::Host(from) => target.copy(&mut to.write(), from.bytes()),
        }
    }
}

#[pyclass(frozen, module = "hsa_driver")]
pub(crate) struct Buffer {
    pub(crate) bytes: Bytes,
    shape: Shape,
    pub(crate) dtype: &'static DataType,
}

impl Buffer {
    /// `shape` and `dtype` take all of `bytes`. If those `are_shared`, another library has them too.
    pub(crate) fn new(
        bytes: hsa::Buffer<u8>,
        shape: Shape,
        dtype: &'static DataType,
        are_shared: bool,
    ) -> Self {
        let (range, exports) = (0..bytes.len(), usize::from(are_shared).into());
        Self { bytes: Bytes { storage: Arc::new(Storage { bytes, exports }), range }, shape, dtype }
    }

    /// Waits for all work on the buffer.
    pub(crate) fn export(&self, py: Python<'_>) -> PyResult<Export> {
        blocking(py, || self.bytes.read().wait_idle(None))?;
        let shape = Vec::from_iter(self.shape.iter().map(|&extent| extent as isize));
        let strides = (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect();
        self.bytes.storage.exports.fetch_add(1, Ordering::Relaxed);
        Ok(Export { bytes: self.bytes.clone(), strides, shape })
    }
}

#[pymethods]
impl Buffer {
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, self.shape.as_slice())
    }

    #[getter]
    fn dtype(&self, py: Python<'_>) -> PyResult<&Py<PyAny>> {
        self.dtype.object(py)
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.bytes.range.len()
    }

    #[getter]
    fn is_host_visible(&self) -> bool {
        self.bytes.read().is_host_visible()
    }

    pub(crate) fn data_ptr(&self) -> usize {
        self.bytes.read().as_ptr().expose_provenance()
    }

    fn ptr_range(&self) -> usize {
        self.bytes.storage.bytes.len()
    }

    #[pyo3(signature = (offset, shape, dtype = None))]
    fn view(
        &self,
        offset: usize,
        shape: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let dtype = if dtype.is_some() { DataType::of(dtype)? } else { self.dtype };
        let (shape, len) = (shape_of(shape)?, self.nbytes());
        let size = dtype.size_of(&shape)?;
        if offset > len || size > len - offset {
            let message =
                format!("{size} bytes at offset {offset} are not within the buffer's {len}");
            return Err(PyValueError::new_err(message));
        }
        let start = self.bytes.range.start + offset;
        let bytes = Bytes { storage: self.bytes.storage.clone(), range: start..start + size };
        Ok(Self { bytes, shape, dtype })
    }

    fn copy_to(&self, destination: &Bound<'_, PyAny>) -> PyResult<()> {
        let mut to = HostMemory::writable(destination)?;
        blocking(destination.py(), || self.bytes.read().copy_to(to.bytes_mut()))
    }

    fn tobytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        PyBytes::new_with(py, self.nbytes(), |to| blocking(py, || self.bytes.read().copy_to(to)))
    }

    /// numpy asks for it if the buffer protocol fails, and would otherwise wrap the `Buffer` itself.
    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        &self,
        py: Python<'py>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(false) {
            return Err(PyValueError::new_err(
                "numpy cannot share this buffer, so it must copy it",
            ));
        }
        let array = self.numpy(py)?;
        dtype.map_or(Ok(array.clone()), |dtype| array.call_method1(intern!(py, "astype"), (dtype,)))
    }

    fn numpy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let empty = py.import(intern!(py, "numpy"))?.getattr(intern!(py, "empty"))?;
        let array = empty.call1((self.shape(py)?, self.dtype.name))?;
        // The buffer protocol lacks some of the types.
        let flat = array.call_method1(intern!(py, "reshape"), (-1,))?;
        self.copy_to(&flat.call_method1(intern!(py, "view"), (intern!(py, "uint8"),))?)?;
        Ok(array)
    }

    fn copy_(&self, source: &Bound<'_, PyAny>) -> PyResult<()> {
        let from = Source::of(source)?;
        blocking(source.py(), || match &from {
            // SAFETY: the closure submits the copy.
            Source::Buffer(from) => unsafe {
                self.bytes
                    .write()
                    .move_with(&from.read(), |to, from| to.copy_from_async(from).map(drop))
            },
            Source::Host(from) => self.bytes.write().copy_from_async(from.bytes()).map(drop),
        })
    }

    fn zero_(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, || self.bytes.write().fill_async(0).map(drop))
    }

    #[pyo3(name = "clone")]
    fn duplicate(&self, py: Python<'_>) -> PyResult<Self> {
        let from = self.bytes.read();
        let bytes = blocking(py, || from.allocator().copy_of(&from))?;
        Ok(Self::new(bytes, self.shape.clone(), self.dtype, false))
    }

    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let wait = wait_of(timeout)?;
        blocking(py, || self.bytes.read().wait_idle(wait))
    }

    fn hand_over(&self, py: Python<'_>) -> PyResult<()> {
        blocking(py, || self.bytes.write().hand_over())
    }

    fn __len__(&self) -> PyResult<usize> {
        let no_axis = || PyTypeError::new_err("a buffer of shape () has no len()");
        self.shape.first().copied().ok_or_else(no_axis)
    }

    /// Python would otherwise go by `__len__`, and `if buffer:` would take an empty one for `None`.
    fn __bool__(&self) -> bool {
        true
    }

    fn __repr__(&self) -> String {
        let gpu = self.bytes.read().allocator().agent().to_string();
        format!("Buffer({:?} of {} for {gpu})", self.shape, self.dtype.name)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<'py, PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // The export waits on the host, which serves every stream of the consumer's.
        let _ = stream;
        let duplicate = (copy == Some(true)).then(|| self.duplicate(py)).transpose()?;
        let is_versioned = max_version.is_some_and(|(major, _)| major >= 1);
        dlpack::export(py, duplicate.as_ref().unwrap_or(self), dl_device, is_versioned)
    }

    fn __dlpack_device__(&self) -> PyResult<(i32, i32)> {
        dlpack::device_of(&self.bytes.read())
    }

    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let buffer = this.get();
        let Some(start) = buffer.bytes.read().as_host_ptr() else {
            return Err(PyBufferError::new_err(
                "the CPU cannot use this buffer in place: call numpy(), or allocate with memory=\"host\"",
            ));
        };
        let wants = |flag| flags & flag == flag;
        if wants(ffi::PyBUF_F_CONTIGUOUS) && buffer.shape.len() > 1 {
            return Err(PyBufferError::new_err("a buffer is in C's order, and not Fortran's"));
        }
        let mut export = Box::new(buffer.export(this.py())?);
        export.strides.iter_mut().for_each(|stride| *stride *= buffer.dtype.size as isize);
        let if_wanted = |flag, list: &mut Vec<isize>| {
            if wants(flag) { list.as_mut_ptr() } else { ptr::null_mut() }
        };
        let format = wants(ffi::PyBUF_FORMAT).then_some(buffer.dtype.format.as_ptr());
        // SAFETY: Python passes a view to fill, and the export that it points into lives until
        // `__releasebuffer__`.
        unsafe {
            view.write(ffi::Py_buffer {
                buf: start.cast(),
                len: buffer.nbytes() as isize,
                itemsize: buffer.dtype.size as isize,
                readonly: 0,
                ndim: if wants(ffi::PyBUF_ND) { buffer.shape.len() as c_int } else { 1 },
                format: format.unwrap_or_default().cast_mut(),
                shape: if_wanted(ffi::PyBUF_ND, &mut export.shape),
                strides: if_wanted(ffi::PyBUF_STRIDES, &mut export.strides),
                suboffsets: ptr::null_mut(),
                internal: Box::into_raw(export).cast(),
                obj: this.into_ptr(),
            });
        }
        Ok(())
    }

    unsafe fn __releasebuffer__(&self, view: *mut ffi::Py_buffer) {
        // SAFETY: `__getbuffer__` stored the box, and Python releases a view once.
        drop(unsafe { Box::from_raw((*view).internal.cast::<Export>()) });
    }
}
