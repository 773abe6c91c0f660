//! Modules and their kernels.

use pyo3::prelude::*;

use crate::arguments::Parameter;
use crate::blocking::blocking;

#[pyclass(frozen, module = "hsa_driver")]
pub(crate) struct Module(pub(crate) hsa::Module);

#[pymethods]
impl Module {
    fn kernel(&self, py: Python<'_>, name: &str) -> PyResult<Kernel> {
        let kernel = blocking(py, || self.0.kernel(name))?;
        let parameters = kernel.info().explicit_arguments().map(Parameter::of).collect();
        Ok(Kernel { kernel, parameters })
    }

    #[getter]
    fn kernel_names(&self) -> Vec<&str> {
        self.0.code().iter().flat_map(hsa::CodeObject::kernel_names).collect()
    }
}

#[pyclass(frozen, module = "hsa_driver")]
pub(crate) struct Kernel {
    pub(crate) kernel: hsa::Kernel,
    pub(crate) parameters: Box<[Parameter]>,
}

#[pymethods]
impl Kernel {
    #[getter]
    pub(crate) fn name(&self) -> &str {
        &self.kernel.info().name
    }

    #[getter]
    fn vector_registers(&self) -> u32 {
        self.kernel.info().vector_registers
    }

    #[getter]
    fn private_memory(&self) -> u32 {
        self.kernel.info().private_segment_size
    }

    #[getter]
    fn max_workgroup_size(&self) -> u32 {
        self.kernel.info().max_workgroup_size
    }

    fn __repr__(&self) -> String {
        format!("Kernel({:?})", self.name())
    }
}
