//! Which of its two kinds of IPC this process's ROCr uses, and whether that works.
//!
//! No attribute reports the kind. It depends on the release, the environment, libdrm and the kernel
//! driver, so a trial export decides.

use std::fmt;
use std::sync::OnceLock;

use crate::Result;
use crate::agents::Agent;
use crate::pools::sharing::Feature;
use crate::pools::{Allocation, Grain, Pool};

/// Larger than ROCr's shared chunks, so that the trial exports no other allocation.
const TRIAL_BYTES: usize = 4 << 20;
/// In a handle of [`Mode::Driver`], this word counts the allocation's pages.
const PAGES_WORD: usize = 6;

/// How memory gets from one process to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::pools::sharing) enum Mode {
    /// By a name that AMD's own kernel driver gives it.
    Driver,
    /// As a dma-buf, which a thread of the exporter sends on request.
    Socket,
}

impl Mode {
    pub(in crate::pools::sharing) fn of_process(gpu: &Agent) -> Result<Self> {
        static KNOWN: OnceLock<Mode> = OnceLock::new();
        if let Some(&mode) = KNOWN.get() {
            return Ok(mode);
        }
        let trial = Allocation::for_gpu(&Pool::with_grain(gpu, Grain::Coarse)?, TRIAL_BYTES, gpu)?;
        let raw = super::create(gpu, &trial).map_err(|status| {
            Feature::Ipc.unsupported(format!(
                "a trial export from {gpu} gave {status}. ROCr needs AMD's own amdgpu driver, or \
                 else ROCm 6.3, KFD 1.12 and HSA_ENABLE_IPC_MODE_LEGACY=0"
            ))
        })?;
        let counts_pages = raw.handle[PAGES_WORD] as usize == TRIAL_BYTES / Allocation::ALIGNMENT;
        Ok(*KNOWN.get_or_init(|| if counts_pages { Self::Driver } else { Self::Socket }))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Driver => "the kernel driver",
            Self::Socket => "a socket",
        })
    }
}
