//! Waits for any or all of many completions, and for a whole GPU.

use std::thread;
use std::time::{Duration, Instant};

use hsa::{Completion, Error, FaultKind, Wait};

use super::{BRIEF, held};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, one};

tests! {
    any_and_all_end_when_they_should,
    an_empty_list_does_not_hang,
    a_gpu_waits_for_every_thread_and_for_dropped_queues,
    a_failure_ends_every_kind_of_wait,
}

fn any_and_all_end_when_they_should() {
    let mut rigs = [Rig::new(), Rig::new()];
    for wait in [Wait::sleeping(), Wait::spinning(), Wait::spinning_for(BRIEF / 3)] {
        let [(first_gate, first), (second_gate, second)] = rigs.each_mut().map(held);
        let list = [first, second.clone(), second];

        let deadline = Instant::now() + BRIEF;
        let any = Completion::wait_any(&list, wait.until(deadline));
        assert_error!(any, Error::Timeout { .. }, "any of 3");
        assert!(Instant::now() >= deadline);

        thread::scope(|scope| {
            let all = scope.spawn(|| Completion::wait_all(&list, wait.timeout(LONG)));
            let any = scope.spawn(|| Completion::wait_any(&list, wait.timeout(LONG)));
            thread::sleep(BRIEF);
            second_gate.open();
            assert_eq!(any.join().unwrap().unwrap(), 1);
            let brief = Completion::wait_all(&list, wait.timeout(BRIEF));
            assert_error!(brief, Error::Timeout { .. }, "all of 3");
            assert!(!all.is_finished());
            first_gate.open();
            all.join().unwrap().unwrap();
        });
        assert!(list.iter().all(Completion::is_finished));
        assert_eq!(Completion::wait_any(&list, wait.timeout(Duration::ZERO)).unwrap(), 0);
        Completion::wait_all(&list, wait.timeout(Duration::ZERO)).unwrap();
    }
}

fn an_empty_list_does_not_hang() {
    assert_error!(Completion::wait_any([], Wait::sleeping()), Error::NothingToWaitFor);
    Completion::wait_all([], Wait::sleeping()).unwrap();
}

fn a_gpu_waits_for_every_thread_and_for_dropped_queues() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let gpu = rig.gpu.clone();
        gpu.wait(Duration::ZERO).unwrap();

        // The launch is in an open epoch of a queue that this thread has never seen.
        let launch = || {
            let (mut rig, mut out) = (Rig::new(), rig.host_zeros(1));
            let gate = rig.gated_store(&mut out, 5);
            (rig, gate, out)
        };
        for is_dropped in [false, true] {
            let (other, gate, out) = thread::scope(|scope| scope.spawn(launch).join().unwrap());
            let _other = (!is_dropped).then_some(other);
            assert_error!(gpu.wait(BRIEF), Error::Timeout { .. }, format!("all work on {gpu}"));
            gate.open();
            gpu.wait(LONG).unwrap();
            out.wait(Duration::ZERO).unwrap();
            assert_eq!(out.to_vec().unwrap(), [5]);
        }

        // The copies start only when the queue is done.
        let [mut from, mut to] = [(); 2].map(|()| rig.zeros::<u32>(1 << 16));
        let gate = rig.gated_store(&mut from, 6);
        let copies: Vec<_> = (0..40).map(|_| to.copy_from_async(&from).unwrap()).collect();
        gate.open();
        gpu.wait(Wait::spinning().timeout(LONG)).unwrap();
        assert!(copies.iter().all(Completion::is_finished));
    });
}

fn a_failure_ends_every_kind_of_wait() {
    Child::faulting().run(|| {
        let (mut sound, mut doomed) = (Rig::new(), Rig::new());
        let (gpu, [mut from, mut to]) =
            (sound.gpu.clone(), [(); 2].map(|()| sound.zeros::<u32>(1)));
        let (sound_gate, endless) = held(&mut sound);
        let gate = doomed.hold();
        doomed.launch("trap", one(), ());
        doomed.launch("store", one(), (&mut from, 0u32, 1u32));
        let launches = doomed.queue.completion();
        let copy = to.copy_from_async(&from).unwrap();

        let tokio = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let waits: [&(dyn Fn() -> hsa::Result<()> + Sync); 7] = [
            &|| Completion::wait_any([&endless, &launches], LONG).map(drop),
            &|| Completion::wait_any([&endless, &copy], LONG).map(drop),
            &|| Completion::wait_all([&endless, &launches, &endless], LONG),
            &|| Completion::wait_all([&endless, &copy, &endless], LONG),
            &|| tokio.block_on((&launches).into_future()),
            &|| tokio.block_on((&copy).into_future()),
            &|| gpu.wait(LONG),
        ];
        thread::scope(|scope| {
            let waiters = waits.map(|wait| scope.spawn(wait));
            thread::sleep(2 * SHORT);
            gate.open();
            for outcome in waiters.map(|waiter| waiter.join().unwrap()) {
                assert_error!(outcome, Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap, "queue ");
            }
        });
        for wait in &waits[..6] {
            assert_error!(wait(), Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap);
        }

        // This thread hears of the work that it lost, and the GPU then goes on to the rest.
assert_error!(gpu.wait(LONG), Error::Failed { .. });
        assert_error!(gpu.wait(BRIEF), Error::Timeout { .. });
        sound_gate.open();
        gpu.wait(LONG).unwrap();
        assert!(endless.is_finished());
    });
}
