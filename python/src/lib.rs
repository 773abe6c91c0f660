//! The native part of the Python package. `hsa_driver/_native.pyi` has its documentation.

mod arguments;
mod blocking;
mod buffer;
mod callback;
mod code;
mod default_stream;
mod dlpack;
mod dtype;
mod error;
mod gpu;
mod host_memory;
mod recording;
mod stream;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::buffer::Buffer;
    #[pymodule_export]
    use crate::code::{Kernel, Module};
    #[pymodule_export]
    use crate::error::{Error, Fault};
    #[pymodule_export]
    use crate::gpu::{Gpu, best_gpu, find_gpu, gpus};
    #[pymodule_export]
    use crate::recording::Recording;
    #[pymodule_export]
    use crate::stream::{Event, Stream};

    #[pymodule_init]
    fn init(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        crate::callback::stop_at_exit(module.py())
    }
}
