//! What a kernel's metadata asks of the host, and what its module has ready for that.

use std::ops::BitOr;
use std::time::Duration;

use super::HostCalls;
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::{CodeObject, KernelInfo};
use crate::pools::{Grain, Pool};

/// What a kernel needs of the hardware queue that runs it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    pub(crate) hostcall_buffer: bool,
    pub(crate) printf_buffer: bool,
}

impl Needs {
    pub(crate) fn of(kernel: &KernelInfo) -> Self {
        Self {
            hostcall_buffer: asks_for(kernel, "hidden_hostcall_buffer"),
            printf_buffer: asks_for(kernel, "hidden_printf_buffer"),
        }
    }

    #[inline(always)]
    pub(crate) fn any(self) -> bool {
        self != Self::default()
    }
}

impl BitOr for Needs {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            hostcall_buffer: self.hostcall_buffer | other.hostcall_buffer,
            printf_buffer: self.printf_buffer | other.printf_buffer,
        }
    }
}

/// The services that a module's kernels have on any queue. It keeps the heap for as long as the
/// code is loaded, and so for as long as the code can run.
#[derive(Default)]
pub(crate) struct ModuleServices {
    _calls: Option<HostCalls>,
    /// The address of the heap's root, if any kernel asks for it.
    pub(crate) heap: u64,
    /// Whether some kernel asks for a hostcall buffer, and the GPU could not use one.
    pub(crate) lacks_atomics: bool,
}

impl ModuleServices {
    /// The heap's root is made here and not by a launch, which must not wait for a copy engine.
    pub(crate) fn new(gpu: &Agent, code: &[CodeObject], timeout: Option<Duration>) -> Result<Self> {
        let kernels = || code.iter().flat_map(CodeObject::kernels);
        let needs = kernels().map(Needs::of).fold(Needs::default(), Needs::bitor);
        let has_heap = kernels().any(|kernel| asks_for(kernel, "hidden_heap_v1"));
        if !needs.any() && !has_heap {
            return Ok(Self::default());
        }
        let calls = HostCalls::of(gpu)?;
        Ok(Self {
            heap: if has_heap { calls.0.heap.root(gpu, timeout)? } else { 0 },
            lacks_atomics: needs.hostcall_buffer && !has_link_atomics(gpu)?,
            _calls: Some(calls),
        })
    }
}

fn asks_for(kernel: &KernelInfo, kind: &str) -> bool {
    kernel.arguments.iter().any(|argument| argument.kind == kind)
}

/// Whether a kernel's atomics work on fine-grained host memory.
pub(super) fn has_link_atomics(gpu: &Agent) -> Result<bool> {
    let hops = Pool::on_host(gpu, Grain::Fine)?.links(gpu)?;
    Ok(hops.iter().all(|hop| hop.atomics_32 && hop.atomics_64))
}
