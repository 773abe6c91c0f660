//! Submits to a GPU's cooperative queue. All queues share one submitter for each GPU, which keeps
//! their doorbell writes in order.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use hsa_aql::Packet;

use super::callers::Callers;
use super::wave_sync;
use crate::agents::{Agent, PerAgent};
use crate::dispatch::hostcall::{Caller, Needs, Provided, Services};
use crate::dispatch::kernel::{HeldLaunch, QueueValues};
use crate::dispatch::queue::SharedRawQueue;
use crate::dispatch::queue::raw::allowed_by_environment;
use crate::dispatch::{Grid, Kernel, LaunchError};
use crate::hsa::{Wait, format_as, lock};
use crate::pools::{Allocator, Buffer, Pool};
use crate::sync::Completion;
use crate::{Error, Result};

/// The offset of the workgroup count in the device libraries' grid record. For a grid on one GPU
/// the rest of the record is 0, including the barrier's counter.
const RECORD_WORKGROUPS: usize = 40;
/// The kernel changes the record, so it shares no cache line with the arguments.
const RECORD_SPACE: usize = 256;

/// The shortest and longest pause between polls for room. Nothing signals room in a shared ring.
const POLLS: [Duration; 2] = [Duration::from_micros(50), Duration::from_millis(10)];

/// Each unfinished launch takes one of the process's 4,096 interrupt events.
const MOST_UNFINISHED: usize = 256;

static QUEUES: PerAgent<CooperativeQueue> = PerAgent::new();

pub(in crate::dispatch::queue) struct CooperativeQueue {
    pub(super) queue: SharedRawQueue,
    compute_units: u32,
    kernargs: Allocator,
    /// The kernel that arms the GPU's hardware barrier, if the device libraries use that barrier.
    arm_barrier: Option<Kernel>,
    /// The launches that found the ring full. A thread runs to submit them while there are any.
    backlog: Mutex<VecDeque<Vec<Packet>>>,
    /// The completions of its launches, oldest first.
    unfinished: Mutex<Vec<Completion>>,
    services: Services,
    pub(super) callers: Arc<Callers>,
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
        Ok(Self {
            queue: SharedRawQueue::cooperative(gpu)?,
            compute_units: gpu.cooperative_compute_units()?,
            kernargs: Allocator::new(gpu)?.placed(Pool::for_kernargs(gpu)?)?,
            arm_barrier: wave_sync::load(gpu)?,
            backlog: Mutex::default(),
            unfinished: Mutex::default(),
            services: Services::default(),
            callers: Arc::default(),
        })
    }

    pub(super) fn gpu(&self) -> &Agent {
        self.queue.agent()
    }

    pub(super) fn provide(&self, needs: Needs) -> Result<Provided> {
        self.services.provide(self.gpu(), needs, || {
            let (failure, callers) = (self.queue.shared_failure(), self.callers.clone());
            Caller { failure, abort: Arc::new(move |reason| callers.abort(reason)) }
        })
    }

    pub(super) fn name_for(&self, kernel: &str) -> Arc<str> {
        format!("the launch of {kernel:?} on {self}").into()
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

    pub(super) fn count(&self, end: Completion) {
        lock(&self.unfinished).push(end);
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

    /// The packets of a launch, ending with the kernel's dispatch, and the memory that they refer
    /// to. They have no signal, and fence at system scope, since the work before and after them is
    /// on other queues.
    pub(super) fn encode(
        &self,
        launch: &HeldLaunch,
        workgroups: u32,
        provided: &Provided,
    ) -> Result<(Buffer<u8>, Vec<Packet>)> {
        let arm = |kernel| HeldLaunch::new(kernel, Grid::items(1), &(workgroups - 1,));
        let arm = self.arm_barrier.as_ref().map(arm).transpose()?;
        let launches = || arm.iter().chain([launch]);
        let layouts = launches().map(|launch| launch.kernel.kernarg_layout());
        let size: usize = layouts.map(|layout| layout.alignment + layout.size).sum();
        let mut memory = self.kernargs.zeros::<u8>(RECORD_SPACE + size)?;
        let record = memory.as_ptr().expose_provenance();
        let bytes = memory.host_slice_mut()?;
        bytes[RECORD_WORKGROUPS..][..4].copy_from_slice(&workgroups.to_le_bytes());
        let values =
            QueueValues { multigrid_sync: record as u64, ..provided.values(self.queue.values()) };
        let mut free = record + RECORD_SPACE;
        let packets = launches().map(|launch| {
            let layout = launch.kernel.kernarg_layout();
            let block = free.next_multiple_of(layout.alignment);
            free = block + layout.size;
            launch.write(&mut bytes[block - record..], block as u64, &values).into()
        });
        let packets = packets.collect();
        Ok((memory, packets))
    }

    /// Submits some packets together, at once or when the ring has room. This blocks only if the
    /// backlog thread cannot be started. Launches run in the order of the calls to `packets`.
    ///
    /// # Safety
    ///
    /// As for [`SharedRawQueue::push_all`].
    pub(super) unsafe fn submit(self: &Arc<Self>, packets: impl FnOnce() -> Vec<Packet>) {
        let mut backlog = lock(&self.backlog);
        let (packets, is_served) = (packets(), !backlog.is_empty());
        // SAFETY: the caller's promise.
        if !is_served && unsafe { self.queue.push_all(&packets) }.is_ok() {
            return;
        }
        backlog.push_back(packets);
        drop(backlog);
        let (cooperative, thread) =
            (self.clone(), thread::Builder::new().name("hsa-backlog".into()));
        if !is_served && thread.spawn(move || cooperative.serve_backlog()).is_err() {
            self.serve_backlog();
        }
    }

    fn serve_backlog(&self) {
        let ([shortest, longest], mut pause) = (POLLS, POLLS[0]);
        loop {
            thread::sleep(pause);
            pause = longest.min(2 * pause);
            let mut backlog = lock(&self.backlog);
            // SAFETY: only `submit` adds to the backlog.
            let push = |packets: &mut Vec<_>| unsafe { self.queue.push_all(packets) }.is_ok();
            while backlog.pop_front_if(push).is_some() {
                pause = shortest;
            }
            if self.queue.fault().is_some() {
                backlog.clear();
            }
            if backlog.is_empty() {
                return;
            }
        }
    }
}

format_as!(Display for CooperativeQueue, |queue| "cooperative {}", queue.queue);
