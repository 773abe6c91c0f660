//! A code object, loaded on one GPU.

use std::collections::HashMap;
use std::fmt;
use std::mem::{self, ManuallyDrop};
use std::path::Path;
use std::sync::Arc;

use hsa_agents::{Agent, Isa, Target};
use hsa_core::error::CodeObjectError;
use hsa_core::tracking::Uses;
use hsa_core::{Error, Result, Status};
use hsa_sys::hsa_executable_t;
use memmap2::{Mmap, MmapMut};

use crate::code_object::unsupported;
use crate::executable::Executable;
use crate::grid::DeviceLimits;
use crate::{CodeObject, Kernel};

/// A code object that is loaded on one GPU. It is cheap to clone.
///
/// The code stays loaded until the module and its kernels are dropped and their launches have
/// finished.
#[doc(alias = "hsa_executable_t")]
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    executable: ManuallyDrop<Executable>,
    uses: Uses,
    code: CodeObject,
    by_name: HashMap<String, usize>,
    limits: DeviceLimits,
}

impl Module {
    /// Loads a code object from memory. The bytes are copied.
    ///
    /// # Safety
    ///
    /// The bytes are a compiler's output. The target and the bounds of the file's tables are
    /// checked, but ROCr trusts the rest, such as relocations, and launches trust the metadata.
    pub unsafe fn load(gpu: &Agent, bytes: &[u8]) -> Result<Self> {
        let mut copy =
            MmapMut::map_anon(bytes.len()).map_err(|_| Error::HostMemory { bytes: bytes.len() })?;
        copy.copy_from_slice(bytes);
        let copy = copy.make_read_only().map_err(|_| Error::HostMemory { bytes: bytes.len() })?;
        // SAFETY: the caller's promise.
        unsafe { Self::load_mapped(gpu, copy) }
    }

    /// Loads a code object from a file, which is mapped and not copied.
    ///
    /// # Safety
    ///
    /// As for [`load`](Self::load). Also, nothing writes to the file while the code is loaded;
    /// replacing or removing it is fine.
    pub unsafe fn load_file(gpu: &Agent, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // SAFETY: the caller promises that the file does not change.
        let map = |file| unsafe { Mmap::map(&file) };
        let bytes = (hsa_core::open_regular_file(path).and_then(map))
            .map_err(|error| CodeObjectError::Read { path: path.into(), error })?;
        // SAFETY: the caller's promise.
        unsafe { Self::load_mapped(gpu, bytes) }
    }

    unsafe fn load_mapped(gpu: &Agent, bytes: Mmap) -> Result<Self> {
        let code = CodeObject::parse(&bytes)?;
        check_suits(&code, gpu)?;
        let limits = DeviceLimits::of(gpu)?;
        // SAFETY: the bytes are in bounds, and the caller vouches for the rest.
        let executable =
            unsafe { Executable::load(gpu, bytes) }.map_err(|error| explain(error, &code))?;
        let by_name = (code.kernels().iter().map(|kernel| kernel.name.clone())).zip(0..).collect();
        let executable = ManuallyDrop::new(executable);
        Ok(Self(Arc::new(Loaded { executable, uses: Uses::new(), code, by_name, limits })))
    }

    /// The kernel of this name. Keep it: the checks that need doing only once are done here.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let kernels = self.0.code.kernels();
        let Some(&index) = self.0.by_name.get(name) else {
            let available = kernels.iter().map(|kernel| kernel.name.clone()).collect();
            return Err(CodeObjectError::NoKernel { name: name.to_owned(), available }.into());
        };
        let descriptor = self.0.executable.descriptor(&kernels[index].symbol)?;
        Ok(Kernel::new(self.clone(), index, descriptor, &self.0.limits))
    }

    /// What the module holds.
    pub fn code(&self) -> &CodeObject {
        &self.0.code
    }

    /// The GPU that it is loaded on.
    pub fn agent(&self) -> &Agent {
        &self.0.executable.gpu
    }

    /// The raw handle, which is valid while `self` lives.
    pub fn raw(&self) -> hsa_executable_t {
        self.0.executable.raw
    }

    #[inline(always)]
    pub(crate) fn uses(&self) -> &Uses {
        &self.0.uses
    }
}

fn check_suits(code: &CodeObject, gpu: &Agent) -> Result<()> {
    hsa_pools::require_queues(gpu)?;
    let targets = gpu.isas()?.iter().map(Isa::target).collect::<Result<Vec<_>>>()?;
    if !targets.iter().any(|target| target.runs(code.target())) {
        let needed = targets.iter().map(Target::to_string).collect::<Vec<_>>().join(" or ");
        let (agent, found) = (gpu.to_string(), code.target().to_string());
        return Err(CodeObjectError::WrongTarget { agent, found, needed }.into());
    }
    match code.kernels().iter().find(|kernel| kernel.kind != "normal") {
        Some(kernel) => Err(unsupported(format_args!(
            "{:?} is a constructor or destructor, which this library does not run",
            kernel.name
        ))
        .into()),
        None => Ok(()),
    }
}

/// The target has been checked, so these refusals of version 6 mean that ROCr predates it.
fn explain(error: Error, code: &CodeObject) -> Error {
    match error {
        Error::Call {
            status:
                status @ (Status::INVALID_CODE_OBJECT
                | Status::INVALID_ISA_NAME
                | Status::INCOMPATIBLE_ARGUMENTS),
            ..
        } if code.version() >= 6 => {
            let (version, target) = (code.version(), code.target().to_string());
            CodeObjectError::RuntimeTooOld { version, target, status }.into()
        }
        other => other,
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the field is not touched again.
        let executable = unsafe { ManuallyDrop::take(&mut self.executable) };
        let instance = executable.gpu.instance().clone();
        instance.release_after(mem::take(&mut self.uses), executable);
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({} kernels on {})", self.code().kernels().len(), self.agent())
    }
}
