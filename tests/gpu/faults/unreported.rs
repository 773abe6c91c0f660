//! The faults and resets that ROCr keeps quiet about, and the memory that a reset wipes.

use std::thread;

use hsa::{Buffer, Error, FaultKind, Placement, Runtime};

use super::stall::Stall;
use super::{NOWHERE, launch_a_wild_store, lose_gpu, names, without_interrupts};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, eventually, gpus, one, runtime, two_gpus};

tests! {
    a_second_fault_has_its_own_report,
    a_fault_is_reported_without_interrupts,
    a_reset_after_a_fault_loses_the_other_gpus,
    a_reset_during_a_read_in_place_fails_the_read,
    wiped_memory_is_refused_before_any_thread_has_heard_of_the_reset,
}

const WORD: u32 = 7;

fn a_second_fault_has_its_own_report() {
    Child::faulting().run(|| {
        let [mut first, mut second] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
        lose_gpu(&mut first);
        launch_a_wild_store(&mut second);
        let executor = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let awaited = executor.block_on(second.queue.completion().into_future());
        for outcome in [awaited, second.queue.wait(None)] {
            assert_error!(
                outcome,
                Error::Failed { fault, .. } if fault.kind() == FaultKind::Memory
                    && fault.gpu() == second.gpu.to_string()
                    && fault.address() == Some(NOWHERE)
                    && names(fault.in_flight()) == ["store"]
            );
        }
        assert!(second.gpu.fault().is_some());

        let runtime: Runtime = runtime();
        drop((first, second));
        // SAFETY: no raw handle is in use.
        assert!(!unsafe { runtime.close() }.unwrap());
    });
}

fn a_fault_is_reported_without_interrupts() {
    without_interrupts(Child::simulated(&[])).run(|| {
        let fault = lose_gpu(&mut Rig::on(gpus().pop().unwrap(), LONG));
        assert_eq!((fault.kind(), fault.address()), (FaultKind::Memory, Some(NOWHERE)));
        assert_eq!(fault.reason(), "the page is not mapped for this GPU");
        assert_eq!(gpus().iter().filter(|gpu| gpu.fault().is_some()).count(), 1);
    });
}

/// The first GPU is reset at the kernel `nothing`, and ROCr does not say so.
fn machine() -> Child {
    without_interrupts(Child::simulated(&["--inject", "0=reset@nothing"]))
}

fn a_reset_after_a_fault_loses_the_other_gpus() {
    machine().run(|| {
        let [mut first, mut second] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
        let word = first.gpu.memory(Placement::device()).unwrap().filled(1, WORD).unwrap();
        lose_gpu(&mut second);
        first.launch("nothing", one(), ());
        assert_error!(
            first.queue.wait(LONG),
            Error::Failed { fault, .. }
                if fault.kind() == FaultKind::Reset && fault.gpu() == first.gpu.to_string()
        );
        assert_eq!(second.gpu.fault().unwrap().kind(), FaultKind::Memory);
        assert_refused(word.to_vec());
    });
}

/// A word that the CPU reads in place, and that a reset wipes.
fn rig_and_word() -> (Rig, Buffer<u32>) {
    let rig = Rig::on(gpus().remove(0), LONG);
    let word = rig.gpu.memory(Placement::device()).unwrap().filled(1, WORD).unwrap();
    if !word.is_host_visible() || rig.gpu.is_integrated() {
        skip("it needs a discrete GPU whose memory the CPU uses in place");
    }
    (rig, word)
}

fn reset_and_await_the_wipe(rig: &mut Rig, word: *const u32) {
    rig.launch("nothing", one(), ());
    // SAFETY: the word is mapped for the CPU, and its buffer is alive.
    while unsafe { word.read_volatile() } == WORD {
        thread::yield_now();
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: hsa::Result<T>) {
    assert_error!(outcome, Error::Failed { fault, .. } if fault.kind() == FaultKind::Reset);
}

fn a_reset_during_a_read_in_place_fails_the_read() {
    machine().run(|| {
        let (mut rig, mut word) = rig_and_word();
        let other = rig.gpu.copy_of(&word).unwrap();
        let _stall = Stall::new();
        assert_refused(word.modify(|_| {
            assert_refused(other.inspect(|words| reset_and_await_the_wipe(&mut rig, &words[0])));
        }));
    });
}

fn wiped_memory_is_refused_before_any_thread_has_heard_of_the_reset() {
    type Read = fn(&mut Buffer<u32>) -> hsa::Result<u32>;
    const READS: [Read; 4] = [
        |word| word.to_vec().map(|words| words[0]),
        |word| word.host_slice().map(|words| words[0]),
        |word| word.host_slice_mut().map(|words| words[0]),
        |word| word.inspect(|words| words[0]),
    ];
    // The first refusal tells the whole library, so each read needs a process of its own.
    const WHICH: &str = "HSA_TEST_READ";
    for index in 0..READS.len() {
        machine().env(WHICH, index.to_string()).run(|| {
            let (mut rig, mut word) = rig_and_word();
            let stall = Stall::new();
            reset_and_await_the_wipe(&mut rig, word.as_host_ptr().unwrap());
            let index: usize = std::env::var(WHICH).unwrap().parse().unwrap();
            assert_refused(READS[index](&mut word));
            drop(stall);
            eventually(|| rig.gpu.fault().ok_or("the GPU is not lost"));
        });
    }
}
