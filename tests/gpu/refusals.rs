//! Launches that are refused, and leave the queue as it was.

use std::fs;

use hsa::error::LaunchError;
use hsa::{Arguments, Error, Grid, GroupMemory};

use crate::kernels;
use crate::rig::{LONG, Rig, one, two_gpus};

tests! {
    an_empty_grid,
    an_oversized_grid,
    an_oversized_workgroup,
    a_workgroup_that_the_kernel_forbids,
    too_much_group_memory,
    the_wrong_arguments,
    another_gpus_kernel_or_buffer,
    a_partial_workgroup_where_the_kernel_needs_whole_ones,
    an_argument_of_an_unknown_kind,
    more_private_memory_than_the_gpu_allows,
    arguments_that_overflow_the_ring,
}

/// Why a launch is refused. The error must name the kernel and the GPU, and the queue must still
/// work.
#[track_caller]
fn refusal(rig: &mut Rig, kernel: &str, grid: Grid, arguments: impl Arguments) -> LaunchError {
    let error = rig.try_launch(kernel, grid, arguments).unwrap_err();
    assert!(
        error
            .to_string()
            .starts_with(&format!("cannot launch kernel {kernel:?} on {}: ", rig.queue.agent())),
        "{error}"
    );
    let Error::Launch { problem, .. } = error else { panic!("the wrong error: {error:?}") };
    rig.queue.wait(LONG).unwrap();
    *problem
}

fn an_empty_grid() {
    let mut rig = Rig::new();
    for grid in [
        Grid::items(0),
        Grid::items([4, 0]),
        Grid::items([4, 4, 0]),
        Grid::items(4).workgroup(0),
        Grid::groups(0, 64),
    ] {
        assert!(
            matches!(refusal(&mut rig, "nothing", grid, ()), LaunchError::Empty { .. }),
            "{grid:?}"
        );
    }
    rig.launch("nothing", one(), ());
    rig.queue.wait(LONG).unwrap();
}

fn an_oversized_grid() {
    let mut rig = Rig::new();
    let most = usize::MAX;
    // Some of these would be small if they wrapped.
    for grid in [
        Grid::items(1 << 32),
        Grid::items((1 << 32) + 1),
        Grid::items([1, 1, 1 << 32]),
        Grid::groups([1, 1 << 28], [1, 16]),
        Grid::items([most; 3]),
        Grid::groups(1 << 56, 256),
    ] {
        assert!(
            matches!(refusal(&mut rig, "nothing", grid, ()), LaunchError::GridTooLarge { .. }),
            "{grid:?}"
        );
    }
}

fn an_oversized_workgroup() {
    let mut rig = Rig::new();
    for size in [[257, 1, 1], [16, 16, 2], [65_537, 1, 1], [1 << 32, 1 << 32, 1]] {
        let problem = refusal(&mut rig, "nothing", Grid::items(1000).workgroup(size), ());
        assert_eq!(
            problem,
            LaunchError::WorkgroupTooLarge { workgroup: size.map(|n| n as u64), max_total: 256 }
        );
    }
}

fn a_workgroup_that_the_kernel_forbids() {
    let mut rig = Rig::new();
    let (mut total, values) = (rig.zeros::<u32>(1), rig.zeros::<u32>(1));
    for grid in [Grid::groups(4, 64), Grid::items(64)] {
        let problem = refusal(&mut rig, "sum", grid, (&mut total, &values, 1u32));
        assert_eq!(
            problem,
            LaunchError::WorkgroupMismatch { workgroup: [64, 1, 1], required: [256, 1, 1] }
        );
    }
}

fn too_much_group_memory() {
    let mut rig = Rig::new();
    let (mut values, other) = (rig.zeros::<u32>(1), rig.zeros::<u32>(1));
    let max = rig.gpu.pools().unwrap().iter().find(|pool| pool.is_group()).unwrap().size().unwrap()
        as u32;
    rig.launch("reverse", one(), (&mut values, GroupMemory(max)));
    let problem =
        refusal(&mut rig, "reverse", one().group_memory(u32::MAX), (&mut values, GroupMemory(4)));
    assert_eq!(problem, LaunchError::GroupMemory { bytes: (1 << 32) + 4, max });
    let problem =
        refusal(&mut rig, "sum", Grid::items(256).group_memory(max), (&mut values, &other, 0u32));
    assert_eq!(problem, LaunchError::GroupMemory { bytes: u64::from(max) + 1024, max });
}

fn the_wrong_arguments() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(1);
    let messages = [
        refusal(&mut rig, "mix", one(), (&mut out,)),
        refusal(&mut rig, "mix", one(), (&mut out, 1u32, 2u32)),
        refusal(&mut rig, "mix", one(), (&mut out, 1usize)),
        refusal(&mut rig, "mix", one(), (0u64, 1u32)),
        refusal(&mut rig, "mix", one(), (&mut out, GroupMemory(4))),
    ];
    let expected = [
        "it takes 2 arguments, not 1",
        "it takes 2 arguments, not 3",
        "argument 1 (uint) must be a value of 4 bytes, not a value of 8 bytes",
        "argument 0 (uint*) must be a buffer, not a value of 8 bytes",
        "argument 1 (uint) must be a value of 4 bytes, not group memory",
    ];
    assert_eq!(messages.map(|problem| problem.to_string()), expected);
    assert_eq!(out.to_vec().unwrap(), [0]);
}

fn another_gpus_kernel_or_buffer() {
    let [mut rig, mut other] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
    let (mut own, mut foreign, owner) =
        (rig.zeros::<u32>(1), other.zeros::<u32>(1), other.gpu.to_string());
    // A use on its own GPU must not make it look checked here.
    other.launch("mix", one(), (&mut foreign, 1u32));
    rig.launch("mix", one(), (&mut own, 1u32));
    let problem = refusal(&mut rig, "copy", one(), (&mut own, &foreign));
    assert!(matches!(problem, LaunchError::ForeignBuffer { argument, owner: of }
        if argument.index == 1 && of == owner));
    rig.module = other.module;
    assert_eq!(
        refusal(&mut rig, "mix", one(), (&mut own, 1u32)),
        LaunchError::ForeignKernel { owner }
    );
}

/// A rig whose metadata has each `from` replaced by a `to` of the same length.
fn edited(from: &[u8], to: &[u8]) -> hsa::Result<Rig> {
    let rig = Rig::new();
    let mut bytes = fs::read(kernels::object(&rig.gpu)?).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(from)).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..at + from.len()].copy_from_slice(to));
    // SAFETY: the edits only make the metadata ask for more than the code needs.
    Ok(Rig { module: unsafe { rig.gpu.load(&bytes)? }, ..rig })
}

fn a_partial_workgroup_where_the_kernel_needs_whole_ones() {
    // Two entries that the library ignores or defaults make room for the one that HIP's kernels
    // have.
    let mut rig = edited(
        b"\xb3.uses_dynamic_stack\xc2\xab.vgpr_count\x00\xb1.vgpr_spill_count\x00",
        b"\xb8.uniform_work_group_size\x01\xab.vgpr_count\x00\xac.only_filler\x00",
    )
    .unwrap();
    let problem = refusal(&mut rig, "nothing", Grid::items(1000), ());
    assert_eq!(
        problem,
        LaunchError::PartialWorkgroup { grid: [1000, 1, 1], workgroup: [256, 1, 1] }
    );
    rig.launch("nothing", Grid::items(1024), ());
}

fn an_argument_of_an_unknown_kind() {
    let mut rig = edited(b"hidden_global_offset_x", b"hidden_from_the_future").unwrap();
    let mut out = rig.zeros::<u32>(17);
    assert_eq!(
        refusal(&mut rig, "hidden", one(), (&mut out,)),
        LaunchError::Unsupported { argument: "hidden_from_the_future".into() }
    );
}

fn more_private_memory_than_the_gpu_allows() {
    // This comes before the kernel's own entry.
    let mut rig = edited(
        b"\xa9.language\xa8OpenCL C\xb1.language_version\x92\x02\x00",
        b"\xbb.private_segment_fixed_size\xce\x00\x04\x00\x00\xa5.fill\x00",
    )
    .unwrap();
    let max = rig.kernel("nothing").max_stack_size();
    let problem = refusal(&mut rig, "nothing", one(), ());
    assert_eq!(problem, LaunchError::StackTooLarge { bytes: 1 << 18, max });
}

fn arguments_that_overflow_the_ring() {
    let mut rig =
        edited(b".kernarg_segment_size\xcd\x04\x0c", b".kernarg_segment_size\xcd\x40\x01").unwrap();
    let mut out = rig.zeros::<u32>(1);
    let problem = refusal(&mut rig, "wide_sum", one(), (&mut out, 0u32, [1u32; 256]));
    assert_eq!(problem, LaunchError::ArgumentsTooLarge { bytes: 16_385, max: 16_384 });
    rig.queue = rig.gpu.queue().unwrap();
    rig.launch("wide_sum", one(), (&mut out, 0u32, [1u32; 256]));
    assert_eq!(out.to_vec().unwrap(), [3]);
}
