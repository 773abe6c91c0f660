//! A module's variables.
//!
//! Any kernel of the module may use any variable, so the variables share the module's usage record.
//! The host uses a variable through a buffer whose work goes on that record too.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::{any, iter, ptr};

use bytemuck::Pod;

use super::Module;
use super::externals::refusal;
use super::program::Position;
use crate::Result;
use crate::dispatch::CodeObjectError;
use crate::dispatch::arguments::{BufferUse, Erase, Erased, HasBuffers};
use crate::hsa::{format_as, process};
use crate::pools::{Buffer, Elements, Source};
use crate::sync::{Access, WorkSet};

/// A global variable of a [`Module`], viewed as an array of `T`. A scalar has one element. It keeps
/// the module loaded.
///
/// Each use of the variable waits for the module's earlier launches, on every queue, and later
/// launches wait for that use. `&variable` is an [`Argument`](crate::Argument): a pointer that the
/// kernel may write through. Kernels of other modules on the same GPU can take it too.
///
/// A launch by another thread during one of these calls is not ordered with the call. It can see,
/// or leave, a mixture of values.
#[doc(alias = "hipModuleGetGlobal", alias = "hipMemcpyToSymbol", alias = "hipMemcpyFromSymbol")]
#[derive(Clone)]
pub struct Variable<T> {
    module: Module,
    name: String,
    address: u64,
    len: usize,
    /// Which variable of the code it is, if the module has put it in memory that the host reaches.
    managed: Option<Position>,
    element: PhantomData<T>,
}

impl Module {
    /// The variable of this name: one of the module's [`Externals`](crate::Externals), or else from
    /// the first code object that defines it. Its size must be a multiple of the size of `T`, and
    /// its address aligned for `T`.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Variable<T>> {
        match self.0.program.externals.buffer(name) {
            Some(buffer) => {
                self.typed(name, buffer.as_ptr().expose_provenance() as u64, buffer.len())
            }
            None => self.find_variable(None, name),
        }
    }

    /// Like [`variable`](Self::variable), from the code object at index `object` of
    /// [`code`](Self::code). It is for variables that share a name.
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
        self.variable_at(program.variables.place(number))
    }

    pub(super) fn variable_at<T>(&self, position: Position) -> Result<Variable<T>> {
        let (info, _) = self.0.program.variable(position)?;
        let managed = self.0.program.managed.buffer(position);
        let address = match managed {
            Some(buffer) => buffer.as_ptr().expose_provenance() as u64,
            None if info.is_managed => self.borrowed_managed_address(position)?,
            None => self.0.program.address(position)?,
        };
        let variable = self.typed(&info.name, address, info.size as usize)?;
        Ok(Variable { managed: managed.map(|_| position), ..variable })
    }

    pub(super) fn typed<T>(&self, name: &str, address: u64, bytes: usize) -> Result<Variable<T>> {
        let (size, alignment, ty) = (size_of::<T>(), align_of::<T>(), any::type_name::<T>());
        if !bytes.is_multiple_of(size) || !address.is_multiple_of(alignment as u64) {
            let problem = format!(
                "has {bytes} bytes at {address:#x}, which make no array of {ty} (size {size}, \
                 alignment {alignment})"
            );
            return Err(refusal(name, problem));
        }
        let (module, name, len) = (self.clone(), name.into(), bytes.checked_div(size).unwrap_or(0));
        Ok(Variable { module, name, address, len, managed: None, element: PhantomData })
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

    /// Whether it is a `__managed__` variable of code that this library loaded. The host can then
    /// dereference [`as_ptr`](Self::as_ptr), as in HIP. While a launch of the module is unfinished,
    /// both the host and the kernels must use atomics.
    pub fn is_managed(&self) -> bool {
        self.managed.is_some()
    }

    /// The address for GPUs. Work that uses it is not tracked. The host may be unable to
    /// dereference it, unless it [is managed](Self::is_managed).
    pub fn as_ptr(&self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address as usize)
    }

    /// Downloads the elements into a new `Vec`.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read(Elements::to_vec)
    }

    /// Copies `source`, a host slice or a buffer of the same length, into the variable.
    pub fn copy_from(&self, source: &(impl Source<T> + ?Sized)) -> Result<()> {
        self.write(|elements| elements.copy_from(source))
    }

    /// Calls `read` with the variable's [`Elements`], to copy or slice them as a buffer's. They are
    /// never [host-visible](Elements::is_host_visible). The call waits for the work that `read`
    /// starts.
    pub fn read<R>(&self, read: impl FnOnce(&Elements<T>) -> Result<R>) -> Result<R> {
        self.lend(|elements| read(elements))
    }

    /// Like [`read`](Self::read), with mutable elements. Kernels may not see a new value of a
    /// variable that the source declares `const`. Since clang 20, the code object does not tell
    /// such variables from `__constant__` ones.
    pub fn write<R>(&self, write: impl FnOnce(&mut Elements<T>) -> Result<R>) -> Result<R> {
        self.lend(write)
    }

    fn lend<R>(&self, call: impl FnOnce(&mut Elements<T>) -> Result<R>) -> Result<R> {
        let (usage, wait) = (self.module.usage(), self.module.0.program.allocator.wait());
        usage.wait(Access::Write, wait)?;
        let view = &mut self.view();
        let writes = |view: &Elements<T>| view.block().usage.unfinished_writes();
        let failed_earlier = WorkSet::from_iter(writes(view));
        let outcome = call(view);
        // Every use of the view is a write, and other threads' launches are reads.
        let finished = usage.wait(Access::Read, wait).and_then(|()| {
            let mut own = writes(view).into_iter().filter(|work| !failed_earlier.implies(work));
            own.try_for_each(|work| work.check())
        });
        outcome.and_then(|value| finished.map(|()| value))
    }

    fn view(&self) -> Buffer<T> {
        let program = &self.module.0.program;
        let managed = self.managed.and_then(|position| program.managed.buffer(position));
        let home = managed.or(program.externals.buffer(&self.name)).map(|buffer| buffer.block());
        let address = NonNull::new(self.as_ptr()).unwrap_or(NonNull::dangling());
        // SAFETY: the variable was checked to be these elements, inside the loaded code or its own
        // buffer. The anchor keeps both, and the loader initialises all that it loads.
        unsafe { self.module.0.anchor.view(address, self.len, home) }
    }
}

impl<T> Variable<T> {
    fn as_use(&self) -> BufferUse {
        let (block, size) = (self.module.0.anchor.block(), self.len * size_of::<T>());
        BufferUse::new(block, self.address, size, Access::Write)
    }
}

impl<T> Erase for &Variable<T> {
    fn erase(&self) -> Erased<'_> {
        Erased::Buffer(self.as_use())
    }
}

impl<T> HasBuffers for &Variable<T> {
    fn buffers(&self) -> impl Iterator<Item = BufferUse> {
        iter::once(self.as_use())
    }
}

format_as!(<T> Debug for Variable<T>, |it|
    "Variable({:?} of {} elements on {})", it.name, it.len, it.module.agent());
