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
    Pointer { is_read_only: bool },
    GroupMemory,
    Value { size: usize, kind: Option<NumberKind> },
}

/// Only some compilers say which a parameter is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum NumberKind {
    Integer,
    Float,
}

/// It borrows its buffer, since the atomic instruction of a clone's drop would wait for the launch's
/// stores.
pub(crate) enum Argument<'a> {
    Reads(&'a Bytes),
    Writes(&'a Bytes),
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
                kind: match info.type_name.as_deref().map(|name| name.trim_start_matches('u')) {
                    Some("float" | "double") => Some(NumberKind::Float),
                    Some("char" | "short" | "int" | "long") => Some(NumberKind::Integer),
                    _ => None,
                },
            },
        }
    }

    #[inline(always)]
    pub(crate) fn convert<'a>(self, value: Borrowed<'a, '_, PyAny>) -> PyResult<Argument<'a>> {
        match self {
            Self::Pointer { is_read_only } => match value.cast_exact::<Buffer>() {
                Ok(buffer) if is_read_only => Ok(Argument::Reads(&buffer.get().bytes)),
                Ok(buffer) => Ok(Argument::Writes(&buffer.get().bytes)),
                Err(_) => address_of(&value).map(Argument::Address),
            },
            Self::GroupMemory => Ok(Argument::GroupMemory(value.extract()?)),
            Self::Value { size, kind } => match kind {
                _ if size > 8 => bytes_of(&value),
                None | Some(NumberKind::Integer) if is_integer(&value) => integer(&value, size),
                None | Some(NumberKind::Float) if value.is_instance_of::<PyFloat>() => {
                    float(&value, size)
                }
                _ => other_number(&value, size, kind),
            },
        }
    }
}

/// Converts a number that is of another kind than its parameter, or is one of numpy's.
#[cold]
fn other_number(
    value: &Bound<'_, PyAny>,
    size: usize,
    kind: Option<NumberKind>,
) -> PyResult<Argument<'static>> {
    let is_number = value.hasattr(intern!(value.py(), "__float__"))?;
    match kind {
        Some(NumberKind::Float) if is_number => float(value, size),
        // It refuses any float.
        Some(NumberKind::Integer) if is_number => integer(value, size),
        _ => bytes_of(value),
    }
}

#[inline(always)]
fn float(value: &Bound<'_, PyAny>, size: usize) -> PyResult<Argument<'static>> {
    match size {
        4 => Ok(Argument::Number(u64::from(value.extract::<f32>()?.to_bits()).to_le_bytes(), 4)),
        8 => Ok(Argument::Number(value.extract::<f64>()?.to_le_bytes(), 8)),
        _ => bytes_of(value),
    }
}

fn bytes_of(value: &Bound<'_, PyAny>) -> PyResult<Argument<'static>> {
    Ok(Argument::Other(HostMemory::readable(value)?.bytes().into()))
}

/// In the stable ABI only the test for an exact type takes no call.
#[inline(always)]
fn is_integer(value: &Bound<'_, PyAny>) -> bool {
    value.is_exact_instance_of::<PyInt>()
        || !value.is_exact_instance_of::<PyFloat>() && value.is_instance_of::<PyInt>()
}

#[inline(always)]
fn integer(value: &Bound<'_, PyAny>, size: usize) -> PyResult<Argument<'static>> {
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

/// What a fill of `destination` repeats: a Python number as one element, or else some bytes.
pub(crate) fn pattern_of(
    value: &Bound<'_, PyAny>,
    destination: &Buffer,
) -> PyResult<SmallVec<[u8; 16]>> {
    let (size, kind) = (destination.dtype.size, destination.dtype.number_kind());
    let is_number = value.is_exact_instance_of::<PyFloat>() || value.is_instance_of::<PyInt>();
    let pattern = match kind {
        Some(_) if is_number => Parameter::Value { size, kind }.convert(value.as_borrowed())?,
        _ => bytes_of(value)?,
    };
    Ok(match pattern {
        Argument::Number(bytes, size) => bytes[..size].into(),
        Argument::Other(bytes) => bytes.into_vec().into(),
        _ => unreachable!("a value is a number or bytes"),
    })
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
            "a pointer cannot be of the type {kind}: upload it to a Buffer"
        )));
    };
    method.call0()?.extract()
}

impl Kernel {
    #[cold]
    fn blame(&self, py: Python<'_>, index: usize, error: PyErr) -> PyErr {
        let message = format!("argument {index} of {:?}: {}", self.name(), error.value(py));
        PyErr::from_type(error.get_type(py), message)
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
    arguments: SmallVec<[Argument<'a>; 12]>,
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
        values: &'a Bound<'_, PyTuple>,
    ) -> PyResult<()> {
        let (py, values) = (values.py(), values.iter_borrowed());
        if values.len() != kernel.parameters.len() {
            return Err(kernel.wrong_count(values.len()));
        }
        for (index, (value, parameter)) in values.zip(&kernel.parameters).enumerate() {
            let argument =
                parameter.convert(value).map_err(|error| kernel.blame(py, index, error))?;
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

// SAFETY: the launch borrows each buffer, and nothing here submits, waits or drops one.
unsafe impl Arguments for &Launch<'_> {
    #[inline(always)]
    fn form(&self) -> ArgumentForm<'_> {
        ArgumentForm::Separate(self.arguments.len())
    }

    #[inline(always)]
    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        for argument in &self.arguments {
            with_argument!(argument, |it| writer.put(&it))?;
        }
        Ok(())
    }
}

/// A list could change while the GIL is released.
#[inline(always)]
pub(crate) fn as_tuple<'py>(values: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyTuple>> {
    match values.cast::<PyTuple>() {
        Ok(tuple) => Ok(tuple.clone()),
        Err(_) => Ok(values.cast::<PyList>()?.to_tuple()),
    }
}

#[inline(always)]
fn extent(value: &Bound<'_, PyAny>) -> PyResult<Extent> {
    let is_sequence = || value.is_instance_of::<PyTuple>() || value.is_instance_of::<PyList>();
    if value.is_exact_instance_of::<PyInt>() || !is_sequence() {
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
