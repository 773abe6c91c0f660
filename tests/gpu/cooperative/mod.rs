//! Cooperative launches, with AMD's own barrier of the whole grid.

use std::{iter, thread};

use hsa::aql::{BarrierAnd, Packet, SharedRegisters};
use hsa::error::LaunchError;
use hsa::{
    Arguments, Buffer, Condition, Error, FaultKind, Gpu, Grid, Kernel, Module, Order, Queue,
    SharedRawQueue, Submit,
};

use crate::child::Child;
use crate::harness::{only_on, skip};
use crate::linked;
use crate::packets::{handle, signals};
use crate::queues::assert_trapped;
use crate::recipes::Recipe;
use crate::rig::{LONG, Rig, SHORT, eventually, gpu, gpus, is_allocated, noise_words, one};

tests! {
    a_grid_that_fills_the_gpu_meets_and_a_larger_one_is_refused,
    streams_take_turns_at_the_barrier_with_grids_of_any_shape,
    it_keeps_its_place_among_launches_and_copies,
    what_it_uses_outlives_every_handle,
    launches_wait_for_room_without_the_caller,
    too_many_launches_time_out_and_lose_nothing,
    a_failure_before_it_spares_the_cooperative_queue,
    a_trap_costs_only_its_own_launch,
    a_trap_in_line_stops_only_the_launches_that_follow_it,
    threads_that_wait_for_each_launch_take_turns,
    it_takes_turns_with_other_users_of_the_cooperative_queue,
    a_gpu_without_a_cooperative_queue_is_refused,
    a_gpu_with_units_withheld_is_refused,
    an_ordinary_queue_has_no_hardware_barrier,
}

pub const KERNELS: Recipe =
    Recipe::new("cooperative", |processor| linked::compile(processor, "cooperative.cl", &[]));

const ROUNDS: u32 = 2;

fn load(gpu: &Gpu) -> Module {
    if !gpu.cooperative_queues().unwrap() {
        skip("this GPU has no cooperative queue");
    }
    KERNELS.load(gpu)
}

fn mirror(
    queue: &mut Queue,
    kernel: &Kernel,
    grid: Grid,
    cells: &mut Buffer<u32>,
) -> hsa::Result<()> {
    let count = cells.len() as u32;
    // SAFETY: each test gives the grid one cell for each work-item.
    unsafe { queue.launch_cooperative(kernel, grid, (cells, count, ROUNDS)) }
}

fn mirrored(cells: Vec<u32>) -> Vec<u32> {
    let step = |(theirs, me): (u32, u32)| theirs.wrapping_mul(3).wrapping_add(me);
    (0..ROUNDS).fold(cells, |cells, _| cells.into_iter().rev().zip(0..).map(step).collect())
}

fn a_grid_that_fills_the_gpu_meets_and_a_larger_one_is_refused() {
    let mut gpus = gpus();
    gpus.dedup_by_key(|gpu| gpu.name().unwrap());
    for gpu in gpus {
        let kernel = load(&gpu).kernel("mirror").unwrap();
        // Group memory keeps a large GPU's grid small. A small GPU runs out of wavefronts.
        let bytes = if gpu.compute_units().unwrap() > 8 { 40 << 10 } else { 0 };
        let most = kernel.occupancy(2, bytes).unwrap().workgroups();
        let grid = |groups: u32| Grid::groups(groups as usize, 2).group_memory(bytes);
        let (mut queue, start) = (gpu.queue().unwrap(), noise_words(2 * most as usize));
        let mut cells = gpu.upload(&start).unwrap();
        assert_error!(
            mirror(&mut queue, &kernel, grid(most + 1), &mut cells),
            Error::Launch { problem, .. }
                if matches!(**problem, LaunchError::NotResident { max, .. } if max == most),
            "mirror",
            format!("its {} workgroups", most + 1),
        );
        mirror(&mut queue, &kernel, grid(most), &mut cells).unwrap();
        assert_eq!(cells.to_vec().unwrap(), mirrored(start));
    }
}

fn streams_take_turns_at_the_barrier_with_grids_of_any_shape() {
    let gpu = gpu();
    let kernel = load(&gpu).kernel("mirror").unwrap();
    let grids = [
        (one(), 1),
        (Grid::groups(3, 130), 390),
        (Grid::groups([2, 3], [4, 2]), 48),
        (Grid::groups([2, 2, 2], [3, 1, 2]), 48),
        (Grid::items(70).workgroup(16), 70),
    ];
    let results = grids.map(|(grid, count)| {
        let (mut stream, mut cells) =
            (gpu.stream().unwrap(), gpu.upload(&noise_words(count)).unwrap());
        (0..2).for_each(|_| mirror(&mut stream, &kernel, grid, &mut cells).unwrap());
        cells
    });
    for cells in results {
        assert_eq!(cells.to_vec().unwrap(), mirrored(mirrored(noise_words(cells.len()))));
    }
}

/// It holds a queue that copies wait for.
fn it_keeps_its_place_among_launches_and_copies() {
    Child::new().run(|| {
        let (mut rig, mut other) = (Rig::new(), Rig::new());
        let module = load(&rig.gpu);
        let [kernel, ask] = ["mirror", "is_cooperative"].map(|name| module.kernel(name).unwrap());
        let [mut cells, mut copied, mut first] = [8, 8, 1].map(|len| rig.zeros::<u32>(len));
        let (mut unrelated, mut answers) = (rig.zeros::<u32>(1), rig.zeros::<u32>(2));
        let mut trace = rig.gpu.start_trace().unwrap();

        // One gate is before it on its queue, and the other writes its buffer.
        let gates = [rig.hold(), other.gated_store(&mut cells, 9)];
        mirror(&mut rig.queue, &kernel, Grid::groups(4, 2), &mut cells).unwrap();
        let launched = rig.queue.completion();
        rig.launch("store", one(), (&mut unrelated, 0u32, 1u32));
        other.launch("copy", one(), (&mut first, &cells));
        other.queue.copy(&mut copied, &cells).unwrap();
        for gate in gates {
            assert_error!(launched.wait(SHORT / 3), Error::Timeout { .. }, "mirror");
            assert!(!rig.queue.completion().poll().unwrap());
            gate.open();
        }
        let expected = mirrored(vec![9, 0, 0, 0, 0, 0, 0, 0]);
        assert_eq!((first.to_vec().unwrap()[0], copied.to_vec().unwrap()), (expected[0], expected));

        // SAFETY: each writes one of the two answers.
        unsafe {
            rig.queue.launch_cooperative(&ask, one(), (&mut answers, 0u32)).unwrap();
            rig.queue.launch(&ask, one(), (&mut answers, 1u32)).unwrap();
        }
        assert_eq!(answers.to_vec().unwrap(), [1, 0]);
        let timings = trace.finish(LONG).unwrap();
        let spans = timings.spans().iter().filter(|span| span.track().starts_with("cooperative"));
        assert_eq!(Vec::from_iter(spans.map(|span| span.name())), ["mirror", "is_cooperative"]);
    });
}

/// Another test's allocation could take the freed address.
fn what_it_uses_outlives_every_handle() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (gpu, kernel) = (rig.gpu.clone(), load(&rig.gpu).kernel("mirror").unwrap());
        let (mut cells, gate) = (rig.zeros::<u32>(8), rig.hold());
        mirror(&mut rig.queue, &kernel, Grid::groups(4, 2), &mut cells).unwrap();
        let (launched, code, data) = (rig.queue.completion(), kernel.raw(), cells.as_ptr());
        drop((rig, kernel, cells));
        gpu.memory_cache().trim();
        assert!(is_allocated(data) && is_allocated(code as *mut u8));
        gate.open();
        gpu.wait(LONG).unwrap();
        assert!(launched.is_finished());
        gpu.memory_cache().trim();
        assert!(!is_allocated(data));
    });
}

fn launches_wait_for_room_without_the_caller() {
    Child::new().run(|| {
        let gpu = gpu();
        let kernel = load(&gpu).kernel("mirror").unwrap();
        let ([gate], foreign) = (signals(), SharedRawQueue::cooperative(&gpu).unwrap());
        let fill = || {
            // SAFETY: the signal outlives the packets.
            while unsafe { foreign.push(BarrierAnd::new([handle(&gate)])) }.is_ok() {}
        };
        fill();
        // The processor may free the slot of the packet that it waits at.
        assert_error!(gate.wait(Condition::Less(1), SHORT), Error::Timeout { .. });
        fill();
        let launch = || {
            let mut cells = gpu.zeros(8).unwrap();
            mirror(&mut gpu.stream().unwrap(), &kernel, Grid::groups(4, 2), &mut cells).unwrap();
            cells
        };
        let results = Vec::from_iter(iter::repeat_with(launch).take(3));
        gate.store(0, Order::Release);
        assert!(results.iter().all(|cells| cells.to_vec().unwrap() == mirrored(vec![0; 8])));
    });
}

/// The limit is the GPU's, so the launches come from two queues.
fn too_many_launches_time_out_and_lose_nothing() {
    Child::new().run(|| {
        let mut rigs = [(); 2].map(|()| Rig::on(gpu(), SHORT));
        let (mut state, mix) = (rigs[0].zeros::<u32>(1), rigs[0].kernel("mix"));
        let gate = rigs[0].gated_store(&mut state, 0);
        // SAFETY: it writes one element.
        let mut launch = |n: u32| unsafe {
            rigs[n as usize % 2].queue.launch_cooperative(&mix, one(), (&mut state, n))
        };
        (0..256).for_each(|n| launch(n).unwrap());
        assert_error!(launch(256), Error::Timeout { .. }, "mix");
        gate.open();
        assert_eq!(state.to_vec().unwrap(), [crate::queues::mixed(0, 0..256)]);
    });
}

fn a_failure_before_it_spares_the_cooperative_queue() {
    Child::faulting().run(|| {
        let [mut doomed, mut reader, mut healthy] = [(); 3].map(|()| Rig::new());
        let module = load(&doomed.gpu);
        let [kernel, ask] = ["mirror", "is_cooperative"].map(|name| module.kernel(name).unwrap());
        let (mut lost, mut ran) = (doomed.zeros::<u32>(1), doomed.host_zeros(2));
        let flags = hsa::Address::from(ran.as_ptr());
        let gate = doomed.hold();
        doomed.launch("trap", one(), ());
        mirror(&mut doomed.queue, &kernel, one(), &mut lost).unwrap();
        reader.queue.wait_for(&[doomed.queue.completion()]).unwrap();
        // SAFETY: it would write the first flag, which nothing else touches meanwhile.
        unsafe { doomed.queue.launch_cooperative(&ask, one(), (flags, 0u32)) }.unwrap();
        reader.launch("store", one(), (flags, 1u32, 1u32));
        gate.open();
        for rig in [&doomed, &reader] {
            assert_error!(rig.queue.wait(LONG), Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap);
        }
        let mut trace = healthy.gpu.start_trace().unwrap();
        assert_error!(mirror(&mut healthy.queue, &kernel, one(), &mut lost), Error::Failed { .. });
        assert!(trace.finish(LONG).unwrap().spans().is_empty());

        // A callback's panic spoils nothing behind it.
        let (mut cells, gate) = (healthy.zeros::<u32>(8), healthy.hold());
        healthy.queue.call(|_| panic!("on purpose")).unwrap();
        mirror(&mut healthy.queue, &kernel, Grid::groups(4, 2), &mut cells).unwrap();
        gate.open();
        assert_eq!(cells.to_vec().unwrap(), mirrored(vec![0; 8]));
        assert_eq!(ran.host_slice_mut().unwrap(), [0, 0]);
    });
}

fn skip_if_traps_abort(gpu: &Gpu) {
    let name = gpu.name().unwrap();
    if name.starts_with("gfx90") || name.starts_with("gfx10") {
        skip("only ROCr's queue has this GPU's barrier, and ROCr aborts at its errors");
    }
}

fn a_trap_costs_only_its_own_launch() {
    Child::faulting().run(|| {
        let [mut doomed, mut reader, mut healthy] = [(); 3].map(|()| Rig::new());
        skip_if_traps_abort(&doomed.gpu);
        let kernel = load(&doomed.gpu).kernel("mirror").unwrap();
        let [mut lost, mut read, mut cells] = [1, 1, 8].map(|len| doomed.zeros::<u32>(len));
        let mut ran = doomed.host_zeros(1);
        let (trap, gate) = (doomed.kernel("trap"), doomed.hold());
        // SAFETY: it touches no memory.
        unsafe { doomed.queue.launch_cooperative(&trap, one(), ().using(&mut lost).using(&read)) }.unwrap();
        reader.launch("store", one(), (hsa::Address::from(ran.as_ptr()), 0u32, 1u32).using(&lost));
        healthy.launch("store", one(), (&mut read, 0u32, 2u32));
        mirror(&mut healthy.queue, &kernel, Grid::groups(4, 2), &mut cells).unwrap();
        gate.open();

        let is_trap = |fault: &hsa::Fault| fault.kind() == FaultKind::Trap;
        assert_error!(doomed.queue.wait(LONG), Error::Failed { fault, .. } if is_trap(fault), "\"trap\"");
        assert_error!(reader.queue.wait(LONG), Error::Failed { fault, .. } if is_trap(fault));
        assert!(doomed.queue.fault().is_some_and(is_trap) && lost.to_vec().is_err());
        assert_eq!((read.to_vec().unwrap(), cells.to_vec().unwrap()), (vec![2], mirrored(vec![0; 8])));
        lost.fill(3).unwrap();
        assert_eq!((lost.to_vec().unwrap(), ran.host_slice_mut().unwrap()[0]), (vec![3], 0));
    });
}

/// The trap is started once by its submitter, and once from behind a launch that is held.
fn a_trap_in_line_stops_only_the_launches_that_follow_it() {
    Child::faulting().run(|| {
        for is_behind in [false, true] {
            let [mut doomed, mut healthy] = [(); 2].map(|()| Rig::new());
            skip_if_traps_abort(&doomed.gpu);
            let kernel = load(&doomed.gpu).kernel("mirror").unwrap();
            let [gated, trap, store] = ["gated_store", "trap", "store"].map(|it| doomed.kernel(it));
            let (mut first, mut ran) = (doomed.zeros::<u32>(1), doomed.host_zeros(1));
            let (mut gate, mut cells) = (doomed.gate(), healthy.zeros::<u32>(8));
            let [opener, flag] = [gate.buffer().as_ptr(), ran.as_ptr()].map(hsa::Address::from);
            // SAFETY: the gate outlives its launch, and each kernel writes at most one element.
            let follower = unsafe {
                if is_behind {
                    doomed
                        .queue
                        .launch_cooperative(&gated, one(), (&mut first, opener, 1u32))
                        .unwrap();
                }
                doomed.queue.launch_cooperative(&trap, one(), ()).unwrap();
                doomed.queue.launch_cooperative(&store, one(), (flag, 0u32, 1u32))
            };
            mirror(&mut healthy.queue, &kernel, Grid::groups(4, 2), &mut cells).unwrap();
            gate.open();
            assert_trapped(follower.and_then(|()| doomed.queue.wait(LONG)));
            assert_eq!(cells.to_vec().unwrap(), mirrored(vec![0; 8]));
            assert_eq!(first.to_vec().unwrap(), [u32::from(is_behind)]);
            assert_eq!(ran.host_slice_mut().unwrap(), [0]);
        }

        // With nothing behind it, only the passing of time makes the library look at it.
        let mut lone = Rig::new();
        // SAFETY: it touches no memory.
        unsafe { lone.queue.launch_cooperative(&lone.kernel("trap"), one(), ()) }.unwrap();
        assert_trapped(lone.queue.wait(LONG));
    });
}

/// Each thread finds the GPU's line now free and now taken. Two grids at once would share the barrier.
fn threads_that_wait_for_each_launch_take_turns() {
    let gpu = gpu();
    let kernel = load(&gpu).kernel("mirror").unwrap();
    let take_turns = |groups: usize| {
        let (mut stream, mut expected) = (gpu.stream().unwrap(), noise_words(2 * groups));
        let mut cells = gpu.upload(&expected).unwrap();
        for _ in 0..20 {
            mirror(&mut stream, &kernel, Grid::groups(groups, 2), &mut cells).unwrap();
            expected = mirrored(expected);
            assert_eq!(cells.to_vec().unwrap(), expected);
        }
    };
    thread::scope(|all| (2..5).for_each(|groups| _ = all.spawn(move || take_turns(groups))));
}

/// Two grids that each held a part of the GPU would never meet at their barriers.
fn it_takes_turns_with_other_users_of_the_cooperative_queue() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        load(&rig.gpu);
        let ([before, after], foreign) =
            (signals(), SharedRawQueue::cooperative(&rig.gpu).unwrap());
        let (kernel, mut out, mut gate) =
            (rig.kernel("gated_store"), rig.host_zeros(1), rig.gate());
        let (store, address) = (rig.kernel("store"), hsa::Address::from(gate.buffer().as_ptr()));
        // SAFETY: the signals and the gate outlive the packets, and each kernel writes one element.
        unsafe {
            foreign.push(BarrierAnd::new([handle(&before)])).unwrap();
            rig.queue.launch_cooperative(&store, one(), (&mut out, 0u32, 1u32)).unwrap();
            assert_error!(out.wait(SHORT), Error::Timeout { .. });
            before.store(0, Order::Release);
            out.wait(LONG).unwrap();

            let idle = foreign.write_index();
            rig.queue.launch_cooperative(&kernel, one(), (&mut out, address, 2u32)).unwrap();
            eventually(|| (foreign.write_index() > idle).then_some(()).ok_or("not started"));
            foreign.push(Packet::from(BarrierAnd::default()).completion(handle(&after))).unwrap();
        }
        assert_error!(after.wait(Condition::Less(1), SHORT), Error::Timeout { .. });
        gate.open();
        after.wait(Condition::Less(1), LONG).unwrap();
        assert_eq!(out.to_vec().unwrap(), [2]);
    });
}

/// Cooperative launch is refused, and an ordinary one works.
fn assert_unsupported(reason: &str) {
    let mut rig = Rig::new();
    // SAFETY: the kernel does nothing.
    let outcome = unsafe { rig.queue.launch_cooperative(&rig.kernel("nothing"), one(), ()) };
    assert_error!(outcome, Error::Unsupported { .. }, "cooperative launch", reason);
    rig.launch("nothing", one(), ());
    rig.queue.wait(LONG).unwrap();
}

fn a_gpu_without_a_cooperative_queue_is_refused() {
    const REPORT: &str = r#"{"schema_version": 1, "agents": [
        {"number": 1, "kind": "cpu", "name": "AMD EPYC 7763"},
        {"number": 2, "kind": "gpu", "name": "gfx90a", "chip_id": 29711, "compute_units": 104,
         "cooperative_queues": false}
    ]}"#;
    only_on("mi210");
    Child::on_reported_machine(REPORT).run(|| assert_unsupported("no cooperative queue"));
}

fn a_gpu_with_units_withheld_is_refused() {
    only_on("mi210");
    Child::new().env("HSA_CU_MASK", "0-7:0-15").run(|| assert_unsupported("HSA_CU_MASK"));
}

/// So a library that used an ordinary queue could not pass the tests above.
fn an_ordinary_queue_has_no_hardware_barrier() {
    only_on("mi210");
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (kernel, mut cell) = (load(&rig.gpu).kernel("mirror").unwrap(), rig.zeros::<u32>(1));
        // SAFETY: there is one cell for one work-item.
        unsafe { rig.queue.launch(&kernel, one(), (&mut cell, 1u32, ROUNDS)) }.unwrap();
        assert_error!(rig.queue.wait(LONG), Error::Failed { .. });
    });
}
