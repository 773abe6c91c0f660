//! What follows from a kernel's arguments alone. Kernels with the same arguments share it.

use super::hidden::HiddenLayout;
use super::signature::Signature;
use crate::agents::Agent;
use crate::dispatch::KernelInfo;
use crate::dispatch::code_object::Protocol;
use crate::dispatch::hostcall::Needs;
use crate::dispatch::queue::KernargLayout;
use crate::pools::Allocation;

/// How a launch passes a kernel its arguments.
#[derive(Clone)]
pub(crate) struct Interface {
    pub(super) signature: Signature,
    pub(super) hidden: HiddenLayout,
    /// What the kernel needs and this library cannot give it.
    pub(super) unsupported: Option<String>,
    pub(super) needs: Needs,
    pub(super) kernargs: KernargLayout,
}

impl Interface {
    /// This must read only those fields of `info` that `KernelEntry::first_alike` lists.
    pub(crate) fn new(info: &KernelInfo, protocol: Protocol, heap: u64, gpu: &Agent) -> Self {
        let signature = Signature::new(info);
        let hidden = Vec::from_iter(info.arguments.iter().filter(|argument| argument.is_hidden()));
        let (hidden, unknown_hidden) =
            HiddenLayout::new(&hidden, info.kernarg_size, heap, protocol);
        let alignment = info.kernarg_alignment.min(Allocation::ALIGNMENT as u32);
        let unsupported = unknown_hidden.map(|argument| argument.kind.clone()).or_else(|| {
            let needed = info.kernarg_alignment;
            (needed > alignment).then(|| format!("arguments that are aligned to {needed} bytes"))
        });
        // The loader reports alignment 16 whatever the kernel needs, so the metadata rules.
        let kernargs = KernargLayout::new(signature.kernarg_size, alignment, signature.used, gpu);
        Self { signature, hidden, unsupported, needs: Needs::of(info, protocol), kernargs }
    }
}
