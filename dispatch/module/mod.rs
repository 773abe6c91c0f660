//! Code that is loaded on one GPU.

mod choice;
mod executable;
mod externals;
mod foreign;
mod lifetime;
mod managed;
mod program;
mod survey;
mod teardown;
mod unit;
mod variable;

use std::fmt;
use std::sync::Arc;

use hsa_sys::hsa_executable_t;

pub use self::externals::Externals;
use self::program::Program;
pub(crate) use self::teardown::Teardown;
pub use self::variable::Variable;
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::hostcall::ModuleServices;
use crate::dispatch::{CodeFile, CodeObject, CodeObjectError, Kernel, KernelInfo};
use crate::hsa::{log, process};
use crate::pools::{Allocator, Buffer};
use crate::sync::Usage;

/// The code of one file, loaded on one GPU by `Gpu::load`. It is cheap to clone.
///
/// For each translation unit it has the code object that suits the GPU best. A unit with no
/// suitable code object is left out. Of a file with several units, most go to the GPU only when one
/// of their kernels or variables is first looked up.
///
/// The code stays loaded until the module, its kernels and its variables are dropped and their work
/// has finished. Its destructors then run. Dropping it does not block. `Gpu::wait` waits for the
/// destructors, and reports any that fails.
#[doc(alias = "hsa_executable_t")]
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

struct Loaded {
    /// Has no elements. It stands for all of the module's memory, and keeps the program until the
    /// module's work has finished. Variables are used through its usage record.
    anchor: Buffer<u8>,
    /// The usage record of its launches, which is ordered with the anchor's.
    usage: Arc<Usage>,
    program: Arc<Program>,
}

impl Module {
    /// Loads `file` on the GPU of `allocator`, with its timeout.
    ///
    /// # Safety
    ///
    /// As for `Gpu::load`.
    pub(crate) unsafe fn load(
        allocator: &Allocator,
        file: &CodeFile<'_>,
        externals: &mut Externals,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let module =
            unsafe { lifetime::begin(Arc::new(Program::load(allocator, file, externals)?)) }?;
        log!(DEBUG, "loaded {module:?}");
        Ok(module)
    }

    /// A module with no work yet.
    fn over(program: &Arc<Program>, keeper: impl Send + Sync + 'static) -> Self {
        let (anchor, usage) = program.allocator.anchor((keeper, program.clone()));
        Self(Arc::new(Loaded { anchor, usage, program: program.clone() }))
    }

    /// The kernel of this name, from the first code object that has one. Keep the result: this call
    /// checks the kernel's metadata, so that launches need not.
    ///
    /// If that code object is not on the GPU yet, this loads it, and waits as `Gpu::load` does.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.find_kernel(None, name)
    }

    /// Like [`kernel`](Self::kernel), from the code object at index `object` of
    /// [`code`](Self::code). It is for `static` kernels that share a name.
    pub fn kernel_in(&self, object: usize, name: &str) -> Result<Kernel> {
        self.find_kernel(Some(object), name)
    }

    fn find_kernel(&self, object: Option<usize>, name: &str) -> Result<Kernel> {
        let names = &self.0.program.kernels;
        let missing =
            || CodeObjectError::NoKernel { name: name.into(), available: names.all(object) };
        self.kernel_at(names.find(object, name).ok_or_else(missing)?)
    }

    fn kernel_at(&self, index: usize) -> Result<Kernel> {
        process::check()?;
        let program = &self.0.program;
        let (entry, descriptor) = (program.kernel(index), program.descriptor(index)?);
        program.descriptors.add(descriptor, &entry.name);
        let interface = program.interface(index);
        Ok(Kernel::new(self.clone(), index, descriptor, &entry.facts, interface, &program.limits))
    }

    pub(crate) fn kernel_info(&self, index: usize) -> &KernelInfo {
        self.code_of(index).kernel(self.0.program.kernels.place(index).index)
    }

    pub(crate) fn code_of(&self, kernel: usize) -> &CodeObject {
        &self.code()[self.0.program.kernels.place(kernel).object]
    }

    pub(crate) fn services(&self) -> &ModuleServices {
        &self.0.program.services
    }

    /// The code objects that were chosen, in the file's order. There is at least one.
    pub fn code(&self) -> &[CodeObject] {
        &self.0.program.code
    }

    /// The GPU that it is loaded on.
    pub fn agent(&self) -> &Agent {
        self.0.program.allocator.agent()
    }

    /// [`raw_in`](Self::raw_in) for each of [`code`](Self::code), with a handle of 0 for an error.
    pub fn raw(&self) -> impl ExactSizeIterator<Item = hsa_executable_t> {
        (0..self.code().len()).map(|object| self.raw_in(object).unwrap_or_default())
    }

    /// ROCr's executable for the code object at index `object` of [`code`](Self::code). It is valid
    /// while `self` lives. This puts the code on the GPU, so that no later lookup there waits.
    ///
    /// # Panics
    ///
    /// If there is no such code object.
    pub fn raw_in(&self, object: usize) -> Result<hsa_executable_t> {
        Ok(self.0.program.executable(object)?.raw)
    }

    /// Launches record a read, so that those of different queues overlap, although they may write
    /// variables. Whatever else uses a variable records a write, and so follows them all.
    #[inline(always)]
    pub(crate) fn usage(&self) -> &Usage {
        &self.0.usage
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: usize = self.code().iter().map(|code| code.kernel_entries().len()).sum();
        write!(f, "Module({kernels} kernels on {})", self.agent())
    }
}
