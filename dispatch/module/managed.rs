//! HIP's `__managed__` variables. The code has a pointer for each, and its first value. As in HIP,
//! a load moves the value to memory that the host reaches too, and sets the pointer.

use std::collections::HashMap;

use super::Module;
use super::program::Position;
use crate::Result;
use crate::dispatch::CodeObject;
use crate::pools::{Allocation, Allocator, Buffer, Placement};

/// The memory of a program's managed variables. It is empty if someone else loaded the code.
#[derive(Default)]
pub(super) struct Managed(HashMap<Position, Buffer<u8>>);

impl Managed {
    pub(super) fn allocate(allocator: &Allocator, code: &[CodeObject]) -> Result<Self> {
        // The code does not say how a value is aligned, and clang aligns none beyond a page.
        let [coherent, host] =
            [Placement::coherent(), Placement::host()].map(|it| it.aligned(Allocation::ALIGNMENT));
        let (placement, mut buffers) = (coherent.or(host), HashMap::new());
        for (object, code) in code.iter().enumerate() {
            for (index, info) in code.variables().iter().enumerate().filter(|it| it.1.is_managed) {
                let buffer =
                    allocator.placed(placement.clone())?.zeros(info.size.max(1) as usize)?;
                // The module's usage record replaces the buffer's from here on.
                buffer.wait_idle(allocator.timeout())?;
                buffers.insert(Position { object, index }, buffer);
            }
        }
        Ok(Self(buffers))
    }

    pub(super) fn buffer(&self, variable: Position) -> Option<&Buffer<u8>> {
        self.0.get(&variable)
    }
}

impl Module {
    /// Gives each managed variable its first value, and points the code at it.
    pub(super) fn initialise_managed_variables(&self) -> Result<()> {
        let program = &self.0.program;
        for &position in program.managed.0.keys() {
            let (info, executable) = program.variable(position)?;
            let (size, first) = (info.size as usize, executable.variable(&info.symbol())?);
            let variable = self.variable_at::<u8>(position)?;
            variable.copy_from(&self.typed::<u8>(&info.name, first, size)?.to_vec()?)?;
            let pointer = self.typed(&info.name, program.address(position)?, 8)?;
            pointer.copy_from(&[variable.as_ptr().expose_provenance() as u64])?;
        }
        Ok(())
    }

    /// Where a managed variable of borrowed code is: its owner may have moved the value.
    pub(super) fn borrowed_managed_address(&self, position: Position) -> Result<u64> {
        let (info, executable) = self.0.program.variable(position)?;
        match self.typed::<u64>(&info.name, self.0.program.address(position)?, 8)?.to_vec()?[..] {
            [0] | [] => executable.variable(&info.symbol()),
            [address, ..] => Ok(address),
        }
    }
}
