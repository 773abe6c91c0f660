//! Work that is checked once and submitted many times.

mod copies;
mod encoding;

use self::encoding::Encoding;
pub(crate) use self::encoding::{Piece, Stretch};

use crate::agents::Agent;
use crate::dispatch::copy::Transfer;
use crate::dispatch::hostcall::Needs;
use crate::dispatch::kernel::{HeldLaunch, QueueValues};
use crate::dispatch::submit::Sealed;
use crate::dispatch::{Argument, Arguments, Grid, Kernel, LaunchOptions, Submit};
use crate::hsa::format_as;
use crate::pools::copy::Plan;
use crate::pools::{Allocator, Elements, Held, Origin};
use crate::{Error, Result};

/// Launches, copies and fills to [replay](crate::Queue::replay). [`Submit`]'s calls add its steps,
/// which count from 0, and run nothing.
///
/// It keeps its modules loaded and the memory of its buffers allocated, also after they are
/// dropped. Until it is gone, those buffers cannot be granted, exported, remapped or unpinned.
///
/// A change affects only later replays.
#[doc(alias = "hipGraph_t")]
pub struct Recording {
    steps: Vec<Step>,
    encoding: Encoding,
}

/// One recorded call, with all that it refers to.
enum Step {
    Launch(HeldLaunch, LaunchOptions),
    /// A copy or a fill that is one launch. It `overwrites` if it replaces all of its first buffer.
    Blit {
        launch: HeldLaunch,
        transfer: Transfer,
        overwrites: bool,
    },
    Copy {
        to: Held,
        from: Held,
        plan: Plan,
    },
    Fill {
        to: Held,
        pattern: Box<[u8]>,
    },
}

impl Step {
    fn launch(&self) -> Option<(&HeldLaunch, LaunchOptions)> {
        match self {
            Self::Launch(launch, options) => Some((launch, *options)),
            Self::Blit { launch, .. } => Some((launch, LaunchOptions::new())),
            Self::Copy { .. } | Self::Fill { .. } => None,
        }
    }
}

impl Recording {
    /// An empty recording for the GPU of `allocator`, whose cache will hold the arguments.
    pub(crate) fn new(allocator: &Allocator) -> Result<Self> {
        Ok(Self { steps: Vec::new(), encoding: Encoding::new(allocator)? })
    }

    /// The GPU that runs its kernels.
    pub fn agent(&self) -> &Agent {
        self.encoding.gpu()
    }

    /// The number of steps, which is also the number that the next one gets.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether it has no steps.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Changes argument `index` of the launch at `step`, with the checks of a launch.
    pub fn set_argument(&mut self, step: usize, index: usize, value: impl Argument) -> Result<()> {
        let steps = self.len();
        let Some(Step::Launch(launch, _)) = self.steps.get_mut(step) else {
            return Err(Error::NoStep { step, wanted: "a launch", steps });
        };
        match launch.set_argument(index, value.erase())? {
            false => self.encoding.forget_arguments(),
            true => self.encoding.forget_all(),
        }
        Ok(())
    }

    /// Returns a target whose calls replace `step`, to change its grid, its kernel or the buffers
    /// of a copy. If several calls succeed, the last one stays.
    pub fn replace(&mut self, step: usize) -> Result<impl Submit> {
        match self.len() {
            steps if step >= steps => Err(Error::NoStep { step, wanted: "one", steps }),
            _ => Ok(Cursor { recording: self, step }),
        }
    }

    fn end(&mut self) -> Cursor<'_> {
        Cursor { step: self.len(), recording: self }
    }

    /// What its launches need of a queue's services.
    pub(crate) fn needs(&mut self) -> Needs {
        self.encoding.needs(&self.steps)
    }

    /// Encodes what has changed, for a queue with these values, and visits the pieces in order.
    pub(crate) fn try_each_piece(
        &mut self,
        queue: QueueValues,
        visit: impl FnMut(Piece<'_>) -> Result<()>,
    ) -> Result<()> {
        self.encoding.update(&self.steps, queue)?;
        self.encoding.try_each_piece(&mut self.steps, visit)
    }
}

/// Where the next call goes: on a step, or after the last.
struct Cursor<'a> {
    recording: &'a mut Recording,
    step: usize,
}

impl Cursor<'_> {
    fn put(&mut self, step: Step) -> Result<()> {
        let Recording { steps, encoding } = self.recording;
        encoding.forget_all();
        match steps.get_mut(self.step) {
            Some(old) => *old = step,
            None => steps.push(step),
        }
        Ok(())
    }
}

impl Sealed for Cursor<'_> {
    #[inline]
    fn copy_bytes(
        &mut self,
        to: &mut Elements<u8>,
        from: Origin<'_, u8>,
        plan: Plan,
    ) -> Result<()> {
        self.put(self.recording.copy_step(to, from, plan)?)
    }
}

impl Submit for Cursor<'_> {
    unsafe fn launch_with(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
        options: LaunchOptions,
    ) -> Result<()> {
        kernel.check_suits(self.recording.agent(), usize::MAX)?;
        self.put(Step::Launch(HeldLaunch::new(kernel, grid, &arguments)?, options))
    }

    fn fill_pattern(&mut self, to: &mut Elements<u8>, pattern: &[u8]) -> Result<()> {
        self.put(self.recording.fill_step(to, pattern)?)
    }
}

impl Sealed for Recording {
    #[inline]
    fn copy_bytes(
        &mut self,
        to: &mut Elements<u8>,
        from: Origin<'_, u8>,
        plan: Plan,
    ) -> Result<()> {
        self.end().copy_bytes(to, from, plan)
    }
}

impl Submit for Recording {
    unsafe fn launch_with(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: impl Arguments,
        options: LaunchOptions,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.end().launch_with(kernel, grid, arguments, options) }
    }

    fn fill_pattern(&mut self, to: &mut Elements<u8>, pattern: &[u8]) -> Result<()> {
        self.end().fill_pattern(to, pattern)
    }
}

format_as!(Debug for Recording, |recording|
    "Recording({} steps on {})", recording.len(), recording.agent());
