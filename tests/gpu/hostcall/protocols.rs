//! AMD's phased protocol, and protocols that the library does not know.

use hsa::error::HostCallError;
use hsa::{Address, FaultKind, Grid, Submit};

use super::failures::fault_of;
use super::{Console, HOSTCALL, PHASED, STRIPPED_PHASED, rig, said, sorted};
use crate::child::Child;
use crate::rig::{LONG, gpu, one};

tests! {
    phased_calls_are_served_with_or_without_symbols,
    a_queue_and_a_recording_mix_both_protocols,
    a_call_with_no_ring_is_served,
    another_protocol_fails_its_queue,
}

fn phased_calls_are_served_with_or_without_symbols() {
    let console = Console::new();
    let function = console.calls.register(|[id, two, ..]| [id * two, id]);
    for mut rig in [PHASED, STRIPPED_PHASED].map(rig) {
        rig.launch("say", Grid::groups(5, 3), (Address::NULL, 1u32));
        let mut replies = rig.zeros::<[u64; 2]>(320);
        rig.launch("call", Grid::groups(5, 64), (&mut replies, function.token()));
        let expected = (0..320).map(|id| if id % 3 == 2 { [0, 0] } else { [2 * id, id] });
        assert_eq!(replies.to_vec().unwrap(), Vec::from_iter(expected));
        assert_eq!(sorted(console.lines()), sorted(said(1, 15)));
    }
    assert_eq!(console.problems(), []);
}

fn a_queue_and_a_recording_mix_both_protocols() {
    let (console, mut rig) = (Console::new(), rig(HOSTCALL));
    let kernels = [rig.kernel("say"), PHASED.load(&gpu()).kernel("say").unwrap()];
    let mut recording = rig.gpu.recording().unwrap();
    // SAFETY: with no gate they touch nothing.
    unsafe {
        for (kernel, number) in kernels.iter().zip(0u32..) {
            rig.queue.launch(kernel, one(), (Address::NULL, number)).unwrap();
            recording.launch(kernel, one(), (Address::NULL, number + 2)).unwrap();
        }
        rig.queue.replay(&mut recording).unwrap();
    }
    rig.queue.wait(LONG).unwrap();
    assert_eq!(console.lines(), [0, 1, 2, 3].map(|number| said(number, 1)).concat());
}

fn a_call_with_no_ring_is_served() {
    let console = Console::new();
    let function = console.calls.register(|[first, ..]| [first + 1, 0]);
    for mut rig in [HOSTCALL, PHASED].map(rig) {
        let mut reply = rig.zeros::<u64>(1);
        rig.launch("call_unrung", one(), (&mut reply, function.token(), 41u64));
        assert_eq!(reply.to_vec().unwrap(), [42]);
    }
}

fn another_protocol_fails_its_queue() {
    Child::faulting().run(|| {
        let (console, mut rig) = (Console::new(), rig(HOSTCALL));
        // A ring with no call, a write to the head and to a packet, and phased code in disguise.
        for way in 0..4u32 {
            assert_eq!(fault_of(&mut rig, "call_otherwise", (way,)).kind(), FaultKind::HostCall);
            assert_eq!(console.problems(), [HostCallError::UnknownProtocol], "way {way}");
        }
    });
}
