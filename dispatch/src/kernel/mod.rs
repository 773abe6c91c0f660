//! A kernel, with all that a launch needs worked out in advance.

mod explicit;
mod hidden;
mod launch;
mod refusal;

use std::fmt;

use self::explicit::Signature;
use self::hidden::HiddenLayout;
pub(crate) use self::hidden::QueueValues;
pub(crate) use self::launch::Launch;
#[expect(unused_imports)]
pub(crate) use self::launch::Resource;
use crate::grid::{DeviceLimits, Limits};
use crate::queue::KernargLayout;
use crate::{KernelInfo, Module};

/// The stack of a kernel that cannot bound its own. It is HIP's default.
const DYNAMIC_STACK: u32 = 1024;

/// A kernel of a [`Module`], which it keeps loaded.
#[derive(Clone)]
pub struct Kernel {
    module: Module,
    index: usize,
    descriptor: u64,
    limits: Limits,
    signature: Signature,
    hidden: HiddenLayout,
    /// The kind of the first argument that this library cannot fill.
    unsupported: Option<Box<str>>,
    kernargs: KernargLayout,
    /// The kernarg space that a quick launch takes. No queue has so much if the kernel needs a full
    /// one.
    quick_size: usize,
    group_segment_size: u32,
    private_segment_size: u32,
}

impl Kernel {
    pub(crate) fn new(
        module: Module,
        index: usize,
        descriptor: u64,
        device: &DeviceLimits,
    ) -> Self {
        let info = &module.code().kernels()[index];
        let (signature, unknown_explicit) = Signature::new(info);
        let hidden: Vec<_> =
            info.arguments.iter().filter(|argument| argument.is_hidden()).collect();
        let (hidden, unknown_hidden) = HiddenLayout::new(&hidden, info.kernarg_size);
        let unsupported = unknown_explicit.or(unknown_hidden);
        // The loader reports alignment 16 whatever the kernel needs, so the metadata rules.
        let kernargs = KernargLayout::new(info.kernarg_size, info.kernarg_alignment);
        let stack = if info.uses_dynamic_stack { DYNAMIC_STACK } else { 0 };
        Self {
            index,
            descriptor,
            limits: Limits::new(*device, info),
            unsupported: unsupported.map(|argument| argument.kind.as_str().into()),
            signature,
            hidden,
            kernargs,
            quick_size: if unsupported.is_none() && kernargs.needs_no_padding() {
                kernargs.size
            } else {
                usize::MAX / 2
            },
            group_segment_size: info.group_segment_size,
            private_segment_size: info.private_segment_size.max(stack),
            module,
        }
    }

    /// What the compiler says of it.
    pub fn info(&self) -> &KernelInfo {
        &self.module.code().kernels()[self.index]
    }

    /// The module that holds it.
    #[inline(always)]
    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The address of its descriptor: a dispatch packet's `kernel_object`.
    pub fn raw(&self) -> u64 {
        self.descriptor
    }

    pub(crate) fn kernarg_layout(&self) -> KernargLayout {
        self.kernargs
    }

    #[inline(always)]
    pub(crate) fn quick_size(&self) -> usize {
        self.quick_size
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:?} on {})", self.info().name, self.module.agent())
    }
}
