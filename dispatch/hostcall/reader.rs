//! The thread that empties one hardware queue's `printf` buffer after each launch that has it.
//!
//! Two barrier packets follow such a launch. The first tells the thread that the kernel has ended,
//! and the second holds the queue at a *gate* until the thread has printed its records. So the
//! launch has finished, for any kind of wait, only when the sink has its output. The next launch
//! also finds the buffer empty, and the submitter waits for none of this.
//!
//! Launches alternate between two gates. A queue that waits at one gate has passed the other, so
//! the thread can shut that other gate again.

use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use hsa_aql::{BarrierAnd, Packet, Scope};

use super::HostCalls;
use super::caller::ServiceContext;
use super::progress::Progress;
use super::records::Records;
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::printf::Formats;
use crate::dispatch::service_thread::ServiceThread;
use crate::hsa::kfd::Kfd;
use crate::hsa::{Condition, Order, Signal, lock};

/// The first value of `Signals::ended`, so high that the signal never reaches zero.
const START: i64 = 1 << 62;
/// How often the thread checks whether its queue has failed, since a failure does not wake it.
const FAILURE_POLL: Duration = Duration::from_millis(10);

/// A queue's `printf` buffer and its thread. Drop it only when no launch that prints is running.
pub(super) struct Reader {
    /// Declared before the thread, which ends when this sender is dropped.
    launches: Mutex<Launches>,
    _thread: ServiceThread,
    signals: Arc<Signals>,
    records: Mutex<Option<Arc<Records>>>,
    calls: HostCalls,
    pub(super) progress: Arc<Progress>,
}

/// The packets behind a launch. The launch must acquire at system scope to see an empty buffer.
pub(crate) struct Epilogue {
    pub(super) reader: Arc<Reader>,
    pub(super) records: Arc<Records>,
    pub(super) formats: Formats,
}

type Launch = (Arc<Records>, Formats);

struct Launches {
    sender: Sender<Launch>,
    count: usize,
}

struct Signals {
    /// Falls by one as each kernel ends.
    ended: Signal,
    gates: [Signal; 2],
    /// `None` under WSL, where only ROCr can wait.
    driver: Option<Kfd>,
}

impl Reader {
    pub(super) fn start(context: ServiceContext) -> Result<Self> {
        let (calls, (sender, launches)) = (context.calls.clone(), mpsc::channel());
        let signals = Arc::new(Signals::new(calls.agent())?);
        let progress = Progress::new(context.caller.failure.clone());
        let (own, own_progress) = (signals.clone(), progress.clone());
        let thread = ServiceThread::spawn("hsa-printf", move || {
            let unfinished = own.read(&launches, &own_progress, &context);
            // No later launch runs, but the unfinished one may run until the queue is destroyed.
            launches.iter().for_each(|_| own_progress.end_launch());
            context.release((own, unfinished));
        })?;
        let (launches, records) = (Mutex::new(Launches { sender, count: 0 }), Mutex::default());
        Ok(Self { launches, _thread: thread, signals, records, calls, progress })
    }

    /// The queue's buffer. It is replaced if the setting of its size has changed.
    pub(super) fn records(&self) -> Result<Arc<Records>> {
        let size = self.calls.printf_buffer_size();
        if let Some(known) = lock(&self.records).clone().filter(|known| known.size() == size) {
            return Ok(known);
        }
        let new = Arc::new(Records::new(self.calls.agent(), size)?);
        let _dropped_unlocked = lock(&self.records).replace(new.clone());
        Ok(new)
    }
}

impl Epilogue {
    pub(crate) const PACKETS: u64 = 2;

    /// The caller must submit the packets right behind the launch, and before any later epilogue.
    pub(crate) fn commit(self) -> [Packet; Self::PACKETS as usize] {
        let Reader { launches, signals, progress, .. } = &*self.reader;
        let mut launches = lock(launches);
        let gate = &signals.gates[launches.count % 2];
        launches.count += 1;
        progress.add_launch();
        // The thread outlives the sender.
        let _ = launches.sender.send((self.records, self.formats));
        let barrier = |on: u64| {
            Packet::from(BarrierAnd { dependencies: [on, 0, 0, 0, 0] }).acquire(Scope::None)
        };
        [
            barrier(0).release(Scope::System).completion(signals.ended.raw().handle),
            barrier(gate.raw().handle).release(Scope::None),
        ]
    }
}

impl Signals {
    fn new(gpu: &Agent) -> Result<Self> {
        let gate = || Signal::gpu_only(gpu.instance(), 1);
        let (ended, driver) = (Signal::new(gpu.instance(), START)?, Kfd::open().ok());
        Ok(Self { ended, gates: [gate()?, gate()?], driver })
    }

    /// If the queue fails, this returns the buffer of the launch that did not end.
    fn read(
        &self,
        launches: &Receiver<Launch>,
        progress: &Progress,
        context: &ServiceContext,
    ) -> Option<Arc<Records>> {
        for (number, (records, formats)) in launches.iter().enumerate() {
            let has_ended = self.wait_for_end(number, context);
            records.drain(&formats, context);
            progress.end_launch();
            if !has_ended {
                return Some(records);
            }
            self.gates[(number + 1) % 2].store(1, Order::Relaxed);
            self.gates[number % 2].store(0, Order::Release);
            // A launch that follows soon then wakes the thread once, at its end, and not also at its
            // submission.
            self.sleep_until_end(number + 1);
        }
        None
    }

    /// Returns `false` if the queue fails first.
    fn wait_for_end(&self, launch: usize, context: &ServiceContext) -> bool {
        while !self.sleep_until_end(launch) {
            if context.has_failed() {
                return false;
            }
        }
        true
    }

    /// Sleeps for at most [`FAILURE_POLL`], and returns whether the launch has ended.
    fn sleep_until_end(&self, launch: usize) -> bool {
        let ended = Condition::Less(START - launch as i64);
        self.ended.sleep_until(ended, self.driver.as_ref(), FAILURE_POLL)
    }
}
