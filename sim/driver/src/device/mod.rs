//! The GPUs. One thread gives every queue a short turn, over and over.

mod bus;
mod compute;
mod copy;
mod doorbell;
mod halt;
mod injections;
mod queue;

use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};
use std::{hint, mem, thread};

use fastrand::Rng;

use self::bus::Bus;
use self::compute::Profiler;
pub use self::doorbell::Doorbell;
use self::injections::Injections;
pub use self::queue::Queue;
use crate::chance::Chance;
use crate::driver::Driver;
use crate::give_up;

/// Between looks at the doorbells, on average. Looking more often would fight the client for their
/// cache lines, which is a cost that hardware does not have.
const PAUSE: Duration = Duration::from_micros(1);
/// A turn this long has been pause enough.
const LONG_TURN: Duration = Duration::from_micros(2);
/// After this long with nothing to do the thread offers its core to others.
const KEEP_CORE_FOR: Duration = Duration::from_micros(8);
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

/// What is wrong with a GPU, or will be.
struct Health {
    is_stopped: bool,
    injections: Injections,
    profiler: Option<Profiler>,
}

fn serve(driver: &Driver) -> ! {
    let new = |gpu| Health {
        is_stopped: false,
        injections: Injections::of(&driver.setup, gpu),
        profiler: driver.setup.profiler.then(|| Profiler::new(Chance::new(driver.setup.seed))),
    };
    let mut health = Vec::from_iter((0..driver.gpus().len()).map(new));
    let (mut last_work, mut dice) = (Instant::now(), Rng::with_seed(0));
    loop {
        let start = Instant::now();
        let worked = give_turns(driver, &mut health);
        let now = Instant::now();
        if worked {
            last_work = now;
        } else if now - last_work > SPIN_FOR {
            thread::sleep(((now - last_work) / 10).min(LONGEST_SLEEP));
        } else if now - last_work > KEEP_CORE_FOR {
            thread::yield_now();
        }
        if now - start < LONG_TURN {
            let pause = next_pause(&mut dice);
            while now.elapsed() < pause {
                hint::spin_loop();
            }
        }
    }
}

/// Exponential, so the next look is as far off whenever a doorbell rings. A fixed pause would round
/// every client's round trip up to the same time.
fn next_pause(dice: &mut Rng) -> Duration {
    PAUSE.mul_f32(-(1.0 - dice.f32()).ln())
}

/// Returns whether any queue got anywhere.
fn give_turns(driver: &Driver, health: &mut [Health]) -> bool {
    let state = driver.state();
    let mut worked = false;
    for (gpu, health) in health.iter_mut().enumerate() {
        if let Some(profiler) = &mut health.profiler {
            worked |= profiler.work(&mut Bus::new(&state.memory, gpu), &driver.events);
        }
    }
    for mut queue in state.queues.iter() {
        let gpu = queue.gpu;
        if health[gpu].is_stopped {
            continue;
        }
        let Health { injections, profiler, .. } = &mut health[gpu];
        match queue.take_turn(&state.memory, &driver.events, injections, profiler.as_mut()) {
            Ok(progressed) => worked |= progressed,
            Err(halt) => {
                let stopped = if halt.stops_all() { &mut *health } else { &mut health[gpu..=gpu] };
                stopped.iter_mut().for_each(|gpu| gpu.is_stopped = true);
                halt.report(driver, &state.memory, gpu);
            }
        }
        if mem::take(&mut health[gpu].injections.has_neighbour_faulted) {
            driver.streams.record_neighbours_fault(gpu);
        }
    }
    worked
}
