//! Variables that code declares and the host defines.

use std::collections::BTreeMap;
use std::ffi::CString;

use bytemuck::Pod;

use crate::Result;
use crate::dispatch::{Address, CodeObject, CodeObjectError};
use crate::pools::{Allocator, Buffer};

/// Definitions of the variables that GPU code declares but does not define, for
/// [`Gpu::load_with`](crate::Gpu::load_with).
///
/// [`CodeObject::externals`] lists the names that are needed. Extra names do no harm. A code object
/// does not say how large such a variable is, so whoever launches a kernel must make sure that it
/// stays within the definition.
#[doc(alias = "hsa_executable_agent_global_variable_define")]
#[derive(Debug, Default)]
pub struct Externals(BTreeMap<String, Definition>);

#[derive(Debug)]
enum Definition {
    Buffer(Buffer<u8>),
    Address(Address),
}

impl Externals {
    /// No definitions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Defines the variable `name` as `buffer`, in place of any earlier definition. The module
    /// keeps the buffer while the code is loaded, and gives access to it through
    /// [`Module::variable`](crate::Module::variable).
    pub fn define<T: Pod>(&mut self, name: &str, buffer: Buffer<T>) -> &mut Self {
        let bytes = buffer.into_cast().expect("any plain data is whole bytes");
        self.0.insert(name.into(), Definition::Buffer(bytes));
        self
    }

    /// Puts the variable `name` at an address that the library neither tracks nor keeps alive.
    ///
    /// # Safety
    ///
    /// The GPU can access the memory at `address` whenever the module's code uses it. The module's
    /// destructors may do so at any time after the module is dropped.
    pub unsafe fn define_raw(&mut self, name: &str, address: Address) -> &mut Self {
        self.0.insert(name.into(), Definition::Address(address));
        self
    }

    pub(super) fn buffer(&self, name: &str) -> Option<&Buffer<u8>> {
        match self.0.get(name)? {
            Definition::Buffer(buffer) => Some(buffer),
            Definition::Address(_) => None,
        }
    }

    pub(super) fn buffer_names(&self) -> impl Iterator<Item = String> {
        self.0.keys().filter(|name| self.buffer(name).is_some()).cloned()
    }

    /// The definitions as ROCr takes them. Names with a NUL are left out: no code can use them.
    pub(super) fn addresses(&self) -> impl Iterator<Item = (CString, Address)> {
        self.0.iter().filter_map(|(name, it)| Some((CString::new(&**name).ok()?, it.address())))
    }

    /// Waits for the buffers' work, since the module's usage record replaces theirs from here on.
    pub(super) fn prepare(&self, allocator: &Allocator) -> Result<()> {
        let gpu = allocator.agent();
        for (name, definition) in &self.0 {
            match definition {
                Definition::Address(Address::NULL) => return Err(refusal(name, "is put at null")),
                Definition::Address(_) => {}
                Definition::Buffer(buffer) if buffer.is_empty() => {
                    return Err(refusal(name, "is given an empty buffer"));
                }
                Definition::Buffer(buffer) if !buffer.gpus().contains(gpu) => {
                    return Err(refusal(name, format!("is given a buffer that {gpu} cannot use")));
                }
                Definition::Buffer(buffer) => buffer.wait_idle(allocator.timeout())?,
            }
        }
        Ok(())
    }

    /// Makes ROCr's two checks of the definitions first, because its errors name no variable.
    pub(super) fn check_against(&self, code: &CodeObject) -> Result<()> {
        let undefined = code.externals().iter().filter(|name| !self.0.contains_key(*name));
        let names: Vec<_> = undefined.cloned().collect();
        if !names.is_empty() {
            return Err(CodeObjectError::Undefined { names }.into());
        }
        let twice = code.variables().iter().find(|variable| self.0.contains_key(&variable.name));
        twice.map_or(Ok(()), |it| Err(refusal(&it.name, "is defined by the code and in Externals")))
    }
}

impl Definition {
    fn address(&self) -> Address {
        match self {
            Self::Buffer(buffer) => buffer.as_ptr().into(),
            Self::Address(address) => *address,
        }
    }
}

pub(super) fn refusal(name: &str, problem: impl Into<String>) -> crate::Error {
    CodeObjectError::Variable { name: name.into(), problem: problem.into() }.into()
}
