//! Grids, group memory and private memory, in each version of the format.

use hsa::error::LaunchError;
use hsa::{Arguments, Error, FaultKind, Grid, Value};

use super::arguments::view;
use super::{rig, rigs, run};
use crate::child::Child;
use crate::harness::{machine, skip};
use crate::memory::shortage::exhaust;
use crate::rig::{LONG, Rig, gpu, noise_words, one};

tests! {
    all_work_in_version_4,
    all_work_in_version_5,
    all_work_in_version_6,
    the_largest_stack_works_and_a_larger_is_refused,
    a_stack_that_overflows_is_an_error,
    scratch_that_cannot_be_had_is_an_error,
    the_scratch_of_failed_and_dropped_queues_comes_back,
}

/// Two whole wavefronts of either size, and a partial workgroup.
const ITEMS: usize = 70;

fn all_work_in_version_4() {
    all_work_in(4);
}

fn all_work_in_version_5() {
    all_work_in(5);
}

fn all_work_in_version_6() {
    all_work_in(6);
}

fn all_work_in(version: u8) {
    // ROCr 7 keeps gigabytes of scratch memory for these stacks, out of a pool for the process.
    Child::new().run(|| {
        for mut rig in rigs(version) {
            structs_in_each_dimension(&mut rig);
            both_kinds_of_group_memory(&mut rig);
            scratch(&mut rig);
            recursion(&mut rig);
            indirect_calls(&mut rig);
        }
    });
}

fn grid() -> Grid {
    Grid::items(ITEMS).workgroup(64)
}

fn for_each_item(value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..ITEMS as u32).map(value).collect()
}

fn triple_and_add(sum: u32, term: u32) -> u32 {
    sum.wrapping_mul(3).wrapping_add(term)
}

fn structs_in_each_dimension(rig: &mut Rig) {
    let words = noise_words(2 * 211);
    let (mut to, from) = (rig.zeros::<u32>(211), rig.gpu.upload(&words).unwrap());
    for grid in [
        Grid::items(210).workgroup(64),
        Grid::items([21, 10]).workgroup([8, 4]),
        Grid::items([7, 5, 6]).workgroup([4, 3, 5]),
    ] {
        let arguments = (Value(view(&to, 1)), Value(view(&from, 2)), 1u8);
        rig.launch("gather", grid, arguments.using(&mut to).using(&from));
    }
    let thrice = words.iter().step_by(2).map(|word| word.wrapping_add(1).wrapping_mul(3));
    assert_eq!(to.to_vec().unwrap(), Vec::from_iter(thrice.take(210).chain([0])));
}

fn both_kinds_of_group_memory(rig: &mut Rig) {
    let mut expected = noise_words(300);
    let mut values = rig.gpu.upload(&expected).unwrap();
    rig.launch("mirror", Grid::groups(2, 150).group_memory(600), (&mut values,));
    expected.chunks_mut(150).for_each(<[u32]>::reverse);
    assert_eq!(values.to_vec().unwrap(), expected);
}

fn scratch(rig: &mut Rig) {
    let mut out = rig.zeros::<u32>(ITEMS);
    assert!(rig.kernel("spill").stack_size() >= 2400);
    rig.launch("spill", grid(), (&mut out, 600u32));
    let expected = for_each_item(|item| (item..item + 600).rev().fold(0, triple_and_add));
    assert_eq!(out.to_vec().unwrap(), expected);
}

fn recursion(rig: &mut Rig) {
    let (mut out, usual) = (rig.zeros::<u32>(ITEMS), rig.kernel("recurse"));
    // Beyond the 16 KiB that version 4 guesses.
    let deep = usual.clone().with_stack_size(30_001).unwrap();
    assert_eq!(deep.stack_size(), 30_016);
    for (kernel, depth) in [(&usual, 2u32), (&deep, 90), (&usual, 1)] {
        run(rig, kernel, grid(), (&mut out, depth)).unwrap();
        let expected = for_each_item(|item| (1..=depth).fold(item, triple_and_add));
        assert_eq!(out.to_vec().unwrap(), expected);
    }
}

fn indirect_calls(rig: &mut Rig) {
    let kernel = rig.kernel("call_indirectly");
    // It asks for the host's services, and uses none.
    for kernel in [kernel.clone().without_host_services(), kernel] {
        let mut out = rig.zeros::<u32>(ITEMS);
        run(rig, &kernel, grid(), (&mut out,)).unwrap();
        let expected = for_each_item(|n| if n % 2 == 1 { n * n } else { n.wrapping_neg() });
        assert_eq!(out.to_vec().unwrap(), expected);
    }
}

fn the_largest_stack_works_and_a_larger_is_refused() {
    // The scratch memory may be much of the GPU's.
    Child::new().run(|| {
        for mut rig in rigs(5) {
            let (mut out, kernel) = (rig.zeros::<u32>(1), rig.kernel("recurse"));
            let (max, fixed) = (kernel.max_stack_size(), kernel.info().private_segment_size);
            assert_eq!(max * kernel.info().wavefront_size, 8_387_584);
            for bytes in [max + 1, u32::MAX] {
                let expected = LaunchError::StackTooLarge { bytes, max };
                assert_error!(
                    kernel.clone().with_stack_size(bytes),
                    Error::Launch { problem, .. } if **problem == expected,
                    "\"recurse\""
                );
            }
            let sized = |name, bytes| rig.kernel(name).with_stack_size(bytes).unwrap().stack_size();
            assert_eq!([kernel.stack_size(), sized("recurse", 0)], [1024, fixed]);
            assert_eq!(sized("gather", 4096), 0);

            let largest = kernel.with_stack_size(max).unwrap();
            run(&mut rig, &largest, one(), (&mut out, 400u32)).unwrap();
            assert_eq!(out.to_vec().unwrap(), [(1..=400).fold(0, triple_and_add)]);
        }
    });
}

/// Only the simulator is sure to notice.
fn a_stack_that_overflows_is_an_error() {
    machine();
    Child::new().run(|| {
        let mut rig = rig();
        let (mut out, kernel) = (rig.host_zeros(1), rig.kernel("recurse"));
        assert_error!(run(&mut rig, &kernel, one(), (&mut out, 8u32)), Error::Failed { .. });
    });
}

fn scratch_that_cannot_be_had_is_an_error() {
    machine();
    let mut child = Child::new();
    // ROCr 5 would try ever fewer wavefronts, miss 0 and never stop.
    if gpu().api().hsa_amd_vmem_map.is_none() {
        child = child.env("HSA_NO_SCRATCH_THREAD_LIMITER", "1");
    }
    child.run(|| {
        let mut rig = rig();
        let mut out = rig.host_zeros(50_000);
        let kernel = rig.kernel("recurse").with_stack_size(100_000).unwrap();
        exhaust(&rig.gpu);
        assert_error!(
            run(&mut rig, &kernel, Grid::items(50_000), (&mut out, 0u32)),
            Error::Failed { fault, .. } if fault.kind() == FaultKind::OutOfScratch
        );
    });
}

/// ROCr frees a queue's scratch with the queue, and no queue is ever destroyed.
fn the_scratch_of_failed_and_dropped_queues_comes_back() {
    machine();
    Child::new().run(|| {
        let (mut rig, trap) = (rig(), Rig::new().kernel("trap"));
        let (mut out, gpu) = (rig.zeros::<u32>(ITEMS), rig.gpu.clone());
        let Ok(free) = gpu.free_memory() else { skip("this ROCr does not say how much is free") };
        let queues = Vec::from_iter((0..6).map(|round| {
            rig.launch("spill", grid(), (&mut out, 600u32));
            rig.queue.wait(LONG).unwrap();
            if round % 2 == 0 {
                assert_error!(run(&mut rig, &trap, one(), ()), Error::Failed { .. });
            }
            std::mem::replace(&mut rig.queue, gpu.queue().unwrap())
        }));
        drop(queues);
        gpu.uninit::<u8>(free as usize - (16 << 20)).unwrap();
    });
}
