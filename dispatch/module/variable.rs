//! A module's variables.
//!
//! Any kernel of the module may use any of them, so they share the module's record of work. Other
//! threads add to that at any time, which a buffer's copies do not allow for. So the host gets a
//! buffer of its own over the variable, between two points at which the records are brought
//! together.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::{any, fmt, ptr};

use bytemuck::Pod;

use super::Module;
use super::externals::refusal;
use crate::Result;
use crate::dispatch::arguments::{BufferUse, Buffers, Erased, Sealed};
use crate::dispatch::{Argument, CodeObjectError};
use crate::hsa::{Wait, process};
use crate::pools::{Buffer, Elements, Source};
use crate::sync::Access;

/// A variable of a [`Module`], which it keeps loaded, as an array of `T`. A scalar has one element.
///
/// Each use of it comes after the module's launches so far, on every queue, and later launches come
/// after it. `&variable` is an [`Argument`], also for the kernels of other modules on its GPU: a
/// pointer that they may write through.
///
/// What another thread launches during one of these calls is not ordered with the call. It can see,
/// or leave, a mixture of values.
#[doc(alias = "hipModuleGetGlobal", alias = "hipMemcpyToSymbol", alias = "hipMemcpyFromSymbol")]
#[derive(Clone)]
pub struct Variable<T> {
    module: Module,
    name: String,
    address: u64,
    len: usize,
    is_read_only: bool,
    element: PhantomData<T>,
}

impl Module {
    /// The variable of this name: one of the module's [`Externals`](crate::Externals), or else from
    /// the first code object that has one. Its bytes must make whole and aligned values of `T`.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Variable<T>> {
        match self.0.program.externals.buffer(name) {
            Some(buffer) => {
                self.typed(name, buffer.as_ptr().expose_provenance() as u64, buffer.len(), false)
            }
            None => self.find_variable(None, name),
        }
    }

    /// The same from one of [`code`](Self::code), for variables that share a name.
    pub fn variable_in<T: Pod>(&self, object: usize, name: &str) -> Result<Variable<T>> {
        self.find_variable(Some(object), name)
    }

    fn find_variable<T: Pod>(&self, object: Option<usize>, name: &str) -> Result<Variable<T>> {
        process::check()?;
        let program = &self.0.program;
        let Some(number) = program.variables.find(object, name) else {
            let mut available = program.variables.all(object);
            available.extend(program.externals.buffer_names().filter(|_| object.is_none()));
            return Err(CodeObjectError::NoVariable { name: name.into(), available }.into());
        };
        let place = program.variables.place(number);
        let info = &program.code[place.object].variables()[place.index];
        let address = program.executables[place.object].variable(&info.symbol())?;
        self.typed(name, address, info.size as usize, info.is_read_only)
    }

    fn typed<T>(
        &self,
        name: &str,
        address: u64,
        bytes: usize,
        is_read_only: bool,
    ) -> Result<Variable<T>> {
        let (size, alignment, ty) = (size_of::<T>(), align_of::<T>(), any::type_name::<T>());
        if !bytes.is_multiple_of(size) || !address.is_multiple_of(alignment as u64) {
            let problem = format!(
                "has {bytes} bytes at {address:#x}, which make no array of {ty} (size {size}, \
                 alignment {alignment})"
            );
            return Err(refusal(name, problem));
        }
        let (module, name, len) = (self.clone(), name.into(), bytes.checked_div(size).unwrap_or(0));
        Ok(Variable { module, name, address, len, is_read_only, element: PhantomData })
    }

    /// HIP would give each of them shared virtual memory. Here it stays where it was loaded.
    pub(super) fn point_at_managed_variables(&self) -> Result<()> {
        let program = &self.0.program;
        for (code, executable) in program.code.iter().zip(&program.executables) {
            for info in code.variables().iter().filter(|info| info.is_managed) {
                let pointer = self.typed(&info.name, executable.variable(&info.name)?, 8, false)?;
                pointer.copy_from(&[executable.variable(&info.symbol())?])?;
            }
        }
        Ok(())
    }
}

impl<T: Pod> Variable<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The address for GPUs. Work that uses it is not tracked, and the host may be unable to
    /// dereference it.
    pub fn as_ptr(&self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// A copy of the elements on the heap.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read(Elements::to_vec)
    }

    /// Replaces the elements with those of `source`, which is as long.
    pub fn copy_from(&self, source: &(impl Source<T> + ?Sized)) -> Result<()> {
        self.write(|elements| elements.copy_from(source))
    }

    /// Lends the elements to `read`, for any of a buffer's copies and ranges. They are never
    /// [host-visible](Elements::is_host_visible). The call waits for the work that `read` starts.
    pub fn read<R>(&self, read: impl FnOnce(&Elements<T>) -> Result<R>) -> Result<R> {
        self.lend(Access::Read, |elements| read(elements))
    }

    /// The same to write, unless the variable is `const`.
    pub fn write<R>(&self, write: impl FnOnce(&mut Elements<T>) -> Result<R>) -> Result<R> {
        if self.is_read_only {
            return Err(refusal(&self.name, "is const, so the code may not see a new value"));
        }
        self.lend(Access::Write, write)
    }

    fn lend<R>(
        &self,
        access: Access,
        call: impl FnOnce(&mut Elements<T>) -> Result<R>,
    ) -> Result<R> {
        process::check()?;
        let (uses, wait) =
            (self.module.uses(), Wait::from(self.module.0.program.allocator.timeout()));
        // Only the work so far: another thread may go on launching for ever.
        uses.conflicts(Access::Write).iter().try_for_each(|work| work.wait(wait))?;
        let mut view = self.view();
        let outcome = call(&mut view);
        let finished = view.wait_idle(wait);
        if access == Access::Write {
            // SAFETY: the view's record is only read.
            uses.note_outside(unsafe { view.block().uses() }.conflicts(Access::Read), access);
        }
        outcome.and_then(|value| finished.map(|()| value))
    }

    fn view(&self) -> Buffer<T> {
        let (program, keeper) = (&self.module.0.program, self.module.0.keeper.clone());
        let home = program.externals.buffer(&self.name).map(|buffer| buffer.block());
        let address = NonNull::new(self.as_ptr()).unwrap_or(NonNull::dangling());
        // SAFETY: the variable was checked to be these elements, inside the loaded code or its own
        // buffer. The keeper keeps both, and the loader initialises all that it loads.
        unsafe { program.allocator.view(address, self.len, home, keeper) }
    }
}

impl<T> Variable<T> {
    fn as_use(&self) -> BufferUse<'_> {
        let (block, size) = (self.module.0.anchor.block(), self.len * size_of::<T>());
        BufferUse { block, address: self.address, size, access: Access::Write }
    }
}

impl<T> Sealed for &Variable<T> {}

impl<T> Argument for &Variable<T> {
    fn erase(&self) -> Erased<'_> {
        Erased::Buffer(self.as_use())
    }
}

impl<T> Buffers for &Variable<T> {
    fn try_each_buffer<E>(
        &self,
        visit: &mut impl FnMut(BufferUse<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        visit(self.as_use())
    }
}

impl<T> fmt::Debug for Variable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Variable({:?} of {} elements on {})", self.name, self.len, self.module.agent())
    }
}
