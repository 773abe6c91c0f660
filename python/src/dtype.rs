//! The types of elements, by numpy's names.

use std::ffi::CStr;

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PyString, PyTuple, PyType};
use smallvec::{SmallVec, smallvec};

use crate::arguments::NumberKind;

/// The extents of an array.
pub(crate) type Shape = SmallVec<[usize; 4]>;

pub(crate) struct DataType {
    pub(crate) name: &'static str,
    pub(crate) size: usize,
    /// Its format in the buffer protocol. Types that have none there pass as unsigned integers.
    pub(crate) format: &'static CStr,
    pub(crate) dlpack_code: u8,
    /// Its `hsa_driver.DType`, which Triton asks for at each launch.
    object: PyOnceLock<Py<PyAny>>,
    /// numpy's class and `dtype` for it, once a call has been given them. numpy takes microseconds
    /// to make the text of a `dtype`.
    numpy_class: PyOnceLock<Py<PyAny>>,
    numpy_dtype: PyOnceLock<Py<PyAny>>,
}

macro_rules! types {
    ($($name:literal $size:literal $format:literal $code:literal,)*) => {
        [$(DataType {
            name: $name, size: $size, format: $format, dlpack_code: $code, object: PyOnceLock::new(),
            numpy_class: PyOnceLock::new(), numpy_dtype: PyOnceLock::new(),
        }),*]
    };
}

static TYPES: [DataType; 20] = types! {
    "uint8" 1 c"B" 1, "uint16" 2 c"H" 1, "uint32" 4 c"I" 1, "uint64" 8 c"Q" 1,
    "int8" 1 c"b" 0, "int16" 2 c"h" 0, "int32" 4 c"i" 0, "int64" 8 c"q" 0,
    "float16" 2 c"e" 2, "float32" 4 c"f" 2, "float64" 8 c"d" 2,
    "complex64" 8 c"Zf" 5, "complex128" 16 c"Zd" 5, "bool" 1 c"?" 6, "bfloat16" 2 c"H" 4,
    "float8_e4m3fn" 1 c"B" 10, "float8_e4m3fnuz" 1 c"B" 11,
    "float8_e5m2" 1 c"B" 12, "float8_e5m2fnuz" 1 c"B" 13, "float8_e8m0fnu" 1 c"B" 14,
};

impl DataType {
    pub(crate) fn byte() -> &'static Self {
        &TYPES[0]
    }

    /// From a name, a `numpy.dtype` or a class such as `numpy.float32`. `None` stands for bytes.
    pub(crate) fn of(value: Option<&Bound<'_, PyAny>>) -> PyResult<&'static Self> {
        let Some(value) = value else { return Ok(Self::byte()) };
        if let Ok(name) = value.cast_exact::<PyString>() {
            return Self::named(name.to_str()?);
        }
        let py = value.py();
        let is_value = |kept: &PyOnceLock<Py<PyAny>>| kept.get(py).is_some_and(|it| it.is(value));
        let has_value =
            |it: &&Self| [&it.object, &it.numpy_class, &it.numpy_dtype].into_iter().any(is_value);
        TYPES.iter().find(has_value).map_or_else(|| Self::of_new_object(value), Ok)
    }

    #[cold]
    fn of_new_object(value: &Bound<'_, PyAny>) -> PyResult<&'static Self> {
        let py = value.py();
        // The text of a `numpy.dtype` shows a foreign byte order, which its name does not.
        let class_name = value.getattr_opt(intern!(py, "__name__"))?;
        let found = Self::named(class_name.as_ref().unwrap_or(value).str()?.to_str()?)?;
        // Any other object might change its text, or be one of many.
        if value.is_instance_of::<PyType>() {
            let _ = found.numpy_class.set(py, value.clone().unbind());
        } else if value
            .getattr_opt(intern!(py, "isbuiltin"))?
            .map_or(Ok(false), |it| it.is_truthy())?
        {
            let _ = found.numpy_dtype.set(py, value.clone().unbind());
        }
        Ok(found)
    }

    fn named(name: &str) -> PyResult<&'static Self> {
        TYPES.iter().find(|known| known.name == name).ok_or_else(|| {
            let names = Vec::from_iter(TYPES.iter().map(|known| known.name)).join(", ");
            PyValueError::new_err(format!("the dtype {name:?} is none of {names}"))
        })
    }

    pub(crate) fn of_format(format: &CStr) -> Option<&'static Self> {
        let format = match format.to_bytes() {
            b"l" => b"q",
            b"L" => b"Q",
            other => other,
        };
        TYPES.iter().find(|known| known.format.to_bytes() == format)
    }

    pub(crate) fn of_dlpack(code: u8, bits: u8) -> Option<&'static Self> {
        TYPES.iter().find(|known| (known.dlpack_code, 8 * known.size) == (code, bits.into()))
    }

    /// `None` unless a Python number converts to it.
    pub(crate) fn number_kind(&self) -> Option<NumberKind> {
        match self.name {
            "float32" | "float64" => Some(NumberKind::Float),
            name => name.contains("int").then_some(NumberKind::Integer),
        }
    }

    pub(crate) fn object(&self, py: Python<'_>) -> PyResult<&Py<PyAny>> {
        self.object.get_or_try_init(py, || {
            let object = py.import("hsa_driver._dtype")?.call_method1("DType", (self.name,))?;
            object.setattr("itemsize", self.size)?;
            Ok(object.unbind())
        })
    }

    /// The bytes of an array of this type.
    pub(crate) fn size_of(&self, shape: &[usize]) -> PyResult<usize> {
        let bytes = shape.iter().try_fold(self.size, |bytes, &extent| bytes.checked_mul(extent));
        let too_large = || PyValueError::new_err(format!("the shape {shape:?} is too large"));
        bytes.filter(|&bytes| isize::try_from(bytes).is_ok()).ok_or_else(too_large)
    }
}

/// One extent, or a sequence of them.
pub(crate) fn shape_of(value: &Bound<'_, PyAny>) -> PyResult<Shape> {
    // The usual types come first, since an extraction that fails makes an exception.
    let extents: SmallVec<[isize; 4]> = if value.is_instance_of::<PyInt>() {
        smallvec![value.extract()?]
    } else if let Ok(tuple) = value.cast::<PyTuple>() {
        tuple.iter_borrowed().map(|extent| extent.extract()).collect::<PyResult<_>>()?
    } else {
        value.extract().map(|one| vec![one]).or_else(|_| value.extract())?.into()
    };
    let shape = extents.iter().map(|&extent| extent.try_into()).collect::<Result<_, _>>();
    shape.map_err(|_| PyValueError::new_err(format!("the shape {extents:?} has a negative extent")))
}
