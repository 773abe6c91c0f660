//! The calls besides launches, from small to large, each through Rust, C and HIP.

use std::cell::RefCell;
use std::path::Path;
use std::thread;

use anyhow::{Result, ensure};
use hsa::Gpu;
use hsa::sharing::Feature;

use super::workloads;
use crate::compiler::compile_hip;
use crate::contest::{Contest, timed};
use crate::report::{Report, Unit};
use crate::rig::{Rig, is_brief, sized};
use crate::sides::{C, HIP, RUST, Sides};
use crate::sweep::{Allocating, Call, peer_memory};
use crate::workload::{Plan, Step};

const SIZES: &[usize] = &[4, 3000, 100_000, 3 << 20, 40 << 20, 1 << 30];
const PAGES: &[usize] = &[4096, 40 << 20];
const GRANULES: &[usize] = &[2 << 20, 256 << 20];

/// Each call's name, its title, and its sizes.
const CALLS: &[(Call, &str, &str, &[usize])] = &[
    (Call::Upload, "upload", "a blocking copy from the heap", SIZES),
    (Call::Download, "download", "a blocking copy to the heap", SIZES),
    (Call::Write, "write", "a stream's copy from the heap", SIZES),
    (Call::FromPinned, "from_pinned", "a stream's copy from pinned memory", SIZES),
    (Call::ToPinned, "to_pinned", "a stream's copy to pinned memory", SIZES),
    (Call::Feed, "feed", "a copy from pinned memory, and a fill behind it", SIZES),
    (Call::Fetch, "fetch", "a fill, its copy to pinned memory, and the wait", SIZES),
    (Call::FetchToHeap, "fetch_to_heap", "the same to the heap, by bare pointers", SIZES),
    (Call::Copy, "copy", "a stream's copy within the GPU", SIZES),
    (Call::Fill, "fill", "a stream's fill", SIZES),
    (Call::Pin, "pin", "pinning and unpinning", PAGES),
    (Call::Export, "export", "a handle for other processes", PAGES),
    (Call::Callback, "callback", "a stream's callback, until it has run", &[4]),
    (Call::FillAndCallback, "fill_callback", "a fill and a callback, until it has run", &[4]),
    (Call::Elapsed, "elapsed", "timing a fill with two events", &[4]),
    (Call::NewStream, "new_stream", "a new stream with a fill and a wait", &[4]),
    (Call::DmaBuf, "dma_buf", "an export as a dma-buf, and its close", PAGES),
    (Call::Reserve, "reserve", "reserving addresses, and freeing them", GRANULES),
    (Call::Physical, "physical", "making physical memory, and releasing it", GRANULES),
    (Call::Grant, "grant", "granting a mapping to read, and then to write", GRANULES),
    (Call::Remap, "remap", "unmapping, mapping and granting", GRANULES),
    (Call::CopyRect, "copy_rect", "a stream's pitched copy within the GPU", PAGES),
    (Call::CopyFromPeer, "copy_from_peer", "a stream's copy from another GPU", &[3000, 3 << 20]),
    (Call::CopyRaw, "copy_raw", "a stream's copy between bare pointers", PAGES),
    (Call::AllocateRaw, "allocate_raw", "a bare pointer, and its free after all work", PAGES),
    (Call::AllocatePinned, "allocate_pinned", "allocating pinned memory, and freeing it", PAGES),
    (Call::AllocateSvm, "allocate_svm", "allocating shared virtual memory, and freeing it", PAGES),
    (Call::Prefetch, "prefetch", "moving that to the GPU, and the wait", PAGES),
    (Call::Poll, "poll", "asking about an event that has finished", &[4]),
    (Call::IdleWait, "idle_wait", "a wait for an idle stream", &[4]),
    (Call::GpuWait, "gpu_wait", "a fill, and a wait for the whole GPU", &[4]),
    (Call::PointerInfo, "pointer_info", "asking which allocation has a pointer", &[4]),
    (Call::FreeMemory, "free_memory", "asking how much memory is free", &[4]),
    (Call::Attribute, "attribute", "asking for the count of compute units", &[4]),
    (Call::FindKernel, "find_kernel", "finding a kernel again", &[4]),
    (Call::FindVariable, "find_variable", "finding a variable again", &[4]),
    (Call::Occupancy, "occupancy", "a kernel's occupancy", &[4]),
    (Call::SuggestWorkgroup, "suggest_workgroup", "a kernel's best workgroup", &[4]),
    (Call::Update, "update", "a new argument in a recording, and a replay", &[10, 1000]),
    (Call::Cooperative, "cooperative", "a cooperative launch", &[4]),
    (Call::CooperativeAndWait, "cooperative_wait", "the same, and the wait for it", &[4]),
];

/// The module of the calls that need one.
const SOURCE: &str = r#"
    __attribute__((device)) int count;
    extern "C" __attribute__((global)) void run() { count = 1; }
    extern "C" __attribute__((global)) void set(int value) { count = value; }"#;

/// A turn moves about this much, in up to so many calls.
const TURN_BYTES: usize = 32 << 20;
const TURN_CALLS: usize = 100;
const ROUNDS: usize = 9;
/// HIP recurses through a graph, and 100,000 nodes overflow the usual stack.
const STACK_FOR_HIP: usize = 1 << 30;

pub fn measure(rig: &Rig, report: &mut Report) -> Result<()> {
    let Some(sides) = Sides::with_c_if_built(rig, report) else { return Ok(()) };
    let object = compile_hip(&rig.folder, &rig.gpu.name()?, SOURCE, &["-nogpulib"]);
    let Ok(object) = object.inspect_err(|it| report.skip("the sweep", it)) else { return Ok(()) };
    for &(call, name, title, sizes) in CALLS {
        if let Err(reason) = check_offered(call, &rig.gpu) {
            report.skip(name, &reason);
            continue;
        }
        for &bytes in &sizes[..sized(sizes.len(), 1)] {
            let name = format!("{name}_{bytes}");
            let contest = Contest::new(format!("{name}: {title}"), Unit::Nanoseconds, ROUNDS);
            calls(contest, &name, (call, bytes, &object), &sides, report)?;
        }
    }
    for threads in [1, 4] {
        allocations(threads, rig, &sides, report)?;
    }
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK_FOR_HIP);
        thread
            .spawn_scoped(scope, || recordings(rig, &sides, report))?
            .join()
            .expect("no side panics")
    })
}

fn check_offered(call: Call, gpu: &Gpu) -> Result<()> {
    match call {
        Call::DmaBuf => Feature::DmaBufExport.require(gpu)?,
        Call::Reserve | Call::Physical | Call::Grant | Call::Remap => Feature::Vmm.require(gpu)?,
        Call::AllocateSvm | Call::Prefetch => Feature::Svm.require(gpu)?,
        Call::CopyFromPeer => drop(peer_memory(gpu)?),
        Call::Cooperative | Call::CooperativeAndWait => {
            ensure!(gpu.cooperative_queues()?, "the GPU has no cooperative queue")
        }
        _ => {}
    }
    Ok(())
}

fn recordings(rig: &Rig, sides: &Sides<'_>, report: &mut Report) -> Result<()> {
    rig.hip.iter().try_for_each(|hip| hip.enter())?;
    for steps in [10, 1000, 100_000].into_iter().filter(|&steps| steps == 10 || !is_brief()) {
        for (step, name, title) in [
            (Step::Record, "record", "a launch in making a recording"),
            (Step::Replay, "replay", "a launch in a replay"),
        ] {
            let (name, plan) = (format!("{name}_{steps}"), || Plan::of_length(steps));
            workloads::compare((&name, title, step, &plan), ROUNDS, sides, report)?;
        }
    }
    Ok(())
}

fn calls(
    contest: Contest<'_>,
    name: &str,
    (call, bytes, object): (Call, usize, &Path),
    sides: &Sides<'_>,
    report: &mut Report,
) -> Result<()> {
    if !Contest::has_any_of(name) {
        return Ok(());
    }
    let callers = sides.callers(call, bytes)?;
    // The host does not touch the bytes of these calls.
    let calls = match call {
        Call::Copy
        | Call::CopyRect
        | Call::CopyRaw
        | Call::Fill
        | Call::DmaBuf
        | Call::Reserve
        | Call::Grant
        | Call::Remap => TURN_CALLS,
        _ => (TURN_BYTES / bytes).clamp(1, TURN_CALLS),
    };
    let heap = &RefCell::new(vec![1; bytes]);
    let (mut contest, count) = (contest, sized(calls, 1));
    for (naming, mut caller) in callers {
        if call.needs_module() {
            // SAFETY: the object was compiled from `SOURCE`.
            unsafe { caller.load(object) }?;
        }
        let figure = format!("{name}{}", naming.suffix);
        contest.enter_timed(&figure, naming.label, count as u32, move |count| {
            let (calling, ()) = timed(|| caller.call(count, &mut heap.borrow_mut()))?;
            let (waiting, ()) = timed(|| caller.wait())?;
            // Callbacks run on the host, so the wait for them is the host's cost too.
            let is_callback = matches!(call, Call::Callback | Call::FillAndCallback);
            Ok(if is_callback { calling + waiting } else { calling })
        });
    }
    contest.shares_of_hip(name);
    contest.run(report)
}

fn allocations(threads: usize, rig: &Rig, sides: &Sides<'_>, report: &mut Report) -> Result<()> {
    let name = format!("mixed_allocations_{threads}");
    let title = format!("{name}: allocations of 64 bytes to 4 MiB, on {threads} thread(s)");
    // Each doubling is as likely as another. The multiplier scatters the indices.
    let size = |index: u64| {
        let random = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((64 + (random >> 32) % 64) << (random >> 60)) as usize
    };
    let sizes = &Vec::from_iter((0..sized(2000, 4)).map(size));
    let (gpu, client) = (Gpu::new(&rig.gpu)?, sides.client().map(|it| it.caller(Call::Fill, 0)));
    let client = client.transpose()?;
    let mut all: Vec<(_, &dyn Allocating)> = vec![(RUST, &gpu)];
    all.extend(client.as_ref().map(|client| (C, client as _)));
    all.extend(rig.hip.as_ref().map(|hip| (HIP, hip as _)));
    let mut contest = Contest::new(title, Unit::Nanoseconds, ROUNDS);
    for (naming, side) in all {
        let (figure, count) = (format!("{name}{}", naming.suffix), (threads * sizes.len()) as u32);
        contest.enter(&figure, naming.label, count, move |_| {
            thread::scope(|scope| {
                let others =
                    Vec::from_iter((1..threads).map(|_| scope.spawn(|| side.churn(sizes))));
                let join = |it: thread::ScopedJoinHandle<'_, _>| it.join().expect("no side panics");
                side.churn(sizes).and(others.into_iter().try_for_each(join))
            })
        });
    }
    contest.shares_of_hip(&name);
    contest.run(report)
}
