//! The CPU and kernels take turns with the same bytes, and nothing copies them.

use hsa::{Address, Buffer, Grid, Placement, Span};

use super::{apu, apus, rig};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, has_large_carve_out};

tests! {
    shared_memory_is_used_in_place,
    the_gpus_own_memory_is_used_in_place,
    a_pinned_vec_is_used_in_place,
    two_apus_and_the_cpu_use_one_allocation,
}

/// Several pages, and no whole number of them.
const LEN: usize = 3000;
const TURNS: usize = 3;

/// The CPU adds 1 to every element, and then each GPU doubles them all, again and again. Returns
/// what they must be by then.
fn take_turns(rigs: &mut [Rig], buffer: &mut Buffer<f32>) -> Vec<f32> {
    let mut expected = Vec::from_iter((0..LEN).map(|index| index as f32));
    buffer.host_slice_mut().unwrap().copy_from_slice(&expected);
    let place = buffer.host_slice().unwrap().as_ptr();
    let mut traces = Vec::from_iter(rigs.iter().map(|rig| rig.gpu.start_trace().unwrap()));
    for _ in 0..TURNS {
        buffer.modify(|values| values.iter_mut().for_each(|value| *value += 1.0)).unwrap();
        expected.iter_mut().for_each(|value| *value += 1.0);
        for rig in &mut *rigs {
            let itself = Address::from(buffer.as_ptr());
            rig.launch("saxpy", Grid::items(LEN), (&mut *buffer, itself, 1.0f32, LEN as u32));
            rig.queue.wait(LONG).unwrap();
            expected.iter_mut().for_each(|value| *value *= 2.0);
        }
        // The buffer is not asked, so the library has no chance to fetch anything.
        // SAFETY: the buffer lives, and its launches have ended.
        assert!(unsafe { std::slice::from_raw_parts(place, LEN) } == expected);
    }
    for (trace, rig) in traces.iter_mut().zip(rigs) {
        let timings = trace.finish(LONG).unwrap();
        assert_eq!(Vec::from_iter(timings.spans().iter().map(Span::name)), ["saxpy"; TURNS]);
        assert_eq!(rig.gpu.memory_cache().statistics().staging, 0);
    }
    expected
}

/// In a process of its own, as all of these are, since a trace shows all work on the GPU.
fn use_in_place(placement: Placement) {
    apu();
    Child::new().run(|| {
        let rig = rig();
        let memory = rig.gpu.memory(placement).unwrap();
        // SAFETY: it is written before it is read.
        let mut buffer = unsafe { memory.uninit(LEN).unwrap().assume_init() };
        assert_eq!(buffer.host_slice().unwrap().as_ptr(), buffer.as_ptr());
        take_turns(&mut [rig], &mut buffer);
    });
}

fn shared_memory_is_used_in_place() {
    if has_large_carve_out(&apu()) {
        skip("most of this machine's memory is the GPU's alone");
    }
    use_in_place(Placement::shared());
}

fn the_gpus_own_memory_is_used_in_place() {
    if !apu().uninit::<u8>(1).unwrap().is_host_visible() {
        skip("the CPU has no coherent link to this APU's own memory");
    }
    use_in_place(Placement::device());
}

fn a_pinned_vec_is_used_in_place() {
    apu();
    Child::new().run(|| {
        let (rig, values) = (rig(), vec![0f32; LEN]);
        let place = values.as_ptr();
        let mut buffer = rig.gpu.allocator().pin(values).unwrap();
        let expected = take_turns(&mut [rig], &mut buffer);
        let values: Vec<f32> = buffer.unpin().unwrap();
        assert!(values.as_ptr() == place && values == expected);
    });
}

fn two_apus_and_the_cpu_use_one_allocation() {
    if apus().count() < 2 {
        skip("it needs two APUs");
    }
    Child::new().run(|| {
        let mut rigs = Vec::from_iter(apus().take(2).map(|apu| Rig::on(apu, LONG)));
        let memory = rigs[0].gpu.memory(Placement::shared().granted_to(&rigs[1].gpu)).unwrap();
        // SAFETY: it is written before it is read.
        take_turns(&mut rigs, &mut unsafe { memory.uninit(LEN).unwrap().assume_init() });
    });
}
