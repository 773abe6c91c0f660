//! What it costs to wait for work that does not end.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};
use std::{fs, thread};

use hsa::Condition::Less;
use hsa::{Completion, Order, Signal, Wait};

use super::{BRIEF, held};
use crate::child::Child;
use crate::rig::{LONG, Rig};

tests! {
    every_kind_of_wait_takes_under_a_hundredth_of_a_core,
}

/// Four of the slices in which waits sleep.
const WINDOW: Duration = Duration::from_millis(200);
/// On a busy machine a window can hold a wait's own start, so a thread may take several to pass.
const WINDOWS: usize = 25;

/// The name and the processor time of each thread but the simulator's and this one.
pub fn thread_times() -> HashMap<i32, (String, Duration)> {
    let read = |thread: fs::DirEntry| {
        let id: i32 = thread.file_name().to_str()?.parse().ok()?;
        let name = fs::read_to_string(thread.path().join("comm")).ok()?.trim().to_owned();
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the clock, which is Linux's name for that thread's, only fills `time`.
        let (status, own) = unsafe {
            (libc::clock_gettime(!id << 3 | 6, &mut time), libc::syscall(libc::SYS_gettid))
        };
        let time = Duration::new(time.tv_sec as u64, time.tv_nsec as u32);
        (status == 0 && i64::from(id) != own && name != "hsa-sim").then_some((id, (name, time)))
    };
    fs::read_dir("/proc/self/task").unwrap().flatten().filter_map(read).collect()
}

/// Shares of a core in percent, by the name of the threads that took them.
type Loads = BTreeMap<String, f64>;

pub fn loads(window: Duration) -> Loads {
    let (start, before) = (Instant::now(), thread_times());
    thread::sleep(window);
    let (after, elapsed, mut loads) = (thread_times(), start.elapsed(), Loads::new());
    for (id, (name, time)) in after {
        let used = time - before.get(&id).map_or(Duration::ZERO, |(_, time)| *time);
        *loads.entry(name).or_default() += 100.0 * used.div_duration_f64(elapsed);
    }
    loads
}

/// With `HSA_TEST_IDLE_SECONDS` it measures for that long, and prints the figures.
fn every_kind_of_wait_takes_under_a_hundredth_of_a_core() {
    let output = Child::new().output(|| {
        let (mut rig, mut other) = (Rig::new(), Rig::new());
        let (gpu, [mut from, mut to]) = (rig.gpu.clone(), [(); 2].map(|()| rig.zeros::<u32>(1)));
        let (gate, (other_gate, elsewhere)) = (rig.gated_store(&mut from, 1), held(&mut other));
        let launch = rig.queue.completion();
        let copy = to.copy_from_async(&from).unwrap();
        let calls: Vec<_> = (0..1000).map(|_| other.queue.call(drop).unwrap()).collect();
        let signals @ [plain, second, lone, polled, lender] =
            &[Signal::new, Signal::new, Signal::new, Signal::gpu_only, Signal::new]
                .map(|new| new(gpu.instance(), 1).unwrap());
        // SAFETY: the lender outlives it.
        let borrowed = unsafe { Signal::borrow_raw(gpu.instance(), lender.raw()) };
        let (list, both) = ([&launch, &copy, &elsewhere], [(plain, Less(1)), (second, Less(1))]);
        let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();

        let waits: &[(&str, &(dyn Fn() -> hsa::Result<()> + Sync))] = &[
            ("launch", &|| launch.wait(LONG)),
            ("same launch", &|| launch.wait(LONG)),
            ("spin first", &|| elsewhere.wait(Wait::spinning_for(BRIEF).timeout(LONG))),
            ("copy", &|| copy.wait(LONG)),
            ("any", &|| Completion::wait_any(list, LONG).map(drop)),
            ("all", &|| Completion::wait_all(list, LONG)),
            ("gpu", &|| gpu.wait(LONG)),
            ("future", &|| tokio.block_on((&launch).into_future())),
            ("callback", &|| calls[999].wait(LONG)),
            ("any callback", &|| Completion::wait_any(&calls, LONG).map(drop)),
            ("signal", &|| plain.wait(Less(1), LONG).map(drop)),
            ("any signal", &|| Signal::wait_any(both, LONG).map(drop)),
            ("all signals", &|| Signal::wait_all(both, LONG).map(drop)),
            ("lone signal", &|| lone.wait(Less(1), LONG).map(drop)),
            ("polled signal", &|| polled.wait(Less(1), LONG).map(drop)),
            ("borrowed signal", &|| borrowed.wait(Less(1), LONG).map(drop)),
        ];
        let seconds = std::env::var("HSA_TEST_IDLE_SECONDS").ok().map(|it| it.parse().unwrap());
        let is_idle = |loads: &Loads| loads.values().all(|percent| *percent < 1.0);
        let loads = thread::scope(|scope| {
            for (name, wait) in waits {
                let builder = thread::Builder::new().name(name.to_string());
                builder.spawn_scoped(scope, || wait().unwrap()).unwrap();
            }
            thread::sleep(WINDOW / 2);
            let window = seconds.map_or(WINDOW, Duration::from_secs);
            let mut least = loads(window);
            for _ in (1..WINDOWS).filter(|_| seconds.is_none()) {
                if is_idle(&least) {
                    break;
                }
                let again = loads(window);
                least
                    .iter_mut()
                    .for_each(|(name, it)| *it = it.min(*again.get(name).unwrap_or(it)));
            }
            drop((gate, other_gate));
            signals.iter().for_each(|signal| signal.store(0, Order::Release));
            least
        });
        assert!(loads["launch"] > 0.0 && loads["hsa-reactor"] > 0.0, "it reads: {loads:.3?}");
        assert!(is_idle(&loads), "{loads:.3?}");
        seconds.inspect(|_| println!("percent of a core: {loads:.3?}"));
    });
    print!("{}", String::from_utf8_lossy(&output.stdout));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
