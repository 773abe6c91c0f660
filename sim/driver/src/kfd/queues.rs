//! Making, pausing and destroying queues.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use hsa_sim_machine::{Defect, Model, Setup};

use super::abi;
use crate::device::{self, Doorbell, Queue};
use crate::driver::{Driver, State};
use crate::memory::DOORBELL_PAGE;
use crate::{Errno, give_up, unpoisoned};

const MIN_RING_SIZE: u32 = 1024;

/// The queues of this process.
pub struct Queues {
    /// Only the device thread locks one, since everyone else has the whole state to themselves.
    by_id: BTreeMap<u32, Mutex<Queue>>,
    /// How many more can be made on each GPU before its defect shows.
    creations_left: Vec<u64>,
}

impl Queues {
    pub fn new(setup: &Setup) -> Self {
        let creations = |defect| match defect {
            Defect::NoQueue(count) => Some(u64::from(count)),
            _ => None,
        };
        let left = |gpu| setup.defects(gpu).find_map(creations).unwrap_or(u64::MAX);
        let creations_left = (0..setup.machine.gpus.len()).map(left).collect();
        Self { by_id: BTreeMap::new(), creations_left }
    }

    pub fn iter(&self) -> impl Iterator<Item = MutexGuard<'_, Queue>> {
        self.by_id.values().map(|queue| unpoisoned(queue.lock()))
    }

    /// Checks the limits on a GPU's queues, and returns an id for one more.
    fn admit(&mut self, gpu: usize, model: &Model, kind: u32) -> Result<u32, Errno> {
        let kinds: Vec<u32> =
            self.iter().filter(|queue| queue.gpu == gpu).map(|queue| queue.kind).collect();
        // The hardware scheduler's limit for a process, which MI300 raises.
        if kinds.len() >= if model.target_version / 100 == 904 { 255 } else { 127 } {
            return Err(libc::ENOSPC);
        }
        let slots = match kind {
            abi::QUEUE_SDMA => model.sdma_engines * model.sdma_queues_per_engine(),
            abi::QUEUE_SDMA_XGMI => model.xgmi_sdma_engines * model.sdma_queues_per_engine(),
            _ => u32::MAX,
        };
        if kinds.iter().filter(|&&other| other == kind).count() >= slots as usize {
            return Err(libc::ENOMEM);
        }
        self.creations_left[gpu] = self.creations_left[gpu].checked_sub(1).ok_or(libc::ENOMEM)?;
        // A queue's id is also the number of its doorbell.
        (0..(DOORBELL_PAGE / 8) as u32).find(|id| !self.by_id.contains_key(id)).ok_or(libc::ENOMEM)
    }
}

pub fn create(driver: &'static Driver, request: &mut abi::CreateQueue) -> Result<(), Errno> {
    if !matches!(request.kind, abi::QUEUE_AQL | abi::QUEUE_SDMA | abi::QUEUE_SDMA_XGMI) {
        give_up(format_args!("queues of type {} are not modelled", request.kind));
    }
    let gpu = driver.gpu_index(request.gpu_id)?;
    device::start(driver);
    let State { memory, queues } = &mut *driver.state_mut();
    let is_mapped = |address| memory.translate(gpu, address, 8, false).is_some();
    if !request.ring_size.is_power_of_two()
        || request.ring_size < MIN_RING_SIZE
        || ![request.ring, request.read_pointer, request.write_pointer].into_iter().all(is_mapped)
    {
        return Err(libc::EINVAL);
    }
    request.id = queues.admit(gpu, &driver.gpus()[gpu].model, request.kind)?;
    let page = memory.doorbells(gpu)?;
    request.doorbell_offset = page.offset() + 8 * u64::from(request.id);
    let queue = Queue::new(driver, gpu, request, Doorbell::new(page, request.id));
    queues.by_id.insert(request.id, Mutex::new(queue));
    Ok(())
}

pub fn destroy(driver: &Driver, id: u32) -> Result<(), Errno> {
    driver.state_mut().queues.by_id.remove(&id).map(drop).ok_or(libc::EINVAL)
}

/// A share of 0% takes a queue off the GPU. Priorities change only timing, which is not modelled.
pub fn update(driver: &Driver, request: &mut abi::UpdateQueue) -> Result<(), Errno> {
    let mut state = driver.state_mut();
    let queue = state.queues.by_id.get_mut(&request.id).ok_or(libc::EFAULT)?;
    unpoisoned(queue.get_mut()).paused = request.percentage & 0xff == 0 || request.ring == 0;
    Ok(())
}
