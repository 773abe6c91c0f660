//! Constructors and destructors, which ROCr leaves to its clients.
//!
//! Destructors run when the last work of a dropped module is seen to have finished. That is inside
//! some other call, which must not block, and leaves any error with [`Teardown`]. So a load reserves a
//! queue for them: one for each GPU, which is given back when no module needs it any more.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::program::Program;
use super::{Module, Teardown};
use crate::Result;
use crate::agents::{Agent, PerAgent};
use crate::dispatch::code_object::KernelRole;
use crate::dispatch::{Grid, Kernel, Queue, QueueOptions};
use crate::hsa::process;

type Shared = Arc<Mutex<Queue>>;

static RESERVED: PerAgent<Mutex<Queue>> = PerAgent::new();

/// Runs a program's destructors when it is dropped, if its constructors have run.
struct Destructors {
    program: Arc<Program>,
    reserved: OnceLock<Shared>,
    teardown: Arc<Teardown>,
}

/// Makes a module of `program`, and waits for its constructors.
///
/// # Safety
///
/// As for [`Module::load`].
pub(super) unsafe fn begin(program: Arc<Program>) -> Result<Module> {
    let (reserved, teardown) = (OnceLock::new(), Teardown::of(program.allocator.agent())?);
    let destructors = Arc::new(Destructors { program: program.clone(), reserved, teardown });
    let module = Module::over(&program, destructors.clone());
    let (gpu, timeout) = (module.agent(), program.allocator.timeout());
    let has_destructors = !kernels(&module, KernelRole::Destructor)?.is_empty();
    let reserved = has_destructors.then(|| reserve(gpu)).transpose()?;
    module.initialise_managed_variables()?;
    let constructors = kernels(&module, KernelRole::Constructor)?;
    if !constructors.is_empty() {
        // Constructors get their own queue, so that a trap or a hang harms no other module.
        let options = timeout.into_iter().fold(options().slots(64), QueueOptions::timeout);
        let mut queue = Queue::new(gpu, &options)?;
        // SAFETY: the caller vouches for them.
        unsafe { launch(&mut queue, &constructors) }?;
        queue.wait(timeout)?;
    }
    if let Some(reserved) = reserved {
        destructors.reserved.get_or_init(|| reserved);
    }
    Ok(module)
}

fn kernels(module: &Module, role: KernelRole) -> Result<Vec<Kernel>> {
    let all = 0..module.0.program.kernels.len();
    // These kernels call through pointers, so they ask for every service, used or not.
    let kernel = |index| module.kernel_at(index).map(Kernel::with_possible_services);
    all.filter(|&index| module.0.program.kernel(index).role == role).map(kernel).collect()
}

/// # Safety
///
/// The kernels access only their own module's memory.
unsafe fn launch(queue: &mut Queue, kernels: &[Kernel]) -> Result<()> {
    // SAFETY: the caller's promise.
    kernels.iter().try_for_each(|kernel| unsafe { queue.launch(kernel, Grid::groups(1, 1), ()) })
}

fn options() -> QueueOptions {
    QueueOptions::new().for_one_wavefront()
}

fn queue_that_never_blocks(gpu: &Agent) -> Result<Queue> {
    Queue::new(gpu, &options().timeout(Duration::ZERO).never_in_debug_mode())
}

fn reserve(gpu: &Agent) -> Result<Shared> {
    RESERVED.get_or_make(gpu, || queue_that_never_blocks(gpu).map(Mutex::new))
}

impl Destructors {
    fn start(&self, reserved: &Shared) -> Result<()> {
        // This module only keeps the code and the queue until the launches below have finished.
        let module = Module::over(&self.program, reserved.clone());
        let mut destructors = kernels(&module, KernelRole::Destructor)?;
        destructors.reverse();
        // Another thread may hold the queue, or another module's destructor may have stopped it.
        let shared = reserved.try_lock().ok().filter(|it| it.completion().poll().is_ok());
        let mut left = &destructors[..];
        // SAFETY: whoever loaded them vouched for them.
        unsafe {
            if let Some(mut queue) = shared {
                while !left.is_empty() && launch(&mut queue, &left[..1]).is_ok() {
                    left = &left[1..];
                }
            }
            match left {
                [] => Ok(()),
                _ => launch(&mut queue_that_never_blocks(module.agent())?, left),
            }
        }
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        if let Some(reserved) = self.reserved.get() {
            self.teardown.record(self.start(reserved));
        }
    }
}
