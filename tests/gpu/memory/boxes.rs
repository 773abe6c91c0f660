//! Pitched copies, against a plain loop on the CPU.

use hsa::error::BufferError;
use hsa::{Allocator, Error, Rect};

use super::{MIB, host, noise_bytes};
use crate::child::Child;
use crate::rig::{LONG, gpu, gpus, noise};

tests! {
    seeded_boxes_go_in_every_direction,
    boxes_need_no_copy_engine,
    large_boxes_are_staged_in_pieces,
    figures_count_elements,
    a_box_that_does_not_fit_is_refused,
}

/// An origin and the dimensions of its array.
/// Where a box starts, and the size of the array that it lies in.
type Origin = ([usize; 3], [usize; 3]);

/// Copies a box from each memory to the next, and to and from the heap.
fn check(memories: &[&Allocator], extent: [usize; 3], to: Origin, from: Origin) {
    let rect = Rect::new(extent).source(from.0, from.1).destination(to.0, to.1);
    let (data, blank) = (noise_bytes(from.1.iter().product()), vec![0; to.1.iter().product()]);
    let mut expected = blank.clone();
    for (y, z) in (0..extent[2]).flat_map(|z| (0..extent[1]).map(move |y| (y, z))) {
        let start = |(at, size): Origin| ((at[2] + z) * size[1] + at[1] + y) * size[0] + at[0];
        expected[start(to)..][..extent[0]].copy_from_slice(&data[start(from)..][..extent[0]]);
    }

    for pair in memories.windows(2) {
        let source = pair[0].upload(&data).unwrap();
        let [mut copied, mut uploaded] = [(); 2].map(|()| pair[1].upload(&blank).unwrap());
        let done = copied.copy_rect_from_async(&source, rect).unwrap();
        uploaded.copy_rect_from(&data, rect).unwrap();
        done.wait(LONG).unwrap();
        let mut downloaded = blank.clone();
        source.copy_rect_to(&mut downloaded, rect).unwrap();
        let results = [copied.to_vec().unwrap(), uploaded.to_vec().unwrap(), downloaded];
        assert_eq!(results.map(|result| result == expected), [true; 3], "{rect:?} {pair:?}");
    }
}

fn check_seeded(memories: &[&Allocator], seeds: std::ops::Range<usize>) {
    for seed in seeds {
        let mut draws = (100 * seed..).map(|n| noise(n) as usize);
        let mut below = |limits: [usize; 3]| limits.map(|limit| draws.next().unwrap() % limit);
        let extent = below([40, 9, 3]).map(|size| size + 1);
        let [to, from] = [(); 2].map(|()| {
            let (origin, margin) = (below([6, 3, 2]), below([3, 2, 2]));
            let mut array = [0, 1, 2].map(|axis| origin[axis] + extent[axis] + margin[axis]);
            // Half have the pitches that an engine takes whole.
            array[0] = array[0].next_multiple_of([1, 4][seed % 2]);
            (origin, array)
        });
        check(memories, extent, to, from);
    }
}

fn seeded_boxes_go_in_every_direction() {
    let gpus = gpus();
    let (own, host, peer) =
        (gpus[0].allocator(), &host(&gpus[0]), gpus.last().unwrap().allocator());
    check_seeded(&[host, host, own, own, peer, own, host], 0..10);
}

fn boxes_need_no_copy_engine() {
    Child::new().env("HSA_ENABLE_SDMA", "0").run(|| {
        let gpu = gpu();
        check(&[&host(&gpu), gpu.allocator()], [5, 2, 1], ([1, 0, 0], [8, 2, 1]), ([0; 3], [8; 3]));
    });
}

fn large_boxes_are_staged_in_pieces() {
    let gpus = gpus();
    let memories = [gpus[0].allocator(), gpus.last().unwrap().allocator()];
    // Rows longer than a chunk and than an engine's pitch, many odd rows, and many planes.
    for extent in [[2 * MIB + 9, 2, 1], [1001, 2500, 1], [500, 30, 150]] {
        let [width, height, depth] = extent;
        let from = ([1, 0, 0], [width + 3, height, depth]);
        check(&memories, extent, ([2, 0, 0], [width + 2, height, depth]), from);
    }
}

fn figures_count_elements() {
    let gpu = gpu();
    // The last row has no padding.
    let image = gpu.upload(&[0u32, 1, 2, 3, 10, 11, 12, 13, 20, 21, 22]).unwrap();
    let mut tile = gpu.zeros::<u32>(5).unwrap();
    let rect = Rect::new([2, 2]).source([1, 1], [4, 3]);
    tile.slice_mut(1..).unwrap().copy_rect_from(&image, rect).unwrap();
    tile.copy_rect_from(&image, Rect::new([0, 9])).unwrap();
    assert_eq!(tile.to_vec().unwrap(), [0, 11, 12, 21, 22]);
}

fn a_box_that_does_not_fit_is_refused() {
    let (mut buffer, square, most) =
        (gpu().zeros::<u32>(16).unwrap(), Rect::new([2, 2]), usize::MAX);
    for (rect, at, piece) in [
        (square.source([3, 0], [4, 4]), "source", "leaves an array of [4, 4]"),
        (square.source([most, 0], [most, 4]), "source", "leaves an array"),
        (square.destination([0, 3], [4, 5]), "destination", "beyond the 16 elements"),
        (square.destination([0, 2], [most, most]), "destination", "beyond the 16 elements"),
        (Rect::new([most, most]), "source", "beyond the 16 elements"),
    ] {
        let copy = buffer.copy_rect_from(&[1; 16], rect);
        assert_error!(copy, Error::Buffer(BufferError::Rect { end, .. }) if *end == at, piece);
    }
    assert_eq!(buffer.to_vec().unwrap(), [0; 16]);
}
