//! Lengths, fills, sub-ranges and blocking copies.

use std::ops::Bound;
use std::thread;

use hsa::error::BufferError;
use hsa::{Error, Grid};

use super::{MIB, host, noise_bytes};
use crate::rig::{Rig, gpu, noise_words};

tests! {
    awkward_lengths_come_back_whole,
    zeros_are_zero_in_used_memory,
    patterns_of_every_size_fill_any_range,
    a_fill_repeats_across_chunks,
    empty_buffers_and_empty_elements_work,
    a_buffer_can_be_longer_than_4_gib,
    ranges_are_arguments,
    ranges_are_the_ends_of_copies,
    ranges_of_one_buffer_may_overlap,
    bad_ranges_and_lengths_change_nothing,
    bytes_can_be_seen_as_any_type_that_fits,
    a_kernel_initialises_a_buffer,
    threads_copy_at_once,
}

/// Around a page, and around the 2 MiB in which copies are staged.
const LENGTHS: [usize; 8] = [1, 3, 4095, 4097, 2 * MIB - 1, 2 * MIB, 2 * MIB + 1, 9 * MIB + 5];

fn awkward_lengths_come_back_whole() {
    let (gpu, bytes) = (gpu(), noise_bytes(LENGTHS[7] + 1));
    for len in LENGTHS {
        let mut buffer = gpu.upload(&bytes[..len]).unwrap();
        assert!(buffer.len() == len && buffer.to_vec().unwrap() == bytes[..len], "{len} bytes");
        buffer.copy_from(&bytes[1..=len]).unwrap();
        assert!(buffer.to_vec().unwrap() == bytes[1..=len], "{len} bytes, the second time");
    }
}

fn zeros_are_zero_in_used_memory() {
    let gpu = gpu();
    for len in LENGTHS {
        let used = gpu.upload(&vec![0xffu8; len]).unwrap().as_ptr();
        let zeros = gpu.zeros::<u8>(len).unwrap();
        assert!(zeros.as_ptr() == used && zeros.to_vec().unwrap() == vec![0; len], "{len} bytes");
    }
}

fn patterns_of_every_size_fill_any_range() {
    let gpu = gpu();
    for memory in [gpu.allocator().clone(), host(&gpu)] {
        let (mut buffer, mut expected) = (memory.zeros::<u8>(700).unwrap(), vec![0; 700]);
        for size in (1..=16).rev() {
            let (pattern, range) = (&noise_bytes(2 * size)[size..], size..size * 38);
            buffer.slice_mut(range.clone()).unwrap().fill_pattern(pattern).unwrap();
            expected[range].copy_from_slice(&pattern.repeat(37));
            assert_eq!(buffer.to_vec().unwrap(), expected, "{size} bytes");
        }
        for size in [0, 3] {
            let fill = buffer.fill_pattern(&[1; 3][..size]);
            assert_error!(fill, Error::Buffer(BufferError::Pattern { bytes: 700, .. }));
        }
    }
    let wide = gpu.filled(5, u128::MAX - 7).unwrap();
    assert_eq!(wide.to_vec().unwrap(), [u128::MAX - 7; 5]);
}

fn a_fill_repeats_across_chunks() {
    let len = 5 * MIB / 3;
    let buffer = gpu().filled(len, [1u8, 2, 3]).unwrap();
    assert!(buffer.bytes().to_vec().unwrap() == [1, 2, 3].repeat(len));
}

fn empty_buffers_and_empty_elements_work() {
    let mut rig = Rig::new();
    let (x, mut y) = (rig.gpu.upload::<f32>(&[]).unwrap(), rig.zeros::<f32>(0));
    rig.launch("saxpy", Grid::items(64), (&mut y, &x, 1.0f32, 0u32));
    assert!(y.copy_from_async(&x).unwrap().is_finished());
    assert!(y.is_empty() && y.try_clone().unwrap().to_vec().unwrap().is_empty());
    assert!(rig.host_zeros(0).atomics().unwrap().is_empty());
    let mut units = rig.gpu.filled(3, ()).unwrap();
    units.copy_from(&[(); 3]).unwrap();
    assert_eq!(units.slice(1..).unwrap().to_vec().unwrap().len(), 2);
    assert_eq!(rig.gpu.zeros::<()>(usize::MAX).unwrap().to_vec().unwrap().len(), usize::MAX);
}

/// It touches only the ends and the place where 32 bits wrap, so that it is quick.
fn a_buffer_can_be_longer_than_4_gib() {
    const WRAP: usize = 1 << 30;
    let mut rig = Rig::new();
    // SAFETY: only what has been written is read.
    let mut buffer = unsafe { rig.gpu.uninit::<u32>(WRAP + 1000).unwrap().assume_init() };
    let data = noise_words(1000);
    buffer.slice_mut(..1000).unwrap().fill(1).unwrap();
    buffer.slice_mut(WRAP - 500..WRAP + 500).unwrap().copy_from(&data).unwrap();
    buffer.copy_within(WRAP - 500..WRAP, WRAP + 500).unwrap();
    let mut seen = rig.zeros::<u32>(1000);
    rig.launch("copy", Grid::items(1000), (&mut seen, buffer.slice(WRAP..).unwrap()));
    assert_eq!(seen.to_vec().unwrap(), [&data[500..], &data[..500]].concat());
    assert_eq!(buffer.slice(..1000).unwrap().to_vec().unwrap(), [1; 1000]);
}

fn ranges_are_arguments() {
    let mut rig = Rig::new();
    let (from, mut to) = (rig.gpu.upload(&[1u32, 2, 3, 4]).unwrap(), rig.zeros::<u32>(6));
    let mut tail = to.slice_mut(2..).unwrap();
    rig.launch("copy", Grid::items(2), (&mut tail, from.slice(2..).unwrap()));
    rig.launch("copy", Grid::items(1), (tail.slice_mut(3..=3).unwrap(), &*from));
    assert_eq!(to.to_vec().unwrap(), [0, 0, 3, 4, 0, 1]);
}

fn ranges_are_the_ends_of_copies() {
    let (gpu, data) = (gpu(), noise_bytes(100));
    let memories = [gpu.allocator().clone(), host(&gpu)];
    for (to, from) in memories.iter().flat_map(|to| memories.iter().map(move |from| (to, from))) {
        let (mut to, from) = (to.zeros::<u8>(100).unwrap(), from.upload(&data).unwrap());
        to.slice_mut(3..50).unwrap().copy_from(&from.slice(53..).unwrap()).unwrap();
        to.slice_mut(98..).unwrap().copy_from(&[8, 9]).unwrap();
        assert_eq!(to.to_vec().unwrap(), [&[0; 3], &data[53..], &[0; 48], &[8, 9]].concat());
        let mut middle = [0; 4];
        to.slice(48..52).unwrap().copy_to(&mut middle).unwrap();
        assert_eq!(middle, [data[98], data[99], 0, 0]);
    }
}

fn ranges_of_one_buffer_may_overlap() {
    let mut expected = noise_words(5000);
    let mut buffer = gpu().upload(&expected).unwrap();
    for (from, to) in [(0..4000, 1), (7..5000, 0), (0..2500, 2500), (9..9, 5000), (5..50, 5)] {
        buffer.copy_within(from.clone(), to).unwrap();
        expected.copy_within(from, to);
        assert_eq!(buffer.to_vec().unwrap(), expected);
    }
}

fn bad_ranges_and_lengths_change_nothing() {
    use BufferError::{LengthMismatch, OutOfRange};
    let mut buffer = gpu().upload(&[1u16, 2, 3]).unwrap();
    assert_error!(buffer.copy_from(&[9; 4]), Error::Buffer(LengthMismatch { from: 4, to: 3 }));
    assert_error!(buffer.copy_to(&mut [0; 2]), Error::Buffer(LengthMismatch { from: 3, to: 2 }));
    let backwards = (Bound::Included(2), Bound::Excluded(1));
    for outcome in [
        buffer.slice(..4).map(drop),
        buffer.slice(4..).map(drop),
        buffer.slice(backwards).map(drop),
        buffer.slice_mut(..=usize::MAX).map(drop),
        buffer.copy_within(..2, 2),
        buffer.copy_within(..2, usize::MAX),
    ] {
        assert_error!(outcome, Error::Buffer(OutOfRange { len: 3, .. }), "within 3 elements");
    }
    assert_eq!(buffer.to_vec().unwrap(), [1, 2, 3]);
}

fn bytes_can_be_seen_as_any_type_that_fits() {
    let mut bytes = gpu().upload(&[1u8, 0, 0, 0, 2, 0]).unwrap();
    bytes.slice_mut(2..4).unwrap().cast_mut::<u16>().unwrap().fill(0x0300).unwrap();
    assert_eq!(bytes.slice(..4).unwrap().cast::<u32>().unwrap().to_vec().unwrap(), [0x0300_0001]);
    let misaligned = bytes.slice(1..5).unwrap();
    assert_error!(misaligned.cast::<u32>(), Error::Buffer(BufferError::Cast { .. }), "u32");
    let bytes = bytes.into_cast::<u32>().unwrap_err().into_value();
    assert_eq!(bytes.into_cast::<u16>().unwrap().to_vec().unwrap(), [1, 0x0300, 2]);
}

fn a_kernel_initialises_a_buffer() {
    let mut rig = Rig::new();
    let (from, mut to) = (rig.gpu.upload(&[5u32, 6]).unwrap(), rig.gpu.uninit::<u32>(2).unwrap());
    rig.launch("copy", Grid::items(2), (&mut to, &from));
    // SAFETY: the launch writes both.
    assert_eq!(unsafe { to.assume_init() }.to_vec().unwrap(), [5, 6]);
}

fn threads_copy_at_once() {
    let (gpu, data) = (gpu(), noise_words(1000));
    let shared = gpu.upload(&data).unwrap();
    thread::scope(|scope| {
        for thread in 0..4u32 {
            let (gpu, shared, data) = (&gpu, &shared, &data);
            scope.spawn(move || {
                for round in 0..50 {
                    let own = gpu.upload(&[thread, round]).unwrap();
                    assert_eq!(own.to_vec().unwrap(), [thread, round]);
                    assert_eq!(&shared.to_vec().unwrap(), data);
                }
            });
        }
    });
}
