//! Work that is checked once and replayed many times.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hsa::Submit;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;

use crate::arguments::{Launch, Parameter, as_tuple, pattern_of, with_argument};
use crate::blocking::blocking;
use crate::buffer::{Buffer, Source};
use crate::code::Kernel;
use crate::error::OrRaise;

#[pyclass(frozen, module = "hsa_driver")]
pub(crate) struct Recording(Mutex<hsa::Recording>);

impl Recording {
    pub(crate) fn new(recording: hsa::Recording) -> Self {
        Self(Mutex::new(recording))
    }

    /// For a caller that has released the GIL.
    pub(crate) fn lock(&self) -> MutexGuard<'_, hsa::Recording> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_with_gil(&self, py: Python<'_>) -> MutexGuard<'_, hsa::Recording> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Recording {
    #[pyo3(signature = (kernel, groups, workgroup, arguments, group_memory = 0, *, step = None))]
    fn launch(
        &self,
        kernel: &Kernel,
        groups: &Bound<'_, PyAny>,
        workgroup: &Bound<'_, PyAny>,
        arguments: &Bound<'_, PyAny>,
        group_memory: u32,
        step: Option<usize>,
    ) -> PyResult<()> {
        let arguments = &as_tuple(arguments)?;
        let mut launch = Launch::new(kernel, [groups, workgroup], group_memory)?;
        launch.set_arguments(kernel, arguments)?;
        let mut recording = self.lock_with_gil(groups.py());
        match step {
            Some(step) => launch.submit(&mut recording.replace(step).or_raise()?, launch.options),
            None => launch.submit(&mut *recording, launch.options),
        }
        .or_raise()
    }

    fn copy(&self, destination: &Buffer, source: &Bound<'_, PyAny>) -> PyResult<()> {
        let from = Source::of(source)?;
        blocking(source.py(), || from.submit(&mut *self.lock(), &destination.bytes))
    }

    fn fill(&self, destination: &Buffer, pattern: &Bound<'_, PyAny>) -> PyResult<()> {
        let bytes = pattern_of(pattern, destination)?;
        blocking(pattern.py(), || self.lock().fill_pattern(&mut destination.bytes.write(), &bytes))
    }

    fn set_argument(&self, step: usize, index: usize, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let recording = self.lock_with_gil(value.py());
        let kernel = recording.kernel(step).or_raise()?.info();
        let parameter = kernel.explicit_arguments().nth(index).map(Parameter::of);
        let missing =
            || PyValueError::new_err(format!("{:?} has no argument {index}", kernel.name));
        let parameter = parameter.ok_or_else(missing)?;
        // Converting the value can run Python code, which may use this recording.
        drop(recording);
        let argument = parameter.convert(value.as_borrowed())?;
        let mut recording = self.lock_with_gil(value.py());
        with_argument!(&argument, |it| recording.set_argument(step, index, it)).or_raise()
    }

    fn why_aql(&self, py: Python<'_>, step: usize) -> PyResult<Option<String>> {
        blocking(py, || Ok(self.lock().why_aql(step)?.map(|reason| reason.to_string())))
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        self.lock_with_gil(py).len()
    }
}
