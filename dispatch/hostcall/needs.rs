//! What a kernel's metadata asks of the host, and what its module has ready for that.

use std::ops::BitOr;
use std::time::Duration;

use super::HostCalls;
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::code_object::{AskedServices, Protocol};
use crate::dispatch::{CodeObject, KernelInfo};
use crate::pools::{Grain, Pool};

/// What a kernel needs of the hardware queue that runs it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    /// The hostcall buffer of each protocol. A recording can need both.
    pub(crate) stacked_buffer: bool,
    pub(crate) phased_buffer: bool,
    pub(crate) printf_buffer: bool,
}

impl Needs {
    pub(crate) fn of(kernel: &KernelInfo, protocol: Protocol) -> Self {
        let calls_host = kernel.asks_for("hidden_hostcall_buffer");
        Self {
            stacked_buffer: calls_host && protocol == Protocol::Stacked,
            phased_buffer: calls_host && protocol == Protocol::Phased,
            printf_buffer: kernel.asks_for("hidden_printf_buffer"),
        }
    }

    pub(crate) fn hostcall_buffer(self) -> bool {
        self.stacked_buffer || self.phased_buffer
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
            stacked_buffer: self.stacked_buffer | other.stacked_buffer,
            phased_buffer: self.phased_buffer | other.phased_buffer,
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
        let asks = |wanted: fn(AskedServices) -> bool| {
            code.iter().map(CodeObject::asked_services).any(wanted)
        };
        let (calls_host, has_heap) = (asks(|it| it.hostcall_buffer), asks(|it| it.heap));
        if !calls_host && !has_heap && !asks(|it| it.printf_buffer) {
            return Ok(Self::default());
        }
        let calls = HostCalls::of(gpu)?;
        Ok(Self {
            heap: if has_heap { calls.0.heap.root(gpu, timeout)? } else { 0 },
            lacks_atomics: calls_host && !has_link_atomics(gpu)?,
            _calls: Some(calls),
        })
    }
}

/// Whether a kernel's atomics work on fine-grained host memory.
pub(super) fn has_link_atomics(gpu: &Agent) -> Result<bool> {
    let hops = Pool::on_host(gpu, Grain::Fine)?.links(gpu)?;
    Ok(hops.iter().all(|hop| hop.atomics_32 && hop.atomics_64))
}
