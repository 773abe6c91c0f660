//! The GPUs. One thread gives every queue a short turn, over and over.

mod aql;
mod bus;
mod doorbell;
mod packet;
mod sdma;
mod signal;

use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::time::{Duration, Instant};
use std::{hint, thread};

use hsa_sim_isa::Fault;
use hsa_sim_machine::Defect;

use self::aql::PacketProcessor;
use self::bus::Bus;
pub use self::doorbell::Doorbell;
use self::sdma::CopyEngine;
use crate::driver::Driver;
use crate::give_up;
use crate::kfd::{PAGE, abi};

/// Between looks at the doorbells. Looking more often would fight the client for their cache lines,
/// which is a cost that hardware does not have.
const POLL_INTERVAL: Duration = Duration::from_micros(2);
/// After this long with nothing to do the thread sleeps, for a tenth of its idle time at once.
const SPIN_FOR: Duration = Duration::from_micros(500);
const LONGEST_SLEEP: Duration = Duration::from_millis(4);

pub struct Queue {
    gpu: usize,
    engine: Engine,
    pub paused: bool,
    failed: bool,
}

enum Engine {
    Compute(Box<PacketProcessor>),
    Copy(CopyEngine),
    Hung,
    Faulting(Doorbell),
}

/// Why a queue stops for good.
enum Halt {
    Fault(Fault),
    /// An error of this queue alone, which has been reported to its owner.
    Reported,
    NotModelled(String),
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Queue {
    pub fn new(
        driver: &Driver,
        gpu: usize,
        request: &abi::CreateQueue,
        doorbell: Doorbell,
    ) -> Self {
        let has = |defect| driver.setup.has_defect(gpu, defect);
        let engine = match request.kind {
            _ if has(Defect::Hang) => Engine::Hung,
            _ if has(Defect::Fault) => Engine::Faulting(doorbell),
            abi::QUEUE_AQL => {
                Engine::Compute(Box::new(PacketProcessor::new(driver, gpu, request, doorbell)))
            }
            _ => Engine::Copy(CopyEngine::new(request, doorbell, has(Defect::Corrupt))),
        };
        Self { gpu, engine, paused: false, failed: false }
    }
}

/// Starts the thread, unless it runs.
pub fn start(driver: &'static Driver) {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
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

/// Returns whether any queue got anywhere. A memory fault stops every queue on its GPU.
fn give_turns(driver: &Driver, lost: &mut [bool]) -> bool {
    let state = driver.state();
    let mut worked = false;
    for queue in state.queues.values() {
        let queue = &mut *queue.lock().expect("a panic ends the process");
        if queue.paused || queue.failed || lost[queue.gpu] {
            continue;
        }
        let gpu = &driver.gpus()[queue.gpu];
        let mut bus = Bus::new(&state.memory, queue.gpu);
        let turn = match &mut queue.engine {
            Engine::Compute(processor) => processor.run(&mut bus, &driver.events),
            Engine::Copy(engine) => engine.run(&mut bus, &driver.events),
            Engine::Hung => Ok(false),
            Engine::Faulting(doorbell) => match doorbell.poll() {
                Some(_) => Err(Fault { address: 0, read_only: false }.into()),
                None => Ok(false),
            },
        };
        match turn {
            Ok(progressed) => worked |= progressed,
            Err(Halt::Reported) => queue.failed = true,
            Err(Halt::NotModelled(what)) => {
                give_up(format_args!("GPU {} ({}): {what}", queue.gpu, gpu.model.name))
            }
            Err(Halt::Fault(fault)) => {
                lost[queue.gpu] = true;
                driver.events.memory_fault(abi::MemoryException {
                    not_present: (!fault.read_only).into(),
                    read_only: fault.read_only.into(),
                    address: fault.address & !(PAGE - 1),
                    gpu_id: gpu.id,
                    ..bytemuck::Zeroable::zeroed()
                });
            }
        }
    }
    worked
}
