//! Making, changing and destroying queues.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use hsa_sim_machine::{Defect, Model, Setup};

use super::abi;
use crate::device::{self, Doorbell, Queue};
use crate::driver::{Driver, State};
use crate::memory::DOORBELL_PAGE;
use crate::{Errno, give_up, unpoisoned};

const MIN_RING_SIZE: u32 = 1024;
const MAX_PRIORITY: u32 = 15;

/// The queues of this process.
pub struct Queues {
    /// Only the device thread locks one, since everyone else has the whole state to themselves.
    by_id: BTreeMap<u32, Mutex<Queue>>,
    /// How many more can be made on each GPU before its defect shows.
    creations_left: Vec<u64>,
}

impl Queues {
    pub fn new(setup: &Setup) -> Self {
        let creations = |defect: &Defect| match *defect {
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

    fn get(&mut self, id: u32) -> Option<&mut Queue> {
        self.by_id.get_mut(&id).map(|queue| unpoisoned(queue.get_mut()))
    }

    /// Checks the limits on a GPU's queues, and returns an id for one more.
    fn admit(&mut self, gpu: usize, model: &Model, kind: u32) -> Result<u32, Errno> {
        let kinds: Vec<u32> =
            self.iter().filter(|queue| queue.gpu == gpu).map(|queue| queue.kind).collect();
        // The hardware scheduler's limit for a process, which MI300 raises.
        if kinds.len() >= if matches!(model.target_version / 100, 904 | 905) { 255 } else { 127 } {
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
    check_share(request.percentage, request.priority)?;
    let gpu = driver.gpu_index(request.gpu_id)?;
    device::start(driver);
    let State { memory, queues, .. } = &mut *driver.state_mut();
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
    check_share(request.percentage, request.priority)?;
    if request.ring_size != 0 && !request.ring_size.is_power_of_two() {
        return Err(libc::EINVAL);
    }
    let mut state = driver.state_mut();
    let queue = state.queues.get(request.id).ok_or(libc::EFAULT)?;
    queue.paused = request.percentage & 0xff == 0 || request.ring == 0;
    queue.trace(format_args!("priority={} paused={}", request.priority, u8::from(queue.paused)));
    Ok(())
}

/// The driver deals the bits out over the dies in turn, and takes a mask that leaves one with no
/// unit. That die's share of a grid would never start.
pub fn set_mask(driver: &Driver, id: u32, mask: &[u32]) -> Result<(), Errno> {
    const EVEN_BITS: u32 = 0x5555_5555;
    let mut state = driver.state_mut();
    let queue = state.queues.get(id).ok_or(libc::EFAULT)?;
    let model = &driver.gpus()[queue.gpu].model;
    if model.target_version >= 100_000
        && mask.iter().any(|word| (word ^ word >> 1) & EVEN_BITS != 0)
    {
        return Err(libc::EINVAL);
    }
    let is_set =
        |bit: u32| mask.get(bit as usize / 32).is_some_and(|word| word >> (bit % 32) & 1 == 1);
    let has_a_unit = |die| (die..model.compute_units).step_by(model.dies as usize).any(is_set);
    queue.starved = !(0..model.dies).all(has_a_unit);
    let words: Vec<_> = mask.iter().map(|word| format!("{word:#x}")).collect();
    queue.trace(format_args!("mask=[{}]", words.join(",")));
    Ok(())
}

/// One of a process's queues on a GPU can have its global wave sync.
pub fn allocate_gws(driver: &Driver, request: &mut abi::AllocateGws) -> Result<(), Errno> {
    let mut state = driver.state_mut();
    let gpu = state.queues.get(request.queue_id).ok_or(libc::EINVAL)?.gpu;
    if !driver.gpus()[gpu].model.global_wave_sync {
        return Err(libc::ENODEV);
    }
    let is_taken = state.queues.iter().any(|queue| queue.gpu == gpu && queue.wave_sync.is_some());
    let queue = state.queues.get(request.queue_id).ok_or(libc::EINVAL)?;
    queue.wave_sync = match (request.count, is_taken) {
        (0, false) => return Err(libc::EINVAL),
        (1.., true) => return Err(libc::EBUSY),
        (count, _) => (count != 0).then(Box::default),
    };
    queue.trace(format_args!("cooperative={}", u8::from(request.count != 0)));
    request.first = 0;
    Ok(())
}

/// The percentage's second byte chooses a die for PM4 packets.
fn check_share(percentage: u32, priority: u32) -> Result<(), Errno> {
    if percentage & 0xff > 100 || priority > MAX_PRIORITY { Err(libc::EINVAL) } else { Ok(()) }
}
