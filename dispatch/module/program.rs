//! All that a load makes, apart from the module's usage record.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::{iter, mem};

use super::executable::Executable;
use super::managed::Managed;
use super::unit::Unit;
use super::{Externals, choice};
use crate::Result;
use crate::dispatch::code_object::KernelEntry;
use crate::dispatch::grid::DeviceLimits;
use crate::dispatch::hostcall::ModuleServices;
use crate::dispatch::kernel::Interface;
use crate::dispatch::{CodeFile, CodeObject, VariableInfo};
use crate::hsa::get_or_make;
use crate::pools::Allocator;
use crate::sync::KernelNames;

/// Loaded code. Dropping it unloads the code, so it is kept until no work uses the code.
pub(super) struct Program {
    /// One for each of `code`, since translation units can define the same symbols. They come
    /// first, to be dropped before what they point to.
    units: Vec<Unit>,
    pub(super) externals: Externals,
    pub(super) managed: Managed,
    pub(super) code: Vec<CodeObject>,
    pub(super) kernels: Names,
    /// One for each kernel. Of kernels with the same arguments, all use the first one's.
    interfaces: Vec<OnceLock<Box<Interface>>>,
    /// The names of the kernels that have been looked up, by their descriptors.
    pub(super) descriptors: KernelNames,
    pub(super) variables: Names,
    /// One for each variable, since ROCr is slow to find a symbol.
    addresses: Vec<OnceLock<u64>>,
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
        let (code, units): (Vec<_>, _) =
            unsafe { choice::load(allocator, file, externals) }?.into_iter().unzip();
        let mut this = Self::of(allocator, code, units)?;
        this.managed = Managed::allocate(allocator, &this.code)?;
        this.externals = mem::take(externals);
        Ok(this)
    }

    /// A program with no externals.
    pub(super) fn of(
        allocator: &Allocator,
        code: Vec<CodeObject>,
        units: Vec<Unit>,
    ) -> Result<Self> {
        let gpu = allocator.agent();
        let kernels = Names::of(&code, CodeObject::kernel_entries, |kernel| kernel.name.clone());
        let variables = Names::of(&code, CodeObject::variables, |it| it.name.as_str().into());
        Ok(Self {
            services: ModuleServices::new(gpu, &code, allocator.timeout())?,
            units,
            externals: Externals::new(),
            managed: Managed::default(),
            interfaces: iter::repeat_with(OnceLock::new).take(kernels.len()).collect(),
            kernels,
            descriptors: gpu.activity().kernels.add_module(),
            addresses: vec![OnceLock::new(); variables.len()],
            variables,
            code,
            limits: DeviceLimits::of(gpu)?,
            allocator: allocator.clone(),
        })
    }

    /// Loads the code object at `object`, if that was deferred.
    pub(super) fn executable(&self, object: usize) -> Result<&Executable> {
        self.units[object].executable(&self.allocator)
    }

    pub(super) fn variable(&self, position: Position) -> Result<(&VariableInfo, &Executable)> {
        let Position { object, index } = position;
        Ok((&self.code[object].variables()[index], self.executable(object)?))
    }

    /// The address of the symbol that has the variable's name.
    pub(super) fn address(&self, position: Position) -> Result<u64> {
        let known = &self.addresses[self.variables.positions.partition_point(|&it| it < position)];
        let find = || self.variable(position).and_then(|(info, code)| code.variable(&info.name));
        get_or_make(known, find).copied()
    }

    pub(super) fn kernel(&self, number: usize) -> &KernelEntry {
        let Position { object, index } = self.kernels.place(number);
        &self.code[object].kernel_entries()[index]
    }

    /// The address of a kernel's descriptor on the GPU. This loads its code, if that was deferred.
    pub(super) fn descriptor(&self, number: usize) -> Result<u64> {
        self.executable(self.kernels.place(number).object)?.descriptor(self.kernel(number))
    }

    pub(super) fn interface(&self, number: usize) -> &Interface {
        let Position { object, index } = self.kernels.place(number);
        let (code, first_alike) = (&self.code[object], self.kernel(number).first_alike);
        self.interfaces[number - index + first_alike].get_or_init(|| {
            let (heap, gpu) = (self.services.heap, self.allocator.agent());
            Interface::new(code.kernel(index), code.protocol(), heap, gpu).into()
        })
    }
}

/// Where a kernel or a variable is described.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
pub(super) struct Position {
    pub(super) object: usize,
    pub(super) index: usize,
}

/// Numbers the kernels, or the variables, of all code objects, and finds them by name.
pub(super) struct Names {
    positions: Vec<Position>,
    /// The lowest number of each name, and for each number the next with the same name.
    first: HashMap<Arc<str>, usize>,
    next: Vec<Option<usize>>,
}

impl Names {
    fn of<T>(code: &[CodeObject], list: fn(&CodeObject) -> &[T], name: fn(&T) -> Arc<str>) -> Self {
        let positions = Vec::from_iter(code.iter().enumerate().flat_map(|(object, code)| {
            (0..list(code).len()).map(move |index| Position { object, index })
        }));
        let count = positions.len();
        let (mut first, mut next) = (HashMap::with_capacity(count), vec![None; count]);
        // Cloning an `Arc` waits for earlier stores, so between insertions it would be far slower.
        let names = Vec::from_iter(code.iter().flat_map(list).map(name));
        for (number, name) in names.into_iter().enumerate().rev() {
            next[number] = first.insert(name, number);
        }
        Self { positions, first, next }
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
        iter::successors(self.first.get(name).copied(), |&number| self.next[number]).find(is_there)
    }

    /// The names that [`find`](Self::find) knows, in the file's order.
    pub(super) fn all(&self, object: Option<usize>) -> Vec<String> {
        let numbered = |name: &Arc<str>| Some((self.find(object, name)?, name.to_string()));
        let mut names: Vec<_> = self.first.keys().filter_map(numbered).collect();
        names.sort();
        names.into_iter().map(|(_, name)| name).collect()
    }
}
