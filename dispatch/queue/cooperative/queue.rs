//! Takes a GPU's cooperative launches, whichever queue or stream they are given to.

use std::sync::{Arc, Mutex};

use super::line::{Gate, Line};
use super::pending::{Encoded, Pending};
use super::runner::Runner;
use super::wave_sync;
use crate::agents::{Agent, PerAgent};
use crate::dispatch::kernel::{HeldLaunch, QueueValues};
use crate::dispatch::queue::KernargUploader;
use crate::dispatch::queue::raw::allowed_by_environment;
use crate::dispatch::service_thread::ServiceThread;
use crate::dispatch::{Grid, Kernel, LaunchError};
use crate::hsa::{Wait, lock};
use crate::pools::Allocator;
use crate::sync::{Completion, Failure};
use crate::{Error, Result};

/// The offset of the workgroup count in the device libraries' grid record. For a grid on one GPU
/// the rest of the record is 0, including the barrier's counter.
const RECORD_WORKGROUPS: usize = 40;
/// Every workgroup adds to the record and polls it. So it lies with the arguments, in memory that
/// the GPU caches, and shares no cache line with them.
const RECORD_SPACE: usize = 256;

/// Each unfinished launch takes one of the process's 4,096 interrupt events.
const MOST_UNFINISHED: usize = 256;

static QUEUES: PerAgent<CooperativeQueue> = PerAgent::new();

pub(in crate::dispatch::queue) struct CooperativeQueue {
    pub(super) line: Arc<Line>,
    _thread: ServiceThread,
    compute_units: u32,
    kernargs: KernargUploader,
    /// The kernel that arms the GPU's hardware barrier, if the device libraries use that barrier.
    arm_barrier: Option<Kernel>,
    /// The ends of its launches, oldest first.
    unfinished: Mutex<Vec<Completion>>,
}

impl CooperativeQueue {
    pub(super) fn of(gpu: &Agent) -> Result<Arc<Self>> {
        QUEUES.get_or_make(gpu, || Self::new(gpu))
    }

    fn new(gpu: &Agent) -> Result<Self> {
        if allowed_by_environment(gpu)?.is_some() {
            let reason = format!("HSA_CU_MASK withholds compute units of {gpu}");
            return Err(Error::Unsupported { feature: "cooperative launch", reason });
        }
        let line = Arc::new(Line::new(Runner::new(gpu, wave_sync::is_in_hardware(gpu)?)?));
        let own = line.clone();
        Ok(Self {
            compute_units: gpu.cooperative_compute_units()?,
            kernargs: KernargUploader::new(&Allocator::new(gpu)?)?,
            arm_barrier: wave_sync::load(gpu)?,
            unfinished: Mutex::default(),
            _thread: ServiceThread::spawn("hsa-cooperative", move || own.serve())?,
            line,
        })
    }

    /// Starts what `kernel` needs, while an error can still be returned. Returns the failure state
    /// of the hardware queue that is likely to run it, which has that queue's name.
    pub(super) fn prepare(&self, kernel: &Kernel) -> Result<Arc<Failure>> {
        self.line.runner.prepare(kernel).map(|(target, _)| target.failure())
    }

    pub(super) fn wait_for_room(&self, wait: Wait) -> Result<()> {
        loop {
            let mut unfinished = lock(&self.unfinished);
            if unfinished.len() >= MOST_UNFINISHED {
                unfinished.retain(|launch| !launch.is_finished());
            }
            if unfinished.len() < MOST_UNFINISHED {
                return Ok(());
            }
            let oldest = unfinished[0].clone();
            drop(unfinished);
            oldest.wait(wait)?;
        }
    }

    /// Fails unless all workgroups can be resident at once. Returns their count.
    pub(super) fn check_fits(&self, launch: &HeldLaunch) -> Result<u32, LaunchError> {
        let (dispatch, occupancy) = (&launch.dispatch, launch.occupancy());
        let along = |axis: usize| dispatch.grid[axis].div_ceil(dispatch.workgroup[axis].into());
        let workgroups =
            (0..3).fold(1, |count: u64, axis| count.saturating_mul(along(axis).into()));
        let max =
            self.compute_units / occupancy.compute_units_per_unit * occupancy.workgroups_per_unit;
        let fitting = u32::try_from(workgroups).ok().filter(|&count| count <= max);
        fitting.ok_or(LaunchError::NotResident { workgroups, max })
    }

    pub(super) fn encode(&self, launch: &HeldLaunch, workgroups: u32) -> Result<Encoded> {
        let arm = |kernel| HeldLaunch::new(kernel, Grid::items(1), &(workgroups - 1,));
        let arm = self.arm_barrier.as_ref().map(arm).transpose()?;
        let launches = || arm.iter().chain([launch]);
        let layouts = launches().map(|launch| launch.kernel.kernarg_layout());
        let size: usize = layouts.map(|layout| layout.alignment + layout.size).sum();
        let memory = self.kernargs.allocate(RECORD_SPACE + size)?;
        let (record, mut bytes) = (memory.as_ptr().expose_provenance(), vec![0; memory.len()]);
        bytes[RECORD_WORKGROUPS..][..4].copy_from_slice(&workgroups.to_le_bytes());
        let (mut arguments, mut free) = (0, RECORD_SPACE);
        let packets = launches().map(|launch| {
            let layout = launch.kernel.kernarg_layout();
            let block = (record + free).next_multiple_of(layout.alignment);
            (arguments, free) = (block - record, block - record + layout.size);
            launch.write(&mut bytes[arguments..], block as u64, &QueueValues::default()).into()
        });
        let packets = packets.collect();
        Ok(Encoded { kernel: launch.kernel.clone(), packets, memory, bytes, arguments })
    }

    /// # Safety
    ///
    /// As for [`Line::submit`], and `self` outlives the job.
    pub(super) unsafe fn submit(&self, gate: Gate, launch: Pending) {
        lock(&self.unfinished).push(launch.job.end());
        // SAFETY: the caller's promise.
        unsafe { self.line.submit(gate, launch) };
    }
}

impl Drop for CooperativeQueue {
    fn drop(&mut self) {
        self.line.close();
    }
}
