//! Bare pointers in a stream's order, as a runtime that comes from HIP uses them.

use std::ffi::c_void;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::thread;

use hsa::error::{BufferError, LaunchError};
use hsa::{
    Address, ArgumentPointers, Completion, Error, Placement, PointerInfo, PointerKind, Rect, Submit,
};

use super::{assert_trapped, mixed, packets_of, run};
use crate::child::Child;
use crate::rig::{
    LONG, Rig, SHORT, assert_packets, eventually, gpu, gpus, noise, noise_words, one, runtime,
    seeds, skip_with_one_gpu,
};

tests! {
    a_read_comes_after_an_untracked_launch_and_blocks_nobody,
    an_upload_of_what_is_being_downloaded_waits_for_it,
    large_copies_do_not_wait_for_a_kernel,
    a_download_ends_however_it_is_awaited,
    large_downloads_keep_their_place_in_the_stream,
    a_failure_leaves_ordinary_memory_alone,
    a_download_that_cannot_be_made_fails_its_stream,
    a_failed_wait_outlasts_the_streams_downloads,
    thousands_of_large_downloads_queue_and_a_trace_waits_for_them,
    freed_memory_is_reused_only_in_order,
    a_free_after_all_waits_for_every_stream,
    copies_and_fills_take_one_packet_each,
    the_host_may_rewrite_a_pinned_source,
    random_boxes_agree_with_the_cpu,
    pointers_are_found_exactly,
    memory_that_we_pinned_can_be_borrowed,
    arguments_can_be_given_by_their_addresses,
    bad_pointers_are_refused,
    a_fill_of_a_box_replaces_no_step,
}

fn allocate(rig: &mut Rig, bytes: usize) -> *mut u8 {
    rig.gpu.allocator().allocate_raw_on(&mut rig.queue, bytes).unwrap().as_ptr()
}

/// Each test keeps both ends alive, and long enough, until it has waited.
#[track_caller]
pub fn copy<T, U>(target: &mut impl Submit, to: *mut T, from: *const U, bytes: usize) {
    // SAFETY: see above.
    unsafe { target.copy_raw(to.cast(), from.cast(), bytes) }.unwrap();
}

pub fn free(queue: &mut hsa::Queue, pointer: *mut u8) {
    // SAFETY: each test frees after its last use, on the stream of that use.
    unsafe { queue.free_raw(NonNull::new(pointer).unwrap()) }.unwrap();
}

fn a_read_comes_after_an_untracked_launch_and_blocks_nobody() {
    let mut rig = Rig::new();
    let (state, mut seen) = (allocate(&mut rig, 4), [0u32; 10]);
    let gate = rig.hold();
    for (round, seen) in (0u32..).zip(&mut seen) {
        // The source is gone long before its copy runs.
        copy(&mut rig.queue, state, Box::new(round).as_ref(), 4);
        rig.launch("mix", one(), (Address::from(state), 5u32));
        copy(&mut rig.queue, seen, state, 4);
    }
    free(&mut rig.queue, state);
    assert_error!(rig.queue.wait(SHORT), Error::Timeout { .. });
    gate.open();
    rig.queue.wait(LONG).unwrap();
    assert_eq!(seen, std::array::from_fn(|round| mixed(round as u32, [5])));
}

fn an_upload_of_what_is_being_downloaded_waits_for_it() {
    let mut rig = Rig::new();
    let [first, second] = [(); 2].map(|()| allocate(&mut rig, 4));
    let [mut between, mut also, mut last] = [0u32; 3];
    let gate = rig.hold();
    rig.launch("store", one(), (Address::from(first), 0u32, 7u32));
    copy(&mut rig.queue, &raw mut between, first, 4);
    copy(&mut rig.queue, &raw mut also, &raw const between, 4);
    copy(&mut rig.queue, second, &raw const also, 4);
    copy(&mut rig.queue, &raw mut last, second, 4);
    gate.open();
    rig.queue.wait(LONG).unwrap();
    assert_eq!([between, also, last], [7; 3]);
    [first, second].into_iter().for_each(|it| free(&mut rig.queue, it));
}

fn large_copies_do_not_wait_for_a_kernel() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (data, bytes) = (noise_words(10 << 20), 40 << 20);
        let (device, mut back) = (allocate(&mut rig, bytes), vec![0u32; data.len()]);
        let gate = rig.hold();
        copy(&mut rig.queue, device, data.clone().as_ptr(), bytes);
        copy(&mut rig.queue, back.as_mut_ptr(), device, bytes);
        assert_eq!(rig.gpu.upload(&[3u8; 1 << 20]).unwrap().to_vec().unwrap()[9], 3);
        gate.open();
        rig.queue.wait(LONG).unwrap();
        assert!(back == data);
    });
}

/// In words: a download that is staged at once, and one that is made in its turn.
const DOWNLOADS: [usize; 2] = [1, 1_100_000];

/// A thread that waits for the copy makes it. For all others the library's threads must.
fn a_download_ends_however_it_is_awaited() {
    let ways: [fn(&mut Rig, &Completion); 7] = [
        |rig, _| rig.queue.wait(LONG).unwrap(),
        |rig, _| rig.queue.wait(None).unwrap(),
        |_, end| end.wait(LONG).unwrap(),
        |_, end| Completion::wait_all([end], LONG).unwrap(),
        |_, end| eventually(|| end.is_finished().then_some(()).ok_or("it has not finished")),
        |_, end| {
            thread::scope(|all| (0..3).for_each(|_| _ = all.spawn(|| end.wait(None).unwrap())))
        },
        |rig, _| {
            rig.launch("nothing", one(), ());
            rig.queue.wait(LONG).unwrap();
        },
    ];
    let mut rig = Rig::new();
    for len in DOWNLOADS {
        let (device, last) = (allocate(&mut rig, 4 * len), len - 1);
        for (value, way) in (1u32..).zip(ways) {
            let (gate, mut words) = (rig.hold(), vec![0u32; len]);
            rig.launch("store", one(), (Address(device.addr() as u64), last as u32, value));
            copy(&mut rig.queue, words.as_mut_ptr(), device, 4 * len);
            let end = if value <= 2 { Completion::finished() } else { rig.queue.completion() };
            if value == 3 {
                assert_error!(end.wait(SHORT), Error::Timeout { .. });
            }
            gate.open();
            way(&mut rig, &end);
            assert_eq!(words[last], value);
        }

        // Nobody asks for this one.
        let (gate, words) = (rig.hold(), Vec::from_iter((0..len).map(|_| AtomicU32::new(0))));
        copy(&mut rig.queue, words.as_ptr().cast_mut(), device, 4 * len);
        gate.open();
        let is_written = || words[last].load(Ordering::Relaxed) == 7;
        eventually(|| is_written().then_some(()).ok_or("it is not written"));
        free(&mut rig.queue, device);
        rig.queue.wait(LONG).unwrap();
    }
}

fn large_downloads_keep_their_place_in_the_stream() {
    const SIDE: usize = 1500;
    let mut rig = Rig::new();
    let (device, bytes) = (allocate(&mut rig, SIDE * SIDE), SIDE * SIDE);
    let [mut first, mut second, mut inner, mut relayed] = [(); 4].map(|()| vec![0u8; bytes]);
    let rect = Rect::new([SIDE - 2; 2]).source([0; 2], [SIDE; 2]).destination([1; 2], [SIDE; 2]);
    let gate = rig.hold();
    // SAFETY: every end has `bytes`, and lives until the wait.
    unsafe {
        rig.queue.fill_raw(device, bytes, &[1]).unwrap();
        copy(&mut rig.queue, first.as_mut_ptr(), device, bytes);
        rig.queue.fill_raw(device, bytes, &[2]).unwrap();
        copy(&mut rig.queue, second.as_mut_ptr(), device, bytes);
        copy(&mut rig.queue, device, first.as_ptr(), bytes);
        rig.queue.copy_rect_raw(inner.as_mut_ptr(), device, rect).unwrap();
        copy(&mut rig.queue, relayed.as_mut_ptr(), second.as_ptr(), bytes);
    }
    free(&mut rig.queue, device);
    gate.open();
    rig.queue.wait(None).unwrap();
    assert!(first == vec![1; bytes] && second == vec![2; bytes] && relayed == second);
    let is_inner = |at: usize| [at % SIDE, at / SIDE].iter().all(|it| (1..SIDE - 1).contains(it));
    assert!(inner.iter().enumerate().all(|(at, &byte)| byte == u8::from(is_inner(at))));
}

fn a_failure_leaves_ordinary_memory_alone() {
    Child::faulting().run(|| {
        for (len, wait) in DOWNLOADS.into_iter().flat_map(|len| [(len, Some(LONG)), (len, None)]) {
            let mut rig = Rig::new();
            let (device, mut words) = (allocate(&mut rig, 4 * len), vec![5u32; len]);
            let gate = rig.hold();
            rig.launch("trap", one(), ());
            copy(&mut rig.queue, words.as_mut_ptr(), device, 4 * len);
            gate.open();
            assert_trapped(rig.queue.wait(wait));
            assert!(words.iter().all(|&word| word == 5));
        }
    });
}

/// The call has returned by then, so only the stream can tell.
fn a_download_that_cannot_be_made_fails_its_stream() {
    skip_with_one_gpu();
    Child::simulated(&["--inject", "1=no-queue"]).run_short_of_queues(|| {
        let (mut rig, bytes) = (Rig::new(), 5 << 20);
        let far = gpus()[1].allocator().allocate_raw(bytes).unwrap();
        let (mut heap, mut out) = (vec![0u8; bytes], rig.host_zeros(1));
        let gate = rig.hold();
        copy(&mut rig.queue, heap.as_mut_ptr(), far.as_ptr(), bytes);
        let word = out.as_host_ptr().unwrap();
        rig.launch("store", one(), (&mut out, 0u32, 1u32));
        gate.open();
        assert_error!(rig.queue.wait(LONG), Error::Failed { .. }, "queue for its copy engine");
        // SAFETY: the buffer is alive, and its only writer has been stopped.
        assert_eq!(unsafe { word.read_volatile() }, 0);
    });
}

/// A callback holds the download back, while another stream's trap fails the launch behind it.
fn a_failed_wait_outlasts_the_streams_downloads() {
    Child::faulting().run(|| {
        for len in DOWNLOADS {
            let rig = Rig::new();
            let shared = rig.gpu.shared_queue().unwrap();
            let ([mut stream, mut doomed], mut gate) =
                ([(); 2].map(|()| shared.stream()), rig.gate());
            let (source, mut words) = (rig.gpu.filled(len, 7u32).unwrap(), vec![0u32; len]);
            let (mut out, (release, released)) = (rig.zeros::<u32>(1), mpsc::channel::<()>());
            let opener = Address::from(gate.buffer().as_ptr());
            // SAFETY: the gate outlives its launch, which writes one element.
            unsafe {
                doomed.launch(&rig.kernel("gated_store"), one(), (&mut out, opener, 1u32)).unwrap();
                doomed.launch(&rig.kernel("trap"), one(), ()).unwrap();
                stream.call(move |_| _ = released.recv()).unwrap();
                copy(&mut stream, words.as_mut_ptr(), source.as_ptr(), 4 * len);
                stream.launch(&rig.kernel("nothing"), one(), ()).unwrap();
            }
            gate.open();
            assert_trapped(doomed.wait(LONG));
            // A short download is staged by a launch, and so has failed too.
            if len > 1 {
                assert_error!(stream.wait(SHORT), Error::Timeout { .. });
            }
            drop(release);
            assert_trapped(stream.wait(LONG));
            assert_eq!(words[len - 1], if len > 1 { 7 } else { 0 });
        }
    });
}

fn thousands_of_large_downloads_queue_and_a_trace_waits_for_them() {
    Child::faulting().run(|| {
        let (mut rig, bytes) = (Rig::new(), 5 << 20);
        let (device, mut heap) = (allocate(&mut rig, bytes), vec![0u8; bytes]);
        let (mut trace, gate) = (rig.gpu.start_trace().unwrap(), rig.hold());
        copy(&mut rig.queue, heap.as_mut_ptr(), device, bytes);
        let timings = thread::scope(|all| {
            all.spawn(|| (thread::sleep(SHORT), gate.open()));
            trace.finish(LONG).unwrap()
        });
        let copies = timings.spans().iter().filter(|span| span.track() == "copies to the host");
        assert_eq!(
            (copies.filter_map(|span| span.bytes()).sum::<usize>(), timings.missed()),
            (bytes, 0)
        );

        // The trap keeps them from running. Each would take long if it listed all before it.
        let gate = rig.hold();
        rig.launch("trap", one(), ());
        (0..10_000).for_each(|_| copy(&mut rig.queue, heap.as_mut_ptr(), device, bytes));
        gate.open();
        assert_trapped(rig.queue.wait(LONG));
    });
}

fn freed_memory_is_reused_only_in_order() {
    let (mut rig, mut other) = (Rig::new(), gpu().queue().unwrap());
    let gate = rig.hold();
    let (first, mut seen) = (allocate(&mut rig, 4), 0u32);
    rig.launch("store", one(), (Address::from(first), 0u32, 1u32));
    free(&mut rig.queue, first);
    let elsewhere = rig.gpu.allocator().allocate_raw_on(&mut other, 4).unwrap().as_ptr();
    assert!(elsewhere != first && rig.gpu.uninit::<u8>(4).unwrap().as_ptr().cast() != first);
    for _ in 0..1000 {
        assert_eq!(allocate(&mut rig, 4), first);
        free(&mut rig.queue, first);
    }
    let again = allocate(&mut rig, 4);
    rig.launch("store", one(), (Address::from(again), 0u32, 2u32));
    copy(&mut rig.queue, &raw mut seen, again, 4);
    // Its last work is now the host's, and in no epoch.
    free(&mut rig.queue, again);
    assert_ne!(rig.gpu.uninit::<u8>(4).unwrap().as_ptr().cast(), again);
    gate.open();
    rig.queue.wait(LONG).unwrap();
    assert_eq!(seen, 2);
    free(&mut other, elsewhere);
    assert_eq!(rig.gpu.memory_cache().statistics().buffers, 0);
}

fn a_free_after_all_waits_for_every_stream() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let memory = rig.gpu.allocator().clone();
        let (pointer, gate) = (memory.allocate_raw(4).unwrap(), rig.hold());
        rig.launch("store", one(), (Address::from(pointer.as_ptr()), 0u32, 1u32));
        // SAFETY: only that launch uses it.
        unsafe { memory.free_raw_after_all(pointer) }.unwrap();
        assert_ne!(memory.allocate_raw(4).unwrap(), pointer);
        gate.open();
        rig.gpu.wait(LONG).unwrap();
        assert_eq!(memory.allocate_raw(4).unwrap(), pointer);
    });
}

fn copies_and_fills_take_one_packet_each() {
    let mut rig = Rig::new();
    let [first, second] = [(); 2].map(|()| allocate(&mut rig, 4096));
    let step = |rig: &mut Rig| {
        // SAFETY: it has that many bytes.
        unsafe { rig.queue.fill_raw(first, 4096, &[1]) }.unwrap();
        copy(&mut rig.queue, second, first, 4096);
        copy(&mut rig.queue, first, [0u8; 64].as_ptr(), 64);
        rig.launch("mix", one(), (Address::from(second), 1u32));
    };
    step(&mut rig);
    let later = "launch agent agent";
    assert_packets(&packets_of(&mut rig, step), &["launch system agent", later, later, later]);
    [first, second].into_iter().for_each(|it| free(&mut rig.queue, it));
}

/// The stream's epoch stays open, so only the copy's own fence can refresh the GPU's caches.
fn the_host_may_rewrite_a_pinned_source() {
    let mut rig = Rig::new();
    let host = rig.gpu.memory(Placement::host().grain(hsa::Grain::Coarse)).unwrap();
    let (source, out) = (host.allocate_raw(4).unwrap(), rig.zeros::<u32>(2));
    let mut flag = rig.host_zeros(1);
    for round in 0..2 {
        // SAFETY: the last copy has read it, as the flag has shown.
        unsafe { source.cast::<u32>().write(round + 10) };
        copy(&mut rig.queue, out.as_ptr().wrapping_add(round as usize), source.as_ptr(), 4);
        rig.launch("store", one(), (&mut flag, 0u32, round + 1));
        let flag = &flag.atomics().unwrap()[0];
        let is_set = || flag.load(std::sync::atomic::Ordering::Acquire) == round + 1;
        crate::rig::eventually(|| is_set().then_some(()).ok_or("no flag"));
    }
    rig.queue.wait(LONG).unwrap();
    assert_eq!(out.to_vec().unwrap(), [10, 11]);
    free(&mut rig.queue, source.as_ptr());
}

/// Between the GPU, a peer, pinned memory and the heap, at once and from a recording.
fn random_boxes_agree_with_the_cpu() {
    const ARRAY: [usize; 3] = [37, 9, 4];
    const BYTES: usize = 37 * 9 * 4;
    for seed in seeds(0..4) {
        let (gpu, mut draws) = (gpu(), (seed << 20..).map(noise));
        let mut below = |end: usize| draws.next().unwrap() as usize % end;
        let (mut stream, mut recording) = (gpu.stream().unwrap(), gpu.recording().unwrap());
        let host = gpu.memory(Placement::host()).unwrap();
        let allocators = [gpu.allocator().clone(), gpus().pop().unwrap().allocator().clone(), host];
        let raw = allocators.map(|it| it.allocate_raw(BYTES).unwrap().as_ptr());
        let mut heaps = [vec![0u8; BYTES], vec![0; BYTES]];
        let places = [raw[0], raw[1], raw[2], heaps[0].as_mut_ptr(), heaps[1].as_mut_ptr()];
        let mut model = places.map(|_| Vec::from_iter((0..BYTES).map(|_| below(256) as u8)));
        places
            .iter()
            .zip(&model)
            .for_each(|(&to, from)| copy(&mut stream, to, from.as_ptr(), BYTES));
        let records = seed % 2 == 1;
        if records {
            stream.begin_capture(recording).unwrap();
        }
        for _ in 0..40 {
            let extent = ARRAY.map(|size| 1 + below(size));
            let mut origin = || std::array::from_fn(|axis| below(ARRAY[axis] - extent[axis] + 1));
            let (to_origin, from_origin): ([usize; 3], [usize; 3]) = (origin(), origin());
            let rect = Rect::new(extent).destination(to_origin, ARRAY).source(from_origin, ARRAY);
            let (to, from, byte) = (below(5), below(5), below(256) as u8);
            if to == from && to > 2 {
                continue;
            }
            // SAFETY: the box is within each array, and the stream orders all uses.
            unsafe {
                match to == from {
                    true => stream.fill_rect_raw(places[to], rect, &[byte]),
                    false => stream.copy_rect_raw(places[to], places[from], rect),
                }
            }
            .unwrap();
            for at in 0..extent.iter().product() {
                let [x, y, z] =
                    [at % extent[0], at / extent[0] % extent[1], at / extent[0] / extent[1]];
                let index = |[a, b, c]: [usize; 3]| ((c + z) * ARRAY[1] + b + y) * ARRAY[0] + a + x;
                model[to][index(to_origin)] =
                    if to == from { byte } else { model[from][index(from_origin)] };
            }
        }
        if records {
            recording = stream.end_capture().unwrap();
            // SAFETY: its memory is alive, and it has no launch.
            unsafe { stream.replay(&mut recording) }.unwrap();
        }
        let mut seen = places.map(|_| vec![0u8; BYTES]);
        seen.iter_mut()
            .zip(places)
            .for_each(|(to, from)| copy(&mut stream, to.as_mut_ptr(), from, BYTES));
        stream.wait(LONG).unwrap();
        assert!(seen == model, "seed {seed}");
        raw.into_iter().for_each(|it| free(&mut stream, it));
    }
}

fn pointers_are_found_exactly() {
    let mut rig = Rig::new();
    let [first, second] = [100, 7].map(|bytes| allocate(&mut rig, bytes));
    for (start, bytes) in [(first, 100), (second, 7)] {
        let info = PointerInfo::of(&runtime(), start.wrapping_add(bytes - 1)).unwrap().unwrap();
        assert_eq!((info.kind, info.gpu_base, info.size), (PointerKind::POOL, start, Some(bytes)));
        assert_eq!(info.owner.as_ref(), Some(rig.gpu.agent()));
        free(&mut rig.queue, start);
    }
}

fn memory_that_we_pinned_can_be_borrowed() {
    let gpu = gpu();
    let pinned = gpu.allocator().pin(vec![1u32, 2, 3, 4]).unwrap();
    let inside = pinned.as_host_ptr().unwrap().wrapping_add(1);
    assert_eq!(PointerInfo::of(&runtime(), inside).unwrap().unwrap().kind, PointerKind::LOCKED);
    // SAFETY: `pinned` outlives the borrow and its work.
    let borrowed = unsafe { gpu.allocator().borrow_raw(inside, 2) }.unwrap();
    assert_eq!(gpu.copy_of(&borrowed).unwrap().to_vec().unwrap(), [2, 3]);
    drop(borrowed);
    let _owner: Vec<u32> = pinned.unpin().unwrap();
}

fn arguments_can_be_given_by_their_addresses() {
    let mut rig = Rig::new();
    let out = rig.zeros::<u32>(3);
    let (address, index, value) = (out.as_ptr(), 2u32, 9u32);
    let pointers: [*const c_void; 3] =
        [(&raw const address).cast(), (&raw const index).cast(), (&raw const value).cast()];
    // SAFETY: each leads to a value of its parameter's type, or is null.
    let arguments = |pointers| unsafe { ArgumentPointers::new(pointers) };
    let store = rig.kernel("store");
    run(&mut rig.queue, &store, arguments(&pointers));
    rig.queue.wait(LONG).unwrap();
    assert_eq!(out.to_vec().unwrap(), [0, 0, 9]);
    assert_error!(
        rig.try_launch("store", one(), arguments(&pointers[..2])),
        Error::Launch { problem, .. } if matches!(**problem, LaunchError::ArgumentCount { expected: 3, given: 2 })
    );
    let with_null = [pointers[0], ptr::null(), pointers[2]];
    assert_error!(
        rig.try_launch("store", one(), arguments(&with_null)),
        Error::Launch { .. },
        "is null"
    );
}

fn bad_pointers_are_refused() {
    let mut rig = Rig::new();
    let (device, mut heap) = (allocate(&mut rig, 100), [0u8; 200]);
    let heap = heap.as_mut_ptr();
    // SAFETY: each is refused, or has no bytes.
    let outcomes = unsafe {
        rig.queue.copy_raw(ptr::null_mut(), heap, 0).unwrap();
        [
            (rig.queue.copy_raw(device.add(1), heap, 100), "has 99 bytes after it, not 100"),
            (rig.queue.copy_raw(heap, device, 101), "has 100 bytes after it"),
            (rig.queue.copy_raw(ptr::null_mut(), heap, 1), "is null"),
            (rig.queue.copy_raw(device, device.add(1), 2), "overlaps"),
            (rig.queue.fill_raw(heap, 4, &[0]), "ordinary host memory"),
            (rig.queue.free_raw(NonNull::new(device.add(1)).unwrap()), "not from allocate_raw"),
        ]
    };
    for (outcome, text) in outcomes {
        assert_error!(outcome, Error::Buffer(BufferError::Pointer { .. }), text);
    }
    free(&mut rig.queue, device);
}

fn a_fill_of_a_box_replaces_no_step() {
    let mut rig = Rig::new();
    let (device, mut recording) = (allocate(&mut rig, 16), rig.gpu.recording().unwrap());
    let rect = Rect::new([2, 2]).destination([0, 0], [8, 2]);
    // SAFETY: the recording is never replayed.
    let refused = unsafe {
        recording.fill_raw(device, 16, &[0]).unwrap();
        recording.replace(0).unwrap().fill_rect_raw(device, rect, &[1])
    };
    assert_error!(refused, Error::Unsupported { .. }, "three steps");
    free(&mut rig.queue, device);
}
