//! A GPU whose memory the CPU cannot map.

use std::fs;

use hsa::{Error, Gpu, RawQueue};

use crate::child::Child;
use crate::harness::skip;
use crate::kernels;
use crate::rig::{gpus, has_small_bar, noise_words};

tests! {
    data_comes_and_goes_although_the_cpu_cannot_touch_it,
    a_ring_in_device_memory_is_an_error_and_no_crash,
}

fn gpu() -> Gpu {
    gpus().into_iter().find(has_small_bar).unwrap_or_else(|| skip("it needs a small BAR"))
}

fn data_comes_and_goes_although_the_cpu_cannot_touch_it() {
    let data = noise_words(5000);
    let buffer = gpu().upload(&data).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), data);

    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let permissions = maps.lines().find_map(|line| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
        (start..end).contains(&buffer.as_ptr().addr()).then(|| &rest[..3])
    });
    assert_eq!(permissions, Some("---"));
}

fn a_ring_in_device_memory_is_an_error_and_no_crash() {
    Child::new().env("HSA_ALLOCATE_QUEUE_DEV_MEM", "1").run(|| {
        let gpu = gpu();
        for outcome in [
            RawQueue::new(&gpu, 64).map(drop),
            gpu.queue().map(drop),
            kernels::load(&gpu).map(drop),
            gpu.zeros::<u8>(1).map(drop),
        ] {
            assert_error!(outcome, Error::RingBehindSmallBar { .. }, gpu.to_string(), "Unset it");
        }
    });
}
