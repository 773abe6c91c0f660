//! Finding GPUs, and making things on one.

use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::sync::OnceLock;

use hsa::sharing::IpcHandle;
use hsa::{Allocator, GpuChoice, Placement, ReplayForm, Runtime, Segment};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyString};
use smallvec::smallvec;

use crate::blocking::{blocking, wait_of};
use crate::buffer::Buffer;
use crate::code::Module;
use crate::dtype::{DataType, shape_of};
use crate::error::OrRaise;
use crate::host_memory::{HostMemory, layout_of};
use crate::recording::Recording;
use crate::stream::Stream;
use crate::{default_stream, dlpack};

type NamedPlacement = (&'static str, fn() -> Placement);

const PLACEMENTS: [NamedPlacement; 4] = [
    ("device", Placement::device),
    ("shared", Placement::shared),
    ("coherent", Placement::coherent),
    ("host", Placement::host),
];

#[pyclass(frozen, module = "hsa_driver")]
pub(crate) struct Gpu {
    gpu: hsa::Gpu,
    #[pyo3(get)]
    index: usize,
    /// One for each of [`PLACEMENTS`].
    allocators: [OnceLock<Allocator>; 4],
    default_stream: PyOnceLock<Py<Stream>>,
}

/// Each GPU has one object, so that all of a program shares its cache and its default stream.
fn all(py: Python<'_>) -> PyResult<&'static [Py<Gpu>]> {
    static ALL: PyOnceLock<Vec<Py<Gpu>>> = PyOnceLock::new();
    let open = || {
        let gpus = blocking(py, || Runtime::open()?.gpus())?.into_iter().enumerate();
        let new = |(index, gpu)| Gpu {
            gpu,
            index,
            allocators: Default::default(),
            default_stream: PyOnceLock::new(),
        };
        gpus.map(|gpu| Py::new(py, new(gpu))).collect::<PyResult<_>>()
    };
    Ok(ALL.get_or_try_init(py, open)?)
}

fn chosen(py: Python<'_>, choice: GpuChoice) -> PyResult<Py<Gpu>> {
    let (all, found) = (all(py)?, Runtime::open().and_then(|it| it.gpu(choice)).or_raise()?);
    let same = all.iter().find(|known| known.get().gpu.agent() == found.agent());
    Ok(same.expect("the runtime lists the same GPUs each time").clone_ref(py))
}

#[pyfunction]
pub(crate) fn gpus(py: Python<'_>) -> PyResult<Vec<Py<Gpu>>> {
    Ok(all(py)?.iter().map(|gpu| gpu.clone_ref(py)).collect())
}

#[pyfunction]
pub(crate) fn best_gpu(py: Python<'_>) -> PyResult<Py<Gpu>> {
    chosen(py, GpuChoice::Best)
}

#[pyfunction]
pub(crate) fn find_gpu(choice: &Bound<'_, PyAny>) -> PyResult<Py<Gpu>> {
    let parsed = choice.str()?.to_str()?.parse::<GpuChoice>();
    chosen(choice.py(), parsed.map_err(|error| PyValueError::new_err(error.to_string()))?)
}

fn any_bytes(uninit: hsa::Buffer<MaybeUninit<u8>>) -> hsa::Buffer<u8> {
    // SAFETY: ROCr's memory always holds some bytes, and Python may see any.
    unsafe { uninit.assume_init() }
}

impl Gpu {
    fn allocator(&self, memory: &str) -> PyResult<&Allocator> {
        let Some(index) = PLACEMENTS.iter().position(|(name, _)| *name == memory) else {
            let names = PLACEMENTS.map(|(name, _)| name).join(", ");
            return Err(PyValueError::new_err(format!("the memory {memory:?} is none of {names}")));
        };
        let known = &self.allocators[index];
        match known.get() {
            Some(allocator) => Ok(allocator),
            None => self
                .gpu
                .memory(PLACEMENTS[index].1())
                .map(|new| known.get_or_init(|| new))
                .or_raise(),
        }
    }

    fn allocate(
        &self,
        (shape, dtype): (&Bound<'_, PyAny>, Option<&Bound<'_, PyAny>>),
        memory: &str,
        make: fn(&Allocator, usize) -> hsa::Result<hsa::Buffer<u8>>,
    ) -> PyResult<Buffer> {
        let (py, shape, dtype) = (shape.py(), shape_of(shape)?, DataType::of(dtype)?);
        let (size, allocator) = (dtype.size_of(&shape)?, self.allocator(memory)?);
        Ok(Buffer::new(blocking(py, || make(allocator, size))?, shape, dtype, false))
    }
}

#[pymethods]
impl Gpu {
    #[getter]
    fn name(&self) -> PyResult<String> {
        self.gpu.product_name().or_raise()
    }

    #[getter]
    fn processor(&self) -> PyResult<String> {
        self.gpu.name().or_raise()
    }

    #[getter]
    fn compute_units(&self) -> PyResult<u32> {
        self.gpu.compute_units().or_raise()
    }

    #[getter]
    fn wavefront_size(&self) -> PyResult<u32> {
        self.gpu.wavefront_size().or_raise()
    }

    #[getter]
    fn group_memory(&self) -> PyResult<usize> {
        let pools = self.gpu.pools().or_raise()?;
        let group = pools.iter().find(|pool| pool.segment() == Segment::GROUP);
        group.map_or(Ok(0), |pool| pool.size().or_raise())
    }

    #[getter]
    fn total_memory(&self) -> PyResult<usize> {
        self.gpu.allocator().pool().size().or_raise()
    }

    #[getter]
    fn free_memory(&self) -> PyResult<u64> {
        self.gpu.free_memory().or_raise()
    }

    #[getter]
    fn default_stream(&self, py: Python<'_>) -> PyResult<Py<Stream>> {
        let make = || {
            Py::new(py, self.stream(py, false)?)
                .inspect(|new| default_stream::register(new.clone_ref(py)))
        };
        Ok(self.default_stream.get_or_try_init(py, make)?.clone_ref(py))
    }

    #[pyo3(signature = (shape, dtype = None, *, memory = "device"))]
    fn empty(
        &self,
        shape: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
        memory: &str,
    ) -> PyResult<Buffer> {
        self.allocate((shape, dtype), memory, |allocator, size| {
            allocator.uninit(size).map(any_bytes)
        })
    }

    #[pyo3(signature = (shape, dtype = None, *, memory = "device"))]
    fn zeros(
        &self,
        shape: &Bound<'_, PyAny>,
        dtype: Option<&Bound<'_, PyAny>>,
        memory: &str,
    ) -> PyResult<Buffer> {
        self.allocate((shape, dtype), memory, Allocator::zeros)
    }

    #[pyo3(signature = (array, *, memory = "device"))]
    fn upload(&self, array: &Bound<'_, PyAny>, memory: &str) -> PyResult<Buffer> {
        let (source, (shape, dtype)) = (HostMemory::readable(array)?, layout_of(array)?);
        if dtype.size_of(&shape)? != source.bytes().len() {
            return Err(PyValueError::new_err(
                "the array's bytes do not match its shape and dtype",
            ));
        }
        let allocator = self.allocator(memory)?;
        Ok(Buffer::new(
            blocking(array.py(), || allocator.upload(source.bytes()))?,
            shape,
            dtype,
            false,
        ))
    }

    #[pyo3(name = "from_dlpack")]
    fn import(&self, array: &Bound<'_, PyAny>) -> PyResult<Buffer> {
        dlpack::import(&self.gpu, array)
    }

    /// An export may move a buffer, which its views and other threads could not follow. So only a
    /// new buffer is exported.
    #[pyo3(signature = (shape, dtype = None))]
    fn empty_for_ipc<'py>(
        &self,
        shape: &Bound<'py, PyAny>,
        dtype: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Buffer, Bound<'py, PyBytes>)> {
        let (py, shape, dtype) = (shape.py(), shape_of(shape)?, DataType::of(dtype)?);
        let size = dtype.size_of(&shape)?;
        let (bytes, handle) = blocking(py, || {
            let mut bytes = any_bytes(self.gpu.allocator().uninit_for_export(size)?);
            // SAFETY: the package's users take turns, as its documentation says.
            unsafe { bytes.export_ipc() }.map(|handle| (bytes, handle))
        })?;
        Ok((Buffer::new(bytes, shape, dtype, false), PyBytes::new(py, &handle.to_bytes())))
    }

    #[pyo3(name = "from_ipc")]
    fn import_ipc(&self, py: Python<'_>, handle: &[u8]) -> PyResult<Buffer> {
        let handle = IpcHandle::from_bytes(handle).or_raise()?;
        // SAFETY: the package's users take turns and keep the export, as its documentation says.
        let bytes = blocking(py, || unsafe { self.gpu.allocator().import_ipc(&handle) })?;
        Ok(Buffer::new(bytes, smallvec![handle.size()], DataType::byte(), false))
    }

    fn load(&self, code: &Bound<'_, PyAny>) -> PyResult<Module> {
        if code.is_instance_of::<PyString>() || code.hasattr(intern!(code.py(), "__fspath__"))? {
            let path: PathBuf = code.extract()?;
            // SAFETY: the package's users vouch for the file, as its documentation says.
            return blocking(code.py(), || unsafe { self.gpu.load_file(path) }).map(Module);
        }
        let bytes = HostMemory::readable(code)?;
        // SAFETY: the package's users vouch for their code, as its documentation says.
        blocking(code.py(), || unsafe { self.gpu.load(bytes.bytes()) }).map(Module)
    }

    #[pyo3(signature = (*, dataflow = false))]
    fn stream(&self, py: Python<'_>, dataflow: bool) -> PyResult<Stream> {
        let mut stream = blocking(py, || self.gpu.stream())?;
        // SAFETY: the package's users make the promise, as its documentation says.
        unsafe { stream.set_dataflow(dataflow) };
        Ok(Stream::new(stream, &self.gpu))
    }

    #[pyo3(signature = (*, dataflow = false, pm4 = None))]
    fn recording(&self, dataflow: bool, pm4: Option<bool>) -> PyResult<Recording> {
        let mut recording = self.gpu.recording().or_raise()?;
        // SAFETY: as above.
        unsafe { recording.set_dataflow(dataflow) };
        if let Some(is_pm4) = pm4 {
            recording.set_form(if is_pm4 { ReplayForm::Pm4 } else { ReplayForm::Aql });
        }
        Ok(Recording::new(recording))
    }

    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<()> {
        let wait = wait_of(timeout)?;
        blocking(py, || self.gpu.wait(wait))
    }

    fn trim(&self, py: Python<'_>) {
        py.detach(|| self.gpu.memory_cache().trim());
    }

    fn __repr__(&self) -> String {
        format!("Gpu({})", self.gpu)
    }
}
