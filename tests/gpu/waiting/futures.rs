//! Completions as futures, on tokio and by hand.

use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;

use hsa::Completion;
use tokio::runtime::Builder;
use tokio::time::timeout;

use super::{BRIEF, Wakes, has_thread, held, next_signal, poll, threads_named};
use crate::child::Child;
use crate::rig::{LONG, Rig, eventually, one, runtime};

tests! {
    tokio_awaits_launches_and_copies,
    tokio_times_out_and_cancels,
    only_the_last_waker_of_a_live_future_is_woken,
    a_waker_that_panics_stops_no_other,
    each_of_many_streams_has_a_task,
    ten_thousand_futures_take_no_signal_and_few_threads,
}

fn both_tokios() -> [tokio::runtime::Runtime; 2] {
    [Builder::new_current_thread(), Builder::new_multi_thread()]
        .map(|mut builder| builder.worker_threads(3).enable_time().build().unwrap())
}

fn tokio_awaits_launches_and_copies() {
    for tokio in both_tokios() {
        let tasks = [1u32, 2, 3].map(|task| {
            let mut rig = Rig::new();
            tokio.spawn(async move {
                let (mut from, mut to) = (rig.zeros::<u32>(1), rig.host_zeros(1));
                for value in (1..=4).map(|round| task * round) {
                    rig.launch("store", one(), (&mut from, 0u32, value));
                    let launch = rig.queue.completion();
                    (&launch).await.unwrap();
                    assert!(launch.is_finished());
                    let copy = to.copy_from_async(&from).unwrap();
                    copy.clone().await.unwrap();
                    assert!(copy.is_finished());
                    assert_eq!(to.to_vec().unwrap(), [value]);
                }
                Completion::finished().await
            })
        });
        for task in tasks {
            tokio.block_on(async { timeout(LONG, task).await }).unwrap().unwrap().unwrap();
        }
    }
}

fn tokio_times_out_and_cancels() {
    let mut rig = Rig::new();
    for tokio in both_tokios() {
        let (gate, work) = held(&mut rig);
        tokio.block_on(async {
            let [cancelled, kept] = [(); 2].map(|()| tokio::spawn(work.clone().into_future()));
            timeout(BRIEF, &work).await.unwrap_err();
            cancelled.abort();
            assert!(cancelled.await.unwrap_err().is_cancelled());
            assert!(!kept.is_finished());
            gate.open();
            timeout(LONG, kept).await.unwrap().unwrap().unwrap();
        });
        assert!(work.is_finished());
    }
}

fn only_the_last_waker_of_a_live_future_is_woken() {
    let mut rig = Rig::new();
    let (gate, work) = held(&mut rig);
    let [of_dropped, replaced, last] = [(); 3].map(|()| Wakes::new());
    let [mut dropped, mut kept] = [(); 2].map(|()| (&work).into_future());
    assert!(poll(&mut dropped, &of_dropped).is_pending());
    assert!(poll(&mut kept, &replaced).is_pending() && poll(&mut kept, &last).is_pending());
    assert_eq!(Arc::strong_count(&of_dropped), 2);
    drop(dropped);
    assert_eq!([&of_dropped, &replaced].map(Arc::strong_count), [1, 1], "both are let go");

    gate.open();
    last.wait_for(1);
    assert!(poll(&mut kept, &last).is_ready());
    assert_eq!([of_dropped, replaced, last].map(|wakes| wakes.count()), [0, 0, 1]);
}

fn a_waker_that_panics_stops_no_other() {
    struct Broken;

    impl Wake for Broken {
        fn wake(self: Arc<Self>) {
            std::panic::resume_unwind(Box::new(()));
        }
    }

    let mut rig = Rig::new();
    let ((gate, work), wakes) = (held(&mut rig), Wakes::new());
    let [mut first, mut second] = [(); 2].map(|()| (&work).into_future());
    assert!(poll(&mut first, &Arc::new(Broken)).is_pending());
    assert!(poll(&mut second, &wakes).is_pending());
    gate.open();
    wakes.wait_for(1);
    assert!(poll(&mut second, &wakes).is_ready());
}

fn each_of_many_streams_has_a_task() {
    let rig = Rig::new();
    let [_, tokio] = both_tokios();
    let task = |number: u32| {
        let (mut stream, mix) = (rig.gpu.stream().unwrap(), rig.kernel("mix"));
        let mut state = rig.host_zeros(1);
        tokio.spawn(async move {
            for value in [number, 1] {
                // SAFETY: the kernel touches one element.
                unsafe { stream.launch(&mix, one(), (&mut state, value)) }?;
                stream.completion().await?;
                state.wait(Duration::ZERO)?;
                stream.call(Result::unwrap)?.await?;
            }
            state.to_vec()
        })
    };
    for (number, task) in (0..100).map(task).collect::<Vec<_>>().into_iter().enumerate() {
        let state = tokio.block_on(async { timeout(LONG, task).await }).unwrap().unwrap();
        assert_eq!(state.unwrap(), [number as u32 * 31 + 1]);
    }
}

fn ten_thousand_futures_take_no_signal_and_few_threads() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        let (gates, epochs): (Vec<_>, Vec<_>) = (0..4).map(|_| held(&mut rig)).unzip();
        let (before, wakes) = (next_signal(&rig.gpu), Wakes::new());
        let control = hsa::Signal::gpu_only(rig.gpu.instance(), 0).unwrap();
        assert_ne!(next_signal(&rig.gpu), before, "even one signal shows");
        drop(control);
        assert!(!has_thread("hsa-reactor"));

        let mut futures: Vec<_> =
            epochs.iter().cycle().take(10_000).map(<_>::into_future).collect();
        assert!(futures.iter_mut().all(|future| poll(future, &wakes).is_pending()));
        assert_eq!(next_signal(&rig.gpu), before);
        let threads = || ["hsa-reactor", "hsa-waiter"].map(threads_named);
        eventually(|| (threads() == [1, 1]).then_some(()).ok_or(threads()));

        for (epoch, gate) in gates.into_iter().enumerate() {
            assert_eq!(wakes.count(), 2500 * epoch);
            gate.open();
            wakes.wait_for(2500 * (epoch + 1));
        }
        assert!(futures.iter_mut().all(|future| poll(future, &wakes).is_ready()));

        // Each copy has a signal, but only so many get a waiter thread.
        let [mut from, mut to] = [(); 2].map(|()| rig.zeros::<u32>(1));
        let gate = rig.gated_store(&mut from, 1);
        futures = (0..50).map(|_| to.copy_from_async(&from).unwrap().into_future()).collect();
        assert!(futures.iter_mut().all(|future| poll(future, &wakes).is_pending()));
        eventually(|| (threads()[1] >= 31).then_some(()).ok_or(threads()));
        std::thread::sleep(BRIEF);
        assert!(threads()[1] <= 32);
        gate.open();
        wakes.wait_for(10_050);

        drop((rig, epochs, futures, from, to));
        // SAFETY: the test keeps no raw handle.
        assert!(unsafe { runtime().close() }.unwrap(), "the reactor holds nothing");
    });
}
