//! The host waits for the doomed work itself.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use hsa::{Completion, Queue, Span, Wait};

use crate::rig::{Gate, LONG, one};
use crate::scene::{BRIEF, Scene};
use crate::troubles::CUE;

columns! {
    queue_sleeping,
    queue_spinning,
    completion,
    poll,
    wait_all,
    wait_any,
    future,
    whole_gpu,
    callback,
    trace,
}

fn queue_sleeping(scene: &mut Scene) {
    let gate = scene.doom();
    scene.assert_fails(gate, |scene| scene.rig.queue.wait(scene.wait()));
}

fn queue_spinning(scene: &mut Scene) {
    let gate = scene.doom();
    let wait = scene.trouble.kind().map_or(Wait::spinning().timeout(BRIEF), |_| Wait::spinning());
    scene.assert_fails(gate, |scene| scene.rig.queue.wait(wait));
}

/// Other threads wait for it too, and share its signal.
fn completion(scene: &mut Scene) {
    let (gate, work) = (scene.doom(), scene.rig.queue.completion());
    let (trouble, wait) = (scene.trouble, scene.wait());
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| trouble.assert_is_cause_of(&work.wait(wait).unwrap_err()));
        }
        scene.assert_fails(gate, |_| work.wait(wait));
    });
}

fn poll(scene: &mut Scene) {
    let (gate, work) = (scene.doom(), scene.rig.queue.completion());
    scene.assert_fails(gate, |scene| {
        while !work.poll()? {
            if scene.trouble.kind().is_none() {
                return work.wait(BRIEF);
            }
            thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    });
}

/// Healthy work on another queue, which goes on until the gate opens.
fn slow_work(scene: &Scene) -> (Gate, Queue) {
    let (mut gate, mut queue, mut out) = (scene.rig.gate(), scene.queue(), scene.rig.host_zeros(1));
    let kernel = scene.rig.kernel("gated_store");
    // SAFETY: it uses one word of each.
    unsafe { queue.launch(&kernel, one(), (&mut out, gate.buffer(), 0u32)) }.unwrap();
    (gate, queue)
}

fn wait_all(scene: &mut Scene) {
    let (_slow, queue) = slow_work(scene);
    let gate = scene.doom();
    let list = [Completion::finished(), queue.completion(), scene.rig.queue.completion()];
    scene.assert_fails(gate, |scene| Completion::wait_all(&list, scene.wait()));
}

fn wait_any(scene: &mut Scene) {
    let (_slow, queue) = slow_work(scene);
    let gate = scene.doom();
    let list = [queue.completion(), scene.rig.queue.completion()];
    scene.assert_fails(gate, |scene| Completion::wait_any(&list, scene.wait()));
}

fn future(scene: &mut Scene) {
    let executor = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let (gate, work) = (scene.doom(), scene.rig.queue.completion());
    let limit = scene.trouble.kind().map_or(BRIEF, |_| LONG);
    scene.assert_fails(gate, |scene| {
        let outcome = executor.block_on(async { tokio::time::timeout(limit, work.clone()).await });
        outcome.unwrap_or_else(|_| {
            assert_eq!(scene.trouble.kind(), None, "the future was not woken");
            work.wait(BRIEF)
        })
    });
}

fn whole_gpu(scene: &mut Scene) {
    let gate = scene.doom();
    scene.assert_fails(gate, |scene| scene.rig.gpu.wait(scene.wait()));
}

fn callback(scene: &mut Scene) {
    let (gate, (report, reports)) = (scene.doom(), mpsc::channel());
    let call = scene.rig.queue.call(move |outcome| report.send(outcome).unwrap()).unwrap();
    scene.assert_fails(gate, |scene| call.wait(scene.wait()));
    match reports.try_recv() {
        Ok(told) => scene.trouble.assert_is_cause_of(&told.unwrap_err()),
        Err(_) => assert_eq!(scene.trouble.kind(), None, "the callback has not run"),
    }
}

/// Work that failed is counted, and is no error.
fn trace(scene: &mut Scene) {
    let mut trace = scene.rig.gpu.start_trace().unwrap();
    let mut copy = scene.rig.host_zeros(1);
    let gate = scene.doom();
    copy.copy_from_async(&scene.out).unwrap();
    match scene.strike(gate, |scene| trace.finish(scene.wait())) {
        Ok(timings) => {
            assert!(scene.trouble.kind().is_some() && timings.missed() >= 2, "{timings:?}");
            let has_run = |span: &Span| ["gated_store", CUE].contains(&span.name());
            assert!(timings.spans().iter().all(has_run), "{timings:?}");
        }
        Err(error) => scene.trouble.assert_is_cause_of(&error),
    }
}
