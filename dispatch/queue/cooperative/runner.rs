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
use crate::sync::{Failure, Fault};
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

    /// Runs `launch`, and returns when its job has ended.
    ///
    /// # Safety
    ///
    /// The launch is valid to run now, and its code and buffers outlive its job.
    pub(super) unsafe fn run(&self, launch: Pending) {
        let Pending { job, done, encoded } = launch;
        let gpu = encoded.kernel.module().agent().clone();
        let running = match self.encode(encoded, done) {
            Ok(running) => running,
            Err(error) => return job.fail(&error),
        };
        // SAFETY: the caller's promise, and `running` is kept below for as long as the GPU uses it.
        match unsafe { self.execute(&running) } {
            // A lost GPU ends the job by itself, and some resets leave its packets running.
            _ if gpu.fault().is_some() => return mem::forget(running),
            Ok(()) if running.ends_job => {}
            Ok(()) => job.succeed(),
            Err(error) => job.fail(&error),
        }
        if let (Some(held), Some(turn)) = (&self.held, &running.turn) {
            running.done.store(0, Order::Release);
            if held.wait_for_signal(turn, Condition::Less(0), FOREVER).is_err() {
                mem::forget(running);
            }
        }
    }

    /// Completes the arguments and the packets for the present target.
    fn encode(&self, encoded: Encoded, job_signal: Arc<Signal>) -> Result<Running> {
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
        Ok(Running { target, packets, done, ends_job, turn, _memory: memory })
    }

    /// Submits the packets and waits for them. On an error the GPU no longer runs them, or is lost.
    ///
    /// # Safety
    ///
    /// As for [`run`](Self::run). The caller keeps `running` until ROCr's queue has let go of it.
    unsafe fn execute(&self, running: &Running) -> Result<()> {
        let Running { target, packets, done, turn, .. } = running;
        let queue = &target.queue;
        // SAFETY: the caller's promise.
        unsafe {
            if let (Some(held), Some(turn)) = (&self.held, turn) {
                let hold = [barrier(None), barrier(Some(done))];
                push_all(held, &hold.map(|packet| packet.completion(turn.raw().handle)))?;
            }
            push_all(queue, packets)?;
        }
        queue.wait_for_signal(done, Condition::Less(1), FOREVER).inspect_err(|_| {
            // SAFETY: only this thread submits, and never again to a target that has failed.
            unsafe { queue.stop() };
            HardwareQueue::write_caches_back(queue.agent(), queue.registers.ring().1);
            target.services.flush(FOREVER);
        })?;
        let failed = |fault| Err(Error::Failed { subject: queue.to_string(), fault });
        lock(&target.bad_call).take().map_or(Ok(()), failed)
    }
}

/// A launch's packets, with all that they refer to but its code and buffers.
struct Running {
    target: Arc<Target>,
    packets: Vec<Packet>,
    done: Arc<Signal>,
    /// Whether `done` is the job's own signal.
    ends_job: bool,
    /// Falls to 0 when ROCr's queue is held for the launch, and to -1 when it goes on.
    turn: Option<Signal>,
    _memory: Buffer<u8>,
}

/// A failure of the queue or a loss of its GPU still ends such a wait.
const FOREVER: Wait = Wait::sleeping().forever();

/// A barrier packet with no fences, which waits for at most one signal.
fn barrier(signal: Option<&Signal>) -> Packet {
    let handle = signal.map_or(0, |signal| signal.raw().handle);
    Packet::from(BarrierAnd::new([handle])).acquire(Scope::None).release(Scope::None)
}

/// Waits for room, of which nothing tells in a ring that others fill too.
///
/// # Safety
///
/// As for [`SharedRawQueue::push_all`].
unsafe fn push_all(queue: &SharedRawQueue, packets: &[Packet]) -> Result<()> {
    // SAFETY: the caller's promise.
    let push =
        || queue.shared_failure().check().map(|()| unsafe { queue.push_all(packets) }.is_ok());
    FOREVER.poll_until(queue, push)
}
