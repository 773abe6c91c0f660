//! A trap costs the results of the work that it stopped, and nothing else.

use std::sync::Barrier;
use std::thread;

use hsa::aql::{KernelDispatch, Packet, Scope};
use hsa::{Arguments, Buffer, Error, Grain, Placement, QueueOptions, RawQueue, Submit};

use super::{assert_trapped, await_fault, doom, mixed, run, value};
use crate::child::Child;
use crate::code::variables::{code, variable};
use crate::harness::machine;
use crate::rig::{LONG, Rig, SHORT, eventually, gpu, is_allocated, one};

tests! {
    the_memory_of_failed_work_comes_back,
    a_dead_kernels_writes_do_not_land_on_later_data,
    what_it_only_read_is_as_good_as_before,
    what_it_wrote_gives_the_fault_until_it_is_overwritten,
    an_overwrite_can_be_queued_before_the_trap,
    a_part_is_made_good_by_itself,
    its_modules_variables_can_be_used,
    the_fault_outlives_the_queue_and_its_successors,
    each_thread_hears_of_the_work_that_it_lost,
    a_variables_write_reports_the_failure_of_its_own_work,
    a_dead_raw_queues_writes_do_not_land_on_later_data,
}

/// Has a queue of its own write `buffer` and then trap, and waits for the fault.
fn spoil(rig: &Rig, buffer: &mut Buffer<u32>) {
    let mut queue = rig.gpu.queue_with(&QueueOptions::new().slots(64)).unwrap();
    run(&mut queue, &rig.kernel("store"), (buffer, 0u32, 0xdeadu32));
    run(&mut queue, &rig.kernel("trap"), ());
    await_fault(&queue);
}

/// Each buffer is an eighth of the GPU. Half are dropped before their queue fails.
fn the_memory_of_failed_work_comes_back() {
    machine();
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (gpu, bytes) = (rig.gpu.clone(), rig.gpu.allocator().pool().size().unwrap() / 8);
        for round in 0..20 {
            let (mut written, read) =
                (gpu.uninit::<u8>(bytes).unwrap(), gpu.uninit::<u8>(bytes).unwrap());
            let gate = rig.hold();
            rig.launch("trap", one(), ().using(&mut written).using(&read));
            let _kept = (round % 2 == 0).then_some((written, read));
            gate.open();
            await_fault(&rig.queue);
            rig.queue = gpu.queue().unwrap();
        }
        let code = rig.kernel("trap").raw() as *mut u8;
        drop(rig);
        gpu.memory_cache().trim();
        assert_eq!((gpu.memory_cache().statistics().reserved, is_allocated(code)), (0, false));
    });
}

fn a_dead_kernels_writes_do_not_land_on_later_data() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let host = rig.gpu.memory(Placement::host().grain(Grain::Coarse)).unwrap();
        for memory in [host, rig.gpu.allocator().clone()] {
            let mut buffer = memory.zeros(1).unwrap();
            spoil(&rig, &mut buffer);
            let address = buffer.as_ptr();
            drop(buffer);
            let heir = memory.upload(&[7]).unwrap();
            // Its end writes back whatever the caches still hold.
            rig.launch("nothing", one(), ());
            rig.queue.wait(LONG).unwrap();
            assert_eq!((heir.as_ptr(), value(&heir)), (address, 7));
        }
    });
}

fn what_it_only_read_is_as_good_as_before() {
    Child::faulting().run(|| {
        let (mut doomed, mut writer) = (Rig::new(), Rig::new());
        let [mut by_kernel, mut by_copy, mut by_host] =
            [(); 3].map(|()| doomed.gpu.upload(&[5u32]).unwrap());
        let gate = doomed.hold();
        doomed.launch("trap", one(), ().using(&by_kernel).using(&by_copy).using(&by_host));
        writer.launch("mix", one(), (&mut by_kernel, 1u32));
        let copy = by_copy.copy_from_async(&[6]).unwrap();
        assert_error!(writer.queue.wait(SHORT), Error::Timeout { .. });
        assert!(!copy.is_finished());
        gate.open();
        by_host.modify(|values| values[0] += 2).unwrap();
        assert_trapped(doomed.queue.wait(LONG));
        assert_eq!([&by_kernel, &by_copy, &by_host].map(value), [mixed(5, [1]), 6, 7]);
        by_host.wait_idle(LONG).unwrap();
        writer.queue.wait(LONG).unwrap();
    });
}

fn what_it_wrote_gives_the_fault_until_it_is_overwritten() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let (good, mut also_lost) = (rig.gpu.upload(&[3u32; 4]).unwrap(), rig.zeros::<u32>(4));
        spoil(&rig, &mut also_lost);
        type Overwrite = fn(&mut Rig, &mut Buffer<u32>, &Buffer<u32>) -> hsa::Result<()>;
        let ways: [Overwrite; 6] = [
            |_, buffer, _| buffer.fill(3),
            |_, buffer, _| buffer.copy_from(&[3; 4]),
            |_, buffer, good| buffer.copy_from(good),
            |rig, buffer, _| rig.queue.fill(buffer, 3),
            |rig, buffer, good| rig.queue.copy(buffer, good),
            |_, buffer, _| {
                buffer.slice_mut(1..3)?.fill(3)?;
                assert_eq!(buffer.slice(1..3)?.to_vec()?, [3; 2]);
                buffer.slice_mut(..1)?.fill_async(3)?;
                assert_trapped(buffer.to_vec());
                buffer.slice_mut(3..)?.fill(3)
            },
        ];
        for mut buffer in [rig.zeros::<u32>(4), rig.host_zeros(4)] {
            for overwrite in ways {
                spoil(&rig, &mut buffer);
                assert_trapped(buffer.copy_from_async(&also_lost));
                assert_trapped(buffer.modify(|_| ()));
                assert_trapped(rig.try_launch("mix", one(), (&mut buffer, 1u32)));
                assert_trapped(buffer.to_vec());
                overwrite(&mut rig, &mut buffer, &good).unwrap();
                rig.launch("mix", one(), (&mut buffer, 1u32));
                assert_eq!(buffer.to_vec().unwrap(), [mixed(3, [1]), 3, 3, 3]);
            }
        }
    });
}

/// The buffer is large enough for the fill to take several copies.
fn an_overwrite_can_be_queued_before_the_trap() {
    Child::faulting().run(|| {
        let (mut doomed, mut healthy) = (Rig::new(), Rig::new());
        let mut buffer = doomed.zeros::<u32>(2 << 20);
        let gate = doomed.hold();
        doomed.launch("store", one(), (&mut buffer, 0u32, 0xdeadu32));
        doomed.launch("trap", one(), ());
        healthy.queue.fill(&mut buffer, 3).unwrap();
        healthy.launch("mix", one(), (&mut buffer, 1u32));
        gate.open();
        assert_eq!(buffer.to_vec().unwrap()[..2], [mixed(3, [1]), 3]);
    });
}

fn a_part_is_made_good_by_itself() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let mut arena = rig.zeros::<u32>(4);
        spoil(&rig, &mut arena);
        let (mut front, mut back) = arena.split_at_mut(2).unwrap();
        front.fill(3).unwrap();
        rig.launch("mix", one(), (&mut front, 1u32));
        assert_trapped(back.to_vec());
        back.fill(4).unwrap();
        drop((front, back));
        assert_eq!(arena.to_vec().unwrap(), [mixed(3, [1]), 3, 4, 4]);
    });
}

fn its_modules_variables_can_be_used() {
    Child::faulting().run(|| {
        let mut tools = Rig::new();
        // SAFETY: it is clang's output.
        let rig = Rig { module: unsafe { gpu().load(code()) }.unwrap(), ..Rig::new() };
        let counter = variable(&rig, "counter");
        counter.copy_from(&[5]).unwrap();
        let mut doomed = rig.gpu.queue().unwrap();
        run(&mut doomed, &tools.kernel("trap"), ().using(&counter));
        await_fault(&doomed);
        tools.launch("mix", one(), (&counter, 1u32));
        assert_eq!(counter.to_vec().unwrap(), [mixed(5, [1])]);
        counter.copy_from(&[9]).unwrap();
        assert_eq!(counter.to_vec().unwrap(), [9]);
    });
}

/// Later queues take the failed one's place in the usage records, and finish more epochs than it had.
fn the_fault_outlives_the_queue_and_its_successors() {
    Child::faulting().run(|| {
        let rig = Rig::new();
        let mut buffers = [(); 6].map(|()| rig.zeros::<u32>(1));
        let mut ends = Vec::new();
        for [lost, fine] in buffers.as_chunks_mut().0 {
            let mut doomed = Rig::new();
            doomed.launch("store", one(), (&mut *fine, 0u32, 4u32));
            doomed.queue.completion();
            doom(&mut doomed, lost).open();
            await_fault(&doomed.queue);
            ends.push(doomed.queue.completion());
            drop(doomed);
            let mut successor = rig.gpu.queue().unwrap();
            for _ in 0..9 {
                run(&mut successor, &rig.kernel("nothing"), ());
                successor.wait(LONG).unwrap();
            }
        }
        for ([lost, fine], end) in buffers.as_chunks().0.iter().zip(ends) {
            assert_trapped(lost.to_vec());
            assert_trapped(end.wait(LONG));
            assert_eq!(value(fine), 4);
        }
    });
}

/// Two threads lose a launch, one a copy, and one nothing. The main thread hears first.
fn each_thread_hears_of_the_work_that_it_lost() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let (gpu, nothing, shared) =
            (rig.gpu.clone(), rig.kernel("nothing"), rig.gpu.shared_queue().unwrap());
        let (mut lost, mut copied, step) =
            (rig.zeros::<u32>(1), rig.zeros::<u32>(1), Barrier::new(5));
        rig.queue = shared.stream();
        let gate = doom(&mut rig, &mut lost);
        // SAFETY: the kernel does nothing.
        let mut by_shared = || unsafe { shared.launch(&nothing, one(), ()) }.unwrap();
        let mut by_moved_stream = || run(&mut rig.queue, &nothing, ());
        let mut by_copy = || drop(copied.copy_from_async(&lost).unwrap());
        let mut elsewhere = || run(&mut gpu.queue().unwrap(), &nothing, ());
        let threads: [(&mut (dyn FnMut() + Send), bool); 4] = [
            (&mut by_shared, true),
            (&mut by_moved_stream, true),
            (&mut by_copy, true),
            (&mut elsewhere, false),
        ];
        thread::scope(|scope| {
            for (submit, loses) in threads {
                let (gpu, step) = (&gpu, &step);
                scope.spawn(move || {
                    submit();
                    (0..2).for_each(|_| _ = step.wait());
                    assert_eq!(gpu.wait(LONG).is_err(), loses);
                    gpu.wait(LONG).unwrap();
                });
            }
            step.wait();
            gate.open();
            let heard = gpu.wait(LONG);
            step.wait();
            assert_trapped(heard);
        });
        gpu.wait(LONG).unwrap();
    });
}

fn a_variables_write_reports_the_failure_of_its_own_work() {
    Child::faulting().run(|| {
        let mut doomed = Rig::new();
        // SAFETY: it is clang's output.
        let rig = Rig { module: unsafe { gpu().load(code()) }.unwrap(), ..Rig::new() };
        let (counter, mut lost) = (variable(&rig, "counter"), rig.zeros::<u32>(1));
        let gate = doom(&mut doomed, &mut lost);
        let write = |elements: &mut hsa::Elements<u32>| {
            elements.copy_from_async(&lost).map(|_| gate.open())
        };
        assert_trapped(counter.write(write));
        counter.copy_from(&[9]).unwrap();
        assert_eq!(counter.to_vec().unwrap(), [9]);
    });
}

fn a_dead_raw_queues_writes_do_not_land_on_later_data() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let memory = rig.gpu.memory(Placement::host().grain(Grain::Coarse)).unwrap();
        let (mut out, mut arguments) = (memory.zeros::<u32>(1).unwrap(), rig.host_zeros(4));
        let address = out.as_ptr().addr();
        arguments.copy_from(&[address as u32, (address >> 32) as u32, 0, 0xdead]).unwrap();
        let mut raw = RawQueue::new(&rig.gpu, 64).unwrap();
        for kernel in ["store", "trap"] {
            let dispatch = KernelDispatch {
                dimensions: 1,
                workgroup: [1; 3],
                grid: [1; 3],
                private_segment_size: 0,
                group_segment_size: 0,
                kernel_object: rig.kernel(kernel).raw(),
                kernarg_address: arguments.as_ptr().addr() as u64,
            };
            // SAFETY: the kernels, their arguments and `out` outlive the queue.
            unsafe { raw.push(Packet::from(dispatch).release(Scope::Agent)) }.unwrap();
        }
        raw.ring_doorbell();
        eventually(|| raw.fault().ok_or("no fault"));
        drop(raw);
        out.copy_from(&[7]).unwrap();
        // Its end writes back whatever the caches still hold.
        rig.launch("nothing", one(), ());
        rig.queue.wait(LONG).unwrap();
        assert_eq!(value(&out), 7);
    });
}
