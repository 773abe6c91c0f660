//! A raw queue's priority, compute units and times, and running out of queues.

use std::{iter, mem};

use hsa::aql::BarrierAnd;
use hsa::error::MaskError;
use hsa::{Error, Gpu, Priority, RawQueue, Signal};

use crate::child::Child;
use crate::harness::{machine, skip};
use crate::memory::shortage::exhaust;
use crate::packets::{assert_completes, signals, submit};
use crate::rig::{Rig, gpu, gpus, one};

tests! {
    priorities_and_masks_reach_the_driver,
    wrong_masks_are_refused_and_change_nothing,
    a_mask_must_stay_within_the_environments,
    a_packet_has_its_times,
    queues_run_out_with_room_left_for_rocr,
    the_drivers_refusal_is_out_of_queues,
    a_full_gpu_is_not_out_of_queues,
}

/// Returns the signal that the packet completed.
pub fn assert_works(queue: &mut RawQueue) -> Signal {
    let [done] = signals();
    submit(queue, BarrierAnd::default(), &done);
    assert_completes(&done);
    done
}

/// A mask of the GPU's length.
fn mask(gpu: &Gpu, units: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut words = vec![0; gpu.compute_units().unwrap().div_ceil(32) as usize];
    units.into_iter().for_each(|unit| words[unit as usize / 32] |= 1 << (unit % 32));
    words
}

fn priorities_and_masks_reach_the_driver() {
    let output = Child::simulated(&["--trace"]).output(|| {
        let gpu = gpu();
        let mut queue = RawQueue::new(&gpu, 64).unwrap();
        for priority in [Priority::High, Priority::Normal, Priority::Low] {
            queue.set_priority(priority).unwrap();
        }
        queue.set_compute_unit_mask(&[0xf00000ff, 0xc]).unwrap();
        assert_eq!(
            queue.compute_unit_mask().unwrap(),
            mask(&gpu, (0..8).chain(28..32).chain(34..36))
        );
        assert_works(&mut queue);
    });
    let trace = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{trace}");
    let mut lines = trace.lines();
    // The highest is 11 or 15, by the version of ROCr.
    for piece in ["priority=1", "priority=7 ", "priority=0 ", "mask=[0xf00000ff,0xc", "barrier"] {
        assert!(lines.any(|line| line.contains(piece)), "{piece} is missing from {trace}");
    }
}

fn wrong_masks_are_refused_and_change_nothing() {
    for gpu in gpus().iter().take(2) {
        let (units, dies) = (gpu.compute_units().unwrap(), gpu.compute_dies().unwrap_or(1));
        let mut queue = RawQueue::new(gpu, 64).unwrap();
        let all = mask(gpu, 0..units);
        assert_eq!(queue.compute_unit_mask().unwrap(), all);
        let refusal = |mask: &[u32]| match queue.set_compute_unit_mask(mask) {
            Err(Error::Mask { problem, .. }) => problem,
            outcome => panic!("{mask:x?} gave {outcome:?}"),
        };
        assert_eq!([refusal(&[]), refusal(&[0; 40])], [MaskError::Empty, MaskError::Empty]);
        for unit in [units as usize, 2000] {
            let mut beyond = all.clone();
            beyond.resize(100, 0);
            beyond[unit / 32] |= 1 << (unit % 32);
            assert_eq!(refusal(&beyond), MaskError::NoSuchUnit { unit, units: units as usize });
        }
        if gpu.wavefront_size().unwrap() == 32 {
            assert_eq!(refusal(&[0b10]), MaskError::SplitPair { unit: 1 });
        }
        if dies > 1 {
            let avoiding = mask(gpu, (0..units).filter(|unit| unit % dies != 1));
            assert_eq!(refusal(&avoiding), MaskError::IdleDie { die: 1, dies: dies as usize });
        }
        assert_eq!(queue.compute_unit_mask().unwrap(), all);

        let fewest = mask(gpu, 0..dies.next_multiple_of(2));
        queue.set_compute_unit_mask(&[&fewest[..], &[0; 100]].concat()).unwrap();
        assert_eq!(queue.compute_unit_mask().unwrap(), fewest);
        assert_works(&mut queue);
    }
}

fn a_mask_must_stay_within_the_environments() {
    let child = Child::simulated(&["--trace"]).env("HSA_CU_MASK", "1:0xc; 0 : 8-15,0-7;junk");
    let output = child.output(|| {
        let gpu = &gpus()[0];
        let mut queue = RawQueue::new(gpu, 64).unwrap();
        assert_eq!(queue.compute_unit_mask().unwrap(), mask(gpu, 0..16));
        assert_error!(
            queue.set_compute_unit_mask(&[0xff << 16]),
            Error::Mask { problem: MaskError::Withheld { unit: 16 }, .. },
            "HSA_CU_MASK",
            gpu.to_string(),
        );
        queue.set_compute_unit_mask(&[0xff]).unwrap();
        assert_eq!(queue.compute_unit_mask().unwrap(), mask(gpu, 0..8));
        assert_works(&mut queue);
    });
    // ROCr has read the variable as the library has.
    let trace = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && trace.contains("mask=[0xffff]"), "{trace}");
}

fn a_packet_has_its_times() {
    let gpu = gpu();
    let mut queue = RawQueue::new(&gpu, 64).unwrap();
    let now = || gpu.instance().timestamp().unwrap();
    // ROCr's conversion between the clocks is not exact.
    let slack = gpu.instance().timestamp_frequency().unwrap() / 10;
    let before = now();
    let [first, second] = [(); 2].map(|()| assert_works(&mut queue));
    for signal in [first, second] {
        let times = queue.dispatch_times(&signal).unwrap().unwrap();
        assert!(times.start <= times.end + slack / 100, "{times:?}");
        assert!(before <= times.start + slack && times.end <= now() + slack, "{before} {times:?}");
    }
    assert_eq!(queue.dispatch_times(&signals::<1>()[0]).unwrap(), None);
}

pub fn queues_until_refused(gpu: &Gpu) -> (Vec<RawQueue>, Error) {
    // ROCr asks for huge pages for each queue, which the kernel would have to zero.
    // SAFETY: this call takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1usize, 0usize, 0usize, 0usize) };
    let queues = iter::from_fn(|| RawQueue::new(gpu, 64).ok()).take(2000).collect();
    (queues, RawQueue::new(gpu, 64).unwrap_err())
}

fn queues_run_out_with_room_left_for_rocr() {
    machine();
    Child::new().run(|| {
        let gpu = gpu();
        let (mut queues, error) = queues_until_refused(&gpu);
        let count = queues.len();
        assert!(count > 100, "{count}");
        assert_error!(
            Err::<(), _>(error),
            Error::OutOfQueues { held, .. } if *held == count,
            gpu.to_string(),
            format!("holds {count} "),
        );
        assert_error!(gpu.queue(), Error::OutOfQueues { .. });

        queues.pop();
        let mut rig = Rig::new();
        let mut out = rig.gpu.upload(&[5u32; 1 << 16]).unwrap().try_clone().unwrap();
        rig.launch("store", one(), (&mut out, 1u32, 6u32));
        assert_eq!(out.to_vec().unwrap()[..3], [5, 6, 5]);
        mem::forget(queues);
    });
}

fn the_drivers_refusal_is_out_of_queues() {
    let output = Child::simulated(&["--inject", "0=no-queue:4"]).output(|| {
        let (queues, error) = queues_until_refused(&gpus()[0]);
        let count = queues.len();
        assert!((1..=4).contains(&count));
        assert_error!(Err::<(), _>(error), Error::OutOfQueues { held, .. } if *held == count);
    });
    let message = String::from_utf8_lossy(&output.stderr);
    if message.contains("ReleaseQueueMainScratch") && message.contains("Assertion") {
        skip("this ROCr was built with assertions, and aborts when it gets no queue");
    }
    assert!(output.status.success(), "{message}");
}

fn a_full_gpu_is_not_out_of_queues() {
    machine();
    Child::new().run(|| {
        let gpu = gpu();
        if gpu.free_memory().is_err() {
            skip("this ROCr does not say how much memory is free");
        }
        let spare = gpu.uninit::<u8>(16 << 20).unwrap();
        exhaust(&gpu);
        assert_error!(RawQueue::new(&gpu, 64), Error::OutOfMemory { .. }, gpu.to_string());
        drop(spare);
        assert_works(&mut RawQueue::new(&gpu, 64).unwrap());
    });
}
