//! Every way of copying and filling gives what the CPU gives.

use std::thread;

use hsa::{Allocator, Buffer, Elements, Gpu, Placement, Queue, Rect, Source, Submit};

use super::{MIB, host, noise_bytes};
use crate::child::Child;
use crate::harness::{machine, only_on, skip};
use crate::rig::{LONG, gpu, gpus, noise, runtime, seeds};

tests! {
    random_copies_and_fills_match_the_cpu,
    a_gpu_without_built_in_kernels_matches_the_cpu,
    every_small_size_and_alignment_matches_the_cpu,
    offsets_and_pitches_beyond_4_gib_match_the_cpu,
    large_copies_of_the_heap_need_no_staging,
    a_timeout_or_pages_that_cannot_be_pinned_mean_staging,
    threads_upload_one_slice_at_once,
}

/// Sizes at which the library changes its way.
const THRESHOLDS: [usize; 6] = [16, 112, 1008, 4096, 16 << 10, 256 << 10];

#[derive(Debug, Clone, Copy)]
enum Way {
    Blocking,
    Asynchronous,
    Queue,
    Batch,
    Recording,
}

const WAYS: [Way; 5] = [Way::Blocking, Way::Asynchronous, Way::Queue, Way::Batch, Way::Recording];

struct Lane {
    gpu: Gpu,
    queue: Queue,
}

/// Gives `$target` to `$submit`, for the ways that go through a queue.
macro_rules! submit {
    ($lane:ident, $way:ident, |$target:ident| $submit:expr) => {
        match $way {
            Way::Batch => {
                let $target = &mut $lane.queue.batch();
                $submit
            }
            Way::Recording => {
                let $target = &mut $lane.gpu.recording().unwrap();
                // SAFETY: it has no launch of ours, and the caller has lent the buffers.
                $submit.and_then(|()| unsafe { $lane.queue.replay($target) })
            }
            _ => {
                let $target = &mut $lane.queue;
                $submit
            }
        }
    };
}

impl Lane {
    fn new(gpu: &Gpu) -> Self {
        Self { gpu: gpu.clone(), queue: gpu.stream().unwrap() }
    }

    fn fill(&mut self, way: Way, to: &mut Elements<u8>, pattern: &[u8]) {
        let outcome = match way {
            Way::Blocking => to.fill_pattern(pattern),
            Way::Asynchronous => to.fill_pattern_async(pattern).map(drop),
            _ => submit!(self, way, |target| target.fill_pattern(to, pattern)),
        };
        outcome.unwrap();
    }

    fn copy(&mut self, way: Way, to: &mut Elements<u8>, from: &(impl Source<u8> + ?Sized)) {
        let outcome = match way {
            Way::Blocking => to.copy_from(from),
            Way::Asynchronous => to.copy_from_async(from).map(drop),
            _ => submit!(self, way, |target| target.copy(to, from)),
        };
        outcome.unwrap();
    }

    fn copy_rect(
        &mut self,
        way: Way,
        to: &mut Elements<u8>,
        from: &(impl Source<u8> + ?Sized),
        rect: Rect<3>,
    ) {
        let outcome = match way {
            Way::Blocking => to.copy_rect_from(from, rect),
            Way::Asynchronous => to.copy_rect_from_async(from, rect).map(drop),
            _ => submit!(self, way, |target| target.copy_rect(to, from, rect)),
        };
        outcome.unwrap();
    }
}

/// A box, and its origin and array at the destination and at the source.
struct Shape {
    extent: [usize; 3],
    ends: [([usize; 3], [usize; 3]); 2],
}

impl Shape {
    fn random(below: &mut impl FnMut(usize) -> usize) -> Self {
        let most = [[40, 9, 4], [700, 12, 2], [5, 600, 2], [5000, 3, 3]][below(4)];
        let extent = most.map(|most| 1 + below(most));
        let ends = [(); 2].map(|()| {
            let origin = [below(20), below(2), below(2)];
            let padding = [below(20), below(2), 0];
            (origin, [0, 1, 2].map(|axis| origin[axis] + extent[axis] + padding[axis]))
        });
        Self { extent, ends }
    }

    fn rect(&self) -> Rect<3> {
        let [to, from] = self.ends;
        Rect::new(self.extent).destination(to.0, to.1).source(from.0, from.1)
    }

    fn copy(&self, to: &mut [u8], from: &[u8]) {
        let [width, rows, planes] = self.extent;
        for (y, z) in (0..rows * planes).map(|row| (row % rows, row / rows)) {
            let [to_at, from_at] = self
                .ends
                .map(|(at, array)| ((at[2] + z) * array[1] + at[1] + y) * array[0] + at[0]);
            to[to_at..][..width].copy_from_slice(&from[from_at..][..width]);
        }
    }
}

/// Nothing waits between the steps, so they also test the order of the ways among each other.
fn match_the_cpu(gpus: &[Gpu], seed: usize, steps: usize) {
    const SIZE: usize = 300 << 10;
    let (gpu, last) = (&gpus[0], &gpus[gpus.len() - 1]);
    let mut places = vec![gpu.allocator().clone(), gpu.allocator().clone(), host(gpu)];
    places.push(last.allocator().clone());
    places.extend(last.memory(Placement::device().granted_to(gpu)));
    let heap = noise_bytes(SIZE + 16);
    let start = |(index, place): (usize, &Allocator)| {
        (place.upload(&heap[index..][..SIZE]).unwrap(), heap[index..][..SIZE].to_vec())
    };
    let mut all: Vec<(Buffer<u8>, Vec<u8>)> = places.iter().enumerate().map(start).collect();
    let mut lanes = [gpu, gpu, last].map(Lane::new);
    let mut drawn = seed << 20;
    let below = &mut |bound: usize| {
        drawn += 1;
        noise(drawn) as usize % bound
    };
    for step in 0..steps {
        let (way, lane) = (WAYS[below(WAYS.len())], &mut lanes[below(3)]);
        let to = below(all.len());
        let from = (to + 1 + below(all.len() - 1)) % all.len();
        let [(to, to_model), (from, from_model)] = all.get_disjoint_mut([to, from]).unwrap();
        let size = match below(3) {
            0 => below(40),
            1 => THRESHOLDS[below(THRESHOLDS.len())] + below(3) - 1,
            _ => below(20_000),
        };
        let [at, from_at] = [(); 2].map(|()| below(SIZE - size));
        let (range, from_range) = (at..at + size, from_at..from_at + size);
        match below(8) {
            0 | 1 => {
                let len = [1, 2, 4, 8, 16, 3, 12, 32, 100, 505, 3000][below(11)];
                let (pattern, range) = (&heap[step..][..len], at..at + size / len * len);
                to_model[range.clone()].copy_from_slice(&pattern.repeat(size / len));
                lane.fill(way, &mut to.slice_mut(range).unwrap(), pattern);
            }
            2 => {
                to_model[range.clone()].copy_from_slice(&heap[from_range.clone()]);
                lane.copy(way, &mut to.slice_mut(range).unwrap(), &heap[from_range]);
            }
            3 | 4 => {
                to_model[range.clone()].copy_from_slice(&from_model[from_range.clone()]);
                lane.copy(way, &mut to.slice_mut(range).unwrap(), &from.slice(from_range).unwrap());
            }
            5 => {
                let shape = Shape::random(below);
                if below(2) == 0 {
                    shape.copy(to_model, &heap);
                    lane.copy_rect(way, to, &heap, shape.rect());
                } else {
                    shape.copy(to_model, from_model);
                    lane.copy_rect(way, to, from, shape.rect());
                }
            }
            6 => {
                to_model.copy_within(from_range.clone(), at);
                to.copy_within(from_range, at).unwrap();
            }
            _ => {
                let read = to.slice(range.clone()).unwrap().to_vec().unwrap();
                assert!(read == to_model[range], "seed {seed}, step {step}");
                let (shape, mut ends) = (Shape::random(below), [vec![0; SIZE], vec![0; SIZE]]);
                from.copy_rect_to(&mut ends[0], shape.rect()).unwrap();
                shape.copy(&mut ends[1], from_model);
                assert!(ends[0] == ends[1], "seed {seed}, step {step}");
            }
        }
    }
    for (buffer, model) in all {
        assert!(buffer.to_vec().unwrap() == model, "seed {seed}: {buffer:?}");
    }
}

fn random_copies_and_fills_match_the_cpu() {
    seeds(0..2).for_each(|seed| match_the_cpu(&gpus(), seed, 250));
}

/// No object of ours runs on a gfx940, whose instructions the MI300X has.
fn a_gpu_without_built_in_kernels_matches_the_cpu() {
    only_on("mi300a");
    let child = Child::simulated(&["--trace"]).env("HSA_OVERRIDE_GFX_VERSION", "9.4.0");
    let output = child.output(|| {
        if runtime_lacks_gfx940() {
            return println!("no gfx940");
        }
        seeds(0..1).for_each(|seed| match_the_cpu(&gpus()[..2], seed, 150));
    });
    let trace = String::from_utf8_lossy(&output.stderr);
    if String::from_utf8_lossy(&output.stdout).contains("no gfx940") {
        skip("this ROCr does not know gfx940");
    }
    assert!(output.status.success(), "{}", &trace[trace.len().saturating_sub(2000)..]);
    assert!(trace.contains(": copy bytes=") && !trace.contains("kernel=hsa_"));
}

fn runtime_lacks_gfx940() -> bool {
    !hsa::Runtime::open().and_then(|it| it.gpu(0)?.name()).is_ok_and(|name| name == "gfx940")
}

fn every_small_size_and_alignment_matches_the_cpu() {
    const STRIDE: usize = 64;
    let (gpu, heap) = (gpu(), noise_bytes(100));
    let (from, mut lane) = (gpu.upload(&heap).unwrap(), Lane::new(&gpu));
    let cases =
        || (0..16).flat_map(|offset| [0, 1, 15, 16, 17, 31, 33, 47].map(|size| (offset, size)));
    let mut model = vec![0xee; 3 * STRIDE * cases().count()];
    let mut to = gpu.upload(&model).unwrap();
    for (case, (offset, size)) in cases().enumerate() {
        let [fill, write, copy] = [0, 1, 2].map(|kind| (3 * case + kind) * STRIDE + offset);
        let (pattern, source) = (&heap[..1 << (case % 5)], case % 17..case % 17 + size);
        let filled = pattern.repeat(size / pattern.len());
        lane.fill(Way::Queue, &mut to.slice_mut(fill..fill + filled.len()).unwrap(), pattern);
        lane.copy(Way::Queue, &mut to.slice_mut(write..write + size).unwrap(), &heap[..size]);
        let slice = from.slice(source.clone()).unwrap();
        lane.copy(Way::Queue, &mut to.slice_mut(copy..copy + size).unwrap(), &slice);
        for (at, bytes) in [(fill, &filled[..]), (write, &heap[..size]), (copy, &heap[source])] {
            model[at..][..bytes.len()].copy_from_slice(bytes);
        }
    }
    assert!(to.to_vec().unwrap() == model);
}

fn offsets_and_pitches_beyond_4_gib_match_the_cpu() {
    const FAR: usize = (4 << 30) + 5;
    let (gpu, heap) = (gpu(), noise_bytes(40_000));
    if gpu.allocator().pool().size().unwrap() < 2 * FAR {
        skip("the GPU has too little memory");
    }
    // SAFETY: the test reads only what it has written.
    let mut big = unsafe { gpu.uninit::<u8>(FAR + MIB).unwrap().assume_init() };
    let (small, mut lane) = (gpu.upload(&heap).unwrap(), Lane::new(&gpu));
    let read = |big: &Buffer<u8>, at, size| big.slice(at..at + size).unwrap().to_vec().unwrap();
    for (turn, way) in WAYS.into_iter().enumerate() {
        // The first range crosses the 4 GiB mark.
        for (at, size) in [(FAR - 600, 999), (FAR + turn, 30_000)] {
            lane.fill(way, &mut big.slice_mut(at..at + size).unwrap(), &heap[turn..][..3]);
            assert!(read(&big, at, size) == heap[turn..][..3].repeat(size / 3), "{way:?}");
            lane.fill(way, &mut big.slice_mut(at..at + size).unwrap(), &[turn as u8]);
            assert!(read(&big, at, size) == vec![turn as u8; size], "{way:?}");
            lane.copy(way, &mut big.slice_mut(at..at + size).unwrap(), &heap[turn..][..size]);
            assert!(read(&big, at, size) == heap[turn..][..size], "{way:?}");
            lane.copy(
                way,
                &mut big.slice_mut(at..at + size).unwrap(),
                &small.slice(..size).unwrap(),
            );
            assert!(read(&big, at, size) == heap[..size], "{way:?}");
        }
        for (extent, array) in [([100, 2, 1], [FAR, 2, 1]), ([100, 1, 2], [FAR, 1, 2])] {
            let rect = Rect::new(extent).destination([turn, 0, 0], array);
            lane.copy_rect(way, &mut big, &small.slice(turn..).unwrap(), rect);
            let rows = [turn, FAR + turn].map(|at| read(&big, at, 100)).concat();
            assert!(rows == heap[turn..][..200], "{way:?}");
            big.copy_within(FAR + turn..FAR + turn + 100, turn).unwrap();
            assert!(read(&big, turn, 100) == heap[turn + 100..][..100]);
        }
    }
}

/// The staging memory that a new handle `gpu` holds after a round trip of `data`.
fn staging_of_a_round_trip(gpu: &Gpu, data: &[u8]) -> usize {
    assert!(gpu.upload(data).unwrap().to_vec().unwrap() == data);
    gpu.memory_cache().statistics().staging
}

/// A GPU moves the bytes even where the CPU reaches the buffer.
fn large_copies_of_the_heap_need_no_staging() {
    machine();
    let output = Child::simulated(&["--trace"]).output(|| {
        let data = noise_bytes(70 * MIB + 3);
        assert_eq!(staging_of_a_round_trip(&runtime().best_gpu().unwrap(), &data[1..]), 0);
    });
    let trace = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{trace}");
    let sizes = trace.split(": copy bytes=").skip(1).map(|it| it.split(' ').next().unwrap());
    let by_engines: usize = sizes.map(|size| size.parse::<usize>().unwrap()).sum();
    assert!(by_engines >= 2 * (70 * MIB + 2), "{by_engines}");
}

fn a_timeout_or_pages_that_cannot_be_pinned_mean_staging() {
    machine();
    let (data, patient) = (noise_bytes(5 * MIB), runtime().best_gpu().unwrap());
    assert_ne!(staging_of_a_round_trip(&gpu().with_timeout(LONG), &data), 0);
    let known_to_rocr = host(&gpu()).upload(&data).unwrap();
    assert_ne!(staging_of_a_round_trip(&patient, known_to_rocr.host_slice().unwrap()), 0);
}

/// ROCr has one mapping for an address, which the first unpinning would take from the others.
fn threads_upload_one_slice_at_once() {
    let (data, gpus) = (noise_bytes(5 * MIB), runtime().gpus().unwrap());
    let pinned = gpus[0].allocator().pin(data.clone()).unwrap();
    thread::scope(|scope| {
        for gpu in gpus.iter().cycle().take(3) {
            for source in [&data[..], pinned.host_slice().unwrap()] {
                scope.spawn(move || {
                    assert!(gpu.upload(source).unwrap().to_vec().unwrap() == source)
                });
            }
        }
    });
    assert!(gpus[0].allocator().copy_of(&pinned).unwrap().to_vec().unwrap() == data);
}
