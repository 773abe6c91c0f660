//! Turns Python's values into a kernel's arguments, by what its metadata says of each.

use hsa::aql::Scope;
use hsa::error::LaunchError;
use hsa::{
    ArgumentForm, ArgumentInfo, ArgumentWriter, Arguments, Extent, Grid, LaunchOptions, Submit,
};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};
use smallvec::SmallVec;

use crate::buffer::{Buffer, Bytes};
use crate::code::Kernel;
use crate::host_memory::HostMemory;

#[derive(Clone, Copy)]
pub(crate) enum Parameter {
    Pointer {
        is_read_only: bool,
    },
    GroupMemory,
    /// Only some compilers say that a value `is_float`.
    Value {
        size: usize,
        is_float: bool,
    },
}

pub(crate) enum Argument {
    Reads(Bytes),
    Writes(Bytes),
    Address(u64),
    GroupMemory(u32),
    /// The first so many of these bytes.
    Number([u8; 8], usize),
    Other(Box<[u8]>),
}

/// Evaluates `$use` with `$name` bound to the library's form of an [`Argument`].
macro_rules! with_argument {
    ($argument:expr, |$name:ident| $use:expr) => {{
        use $crate::arguments::Argument::*;
        match $argument {
            Reads(bytes) => {
                let $name = bytes.read();
                $use
            }
            Writes(bytes) => {
                let $name = bytes.write();
                $use
            }
            Address(address) => {
                let $name = hsa::Address(*address);
                $use
            }
            GroupMemory(bytes) => {
                let $name = hsa::GroupMemory(*bytes);
                $use
            }
            Number(bytes, size) => {
                let $name = hsa::ValueBytes(&bytes[..*size]);
                $use
            }
            Other(bytes) => {
                let $name = hsa::ValueBytes(bytes);
                $use
            }
        }
    }};
}
pub(crate) use with_argument;

impl Parameter {
    pub(crate) fn of(info: &ArgumentInfo) -> Self {
        match (&*info.kind, info.size) {
            ("global_buffer", 8) => {
                Self::Pointer { is_read_only: info.access.as_deref() == Some("read_only") }
            }
            ("dynamic_shared_pointer", 4) => Self::GroupMemory,
            (_, size) => Self::Value {
                size: size as usize,
                is_float: matches!(info.type_name.as_deref(), Some("float" | "double")),
            },
        }
    }

    #[inline]
    pub(crate) fn convert(self, value: &Bound<'_, PyAny>) -> PyResult<Argument> {
        match self {
            Self::Pointer { is_read_only } => {
                let tracked = if is_read_only { Argument::Reads } else { Argument::Writes };
                match value.cast_exact::<Buffer>() {
                    Ok(buffer) => Ok(tracked(buffer.get().bytes.clone())),
                    Err(_) => address_of(value).map(Argument::Address),
                }
            }
            Self::GroupMemory => Ok(Argument::GroupMemory(value.extract()?)),
            Self::Value { size, is_float } => {
                let is_integer = value.is_instance_of::<PyInt>();
                match size {
                    ..=8 if is_integer && !is_float => integer(value, size),
                    4 if is_integer || value.is_instance_of::<PyFloat>() => Ok(Argument::Number(
                        u64::from(value.extract::<f32>()?.to_bits()).to_le_bytes(),
                        4,
                    )),
                    8 if is_integer || value.is_instance_of::<PyFloat>() => {
                        Ok(Argument::Number(value.extract::<f64>()?.to_le_bytes(), 8))
                    }
                    _ => Ok(Argument::Other(HostMemory::readable(value)?.bytes().into())),
                }
            }
        }
    }
}

#[inline]
fn integer(value: &Bound<'_, PyAny>, size: usize) -> PyResult<Argument> {
    let number = value
        .extract::<i64>()
        .map(i128::from)
        .or_else(|_| value.extract::<u64>().map(i128::from))?;
    let range = 1i128 << (8 * size);
    if !(-range / 2..range).contains(&number) {
        return Err(PyOverflowError::new_err(format!("{number} does not fit {size} bytes")));
    }
    Ok(Argument::Number((number as u64).to_le_bytes(), size))
}

fn address_of(value: &Bound<'_, PyAny>) -> PyResult<u64> {
    if value.is_none() {
        return Ok(0);
    }
    if value.is_instance_of::<PyInt>() {
        return value.extract();
    }
    let py = value.py();
    let Some(method) = value.getattr_opt(intern!(py, "data_ptr"))? else {
        let kind = value.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "a pointer cannot be a {kind}: upload it to a Buffer"
        )));
    };
    method.call0()?.extract()
}

impl Kernel {
    #[inline]
    fn convert(&self, index: usize, value: &Bound<'_, PyAny>) -> PyResult<Argument> {
        let Some(parameter) = self.parameters.get(index) else {
            return Err(self.wrong_count(index + 1));
        };
        parameter.convert(value).map_err(|error| {
            let (py, name) = (value.py(), self.name());
            let message = format!("argument {index} of {name:?}: {}", error.value(py));
            PyErr::from_type(error.get_type(py), message)
        })
    }

    #[cold]
    fn wrong_count(&self, given: usize) -> PyErr {
        let (name, count) = (self.name(), self.parameters.len());
        PyTypeError::new_err(format!("{name:?} takes {count} arguments, and was given {given}"))
    }
}

/// A launch that no longer needs the GIL.
pub(crate) struct Launch<'a> {
    pub(crate) kernel: &'a hsa::Kernel,
    pub(crate) grid: Grid,
    pub(crate) options: LaunchOptions,
    arguments: SmallVec<[Argument; 12]>,
}

impl<'a> Launch<'a> {
    #[inline(always)]
    pub(crate) fn new(
        kernel: &'a Kernel,
        [groups, workgroup]: [&Bound<'_, PyAny>; 2],
        group_memory: u32,
    ) -> PyResult<Self> {
        let grid = Grid::groups(extent(groups)?, extent(workgroup)?).group_memory(group_memory);
        Ok(Self {
            kernel: &kernel.kernel,
            grid,
            options: LaunchOptions::new(),
            arguments: SmallVec::new(),
        })
    }

    #[inline(always)]
    pub(crate) fn set_arguments(
        &mut self,
        kernel: &Kernel,
        values: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let values = as_tuple(values)?;
        if values.len() != kernel.parameters.len() {
            return Err(kernel.wrong_count(values.len()));
        }
        for (index, value) in values.iter_borrowed().enumerate() {
            let argument = kernel.convert(index, &value)?;
            if matches!(&argument, Argument::Reads(it) | Argument::Writes(it) if it.is_exported()) {
                self.options = self.options.acquire(Scope::System);
            }
            self.arguments.push(argument);
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn submit(
        &self,
        target: &mut impl Submit,
        options: LaunchOptions,
    ) -> hsa::Result<()> {
        // SAFETY: the package's users vouch for their kernels, as its documentation says. Only the
        // compiler's own finding makes a buffer read-only.
        unsafe { target.launch_with(self.kernel, self.grid, self, options) }
    }
}

// SAFETY: the launch owns a share of each buffer, and nothing here submits, waits or drops one.
unsafe impl Arguments for &Launch<'_> {
    #[inline(always)]
    fn form(&self) -> ArgumentForm<'_> {
        ArgumentForm::Separate(self.arguments.len())
    }

    #[inline(always)]
    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        self.arguments
            .iter()
            .try_for_each(|argument| with_argument!(argument, |it| writer.put(&it)))
    }
}

#[inline(always)]
fn as_tuple<'py>(values: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
    match values.cast::<PyTuple>() {
        Ok(tuple) => Ok(tuple.clone()),
        Err(_) => Ok(values.cast::<PyList>()?.to_tuple()),
    }
}

#[inline]
fn extent(value: &Bound<'_, PyAny>) -> PyResult<Extent> {
    if !value.is_instance_of::<PyTuple>() && !value.is_instance_of::<PyList>() {
        return Ok(value.extract::<usize>()?.into());
    }
    let sizes = as_tuple(value)?;
    let size = |axis| sizes.get_borrowed_item(axis)?.extract::<usize>();
    match sizes.len() {
        1 => Ok(size(0)?.into()),
        2 => Ok([size(0)?, size(1)?].into()),
        3 => Ok([size(0)?, size(1)?, size(2)?].into()),
        other => Err(PyValueError::new_err(format!("a grid has 1 to 3 axes, and not {other}"))),
    }
}
