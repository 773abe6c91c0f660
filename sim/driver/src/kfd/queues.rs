//! Making, pausing and destroying queues.

use std::sync::Mutex;

use hsa_sim_machine::Defect;

use super::abi;
use super::memory::DOORBELL_PAGE;
use crate::device::{self, Doorbell, Queue};
use crate::driver::Driver;
use crate::{Errno, give_up};

const MIN_RING_SIZE: u32 = 1024;

pub fn create(driver: &'static Driver, request: &mut abi::CreateQueue) -> Result<(), Errno> {
    if !matches!(request.kind, abi::QUEUE_AQL | abi::QUEUE_SDMA | abi::QUEUE_SDMA_XGMI) {
        give_up(format_args!("queues of type {} are not modelled", request.kind));
    }
    let gpu = driver.gpu_index(request.gpu_id)?;
    if driver.setup.has_defect(gpu, Defect::NoQueue) {
        return Err(libc::ENOMEM);
    }
    let mut state = driver.state_mut();
    let is_mapped = |address| state.memory.translate(gpu, address).is_some();
    if !request.ring_size.is_power_of_two()
        || request.ring_size < MIN_RING_SIZE
        || ![request.ring, request.read_pointer, request.write_pointer].into_iter().all(is_mapped)
    {
        return Err(libc::EINVAL);
    }
    // A queue's id is also the number of its doorbell.
    let mut ids = 0..(DOORBELL_PAGE / 8) as u32;
    request.id = ids.find(|id| !state.queues.contains_key(id)).ok_or(libc::ENOMEM)?;
    let page = state.memory.doorbells(&driver.file, gpu)?;
    request.doorbell_offset = page.offset + 8 * u64::from(request.id);
    let queue = Queue::new(driver, gpu, request, Doorbell::new(page, request.id));
    state.queues.insert(request.id, Mutex::new(queue));
    device::start(driver);
    Ok(())
}

pub fn destroy(driver: &Driver, id: u32) -> Result<(), Errno> {
    driver.state_mut().queues.remove(&id).map(drop).ok_or(libc::EINVAL)
}

/// A share of 0% takes a queue off the GPU. Priorities change only timing, which is not modelled.
pub fn update(driver: &Driver, request: &mut abi::UpdateQueue) -> Result<(), Errno> {
    let mut state = driver.state_mut();
    let queue = state.queues.get_mut(&request.id).ok_or(libc::EFAULT)?;
    queue.get_mut().expect("a panic ends the process").paused =
        request.percentage & 0xff == 0 || request.ring == 0;
    Ok(())
}
