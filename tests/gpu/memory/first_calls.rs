//! What people try first on a new machine.

use std::thread;

use hsa::{Error, Gpu};

use super::MIB;
use crate::child::Child;
use crate::harness::only_on;
use crate::rig::{gpus, noise, skip_with_one_gpu, two_gpus};

tests! {
    they_work_in_any_order_from_any_thread,
    they_work_without_vmm,
    they_work_without_copy_engines,
    a_copy_that_gets_no_queue_says_so,
    a_refusal_with_memory_free_is_not_out_of_memory,
    an_apu_needs_no_queue_for_them,
}

const CALLS: [fn(&Gpu); 3] = [
    |gpu| assert_eq!(gpu.zeros::<f32>(10).unwrap().to_vec().unwrap(), [0.0; 10]),
    |gpu| assert_eq!(gpu.filled(10, 1.0f32).unwrap().to_vec().unwrap(), [1.0; 10]),
    |gpu| assert_eq!(gpu.upload(&[7u8]).unwrap().try_clone().unwrap().to_vec().unwrap(), [7]),
];

/// Every call on every GPU, shuffled and dealt to three threads.
fn call_all(seed: usize) {
    let gpus = gpus();
    let mut calls = Vec::from_iter(0..CALLS.len() * gpus.len());
    calls.sort_by_key(|call| noise(1000 * seed + call));
    thread::scope(|scope| {
        for share in calls.chunks(gpus.len()) {
            scope.spawn(|| share.iter().for_each(|call| CALLS[call % 3](&gpus[call / 3])));
        }
    });
}

fn they_work_in_any_order_from_any_thread() {
    Child::new().run(|| (0..3).for_each(call_all));
}

fn they_work_without_vmm() {
    Child::simulated(&["--no-vmm"]).run(|| call_all(3));
}

fn they_work_without_copy_engines() {
    Child::new().env("HSA_ENABLE_SDMA", "0").run(|| CALLS.iter().for_each(|call| call(&gpus()[0])));
}

fn a_copy_that_gets_no_queue_says_so() {
    skip_with_one_gpu();
    Child::simulated(&["--inject", "1=no-queue"]).run_short_of_queues(|| {
        let [first, second] = two_gpus();
        CALLS[0](&first);
        for _ in 0..2 {
            let error = second.upload(&[1u8]).and_then(|one| one.try_clone()).unwrap_err();
            assert!(matches!(error, Error::CopyQueue { bytes: 1, .. }), "{error:?}");
            let text = error.to_string();
            assert!(text.contains(&second.to_string()) && !text.contains("memory"), "{text}");
        }
        assert_eq!(second.memory_cache().statistics().buffers, 0);
        CALLS[2](&first);
    });
}

fn a_refusal_with_memory_free_is_not_out_of_memory() {
    skip_with_one_gpu();
    Child::simulated(&["--inject", "1=no-memory"]).run(|| {
        let [first, second] = two_gpus();
        let error = second.zeros::<f32>(10).unwrap_err();
        let Error::Allocation { bytes: 40, free, .. } = error else { panic!("{error:?}") };
        assert!(free.is_none_or(|free| free > 1000 * MIB as u64));
        let text = error.to_string();
        assert!(text.contains(&second.to_string()) && !text.contains("out of memory"), "{text}");
        CALLS[0](&first);
    });
}

fn an_apu_needs_no_queue_for_them() {
    only_on("mi300a");
    Child::simulated(&["--inject", "0=hang"]).run(|| {
        CALLS[..2].iter().for_each(|call| call(&gpus()[0]));
    });
}
