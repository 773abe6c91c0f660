//! Host callbacks, as their waiters see them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::{panic, thread};

use hsa::{Completion, Error, FaultKind};

use super::{BRIEF, Wakes, has_thread, held, next_signal, poll};
use crate::child::Child;
use crate::rig::{LONG, Rig, eventually, one, runtime};

tests! {
    a_callback_waits_for_all_that_it_follows,
    a_panic_is_reported_and_the_queue_goes_on,
    a_slow_callback_holds_up_its_waiters_and_no_future,
    a_callback_is_told_of_a_failure_and_waited_for,
    ten_thousand_callbacks_take_no_event_and_run_in_order,
}

fn a_callback_waits_for_all_that_it_follows() {
    let mut rigs = [Rig::new(), Rig::new()];
    let [(first_gate, first), (second_gate, second)] = rigs.each_mut().map(held);
    let after = vec![first.clone(), Completion::finished(), second.clone()];
    let (report, reports) = mpsc::channel();
    let callback = move |outcome: hsa::Result<()>| {
        let thread = thread::current().name().map(str::to_owned);
        report.send((outcome.is_ok(), second.is_finished(), thread)).unwrap();
    };
    // It runs although nobody keeps its completion.
    drop(runtime().call_after(&after, callback).unwrap());
    first_gate.open();
    first.wait(LONG).unwrap();
    reports.recv_timeout(BRIEF).unwrap_err();
    second_gate.open();
    assert_eq!(reports.recv_timeout(LONG).unwrap(), (true, true, Some("hsa-callbacks".into())));
}

fn a_panic_is_reported_and_the_queue_goes_on() {
    let mut rig = Rig::new();
    let mut out = rig.host_zeros(2);
    // The launch behind it comes once before the panic, and once after.
    for index in 0..2u32 {
        let gate = Some(rig.hold()).filter(|_| index == 0);
        let broken = rig.queue.call(|_| panic::resume_unwind(Box::new("no\n\x1b[0m"))).unwrap();
        if gate.is_none() {
            broken.wait(LONG).unwrap_err();
        }
        rig.launch("store", one(), (&mut out, index, 7u32));
        drop(gate);
        rig.queue.wait(LONG).unwrap();
        assert_error!(broken.wait(LONG), Error::CallbackPanicked { .. }, r#""no\n\u{1b}[0m""#);
        assert!(broken.is_finished() && broken.poll().is_err());
    }
    assert_eq!(out.to_vec().unwrap(), [7, 7]);
    rig.queue.call(Result::unwrap).unwrap().wait(LONG).unwrap();

    // It ends a wait for all, which is asleep on something else.
    let (gate, (_held, endless)) = (rig.hold(), held(&mut Rig::new()));
    let broken = rig.queue.call(|_| panic::resume_unwind(Box::new(()))).unwrap();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| Completion::wait_all([&broken, &endless], LONG));
        thread::sleep(BRIEF);
        gate.open();
        assert_error!(waiter.join().unwrap(), Error::CallbackPanicked { .. });
    });
}

/// It holds the one thread that runs callbacks.
fn a_slow_callback_holds_up_its_waiters_and_no_future() {
    Child::new().run(|| {
        let (mut rig, mut other) = (Rig::new(), Rig::new());
        let ((enter, entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
        let slow = move |_| enter.send(()).map(|()| released.recv()).map(drop).unwrap();
        let slow = rig.queue.call(slow).unwrap();
        entered.recv_timeout(LONG).unwrap();

        // They become ready in the reverse order, and run in that of their submission.
        let (gate, work) = held(&mut other);
        let (report, reports) = mpsc::channel();
        for (number, after) in [vec![work.clone()], vec![]].into_iter().enumerate() {
            let report = report.clone();
            runtime().call_after(&after, move |_| report.send(number).unwrap()).unwrap();
        }
        let (wakes, mut launch, mut call) =
            (Wakes::new(), work.into_future(), (&slow).into_future());
        assert!(poll(&mut launch, &wakes).is_pending() && poll(&mut call, &wakes).is_pending());
        gate.open();
        wakes.wait_for(1);
        assert_eq!(
            [&mut launch, &mut call].map(|it| poll(it, &wakes)),
            [Poll::Ready(()), Poll::Pending]
        );
        assert_error!(slow.wait(BRIEF), Error::Timeout { .. }, "a host callback");
        assert_error!(rig.gpu.wait(BRIEF), Error::Timeout { .. });

        drop(release);
        rig.gpu.wait(LONG).unwrap();
        assert!(slow.is_finished());
        wakes.wait_for(2);
        assert_eq!([(); 2].map(|()| reports.recv_timeout(LONG).unwrap()), [0, 1]);

        // However many callbacks follow a panic, a wait for the GPU reports it, once.
        rig.queue.call(|_| panic::resume_unwind(Box::new(()))).unwrap().wait(LONG).unwrap_err();
        (0..40).for_each(|_| rig.queue.call(drop).unwrap().wait(LONG).unwrap());
        assert_error!(rig.gpu.wait(LONG), Error::CallbackPanicked { .. });
        rig.gpu.wait(LONG).unwrap();
    });
}

fn a_callback_is_told_of_a_failure_and_waited_for() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        let gate = rig.hold();
        rig.launch("trap", one(), ());
        let (report, reports) = mpsc::channel();
        let calls = [report.clone(), report].map(|report| {
            let callback = move |outcome| {
                thread::sleep(BRIEF);
                report.send(outcome).unwrap();
            };
            rig.queue.call(callback).unwrap()
        });
        gate.open();
        for call in calls {
            for outcome in [call.wait(LONG), reports.try_recv().unwrap()] {
                assert_error!(outcome, Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap, "queue ");
            }
            assert!(!call.is_finished());
        }
    });
}

fn ten_thousand_callbacks_take_no_event_and_run_in_order() {
    static RUN: AtomicUsize = AtomicUsize::new(0);
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (gate, (_, event), owned) = (rig.hold(), next_signal(&rig.gpu), Arc::new(()));
        let call = |number| {
            let owned = owned.clone();
            rig.queue.call(move |outcome| {
                assert_eq!((RUN.fetch_add(1, Ordering::Relaxed), outcome.ok()), (number, Some(())));
                drop(owned);
            })
        };
        let calls: Vec<_> = (0..10_000).map(call).collect::<Result<_, _>>().unwrap();
        assert_eq!((next_signal(&rig.gpu).1, RUN.load(Ordering::Relaxed)), (event, 0));
        gate.open();
        Completion::wait_all(&calls, LONG).unwrap();
        assert_eq!((RUN.load(Ordering::Relaxed), Arc::strong_count(&owned)), (10_000, 1));

        drop((rig, calls));
        // SAFETY: the test keeps no raw handle.
        assert!(unsafe { runtime().close() }.unwrap(), "the library's threads hold nothing");
        let has_any = || ["hsa-callbacks", "hsa-reactor", "hsa-waiter"].map(has_thread);
        eventually(|| (has_any() == [false; 3]).then_some(()).ok_or(has_any()));
    });
}
