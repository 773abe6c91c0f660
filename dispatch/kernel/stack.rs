//! The private memory of each work-item, which ROCr provides when a launch needs it.

use super::Kernel;
use crate::Result;
use crate::dispatch::LaunchError;

/// HIP's default, for a kernel that cannot bound its own stack.
pub(super) const DEFAULT_STACK: u32 = 1024;
const STACK_ALIGNMENT: u32 = 16;

/// The limit of the GPU's scratch size register, up to gfx11. ROCr applies it to gfx12 too.
const MAX_BYTES_PER_WAVEFRONT: u32 = 8191 * 1024;

impl Kernel {
    /// Sets the size of each work-item's stack, for a kernel whose compiler could not bound it: a
    /// kernel that recurses, calls through pointers or uses `alloca`. The default is 1 KiB, as in
    /// HIP.
    ///
    /// `bytes` includes the kernel's [fixed amount](crate::KernelInfo::private_segment_size), and
    /// is raised to that amount if it is less. A kernel whose stack is bounded stays unchanged.
    #[doc(alias = "hipLimitStackSize")]
    pub fn with_stack_size(self, bytes: u32) -> Result<Self> {
        self.check_stack(bytes).map_err(|problem| self.refusal(problem))?;
        let info = self.info();
        // Before version 5 there is no flag for a dynamic stack. Compilers guess a size, and
        // report the guess as the fixed amount.
        let may_be_guess =
            self.0.module.code_of(self.0.index).version() <= 4 && info.private_segment_size != 0;
        if !info.uses_dynamic_stack && !may_be_guess {
            return Ok(self);
        }
        let bytes = info.private_segment_size.max(bytes.next_multiple_of(STACK_ALIGNMENT));
        Ok(self.changed(|kernel| kernel.private_segment_size = bytes))
    }

    /// The bytes of private memory that a launch gives each work-item.
    pub fn stack_size(&self) -> u32 {
        self.0.private_segment_size
    }

    /// The largest stack that the GPU allows: 131,056 bytes with wavefronts of 64, and twice that
    /// with wavefronts of 32.
    pub fn max_stack_size(&self) -> u32 {
        MAX_BYTES_PER_WAVEFRONT / self.wavefront_size()
    }

    /// ROCr would stop the queue for good at a launch whose stack is too large.
    pub(super) fn check_stack(&self, bytes: u32) -> Result<(), LaunchError> {
        let max = self.max_stack_size();
        if bytes > max { Err(LaunchError::StackTooLarge { bytes, max }) } else { Ok(()) }
    }
}
