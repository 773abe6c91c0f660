//! When services start and end, and what they cost meanwhile.

use std::time::Duration;
use std::{io, ptr};

use hsa::{Address, HostCalls};

use super::heap::allocate;
use super::{BUFFERED, HOSTCALL, LIFETIME, rig};
use crate::child::Child;
use crate::rig::{LONG, eventually, gpu, is_allocated, one, runtime};
use crate::waiting::idle::{loads, thread_times};

tests! {
    services_start_when_asked_for_sleep_and_end_with_their_owner,
}

/// How many threads serve hostcall buffers, and how many printf buffers.
fn threads() -> [usize; 2] {
    let count = |name| thread_times().values().filter(|(own, _)| own == name).count();
    ["hsa-hostcall", "hsa-printf"].map(count)
}

/// A thread is listed for a moment after it has been joined.
#[track_caller]
fn threads_become(expected: [usize; 2]) {
    eventually(|| Some(threads()).filter(|now| *now != expected).map_or(Ok(()), Err));
}

/// It also has the only use of the default sink, which needs a process to itself.
fn services_start_when_asked_for_sleep_and_end_with_their_owner() {
    let output = Child::new().output(|| {
        let [mut hostcall, mut buffered] = [HOSTCALL, BUFFERED].map(rig);
        let unserved = buffered.kernel("quiet").without_host_services();
        // SAFETY: it touches nothing, although it asks for a printf buffer.
        unsafe { buffered.queue.launch(&unserved, one(), ()) }.unwrap();
        buffered.queue.wait(LONG).unwrap();
        drop(unserved);
        assert_eq!(threads(), [0, 0]);

        // Output must not need this lock. A trace changes the packets of a launch.
        let (locked, trace) = (io::stdout().lock(), gpu().start_trace().unwrap());
        for (rig, number, expected) in [(&mut hostcall, 1u32, [1, 0]), (&mut buffered, 2, [1, 1])] {
            (0..2).for_each(|_| rig.launch("say", one(), (Address::NULL, number)));
            rig.queue.wait(LONG).unwrap();
            assert_eq!(threads(), expected);
        }
        drop((locked, trace));
        hostcall.launch("complain", one(), (0u32,));
        let size = hostcall.gpu.upload(&[1 << 20]).unwrap();
        let block = allocate(&mut hostcall, &size).to_vec().unwrap()[0];
        let block = ptr::without_provenance_mut::<u8>(block as usize);
        eventually(|| {
            let loads = loads(Duration::from_millis(60));
            if loads["hsa-hostcall"] + loads["hsa-printf"] < 1.0 { Ok(()) } else { Err(loads) }
        });

        let (calls, agent) = (gpu().host_calls().clone(), gpu().agent().clone());
        calls.set_heap_limit(0);
        drop((hostcall, buffered, size));
        threads_become([0, 0]);
        assert!(is_allocated(block));
        drop(calls);
        assert!(!is_allocated(block));
        assert_eq!(HostCalls::of(&agent).unwrap().heap_limit(), None);
        drop(agent);

        drop(LIFETIME.load(&gpu()));
        gpu().wait(LONG).unwrap();
        // SAFETY: no raw handle is in use.
        eventually(|| unsafe { runtime().close() }.unwrap().then_some(()).ok_or("still open"));
        threads_become([0, 0]);
    });
    let [printed, complaints] =
        [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success(), "{complaints}");
    assert_eq!(printed, "1.0\n1.0\n2.0\n2.0\nconstructed\ndestroyed\n");
    assert!(complaints.contains("Assertion `traps == 0' failed.\n"), "{complaints}");
}
