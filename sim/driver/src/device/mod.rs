//! The GPUs. One thread gives every queue a short turn, over and over.

mod bus;
mod compute;
mod copy;
mod doorbell;
mod queue;

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};
use std::{hint, thread};

use bytemuck::Zeroable;
use hsa_sim_isa::Fault;

pub use self::doorbell::Doorbell;
use self::queue::Halt;
pub use self::queue::Queue;
use crate::driver::Driver;
use crate::kfd::abi;
use crate::memory::PAGE;
use crate::{give_up, say};

/// Between looks at the doorbells. Looking more often would fight the client for their cache lines,
/// which is a cost that hardware does not have.
const POLL_INTERVAL: Duration = Duration::from_micros(2);
/// After this long with nothing to do the thread sleeps, for a tenth of its idle time at once.
const SPIN_FOR: Duration = Duration::from_micros(500);
const LONGEST_SLEEP: Duration = Duration::from_millis(16);

/// Starts the thread, unless it runs.
pub fn start(driver: &'static Driver) {
    driver.device_thread.call_once(|| {
        let run = || {
            // A dead device would look like a hung one.
            let _ = panic::catch_unwind(AssertUnwindSafe(|| serve(driver)));
            give_up("the device thread has panicked")
        };
        if let Err(error) = thread::Builder::new().name("hsa-sim".into()).spawn(run) {
            give_up(format_args!("cannot start the device thread: {error}"));
        }
    });
}

fn serve(driver: &Driver) -> ! {
    let mut lost = vec![false; driver.gpus().len()];
    let mut last_work = Instant::now();
    loop {
        let worked = give_turns(driver, &mut lost);
        let now = Instant::now();
        if worked {
            last_work = now;
        } else if now - last_work > SPIN_FOR {
            thread::sleep(((now - last_work) / 10).min(LONGEST_SLEEP));
        } else {
            thread::yield_now();
        }
        while now.elapsed() < POLL_INTERVAL {
            hint::spin_loop();
        }
    }
}

/// Returns whether any queue got anywhere. A memory fault or a reset stops every queue on its GPU.
fn give_turns(driver: &Driver, lost: &mut [bool]) -> bool {
    let state = driver.state();
    let mut worked = false;
    for mut queue in state.queues.iter() {
        let index = queue.gpu;
        if lost[index] {
            continue;
        }
        let gpu = &driver.gpus()[index];
        let (kind, payload) = match queue.take_turn(&state.memory, &driver.events) {
            Ok(progressed) => {
                worked |= progressed;
                continue;
            }
            Err(Halt::NotModelled(what)) => {
                give_up(format_args!("GPU {index} ({}): {what}", gpu.model.name.escape_debug()))
            }
            Err(Halt::Fault(fault)) => {
                if driver.setup.trace {
                    say(format_args!("GPU {index}: {fault}"));
                }
                (abi::EVENT_MEMORY, memory_exception(gpu.id, fault))
            }
            Err(Halt::Reset) => (abi::EVENT_HARDWARE, reset_exception(gpu.id)),
        };
        lost[index] = true;
        driver.events.broadcast(kind, payload);
    }
    worked
}

fn memory_exception(gpu_id: u32, fault: Fault) -> [u64; 4] {
    bytemuck::cast(abi::MemoryException {
        not_present: (!fault.read_only).into(),
        read_only: fault.read_only.into(),
        address: fault.address & !(PAGE - 1),
        gpu_id,
        ..Zeroable::zeroed()
    })
}

/// The zeros say that the whole GPU was reset, and for a hang.
fn reset_exception(gpu_id: u32) -> [u64; 4] {
    bytemuck::cast(abi::HardwareException { memory_lost: 1, gpu_id, ..Zeroable::zeroed() })
}
