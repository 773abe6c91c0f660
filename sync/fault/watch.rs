//! The thread that waits for the kernel driver's events of memory faults and resets.
//!
//! ROCr passes on only the first of each, and none without interrupts.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{self, AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem};

use hsa_sys::{Api, hsa_agent_t};

use super::audit::Audit;
use super::{Cause, events};
use crate::agents::Agent;
use crate::hsa::kfd::{Event, FaultLog, Kfd, Trigger};
use crate::hsa::{Instance, deadline, log, sysfs};

/// The pause that ends a round of the [`Audit`].
const ROUND: Duration = Duration::from_secs(1);

static WATCH: RwLock<Option<Watch>> = RwLock::new(None);

struct Watch {
    shared: Arc<Shared>,
    /// The driver wakes the thread when this is dropped.
    alarm: Event,
    thread: JoinHandle<()>,
}

/// It holds no [`Instance`], and so does not keep the runtime open.
struct Shared {
    api: &'static Api,
    kfd: Kfd,
    gpus: Vec<WatchedGpu>,
    resets: Event,
    /// An APU's memory is the host's, which a reset leaves alone.
    can_be_wiped: bool,
    is_stopping: AtomicBool,
}

struct WatchedGpu {
    agent: hsa_agent_t,
    id: u32,
    log: Option<FaultLog>,
}

/// Starts the thread. If it cannot, ROCr's reports and the deadline after a fault remain.
pub(super) fn start(instance: &Instance) {
    match Watch::new(instance) {
        Ok(watch) => *WATCH.write().unwrap_or_else(PoisonError::into_inner) = Some(watch),
        Err(error) => give_up(&error),
    }
}

/// Ends the thread, and gives the driver's events and descriptors back.
pub(super) fn stop() {
    let watch = WATCH.write().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(Watch { shared, alarm, thread }) = watch {
        shared.is_stopping.store(true, Ordering::Release);
        drop(alarm);
        let _ = thread.join();
    }
}

pub(super) fn has_started() -> bool {
    WATCH.read().unwrap_or_else(PoisonError::into_inner).is_some()
}

/// Asks the driver whether a reset that can wipe memory has begun, without waiting for the thread.
/// The driver sets the event before it resets the hardware, so earlier reads are good if not.
pub(super) fn ask_for_reset() -> Option<(Arc<str>, Cause)> {
    let watch = WATCH.read().unwrap_or_else(PoisonError::into_inner);
    let shared = &watch.as_ref().filter(|watch| watch.shared.can_be_wiped)?.shared;
    // Keeps the caller's reads of device memory ahead of the question.
    atomic::fence(Ordering::Acquire);
    shared.reset().ok()?
}

fn give_up(error: &io::Error) {
    deadline::note_blind_spot();
    log!(WARN, "cannot watch the kernel driver for faults: {error}");
}

impl Watch {
    fn new(instance: &Instance) -> io::Result<Self> {
        let kfd = Kfd::open()?;
        let (faults, resets) = (kfd.event(Trigger::MemoryFault)?, kfd.event(Trigger::Reset)?);
        let alarm = kfd.event(Trigger::Reset)?;
        let mut agents = Agent::all(instance).map_err(io::Error::other)?;
        agents.retain(Agent::is_gpu);
        let watch = |gpu: &Agent| {
            let id = driver_id(gpu).ok_or_else(|| io::Error::other(format!("{gpu} has no id")))?;
            Ok(WatchedGpu { agent: gpu.raw(), id, log: kfd.fault_log(id).ok() })
        };
        let shared = Arc::new(Shared {
            api: instance.api(),
            gpus: agents.iter().map(watch).collect::<io::Result<_>>()?,
            kfd,
            resets,
            can_be_wiped: !agents.iter().all(Agent::is_integrated),
            is_stopping: AtomicBool::new(false),
        });
        let (theirs, alarm_id) = (shared.clone(), alarm.id);
        let thread = thread::Builder::new().name("hsa-faults".into()).spawn(move || {
            match panic::catch_unwind(AssertUnwindSafe(|| theirs.run(faults, alarm_id))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => give_up(&error),
                Err(_) => deadline::note_blind_spot(),
            }
        })?;
        Ok(Self { shared, alarm, thread })
    }
}

impl Shared {
    /// Returns when it is stopped, or after a reset, which leaves no GPU to watch.
    fn run(&self, mut faults: Event, alarm_id: u32) -> io::Result<()> {
        let mut audit = Audit::default();
        loop {
            let outcome = self.kfd.wait([faults.id, self.resets.id, alarm_id], ROUND);
            if self.is_stopping.load(Ordering::Acquire) {
                return Ok(());
            }
            let Some(first) = outcome? else {
                self.end_round(&mut audit);
                continue;
            };
            // A set event cannot be cleared, so a new one takes over. A fault may come before the
            // new event exists, so the old event is read once more.
            let last = mem::replace(&mut faults, self.kfd.event(Trigger::MemoryFault)?).poll()?;
            // A reset for a memory error sets both kinds of event, and counts as a reset.
            if let Some((gpu, cause)) = self.reset()? {
                events::report_reset(gpu, cause);
                return Ok(());
            }
            for fault in [Some(first), last].into_iter().filter_map(|it| it?.memory_fault()) {
                audit.note_event(fault.gpu_id);
                if let Some(gpu) = self.agent(fault.gpu_id) {
                    let cause = Cause::of_memory_fault(fault.address, fault.reasons);
                    events::report_memory_fault(self.api, gpu, cause);
                }
            }
        }
    }

    fn end_round(&self, audit: &mut Audit) {
        // A GPU with no log may have had a fault at any time.
        let logged = self.gpus.iter().filter(|gpu| gpu.log.as_ref().is_none_or(FaultLog::drain));
        let is_lost = |id| self.agent(id).is_some_and(events::is_lost);
        if audit.end_round(logged.map(|gpu| gpu.id).collect(), is_lost) {
            deadline::note_loss();
            deadline::note_blind_spot();
        }
    }

    /// The name of the GPU that was reset, and why, if one was.
    fn reset(&self) -> io::Result<Option<(Arc<str>, Cause)>> {
        Ok(self.resets.poll()?.map(|details| {
            let reset = details.reset();
            let name = self.agent(reset.gpu_id).map(|gpu| events::name_of(self.api, gpu));
            (name.unwrap_or("a GPU".into()), Cause::of_reset(reset.is_for_ecc))
        }))
    }

    /// `None` for a GPU that ROCr hides.
    fn agent(&self, id: u32) -> Option<hsa_agent_t> {
        self.gpus.iter().find(|gpu| gpu.id == id).map(|gpu| gpu.agent)
    }
}

/// ROCr gives it from 5.7 on. Before that, the driver's node with the same PCI address has it.
fn driver_id(gpu: &Agent) -> Option<u32> {
    gpu.driver_id().ok().or_else(|| {
        let address = gpu.pci_address().ok()?;
        let (_, folder) = sysfs::numbered(sysfs::NODES).ok()?.into_iter().find(|(_, folder)| {
            sysfs::Properties::read(folder).is_ok_and(|node| node.pci_address() == Some(address))
        })?;
        sysfs::text(folder.join("gpu_id")).ok()?.parse().ok()
    })
}
