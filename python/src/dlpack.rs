//! Exchanges arrays with other libraries, in place, by DLPack 1.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::slice;

use hsa::Elements;
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyCapsule};
use pyo3::{ffi, intern};

use crate::blocking::blocking;
use crate::buffer::{Buffer, Export};
use crate::dtype::DataType;
use crate::error::OrRaise;

const CPU: i32 = 1;
const ROCM: i32 = 10;
const ROCM_HOST: i32 = 11;
const READ_ONLY: u64 = 1;

#[repr(C)]
struct Tensor {
    data: *mut u8,
    device: [i32; 2],
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const isize,
    strides: *const isize,
    byte_offset: usize,
}

/// `DLManagedTensor`.
#[repr(C)]
struct Plain {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
    flags: u64,
    tensor: Tensor,
}

trait Managed: Sized + 'static {
    /// The names of its capsule, before and after a consumer has taken it.
    const NAMES: [&CStr; 2];

    fn new(tensor: Tensor, context: *mut c_void) -> Self;
    fn context(&self) -> *mut c_void;
    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)>;
    fn writable_tensor(&self) -> Option<&Tensor>;
}

impl Managed for Plain {
    const NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(tensor: Tensor, context: *mut c_void) -> Self {
        Self { tensor, context, deleter: Some(delete::<Self>) }
    }

    fn context(&self) -> *mut c_void {
        self.context
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn writable_tensor(&self) -> Option<&Tensor> {
        Some(&self.tensor)
    }
}

impl Managed for Versioned {
    const NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(tensor: Tensor, context: *mut c_void) -> Self {
        Self { version: [1, 1], context, deleter: Some(delete::<Self>), flags: 0, tensor }
    }

    fn context(&self) -> *mut c_void {
        self.context
    }

    fn deleter(&self) -> Option<unsafe extern "C" fn(*mut Self)> {
        self.deleter
    }

    fn writable_tensor(&self) -> Option<&Tensor> {
        (self.version[0] == 1 && self.flags & READ_ONLY == 0).then_some(&self.tensor)
    }
}

unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: `capsule` boxed both, and DLPack has each tensor deleted once.
    drop(unsafe { Box::from_raw(Box::from_raw(managed).context().cast::<Export>()) });
}

unsafe extern "C" fn delete_unless_taken<M: Managed>(capsule: *mut ffi::PyObject) {
    let name = M::NAMES[0].as_ptr();
    // SAFETY: a capsule that still has its first name owns its tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, name) == 1 {
            delete::<M>(ffi::PyCapsule_GetPointer(capsule, name).cast());
        }
    }
}

fn capsule<M: Managed>(
    py: Python<'_>,
    tensor: Tensor,
    export: Export,
) -> PyResult<Bound<'_, PyAny>> {
    let managed = Box::new(M::new(tensor, Box::into_raw(Box::new(export)).cast()));
    let (pointer, destructor) = (Box::into_raw(managed).cast(), delete_unless_taken::<M>);
    // SAFETY: the name is static, and the destructor takes this kind of capsule.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(pointer, M::NAMES[0].as_ptr(), Some(destructor)),
        )
    }
}

/// A GPU has the index that HIP gives it, unless `HIP_VISIBLE_DEVICES` is set.
pub(crate) fn device_of(bytes: &Elements<u8>) -> PyResult<(i32, i32)> {
    if bytes.pool().map_or(bytes.is_host_visible(), hsa::Pool::is_on_host) {
        return Ok((ROCM_HOST, 0));
    }
    let agents = hsa::Runtime::open().and_then(|runtime| runtime.agents()).or_raise()?;
    let index =
        agents.iter().filter(|it| it.is_gpu()).position(|it| it == bytes.allocator().agent());
    Ok((ROCM, index.unwrap_or_default() as i32))
}

pub(crate) fn export<'py>(
    py: Python<'py>,
    buffer: &Buffer,
    wanted: Option<(i32, i32)>,
    is_versioned: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let bytes = buffer.bytes.read();
    let own = device_of(&bytes)?;
    let device = wanted.unwrap_or(own);
    let data = match device.0 {
        CPU | ROCM_HOST => bytes.as_host_ptr(),
        _ => (device == own).then(|| bytes.as_ptr()),
    };
    let refusal =
        || PyBufferError::new_err(format!("the buffer is on device {own:?}, not {device:?}"));
    let (data, export) = (data.ok_or_else(refusal)?, buffer.export(py)?);
    let tensor = Tensor {
        data,
        device: device.into(),
        dimensions: export.shape.len() as i32,
        code: buffer.dtype.dlpack_code,
        bits: 8 * buffer.dtype.size as u8,
        lanes: 1,
        shape: export.shape.as_ptr(),
        strides: export.strides.as_ptr(),
        byte_offset: 0,
    };
    if is_versioned {
        capsule::<Versioned>(py, tensor, export)
    } else {
        capsule::<Plain>(py, tensor, export)
    }
}

/// Another library's tensor, which keeps these bytes until it is dropped.
struct Imported<M: Managed> {
    managed: NonNull<M>,
    bytes: *mut [u8],
}

// SAFETY: DLPack lets any thread call the deleter.
unsafe impl<M: Managed> Send for Imported<M> {}

impl<M: Managed> AsMut<[u8]> for Imported<M> {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: only a tensor in host memory is asked, and it keeps the bytes.
        unsafe { &mut *self.bytes }
    }
}

impl<M: Managed> Drop for Imported<M> {
    fn drop(&mut self) {
        // SAFETY: this has taken the tensor from its capsule. A deleter may need the interpreter.
        Python::try_attach(|_| unsafe {
            self.managed.as_ref().deleter().map(|delete| delete(self.managed.as_ptr()))
        });
    }
}

pub(crate) fn import(gpu: &hsa::Gpu, array: &Bound<'_, PyAny>) -> PyResult<Buffer> {
    let (py, method) = (array.py(), array.getattr(intern!(array.py(), "__dlpack__"))?);
    let versioned = method.call((), Some(&[("max_version", (1, 1))].into_py_dict(py)?));
    let capsule = versioned.or_else(|_| method.call0())?.cast_into::<PyCapsule>()?;
    match capsule.is_valid_checked(Some(Versioned::NAMES[0])) {
        true => take::<Versioned>(gpu, &capsule),
        false => take::<Plain>(gpu, &capsule),
    }
}

fn take<M: Managed>(gpu: &hsa::Gpu, capsule: &Bound<'_, PyCapsule>) -> PyResult<Buffer> {
    let refuse =
        |why: &str| PyBufferError::new_err(format!("the array {why}: upload a copy instead"));
    let managed = capsule.pointer_checked(Some(M::NAMES[0]))?.cast::<M>();
    // SAFETY: a capsule of this name has such a tensor.
    let tensor =
        unsafe { managed.as_ref() }.writable_tensor().ok_or_else(|| refuse("is read-only"))?;
    let list = |start: *const isize| match tensor.dimensions {
        // SAFETY: a tensor has a shape and, unless they are null, strides for each dimension.
        count @ 1.. if !start.is_null() => unsafe { slice::from_raw_parts(start, count as usize) },
        _ => &[],
    };
    let shape = Vec::from_iter(list(tensor.shape).iter().map(|&extent| extent as usize));
    let dtype = DataType::of_dlpack(tensor.code, tensor.bits).filter(|_| tensor.lanes == 1);
    let dtype = dtype.ok_or_else(|| refuse("has a type that buffers lack"))?;
    let size = dtype.size_of(&shape)?;
    let has_gap = |(axis, &stride): (usize, &isize)| {
        shape[axis] > 1 && stride as usize != shape[axis + 1..].iter().product::<usize>()
    };
    if size > 0 && list(tensor.strides).iter().enumerate().any(has_gap) {
        return Err(refuse("is not contiguous"));
    }
    let [kind @ (CPU | ROCM | ROCM_HOST), _] = tensor.device else {
        return Err(refuse("is on a device of another kind"));
    };
    let start = tensor.data.wrapping_add(tensor.byte_offset);
    // SAFETY: the name is static. Under it, the capsule leaves the tensor to us.
    unsafe { ffi::PyCapsule_SetName(capsule.as_ptr(), M::NAMES[1].as_ptr()) };
    let owner = Imported { managed, bytes: ptr::slice_from_raw_parts_mut(start, size) };
    let bytes = blocking(capsule.py(), || match kind {
        _ if size == 0 => gpu.zeros(0),
        CPU => Ok(gpu.allocator().pin(owner)?),
        // SAFETY: the tensor keeps its bytes, and its producer has finished writing them.
        _ => unsafe { gpu.allocator().adopt_raw(owner.bytes.cast(), size, owner) },
    })?;
    Ok(Buffer::new(bytes, shape.into(), dtype, true))
}
