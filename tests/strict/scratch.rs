//! A queue stalls while ROCr finds it more scratch memory.

use hsa::aql::KernelDispatch;
use hsa::{Grain, Status};

use crate::bench::Bench;
use crate::client::alone;
use crate::memory::{Address, host_page};
use crate::queue_errors::assert_stops_queue;

tests! {
    it_grows_on_demand,
    too_much_is_out_of_resources,
}

const ITEMS: u32 = 128;

/// Two workgroups, in which each work-item uses this many words.
fn spill(bench: &Bench, out: Address, words: u32) -> KernelDispatch {
    let one = bench.dispatch(&format!("spill_{words}"), &[out], &[words]);
    assert!(one.private_segment_size >= 4 * words, "the kernel should need scratch memory");
    KernelDispatch { workgroup: [64, 1, 1], grid: [ITEMS, 1, 1], ..one }
}

fn it_grows_on_demand() {
    alone(|| {
        let mut bench = Bench::with_strict_kernels();
        let out = host_page(&bench.gpu, Grain::Fine);
        for words in [32, 512, 32] {
            bench.run(&[spill(&bench, out, words).into()]);
            for item in 0..ITEMS {
                let sum = out.plus(4 * item as usize).read();
                assert_eq!(
                    sum,
                    (item..item + words).sum::<u32>(),
                    "item {item} with {words} words"
                );
            }
        }
    });
}

fn too_much_is_out_of_resources() {
    alone(|| {
        let mut bench = Bench::with_strict_kernels();
        let modest = spill(&bench, host_page(&bench.gpu, Grain::Fine), 32);
        let greedy = KernelDispatch { private_segment_size: 4 << 20, ..modest };
        assert_stops_queue(&mut bench, modest, greedy, Status::OUT_OF_RESOURCES);
    });
}
