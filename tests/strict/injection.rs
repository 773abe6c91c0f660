//! Each defect that lasts breaks its GPU in its own way, and leaves the others alone.

use std::fs::File;
use std::iter;

use hsa::{Gpu, RawQueue, Runtime, Status};

use crate::bench::Bench;
use crate::child::Child;
use crate::client::succeeded;
use crate::limits::{all_queues, refused_a_queue};
use crate::memory::{PAGE, device_page, device_pool, download, try_allocate};
use crate::rig::gpus;

tests! {
    a_denied_file_gives_its_errno,
    a_corrupting_gpu_spoils_copies,
    queues_can_be_refused,
    queues_can_be_rationed,
    memory_can_be_refused,
    memory_can_be_rationed,
}

/// A machine whose first GPU has this defect.
pub fn broken(defect: &str) -> Child {
    Child::simulated(&["--inject", &format!("0={defect}")])
}

pub fn first_gpu() -> Gpu {
    gpus().swap_remove(0)
}

pub fn assert_the_next_gpu_works() {
    if let Some(gpu) = gpus().into_iter().nth(1) {
        let word = device_page(&gpu);
        Bench::on(gpu.clone()).store(word, 7);
        assert_eq!(download(&gpu, word), 7);
    }
}

fn a_denied_file_gives_its_errno() {
    Child::simulated(&["--deny", "/dev/kfd=EIO"]).run(|| {
        assert_eq!(File::open("/dev/kfd").unwrap_err().raw_os_error(), Some(libc::EIO));
        assert!(Runtime::open().is_err());
    });
}

/// ROCr's own kernel writes the word, since one of ours may be spoiled as it loads.
fn a_corrupting_gpu_spoils_copies() {
    broken("corrupt").run(|| {
        let gpu = first_gpu();
        let word = device_page(&gpu);
        // SAFETY: the word is ours, and nothing else uses it.
        must!(unsafe { gpu.api().hsa_amd_memory_fill(word.pointer(), 7, 1) });
        assert_ne!(download(&gpu, word), 7);
        assert_the_next_gpu_works();
    });
}

fn queues_can_be_refused() {
    refused_a_queue(broken("no-queue"), || {
        assert!(RawQueue::new(&first_gpu(), 64).is_err());
        assert_the_next_gpu_works();
    });
}

/// ROCr takes a share of any ration for itself, so two rations are compared. `count` gives what a
/// child printed.
fn assert_rationed(count: impl Fn(usize) -> String) {
    let [fewer, more] = [10, 13].map(|ration| count(ration).trim().parse::<usize>().unwrap());
    assert!((1..=10).contains(&fewer) && more == fewer + 3, "10 gave {fewer} and 13 gave {more}");
}

fn queues_can_be_rationed() {
    assert_rationed(|ration| {
        refused_a_queue(broken(&format!("no-queue:{ration}")), || {
            println!("{}", all_queues(&first_gpu()).len());
        })
    });
}

fn memory_can_be_refused() {
    broken("no-memory").run(|| {
        assert_eq!(try_allocate(&device_pool(&first_gpu()), PAGE), Err(Status::OUT_OF_RESOURCES));
        assert_the_next_gpu_works();
    });
}

fn memory_can_be_rationed() {
    assert_rationed(|ration| {
        let child = broken(&format!("no-memory:{ration}"));
        let output = child.env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1").output(|| {
            let pool = device_pool(&first_gpu());
            println!("{}", iter::from_fn(|| try_allocate(&pool, PAGE).ok()).take(100).count());
        });
        succeeded(output).0
    });
}
