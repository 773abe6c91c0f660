//! Whether a recording's launches go to the GPU as AQL packets or as PM4 commands.

use std::env;

use hsa_aql::pm4::{Chip, Program, Unsupported};

use super::pm4_check;
use crate::dispatch::kernel::HeldLaunch;
use crate::dispatch::queue::KernargUploader;
use crate::hsa::platform;
use crate::pools::{Allocator, Buffer, Grain, Placement};
use crate::sync::{Timeline, Usage};
use crate::{Error, Result};

/// How a [`Recording`](crate::Recording) gives its launches to the GPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplayForm {
    /// One AQL packet for each launch, as a queue submits them. This is the default, unless
    /// `HSA_DRIVER_REPLAY=pm4`.
    Aql,
    /// One packet for up to 2,048 launches, which runs a buffer of PM4, the GPU's lower-level
    /// commands. Others have measured this as far cheaper for the GPU, but no GPU has run this
    /// library's commands.
    ///
    /// The first replay on a GPU tests PM4: it runs a few copies in both forms, and waits up to
    /// five seconds for them. Steps that PM4 cannot do [run as AQL](crate::Recording::why_aql).
    Pm4,
}

/// Why a step of a recording does not run as PM4.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AqlReason {
    /// The recording's form is [`Aql`](ReplayForm::Aql).
    #[error("PM4 was not asked for")]
    NotAsked,
    /// The GPU is none of gfx942, gfx950, gfx11 and gfx120x.
    #[error("the library has no PM4 commands for this GPU")]
    Processor,
    /// A profiler is loaded, and would not see the launches.
    #[error("a profiler is loaded")]
    Profiler,
    /// A [`Trace`](crate::Trace) times each launch.
    #[error("a trace is running")]
    Trace,
    /// PM4 has failed its check on this GPU, or the check could not run.
    #[error("PM4 has not passed its check on this GPU: {0}")]
    FailedCheck(String),
    /// The kernel has scratch memory.
    #[error("the kernel has scratch memory")]
    Scratch,
    /// The kernel can print, allocate or call the host.
    #[error("the kernel uses a host service")]
    HostService,
    /// The kernel asks for a value that only firmware has, such as its packet's id.
    #[error("the kernel needs a value that only a dispatch packet gives")]
    FirmwareValue,
    /// The step is a callback, or a copy or a fill that is not one launch of a built-in kernel.
    #[error("the step is not a launch")]
    NotALaunch,
}

impl ReplayForm {
    pub(super) fn from_environment() -> Result<Self> {
        let Some(value) = env::var_os("HSA_DRIVER_REPLAY") else { return Ok(Self::Aql) };
        match &*value.to_string_lossy().trim().to_ascii_lowercase() {
            "" | "aql" => Ok(Self::Aql),
            "pm4" => Ok(Self::Pm4),
            _ => Err(Error::Unsupported {
                feature: "this HSA_DRIVER_REPLAY",
                reason: format!("{value:?} is neither aql nor pm4"),
            }),
        }
    }
}

pub(super) fn program_of(launch: &HeldLaunch) -> Result<Program, AqlReason> {
    match Program::new(&launch.kernel.info().descriptor.0) {
        _ if launch.kernel.host_needs().any() => Err(AqlReason::HostService),
        Ok(program) if launch.dispatch.private_segment_size == 0 => Ok(program),
        Ok(_) | Err(Unsupported::Scratch) => Err(AqlReason::Scratch),
        Err(_) => Err(AqlReason::FirmwareValue),
    }
}

/// What one recording needs for its PM4 buffers.
pub(super) struct Pm4Target {
    pub(super) chip: Chip,
    uploader: KernargUploader,
    /// For the meetings of several dies. Each buffer writes them, so replays take turns.
    counters: Option<Buffer<u32>>,
}

impl Pm4Target {
    pub(super) fn new(allocator: &Allocator, chip: Chip) -> Result<Self> {
        let counters = || {
            let device = |grain| Placement::device().grain(grain);
            let near =
                device(Grain::ExtendedFine).or(device(Grain::Fine)).or(Placement::coherent());
            allocator.placed(near)?.zeros(2)
        };
        let counters = chip.has_several_dies().then(counters).transpose()?;
        Ok(Self { chip, uploader: KernargUploader::for_commands(allocator)?, counters })
    }

    fn checked(allocator: &Allocator) -> Result<Self, AqlReason> {
        let gpu = allocator.agent();
        let name = gpu.name().map_err(|_| AqlReason::Processor)?;
        // A ROCr that cannot count dies is older than any GPU that has several.
        let chip = Chip::new(&name, gpu.compute_dies().unwrap_or(1)).ok_or(AqlReason::Processor)?;
        if is_profiler_loaded() {
            return Err(AqlReason::Profiler);
        }
        pm4_check::once(gpu, chip).map_err(AqlReason::FailedCheck)?;
        Self::new(allocator, chip).map_err(|error| AqlReason::FailedCheck(error.to_string()))
    }

    pub(super) fn uploader(&self) -> &KernargUploader {
        &self.uploader
    }

    pub(super) fn counters(&self) -> u64 {
        self.counters.as_ref().map_or(0, |it| it.as_ptr().expose_provenance() as u64)
    }

    pub(super) fn usage(&self) -> Option<&Usage> {
        self.counters.as_ref().map(|it| &it.block().usage)
    }
}

/// ROCr and rocprofiler-register find their tools in these ways.
fn is_profiler_loaded() -> bool {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    ["HSA_TOOLS_LIB", "ROCP_TOOL_LIBRARIES"].into_iter().any(is_set)
        || platform::has_symbol(c"rocprofiler_configure")
}

/// A recording's form, and what has come of it. `None` asks for PM4, which has not been tried.
pub(super) struct Form(Option<Result<Pm4Target, AqlReason>>);

impl Form {
    pub(super) fn new(form: ReplayForm) -> Self {
        Self((form == ReplayForm::Aql).then_some(Err(AqlReason::NotAsked)))
    }

    pub(super) fn unchecked(target: Pm4Target) -> Self {
        Self(Some(Ok(target)))
    }

    /// The target for a replay that starts now.
    pub(super) fn target(&mut self, allocator: &Allocator) -> Result<&Pm4Target, AqlReason> {
        if !matches!(self.0, Some(Err(_))) && allocator.agent().activity().is_traced() {
            return Err(AqlReason::Trace);
        }
        self.0.get_or_insert_with(|| Pm4Target::checked(allocator)).as_ref().map_err(Clone::clone)
    }

    pub(super) fn known_target(&self) -> Option<&Pm4Target> {
        self.0.as_ref()?.as_ref().ok()
    }

    /// Drops a target whose counters a failed replay has left midway. Returns whether it did.
    pub(super) fn forget_if_spoiled(&mut self, timeline: &Timeline) -> bool {
        let counters = self.known_target().and_then(Pm4Target::usage);
        counters.is_some_and(|usage| usage.is_spoiled(timeline)) && self.0.take().is_some()
    }
}
