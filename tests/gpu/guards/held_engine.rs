//! Canaries that the CPU cannot reach are written and read by copies, which another runtime can
//! hold up.

use hsa::{Completion, Error, Gpu};

use crate::child::Child;
use crate::harness::skip;
use crate::memory::HeldEngine;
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
        let (rig, memory) = (Rig::new(), gpu.allocator());
        let (from, to) = (rig.host_zeros(1), rig.zeros::<u32>(1));
        let engine = HeldEngine::between(&to, &from);
        let pointer = memory.allocate_raw(20).unwrap();
        // SAFETY: the test gives the pointer to nothing else.
        unsafe { memory.free_raw(pointer, &[Completion::finished()]) }.unwrap();
        let reserved = || memory.cache().statistics().reserved;
        assert_ne!(reserved(), 0);
        drop(engine);
        eventually(|| (reserved() == 0).then_some(()).ok_or("it is still reserved"));
    });
}

fn a_check_that_times_out_is_left_to_the_next_launch() {
    let gpu = debugging_by_copies();
    Child::new().run(|| {
        let (plain, mut debugging) = (Rig::new(), Rig::on(gpu, LONG));
        let (from, to) = (plain.zeros::<u32>(1), plain.host_zeros(1));
        let mut out = debugging.zeros::<u32>(3);
        debugging.launch("store", one(), (&mut out, 0u32, 1u32));
        let engine = HeldEngine::between(&to, &from);
        debugging.queue.set_timeout(Some(SHORT));
        debugging.launch("store", one(), (&mut out, 3u32, 1u32));
        drop(engine);
        debugging.queue.set_timeout(Some(LONG));
        let outcome = debugging.try_launch("store", one(), (&mut out, 0u32, 1u32));
        assert_error!(outcome, Error::Overrun { .. }, "at byte offset 12");
    });
}
