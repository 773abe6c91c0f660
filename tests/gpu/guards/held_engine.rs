//! Canaries that the CPU cannot reach are written and read by copies, which others can hold up.

use hsa::{Completion, Error, Gpu};

use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, SHORT, eventually, gpu, one};

tests! {
    raw_memory_is_kept_until_its_canaries_are_written,
    a_check_that_times_out_is_left_to_the_next_launch,
}

fn debugging_by_copies() -> Gpu {
    let gpu = gpu().with_debug_mode().unwrap();
    if gpu.uninit::<u8>(0).unwrap().is_host_visible() {
        skip("the CPU reaches this GPU's canaries in place");
    }
    gpu
}

fn raw_memory_is_kept_until_its_canaries_are_written() {
    let gpu = debugging_by_copies();
    Child::new().run(|| {
        let (mut rig, memory) = (Rig::new(), gpu.allocator());
        let (mut from, mut to) = (rig.host_zeros(1), rig.zeros::<u32>(1));
        let gate = rig.gated_store(&mut from, 1);
        to.copy_from_async(&from).unwrap();
        let pointer = memory.allocate_raw(20).unwrap();
        // SAFETY: the test gives the pointer to nothing else.
        unsafe { memory.free_raw(pointer, &[Completion::finished()]) }.unwrap();
        let reserved = || memory.cache().statistics().reserved;
        assert_ne!(reserved(), 0);
        gate.open();
        eventually(|| (reserved() == 0).then_some(()).ok_or("it is still reserved"));
        assert_eq!(to.to_vec().unwrap(), [1]);
    });
}

fn a_check_that_times_out_is_left_to_the_next_launch() {
    let gpu = debugging_by_copies();
    Child::new().run(|| {
        let (mut plain, mut debugging) = (Rig::new(), Rig::on(gpu, LONG));
        let (mut from, mut to) = (plain.zeros::<u32>(1), plain.host_zeros(1));
        let mut out = debugging.zeros::<u32>(3);
        debugging.launch("store", one(), (&mut out, 0u32, 1u32));
        let gate = plain.gated_store(&mut from, 1);
        to.copy_from_async(&from).unwrap();
        debugging.queue.set_timeout(Some(SHORT));
        debugging.launch("store", one(), (&mut out, 3u32, 1u32));
        gate.open();
        debugging.queue.set_timeout(Some(LONG));
        let outcome = debugging.try_launch("store", one(), (&mut out, 0u32, 1u32));
        assert_error!(outcome, Error::Overrun { .. }, "at byte offset 12");
    });
}
