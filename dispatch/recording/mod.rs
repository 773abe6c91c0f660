//! Work that is checked once and submitted many times.

mod copies;
mod encoding;
mod form;
mod image;
mod outline;
mod pm4_check;
mod schedule;
mod stretch;

use std::sync::Arc;

use self::encoding::Encoding;
use self::form::Form;
pub use self::form::{AqlReason, ReplayForm};
pub(crate) use self::stretch::{Piece, Stretch};
use crate::agents::Agent;
use crate::dispatch::copy::Transfer;
use crate::dispatch::hostcall::Needs;
use crate::dispatch::kernel::{HeldLaunch, QueueValues};
use crate::dispatch::submit::{Sealed, not_fillable};
use crate::dispatch::{Address, Argument, Arguments, Grid, Kernel, LaunchOptions, Submit};
use crate::hsa::{format_as, process};
use crate::pools::copy::Plan;
use crate::pools::{Allocator, Elements, Held, Origin, RawAllocation, Rect};
use crate::sync::Timeline;
use crate::{Error, Result};

/// A list of launches, copies and fills to [replay](crate::Queue::replay) many times, like a HIP
/// graph. The calls of [`Submit`] add steps to it, and run nothing. Steps count from 0.
///
/// It keeps its modules loaded and the memory of its buffers allocated, even after they are
/// dropped. While it lives, those buffers cannot be granted, exported, remapped or unpinned.
///
/// A change affects only later replays.
#[doc(alias = "hipGraph_t")]
pub struct Recording {
    steps: Vec<Step>,
    encoding: Encoding,
    /// The raw allocations that were freed while a stream captured it.
    freed: Vec<Arc<RawAllocation>>,
}

pub(crate) type Callback = Arc<dyn Fn(Result<()>) + Send + Sync>;

/// One recorded call, with all that it refers to.
#[derive(Clone)]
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
    /// A copy between bare pointers, of which one or both are ordinary host memory.
    Pageable {
        to: Address,
        from: Address,
        plan: Plan,
    },
    Call(Callback),
}

impl Step {
    fn launch(&self) -> Option<(&HeldLaunch, LaunchOptions)> {
        match self {
            Self::Launch(launch, options) => Some((launch, *options)),
            Self::Blit { launch, transfer, .. } => Some((launch, transfer.options())),
            Self::Copy { .. } | Self::Fill { .. } | Self::Pageable { .. } | Self::Call(_) => None,
        }
    }

    /// For a step of a run.
    fn held_launch(&self) -> &HeldLaunch {
        self.launch().expect("a run has only launches").0
    }
}

impl Recording {
    /// An empty recording for the GPU of `allocator`, whose cache will hold the arguments.
    pub(crate) fn new(allocator: &Allocator) -> Result<Self> {
        Ok(Self { steps: Vec::new(), encoding: Encoding::new(allocator)?, freed: Vec::new() })
    }

    /// The GPU that runs its kernels.
    pub fn agent(&self) -> &Agent {
        self.encoding.allocator().agent()
    }

    /// The number of steps, which is also the index that the next step gets.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether it has no steps.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// The kernel of the launch at `step`.
    pub fn kernel(&self, step: usize) -> Result<&Kernel> {
        match self.steps.get(step) {
            Some(Step::Launch(launch, _)) => Ok(&launch.kernel),
            _ => Err(Error::NoStep { step, wanted: "a launch", steps: self.len() }),
        }
    }

    /// Turns [dataflow order](crate::Queue::set_dataflow) on or off for all its launches, copies
    /// and fills. Steps that do not conflict are then moved together, so that they can overlap.
    ///
    /// # Safety
    ///
    /// As for [`Queue::set_dataflow`](crate::Queue::set_dataflow), for the recording's present and
    /// future launches.
    pub unsafe fn set_dataflow(&mut self, is_on: bool) {
        self.encoding.set_dataflow(is_on);
    }

    /// Chooses whether later replays use AQL packets or PM4 commands.
    pub fn set_form(&mut self, form: ReplayForm) {
        self.encoding.set_form(Form::new(form));
    }

    /// Why `step` would run as AQL in a replay that starts now, or `None` if it would run as PM4. A
    /// queue in debug mode runs every step as AQL.
    pub fn why_aql(&mut self, step: usize) -> Result<Option<AqlReason>> {
        process::check()?;
        let missing = Error::NoStep { step, wanted: "one", steps: self.len() };
        Ok(match self.steps.get(step).ok_or(missing)?.launch() {
            Some((launch, _)) => self.encoding.why_aql().or_else(|| form::program_of(launch).err()),
            None => Some(AqlReason::NotALaunch),
        })
    }

    /// Changes argument `index` of the launch at `step`, with the checks of a launch.
    pub fn set_argument(&mut self, step: usize, index: usize, value: impl Argument) -> Result<()> {
        let steps = self.len();
        let Some(Step::Launch(launch, _)) = self.steps.get_mut(step) else {
            return Err(Error::NoStep { step, wanted: "a launch", steps });
        };
        match launch.set_argument(index, value.erase())? {
            false => self.encoding.note_change(step),
            true => self.encoding.forget_all(),
        }
        Ok(())
    }

    /// Returns a [`Submit`] whose calls replace `step` instead of adding a step. Use it to change a
    /// launch's grid or kernel, or a copy's buffers. If several calls succeed, the last one stays.
    pub fn replace(&mut self, step: usize) -> Result<impl Submit> {
        match self.len() {
            steps if step >= steps => Err(Error::NoStep { step, wanted: "one", steps }),
            _ => Ok(Cursor { recording: self, step }),
        }
    }

    /// Adds a step that calls `callback` at each replay, as [`Queue::call`](crate::Queue::call)
    /// does.
    #[doc(alias = "hipGraphAddHostNode")]
    pub fn call(&mut self, callback: impl Fn(Result<()>) + Send + Sync + 'static) {
        self.encoding.forget_all();
        self.steps.push(Step::Call(Arc::new(callback)));
    }

    /// Appends a copy of the steps of `other`. Later changes to either recording do not affect the
    /// other.
    #[doc(alias = "hipGraphAddChildGraphNode")]
    pub fn append(&mut self, other: &Self) -> Result<()> {
        other.check_is_for(self.agent())?;
        self.encoding.forget_all();
        self.steps.extend_from_slice(&other.steps);
        self.freed.extend_from_slice(&other.freed);
        Ok(())
    }

    pub(crate) fn check_is_for(&self, gpu: &Agent) -> Result<()> {
        match self.agent() {
            owner if owner == gpu => Ok(()),
            owner => {
                Err(Error::ForeignRecording { owner: owner.to_string(), agent: gpu.to_string() })
            }
        }
    }

    pub(crate) fn add_launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &dyn Arguments,
        options: LaunchOptions,
    ) -> Result<()> {
        self.end().put_launch(kernel, grid, arguments, options)
    }

    /// Keeps `allocation`, which its steps may use.
    pub(crate) fn keep(&mut self, allocation: RawAllocation) {
        self.freed.push(Arc::new(allocation));
    }

    pub(crate) fn kept(&self) -> &[Arc<RawAllocation>] {
        &self.freed
    }

    fn end(&mut self) -> Cursor<'_> {
        Cursor { step: self.len(), recording: self }
    }

    /// See [`Encoding::prepare`].
    pub(crate) fn prepare(&mut self, timeline: &Timeline, runs_singly: bool) -> Needs {
        self.encoding.prepare(&self.steps, timeline, runs_singly)
    }

    /// Encodes what has changed, for a queue with these values, and visits the pieces in order.
    pub(crate) fn try_each_piece(
        &mut self,
        queue: QueueValues,
        visit: impl FnMut(Piece<'_>) -> Result<()>,
    ) -> Result<()> {
        self.encoding.try_each_piece(&mut self.steps, queue, visit)
    }
}

/// Where the next call goes: on a step, or after the last.
struct Cursor<'a> {
    recording: &'a mut Recording,
    step: usize,
}

impl Cursor<'_> {
    fn put_launch(
        &mut self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &dyn Arguments,
        options: LaunchOptions,
    ) -> Result<()> {
        kernel.check_suits(self.recording.agent(), usize::MAX)?;
        let mut launch = HeldLaunch::new(kernel, grid, arguments)?;
        if let Some(Step::Launch(old, old_options)) = self.recording.steps.get_mut(self.step)
            && *old_options == options
            && old.update(&mut launch)
        {
            self.recording.encoding.note_change(self.step);
            return Ok(());
        }
        self.put(Step::Launch(launch, options))
    }

    fn put(&mut self, step: Step) -> Result<()> {
        let Recording { steps, encoding, .. } = self.recording;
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

    unsafe fn copy_bare(&mut self, to: *mut u8, from: *const u8, plan: Plan) -> Result<()> {
        process::check()?;
        let allocator = self.recording.encoding.allocator();
        // SAFETY: the caller's promise.
        let find = |start, layout| unsafe { allocator.bare(start, plan.end(layout), &mut None) };
        match (find(to, plan.to)?, find(from, plan.from)?) {
            (Some(mut to), Some(from)) => self.copy_bytes(&mut to, Origin::Buffer(&from), plan),
            _ => self.put(Step::Pageable { to: to.into(), from: from.into(), plan }),
        }
    }

    unsafe fn fill_bare(&mut self, to: *mut u8, bytes: usize, pattern: &[u8]) -> Result<()> {
        process::check()?;
        // SAFETY: the caller's promise.
        let found = unsafe { self.recording.encoding.allocator().bare(to, bytes, &mut None) }?;
        let mut to = found.ok_or_else(|| not_fillable(to))?;
        self.fill_pattern(&mut to, pattern)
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
        self.put_launch(kernel, grid, &arguments, options)
    }

    fn fill_pattern(&mut self, to: &mut Elements<u8>, pattern: &[u8]) -> Result<()> {
        self.put(self.recording.fill_step(to, pattern)?)
    }

    unsafe fn fill_rect_raw<const N: usize>(
        &mut self,
        _: *mut u8,
        _: Rect<N>,
        _: &[u8],
    ) -> Result<()> {
        let reason = "it takes up to three steps, and each would replace the one before".into();
        Err(Error::Unsupported { feature: "a fill of a box in place of a step", reason })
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

    #[inline]
    unsafe fn copy_bare(&mut self, to: *mut u8, from: *const u8, plan: Plan) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.end().copy_bare(to, from, plan) }
    }

    #[inline]
    unsafe fn fill_bare(&mut self, to: *mut u8, bytes: usize, pattern: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.end().fill_bare(to, bytes, pattern) }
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
