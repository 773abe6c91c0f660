//! Runs a GPU's cooperative launches one at a time, so that a trap loses no other launch.
//!
//! ROCr aborts the process at an error of its cooperative queue. So where the grid's barrier is in
//! memory, a launch runs on a queue of our own. Barrier packets hold ROCr's queue meanwhile, because
//! a grid of HIP's that shared the GPU with ours could leave neither wholly resident.

use std::mem;
use std::sync::{Arc, Mutex};

use hsa_aql::{BarrierAnd, Packet, Scope};

use super::pending::{Encoded, Pending};
use crate::agents::Agent;
use crate::dispatch::Kernel;
use crate::dispatch::hostcall::{Caller, Epilogue, Provided, Services};
use crate::dispatch::kernel::QueueValues;
use crate::dispatch::queue::{HardwareQueue, KernargUploader, SharedRawQueue};
use crate::hsa::{Condition, Order, Signal, Wait, lock};
use crate::pools::Buffer;
use crate::sync::{Failure, Fault, Job};
use crate::{Error, Result};

pub(super) struct Runner {
    /// ROCr's queue, unless that is the target.
    held: Option<SharedRawQueue>,
    target: Mutex<Arc<Target>>,
}

/// The hardware queue that runs the kernels.
pub(super) struct Target {
    queue: SharedRawQueue,
    services: Services,
    /// On ROCr's queue, which cannot be stopped: the bad host call of the kernel that is running.
    bad_call: Arc<Mutex<Option<Fault>>>,
}

impl Target {
    fn new(queue: SharedRawQueue) -> Arc<Self> {
        // Its work is tracked by jobs.
        queue.shared_failure().set_raw(false);
        Arc::new(Self { queue, services: Services::default(), bad_call: Arc::default() })
    }

    fn own(gpu: &Agent) -> Result<Arc<Self>> {
        SharedRawQueue::new(gpu, gpu.queue_min_size()?).map(Self::new)
    }

    pub(super) fn failure(&self) -> Arc<Failure> {
        self.queue.shared_failure()
    }

    fn shared_caller(&self) -> Caller {
        let (failure, bad_call) = (self.failure(), self.bad_call.clone());
        let note = move |reason| {
            lock(&bad_call).get_or_insert_with(|| failure.describe_host_call(reason));
        };
        Caller { failure: self.failure(), abort: Arc::new(note) }
    }
}

impl Runner {
    pub(super) fn new(gpu: &Agent, is_barrier_in_hardware: bool) -> Result<Self> {
        let rocrs = SharedRawQueue::cooperative(gpu)?;
        let (held, target) = match is_barrier_in_hardware {
            true => (None, Target::new(rocrs)),
            false => (Some(rocrs), Target::own(gpu)?),
        };
        Ok(Self { held, target: Mutex::new(target) })
    }

    /// The target, which is replaced if it has failed, and its services for `kernel`.
    pub(super) fn prepare(&self, kernel: &Kernel) -> Result<(Arc<Target>, Provided)> {
        let (gpu, mut target) = (kernel.module().agent(), lock(&self.target).clone());
        gpu.activity().check()?;
        if target.queue.fault().is_some() {
            target = Target::own(gpu)?;
            let _dropped_unlocked = mem::replace(&mut *lock(&self.target), target.clone());
        }
        let caller = || match self.held {
            Some(_) => Caller::of_queue(target.failure()),
            None => target.shared_caller(),
        };
        let provided = target.services.provide(gpu, kernel.host_needs(), caller)?;
        Ok((target, provided))
    }

    /// Submits `launch` as far as that needs no wait. `None` if it has failed at once.
    ///
    /// # Safety
    ///
    /// The launch is valid to run now, no other is running, and its code and buffers outlive its job.
    /// The caller keeps the result until it [is over](Running::is_over), or [attends](Self::attend) to
    /// it.
    pub(super) unsafe fn start(&self, launch: Pending) -> Option<Running> {
        let job = launch.job.clone();
        let mut running = self.encode(launch).inspect_err(|error| job.fail(error)).ok()?;
        // SAFETY: the caller's promise.
        let _attending_tries_again = unsafe { self.push(&mut running) };
        Some(running)
    }

    /// Returns when the launch's job has ended.
    ///
    /// # Safety
    ///
    /// `running` is from this runner's [`start`](Self::start).
    pub(super) unsafe fn attend(&self, mut running: Running) {
        // SAFETY: the promise made to `start`, and `running` is kept for as long as the GPU uses it.
        match unsafe { self.execute(&mut running) } {
            // A lost GPU ends the job by itself, and some resets leave its packets running.
            _ if running.is_gpu_lost() => return mem::forget(running),
            Ok(()) if running.ends_job => {}
            Ok(()) => running.job.succeed(),
            Err(error) => running.job.fail(&error),
        }
        if let (Some(held), Some(turn)) = (&self.held, &running.turn) {
            running.done.store(0, Order::Release);
            if held.wait_for_signal(turn, Condition::Less(0), FOREVER).is_err() {
                mem::forget(running);
            }
        }
    }

    /// Completes the arguments and the packets for the present target.
    fn encode(&self, launch: Pending) -> Result<Running> {
        let Pending { job, done: job_signal, encoded } = launch;
        let Encoded { kernel, mut packets, mut memory, mut bytes, arguments } = encoded;
        let (instance, (target, provided)) = (job_signal.instance(), self.prepare(&kernel)?);
        let multigrid_sync = memory.as_ptr().addr() as u64;
        let values = QueueValues { multigrid_sync, ..provided.values(target.queue.values()) };
        kernel.write_queue_values(&mut bytes[arguments..], &values);
        KernargUploader::write(&mut memory, &bytes)?;
        // After a bad host call on ROCr's queue the kernel goes on, so only the host can end its job.
        let ends_job = self.held.is_some() || !kernel.host_needs().hostcall_buffer();
        let turn = self.held.as_ref().map(|_| Signal::new(instance, 1)).transpose()?;
        let done = if ends_job { job_signal } else { Arc::new(Signal::new(instance, 1)?) };
        packets.splice(..0, turn.iter().map(|turn| barrier(Some(turn))));
        packets.extend(provided.epilogue(&kernel).into_iter().flat_map(Epilogue::commit));
        // Not on the dispatch, whose signal a profiler raises and lowers later. After a trap the host
        // zeroes `done` for the packet that holds ROCr's queue, which would miss a passing zero.
        packets.push(barrier(None).completion(done.raw().handle));
        let hold = turn.as_ref().map_or(Vec::new(), |turn| {
            [barrier(None), barrier(Some(&done))].map(|it| it.completion(turn.raw().handle)).into()
        });
        Ok(Running { job, target, hold, packets, done, ends_job, turn, _memory: memory })
    }

    /// Submits what is left of the packets, and returns whether there was room for them all.
    ///
    /// # Safety
    ///
    /// As for [`start`](Self::start).
    unsafe fn push(&self, running: &mut Running) -> Result<bool> {
        let Running { target, hold, packets, .. } = running;
        let to_held = self.held.iter().zip([hold]);
        for (queue, packets) in to_held.chain([(&target.queue, packets)]) {
            if !packets.is_empty() {
                queue.shared_failure().check()?;
                // SAFETY: the caller's promise.
                let Ok(_) = (unsafe { queue.push_all(packets) }) else { return Ok(false) };
                packets.clear();
            }
        }
        Ok(true)
    }

    /// Submits the packets and waits for them. On an error the GPU no longer runs them, or is lost.
    ///
    /// # Safety
    ///
    /// As for [`start`](Self::start).
    unsafe fn execute(&self, running: &mut Running) -> Result<()> {
        // Nothing tells of room in a ring that others fill too.
        // SAFETY: the caller's promise.
        FOREVER.poll_until(&"a cooperative launch", || unsafe { self.push(running) })?;
        let Running { target, done, .. } = running;
        let queue = &target.queue;
        queue.wait_for_signal(done, Condition::Less(1), FOREVER).inspect_err(|_| {
            // SAFETY: one thread submits at a time, and never again to a target that has failed.
            unsafe { queue.stop() };
            HardwareQueue::write_caches_back(queue.agent(), queue.registers.ring().1);
            target.services.flush(FOREVER);
        })?;
        let failed = |fault| Err(Error::Failed { subject: queue.to_string(), fault });
        lock(&target.bad_call).take().map_or(Ok(()), failed)
    }
}

/// A launch's packets, with all that they refer to but its code and buffers.
pub(super) struct Running {
    job: Arc<Job>,
    target: Arc<Target>,
    /// The packets that have yet to be submitted: to ROCr's queue if that is held, and to the target.
    hold: Vec<Packet>,
    packets: Vec<Packet>,
    done: Arc<Signal>,
    /// Whether `done` is the job's own signal.
    ends_job: bool,
    /// Falls to 0 when ROCr's queue is held for the launch, and to -1 when it goes on.
    turn: Option<Signal>,
    _memory: Buffer<u8>,
}

impl Running {
    /// Whether its job would not end without the host, even if all goes well.
    pub(super) fn needs_host(&self) -> bool {
        !self.ends_job || !self.packets.is_empty()
    }

    /// Whether the GPU has ended its job.
    pub(super) fn has_succeeded(&self) -> bool {
        // The host lowers the signal too, once the GPU is lost.
        self.ends_job && self.done.load(Order::Acquire) <= 0 && !self.is_gpu_lost()
    }

    /// Whether it has succeeded, and ROCr's queue has let go of it.
    pub(super) fn is_over(&self) -> bool {
        self.has_succeeded() && self.turn.as_ref().is_none_or(|turn| turn.load(Order::Acquire) < 0)
    }

    fn is_gpu_lost(&self) -> bool {
        self.target.queue.agent().fault().is_some()
    }
}

/// A failure of the queue or a loss of its GPU still ends such a wait.
const FOREVER: Wait = Wait::sleeping().forever();

/// A barrier packet with no fences, which waits for at most one signal.
fn barrier(signal: Option<&Signal>) -> Packet {
    let handle = signal.map_or(0, |signal| signal.raw().handle);
    Packet::from(BarrierAnd::new([handle])).acquire(Scope::None).release(Scope::None)
}
