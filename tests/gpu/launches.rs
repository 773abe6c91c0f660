//! Launches that give the right answer.

use hsa::{Grid, GroupMemory, Value, Wait};

use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, gpu, gpus, has_small_bar, noise, noise_words, one};

tests! {
    saxpy_and_a_reduction_are_right_on_every_gpu,
    a_million_launches_through_64_slots_all_take_effect,
    fifty_thousand_launches_through_64_slots_all_take_effect,
    launches_run_in_order,
    launches_work_when_the_ring_is_asked_for_in_device_memory,
    large_arguments_wrap_the_kernarg_ring,
    arguments_get_the_alignment_that_they_ask_for,
    arguments_of_every_size_arrive,
    hidden_arguments_describe_the_grid,
    every_work_item_of_a_partial_grid_runs_once,
    group_memory_is_sized_at_launch,
    integer_arithmetic_matches_the_cpu,
    float_arithmetic_matches_the_cpu,
}

fn saxpy_and_a_reduction_are_right_on_every_gpu() {
    for gpu in gpus() {
        let mut rig = Rig::on(gpu, LONG);
        for n in [1, 63, 257, 10_000] {
            let host_x: Vec<f32> = (0..n).map(|i| i as f32).collect();
            // One element more than the kernel may touch.
            let (x, mut y) =
                (rig.gpu.upload(&host_x).unwrap(), rig.gpu.upload(&vec![1.0f32; n + 1]).unwrap());
            rig.launch("saxpy", Grid::groups(n.div_ceil(64), 64), (&mut y, &x, 2.0f32, n as u32));
            let expected: Vec<f32> = host_x.iter().map(|x| 2.0 * x + 1.0).chain([1.0]).collect();
            assert_eq!(y.to_vec().unwrap(), expected);

            let (values, mut total) =
                (rig.gpu.upload(&noise_words(n)).unwrap(), rig.zeros::<u32>(1));
            rig.launch("sum", Grid::groups(n.div_ceil(256), 256), (&mut total, &values, n as u32));
            assert_eq!(
                total.to_vec().unwrap(),
                [noise_words(n).into_iter().fold(0, u32::wrapping_add)]
            );
        }
    }
}

fn a_million_launches_through_64_slots_all_take_effect() {
    if std::env::var("HSA_TEST_MACHINE").is_ok_and(|machine| machine != "mi300a") {
        skip("it is slow, so of the simulated machines only mi300a runs it");
    }
    assert_all_take_effect(1_000_000);
}

fn fifty_thousand_launches_through_64_slots_all_take_effect() {
    assert_all_take_effect(50_000);
}

fn assert_all_take_effect(launches: usize) {
    let expected = noise_words(launches);
    let mut rig = Rig::new();
    let (store, mut out) = (rig.kernel("store"), rig.zeros::<u32>(expected.len()));
    for (index, &value) in (0u32..).zip(&expected) {
        // SAFETY: the index is inside `out`.
        unsafe { rig.queue.launch(&store, one(), (&mut out, index, value)) }.unwrap();
    }
    let first_wrong =
        out.to_vec().unwrap().iter().zip(&expected).position(|(got, wanted)| got != wanted);
    assert_eq!(first_wrong, None);
}

fn launches_run_in_order() {
    let mut rig = Rig::new();
    let (mut state, mut expected) = (rig.zeros::<u32>(1), 0u32);
    for (step, value) in noise_words(2000).into_iter().enumerate() {
        rig.launch("mix", one(), (&mut state, value));
        expected = expected.wrapping_mul(31).wrapping_add(value);
        // Reads, waits and kernels with no arguments close epochs at odd places.
        match noise(step) % 97 {
            0 => assert_eq!(state.to_vec().unwrap(), [expected]),
            1 => rig.queue.wait(Wait::spinning().timeout(LONG)).unwrap(),
            2 => drop(rig.queue.completion()),
            3..10 => rig.launch("nothing", one(), ()),
            _ => {}
        }
    }
    assert_eq!(state.to_vec().unwrap(), [expected]);
}

/// ROCr honours the variable from 6.3. Older ones put the ring where they always do.
fn launches_work_when_the_ring_is_asked_for_in_device_memory() {
    if has_small_bar(&gpu()) {
        skip("it needs a large BAR");
    }
    let minor = crate::rig::runtime().extension_version_minor();
    if gpu().is_integrated() && minor.is_ok_and(|minor| minor > 15) {
        skip("after ROCm 7.2, ROCr refuses the variable on an APU");
    }
    Child::new().env("HSA_ALLOCATE_QUEUE_DEV_MEM", "1").run(launches_run_in_order);
}

fn large_arguments_wrap_the_kernarg_ring() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(500);
    for index in 0..500u32 {
        let input: [u32; 256] = std::array::from_fn(|word| index * 1000 + word as u32);
        rig.launch("wide_sum", one(), (&mut out, index, input));
    }
    assert_eq!(
        out.to_vec().unwrap(),
        (0..500).map(|index| index * 3000 + 383).collect::<Vec<u32>>()
    );
}

fn arguments_get_the_alignment_that_they_ask_for() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(1200);
    for index in 0..1200u32 {
        // These leave the ring's head at every smaller alignment, over more than two laps.
        (0..index % 5).for_each(|_| rig.launch("nothing", one(), ()));
        rig.launch("misalignment", one(), (&mut out, index, 255u32, [index; 64]));
    }
    assert_eq!(out.to_vec().unwrap(), (0..1200).collect::<Vec<u32>>());
}

fn arguments_of_every_size_arrive() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u64>(8);
    let triple = Value([6 | 7 << 32, u64::MAX - 8]);
    rig.launch("echo", one(), (&mut out, 0xf1u8, -2i64, 0xf3f3u16, 4.5f64, 5u32, triple));
    assert_eq!(
        out.to_vec().unwrap(),
        [0xf1, -2i64 as u64, 0xf3f3, 4.5f64.to_bits(), 5, 6, 7, u64::MAX - 8]
    );
}

fn hidden_arguments_describe_the_grid() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u16>(34);
    // The grid, then the whole groups, the group size, the remainder and the dimensions that it
    // gives.
    for (grid, counts, size, remainder, dimensions) in [
        (Grid::items(1000), [3, 1, 1], [256, 1, 1], [232, 0, 0], 1),
        (Grid::items(10), [1, 1, 1], [10, 1, 1], [0, 0, 0], 1),
        (Grid::groups([3, 5], [8, 2]), [3, 5, 1], [8, 2, 1], [0, 0, 0], 2),
        (Grid::items([9, 14, 23]).workgroup([4, 3, 5]), [2, 4, 4], [4, 3, 5], [1, 2, 3], 3),
    ] {
        // Leave other bytes all over the kernarg ring first.
        (0..64).for_each(|_| rig.launch("wide_sum", one(), (&mut out, 0u32, [u32::MAX; 256])));
        rig.launch("hidden", grid, (&mut out,));
        let mut expected = [0; 34];
        [expected[0], expected[2], expected[4]] = counts;
        expected[6..12].copy_from_slice([size, remainder].as_flattened());
        expected[32] = dimensions;
        let mut seen = out.to_vec().unwrap();
        // The metadata gives these bytes to no argument.
        seen[12..20].fill(0);
        seen[33] = 0;
        assert_eq!(seen, expected, "{grid:?}");
    }
}

fn every_work_item_of_a_partial_grid_runs_once() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(21 * 10 * 7);
    rig.launch(
        "coordinates",
        Grid::items([21, 10, 7]).workgroup([8, 4, 3]),
        (&mut out, 8u32, 4u32, 3u32),
    );
    let cell = |index: u32| (index % 21) | (index / 21 % 10) << 8 | (index / 210) << 16 | 1 << 24;
    assert_eq!(out.to_vec().unwrap(), (0..21 * 10 * 7).map(cell).collect::<Vec<u32>>());
}

fn group_memory_is_sized_at_launch() {
    let mut rig = Rig::new();
    let mut expected = noise_words(600);
    let mut values = rig.gpu.upload(&expected).unwrap();
    // The odd amount comes first, so the argument's own must be aligned after it.
    rig.launch("reverse", Grid::groups(3, 200).group_memory(1001), (&mut values, GroupMemory(800)));
    expected.chunks_mut(200).for_each(<[u32]>::reverse);
    assert_eq!(values.to_vec().unwrap(), expected);
}

/// Runs a kernel that takes a pair of values for each work-item, and writes a row of results.
fn compare_rows<T: hsa::Pod + PartialEq + std::fmt::Debug, const N: usize>(
    kernel: &str,
    pairs: &[[T; 2]],
    row: fn(T, T) -> [T; N],
) {
    let mut rig = Rig::new();
    let (input, mut out) = (rig.gpu.upload(pairs).unwrap(), rig.zeros::<[T; N]>(pairs.len()));
    rig.launch(kernel, Grid::items(pairs.len()), (&mut out, &input));
    for (&[p, q], got) in pairs.iter().zip(out.to_vec().unwrap()) {
        assert_eq!(got, row(p, q), "for {p:?} and {q:?}");
    }
}

fn integer_arithmetic_matches_the_cpu() {
    let edges = [0, 1, 31, 0x7fff_ffff, 0x8000_0000, 0xffff_ffff, 1 << 63, u64::MAX];
    let edge_pairs = edges.into_iter().flat_map(|p| edges.map(|q| [p, q]));
    let pairs: Vec<_> =
        edge_pairs.chain((0..1000).map(|n| [noise(2 * n), noise(2 * n + 1) >> (n % 64)])).collect();
    compare_rows("integers", &pairs, |p, q| {
        let (a, b) = (p as u32, q as u32);
        [
            a.wrapping_add(b).into(),
            a.wrapping_sub(b).into(),
            a.wrapping_mul(b).into(),
            u64::from(a) * u64::from(b),
            (i64::from(a as i32) * i64::from(b as i32)) as u64,
            (a / (b | 1)).into(),
            (a.wrapping_shl(b) ^ b.wrapping_shr(a)).into(),
            ((a as i32).wrapping_shr(b) as u32).into(),
            ((a as i32).min(b as i32) as u32).into(),
            (a.count_ones() + (b | 1).leading_zeros()).into(),
            p.wrapping_add(q),
            p.wrapping_sub(q),
            p.wrapping_mul(q),
            p.wrapping_shl(b) | q.wrapping_shr(a),
            (p as i64).wrapping_shr(b) as u64,
            if (p as i64) < q as i64 { p & q } else { !p },
        ]
    });
}

fn float_arithmetic_matches_the_cpu() {
    let number = |n| noise(n) as i32 as f64 / f64::from(1 << (n % 30)) / 3.0;
    let pairs: Vec<_> =
        (0..1000).map(|n| [number(2 * n), number(2 * n + usize::from(n % 10 != 0))]).collect();
    compare_rows("floats", &pairs, |p, q| {
        let (a, b) = (p as f32, q as f32);
        let least = if a < b { a } else { 3.0 };
        let singles =
            [a + b, a - b, a * -b, a.mul_add(b, 0.5), a.max(b.abs()), least, a.trunc(), b.trunc()];
        let doubles = [p + q, p * q, p.mul_add(-q, 100.0), if p >= q { p } else { 1.0 }];
        std::array::from_fn::<f64, 12, _>(|index| {
            singles.get(index).map_or_else(|| doubles[index - 8], |&single| single.into())
        })
    });
}
