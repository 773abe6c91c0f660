//! The library on a machine whose driver works and has no GPU.

use hsa::error::StartError;
use hsa::{Agent, Condition, Error, Gpu, Grain, Order, Pool, Runtime, Signal};

use crate::harness::only_on;
use crate::rig::{LONG, SHORT};

tests! {
    the_runtime_starts_and_lists_the_cpus,
    asking_for_a_gpu_says_that_there_is_none,
    signals_work_between_threads,
}

fn runtime() -> Runtime {
    only_on("cpu-only");
    Runtime::open().unwrap()
}

fn the_runtime_starts_and_lists_the_cpus() {
    let cpus = runtime().agents().unwrap();
    assert!(cpus.iter().all(Agent::is_cpu));
    let kib = |cpu| Pool::with_grain(cpu, Grain::Fine).unwrap().size().unwrap() >> 10;
    assert!(cpus.iter().map(kib).eq([264_016_376, 264_181_660]));
    assert_error!(Gpu::new(&cpus[0]), Error::NotGpu { .. });
}

fn asking_for_a_gpu_says_that_there_is_none() {
    let runtime = runtime();
    assert_error!(runtime.gpus(), Error::Start(StartError::NoGpu { gpus, .. }) if gpus.is_empty());
    assert_error!(runtime.best_gpu(), Error::Start(StartError::NoGpu { .. }));
    assert!(hsa::list_gpus().unwrap().is_empty());
}

fn signals_work_between_threads() {
    let signal = Signal::new(&runtime(), 1).unwrap();
    assert_error!(signal.wait(Condition::Less(1), SHORT), Error::Timeout { .. });
    std::thread::scope(|scope| {
        scope.spawn(|| signal.store(0, Order::Release));
        assert_eq!(signal.wait(Condition::Less(1), LONG).unwrap(), 0);
    });
}
