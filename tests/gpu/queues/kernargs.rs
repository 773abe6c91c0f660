//! Where arguments lie, and that no kernel reads stale ones.

use std::collections::HashSet;
use std::process::Output;
use std::sync::atomic::Ordering;
use std::time::Instant;
use std::{iter, thread};

use hsa::aql::Scope;
use hsa::{LaunchOptions, QueueOptions, RawQueue, Submit};

use crate::child::Child;
use crate::harness::{built_in_machine, only_on, skip};
use crate::rig::{LONG, Rig, gpu, one};

tests! {
    they_lie_where_hip_puts_them,
    laps_of_the_ring_leave_none_stale,
    long_cache_lines_leave_none_stale,
    a_changed_recording_leaves_none_stale,
    a_recording_is_uploaded_once,
    large_ones_take_no_more_packets,
    a_full_gpu_takes_them_from_the_host,
    rdna4_acquires_at_system_scope_and_has_long_lines,
}

/// Ends the part of a trace that a test has no interest in.
const START: &str = "the test starts";

/// The lines of a child's trace that describe a packet, from [`START`] on.
fn packets(output: Output) -> Vec<String> {
    let text = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{text}");
    let lines = text.split_once(START).unwrap().1.lines();
    lines.filter(|line| line.contains(" packet ")).map(String::from).collect()
}

fn traced(body: impl FnOnce(Rig)) -> Vec<String> {
    packets(Child::simulated(&["--trace"]).output(|| body(Rig::new())))
}

/// What the dispatches of `kernel` have for `field`.
fn values<'a>(packets: &'a [String], kernel: &str, field: &str) -> Vec<&'a str> {
    let value = |line: &'a String| {
        line.split(' ').find_map(|word| word.strip_prefix(field)?.strip_prefix('=')).unwrap()
    };
    packets.iter().filter(|line| line.ends_with(&format!(" kernel={kernel}"))).map(value).collect()
}

fn they_lie_where_hip_puts_them() {
    let (ring, once) = match &*built_in_machine() {
        "mi300a" | "mi300x" | "mi355x" => ("device", "device"),
        "small-bar" => ("cached", "cached"),
        _ => ("cached", "device"),
    };
    let packets = traced(|mut rig| {
        let (mut out, mut recording) = (rig.zeros::<u32>(1), rig.gpu.recording().unwrap());
        let (store, nothing) = (rig.kernel("store"), rig.kernel("nothing"));
        eprintln!("{START}");
        rig.launch("mix", one(), (&mut out, 1u32));
        // SAFETY: the kernels write at most one element, and nothing borrows it.
        unsafe {
            recording.launch(&store, one(), (&mut out, 0u32, 2u32)).unwrap();
            rig.queue.replay(&mut recording).unwrap();
            rig.queue.launch_cooperative(&nothing, one(), ()).unwrap();
        }
        rig.queue.wait(LONG).unwrap();
    });
    // A cooperative launch's record of its grid is in the same block as its arguments.
    let places = ["mix", "store", "nothing"].map(|it| values(&packets, it, "kernarg_memory"));
    assert_eq!(places, [[ring], [once], [once]]);
}

/// Small and large launches for several laps, with the narrowest fences. Each is written only when
/// the one before it has run, and has cached whatever shares a line with its own arguments.
fn run_laps(mut rig: Rig) {
    const LAUNCHES: u32 = 700;
    let (store, wide_sum) = (rig.kernel("store"), rig.kernel("wide_sum"));
    let mut out = rig.host_zeros(LAUNCHES as usize);
    let options = LaunchOptions::new().acquire(Scope::None).release(Scope::None);
    for index in 0..LAUNCHES {
        let queue = &mut rig.queue;
        // SAFETY: each kernel writes its own element of fine-grained memory, and reads none.
        let launched = unsafe {
            match index % 100 {
                ..70 => queue.launch_with(&store, one(), (&mut out, index, 3 * index + 3), options),
                _ => queue.launch_with(
                    &wide_sum,
                    one(),
                    (&mut out, index, [index + 1; 256]),
                    options,
                ),
            }
        };
        launched.unwrap();
        // Unlike a wait, this closes no epoch, and so brings no fence.
        let (cell, end) = (&out.atomics().unwrap()[index as usize], Instant::now() + LONG);
        while cell.load(Ordering::Acquire) == 0 {
            let stale = rig.queue.fault().is_some() || Instant::now() > end;
            assert!(!stale, "launch {index} has stored nothing");
            thread::yield_now();
        }
    }
    assert!(out.to_vec().unwrap().into_iter().eq((1..=LAUNCHES).map(|count| 3 * count)));
}

fn laps_of_the_ring_leave_none_stale() {
    // Alone, since another test's fences would hide a missing one.
    Child::new().run(|| run_laps(Rig::new()));
}

fn long_cache_lines_leave_none_stale() {
    const REPORT: &str = r#"{"schema_version": 1, "agents": [
        {"number": 1, "kind": "cpu", "name": "AMD EPYC"},
        {"number": 2, "kind": "gpu", "name": "gfx90a", "cache_line_bytes": 256}
    ]}"#;
    only_on("mi210");
    Child::on_reported_machine(REPORT).run(|| {
        if gpu().cache_line_size().unwrap() == 64 {
            skip("this ROCr says 64 bytes for every GPU");
        }
        run_laps(Rig::new());
    });
}

/// The cache gives each change the block of an earlier one.
fn a_changed_recording_leaves_none_stale() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (mut out, mut recording) = (rig.host_zeros(1), rig.gpu.recording().unwrap());
        // SAFETY: the kernel writes the one element.
        unsafe { recording.launch(&rig.kernel("store"), one(), (&mut out, 0u32, 0u32)) }.unwrap();
        for value in 1..40u32 {
            recording.set_argument(0, 2, value).unwrap();
            rig.launch("nothing", one(), ());
            // SAFETY: nothing borrows the buffer.
            unsafe { rig.queue.replay(&mut recording) }.unwrap();
            assert_eq!(out.to_vec().unwrap(), [value]);
        }
    });
}

fn a_recording_is_uploaded_once() {
    let packets = traced(|mut rig| {
        let (mut state, mut recording) = (rig.host_zeros(1), rig.gpu.recording().unwrap());
        eprintln!("{START}");
        // SAFETY: the kernel uses the one element, which nothing borrows.
        unsafe {
            recording.launch(&rig.kernel("mix"), one(), (&mut state, 1u32)).unwrap();
            (0..3).for_each(|_| rig.queue.replay(&mut recording).unwrap());
        }
        assert_eq!(state.to_vec().unwrap(), [31 * 32 + 1]);
    });
    let blocks = values(&packets, "mix", "kernargs");
    assert_eq!((blocks.len(), HashSet::<&&str>::from_iter(&blocks).len()), (3, 1));
    assert!(!packets.iter().any(|line| line.contains(": copy ")), "{packets:#?}");
}

fn large_ones_take_no_more_packets() {
    const PAIRS: u32 = 800;
    let packets = traced(|rig| {
        let (mut out, mut queue) = (rig.host_zeros(1), rig.gpu.queue().unwrap());
        let (store, wide_sum) = (rig.kernel("store"), rig.kernel("wide_sum"));
        eprintln!("{START}");
        for value in 0..PAIRS {
            // SAFETY: both kernels write the one element.
            unsafe {
                queue.launch(&wide_sum, one(), (&mut out, 0u32, [value; 256])).unwrap();
                queue.launch(&store, one(), (&mut out, 0u32, value)).unwrap();
            }
        }
        queue.wait(LONG).unwrap();
    });
    assert_eq!(packets.len(), 2 * PAIRS as usize + 1);
}

fn a_full_gpu_takes_them_from_the_host() {
    only_on("mi300x");
    let packets = traced(|rig| {
        let (mut out, store) = (rig.host_zeros(2), rig.kernel("store"));
        // ROCr could not make a hardware queue later.
        drop(RawQueue::new(&rig.gpu, 4096).unwrap());
        let mut hoard = Vec::new();
        for size in (20..38).rev().map(|bits| 1 << bits) {
            hoard.extend(iter::from_fn(|| rig.gpu.allocator().uninit::<u8>(size).ok()));
        }
        let mut queue = rig.gpu.queue_with(&QueueOptions::new().slots(4096)).unwrap();
        let mut recording = rig.gpu.recording().unwrap();
        eprintln!("{START}");
        // SAFETY: each kernel writes one of the elements, and nothing borrows them.
        unsafe {
            queue.launch(&store, one(), (&mut out, 0u32, 1u32)).unwrap();
            (0..20_000).for_each(|_| recording.launch(&rig.kernel("nothing"), one(), ()).unwrap());
            recording.launch(&store, one(), (&mut out, 1u32, 2u32)).unwrap();
            queue.replay(&mut recording).unwrap();
        }
        assert_eq!(out.to_vec().unwrap(), [1, 2]);
    });
    assert_eq!(values(&packets, "store", "kernarg_memory"), ["cached", "cached"]);
}

fn rdna4_acquires_at_system_scope_and_has_long_lines() {
    only_on("rx9070");
    let packets = packets(Child::simulated(&["--trace"]).output(|| {
        let mut rig = Rig::new();
        let (mut out, mut recording) = (rig.host_zeros(1), rig.gpu.recording().unwrap());
        let store = rig.kernel("store");
        eprintln!("{START}");
        for options in [LaunchOptions::new(), LaunchOptions::new().acquire(Scope::None)].repeat(2) {
            // SAFETY: the kernel writes the one element.
            unsafe {
                rig.queue.launch_with(&store, one(), (&mut out, 0u32, 1u32), options).unwrap();
                recording.launch_with(&store, one(), (&mut out, 0u32, 1u32), options).unwrap();
            }
        }
        // SAFETY: nothing borrows the buffer.
        unsafe { rig.queue.replay(&mut recording) }.unwrap();
        rig.queue.wait(LONG).unwrap();
    }));
    let dispatches = Vec::from_iter(packets.iter().filter(|line| line.contains(": dispatch ")));
    assert_eq!(dispatches.len(), 8);
    for line in dispatches {
        assert!(line.contains("00 barrier=1 acquire=system "), "{line}");
    }
}
