//! All that a load makes, apart from the module's usage record.

use std::collections::HashMap;
use std::mem;

use super::executable::Executable;
use super::managed::Managed;
use super::{Externals, choice};
use crate::Result;
use crate::dispatch::grid::DeviceLimits;
use crate::dispatch::hostcall::ModuleServices;
use crate::dispatch::{CodeFile, CodeObject, VariableInfo};
use crate::pools::Allocator;
use crate::sync::KernelNames;

/// Loaded code. Dropping it unloads the code, so it is kept until no work uses the code.
pub(super) struct Program {
    /// One for each of `code`, since translation units can define the same symbols. They come
    /// first, to be dropped before what they point to.
    pub(super) executables: Vec<Executable>,
    pub(super) externals: Externals,
    pub(super) managed: Managed,
    pub(super) code: Vec<CodeObject>,
    pub(super) kernels: Names,
    /// The names of the kernels that have been looked up, by their descriptors.
    pub(super) descriptors: KernelNames,
    pub(super) variables: Names,
    pub(super) limits: DeviceLimits,
    pub(super) services: ModuleServices,
    pub(super) allocator: Allocator,
}

impl Program {
    /// # Safety
    ///
    /// As for [`Module::load`](crate::Module::load).
    pub(super) unsafe fn load(
        allocator: &Allocator,
        file: &CodeFile<'_>,
        externals: &mut Externals,
    ) -> Result<Self> {
        let gpu = allocator.agent();
        crate::pools::require_queues(gpu)?;
        externals.prepare(allocator)?;
        // SAFETY: the caller's promise.
        let (code, executables): (Vec<_>, _) =
            unsafe { choice::load(gpu, file, externals, allocator.timeout()) }?.into_iter().unzip();
        let mut this = Self::of(allocator, code, executables)?;
        this.managed = Managed::allocate(allocator, &this.code)?;
        this.externals = mem::take(externals);
        Ok(this)
    }

    /// A program with no externals, whose code is loaded.
    pub(super) fn of(
        allocator: &Allocator,
        code: Vec<CodeObject>,
        executables: Vec<Executable>,
    ) -> Result<Self> {
        let gpu = allocator.agent();
        Ok(Self {
            services: ModuleServices::new(gpu, &code, allocator.timeout())?,
            executables,
            externals: Externals::new(),
            managed: Managed::default(),
            kernels: Names::of(&code, CodeObject::kernels, |kernel| &kernel.name),
            descriptors: gpu.activity().kernels.add_module(),
            variables: Names::of(&code, CodeObject::variables, |variable| &variable.name),
            code,
            limits: DeviceLimits::of(gpu)?,
            allocator: allocator.clone(),
        })
    }

    pub(super) fn variable(&self, position: Position) -> (&VariableInfo, &Executable) {
        (
            &self.code[position.object].variables()[position.index],
            &self.executables[position.object],
        )
    }
}

/// Where a kernel or a variable is described.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Position {
    pub(super) object: usize,
    pub(super) index: usize,
}

/// Numbers the kernels, or the variables, of all code objects, and finds them by name.
#[derive(Default)]
pub(super) struct Names {
    positions: Vec<Position>,
    numbers: HashMap<String, Vec<usize>>,
}

impl Names {
    fn of<T>(code: &[CodeObject], list: fn(&CodeObject) -> &[T], name: fn(&T) -> &String) -> Self {
        let mut names = Self::default();
        for (object, code) in code.iter().enumerate() {
            for (index, item) in list(code).iter().enumerate() {
                names.numbers.entry(name(item).clone()).or_default().push(names.positions.len());
                names.positions.push(Position { object, index });
            }
        }
        names
    }

    pub(super) fn len(&self) -> usize {
        self.positions.len()
    }

    pub(super) fn place(&self, number: usize) -> Position {
        self.positions[number]
    }

    /// The number of the first item with this name, in one code object or in any.
    pub(super) fn find(&self, object: Option<usize>, name: &str) -> Option<usize> {
        let is_there =
            |&number: &usize| object.is_none_or(|it| it == self.positions[number].object);
        self.numbers.get(name)?.iter().copied().find(is_there)
    }

    /// The names that [`find`](Self::find) knows, in the file's order.
    pub(super) fn all(&self, object: Option<usize>) -> Vec<String> {
        let numbered = |name: &String| Some((self.find(object, name)?, name.clone()));
        let mut names: Vec<_> = self.numbers.keys().filter_map(numbered).collect();
        names.sort();
        names.into_iter().map(|(_, name)| name).collect()
    }
}
