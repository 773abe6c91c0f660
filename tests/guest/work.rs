//! Ordering our work against another runtime's, by signals. The host stands in for that runtime.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use hsa::aql::{BarrierAnd, Packet};
use hsa::{Address, Completion, Condition, Error, FaultKind, Order, RawQueue, Signal, Submit};

use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, is_allocated, one, runtime};

tests! {
    launches_copies_callbacks_and_futures_wait_for_a_foreign_signal,
    a_foreign_queue_waits_for_our_signal_and_we_for_its,
    a_signal_follows_copies_and_outnumbers_the_ring,
    a_failed_queue_leaves_the_signal_alone,
    a_negative_signal_is_an_error,
    nothing_runs_behind_a_callback_whose_foreign_work_failed,
    atomics_reach_a_buffer_that_is_lent,
    a_buffer_that_is_lent_to_a_writer_holds_back_readers,
    a_buffer_that_is_lent_to_a_reader_holds_back_only_writers,
    a_lent_buffer_outlives_its_drop,
}

fn pending() -> Arc<Signal> {
    Arc::new(Signal::new(&runtime(), 1).unwrap())
}

/// What we get of a signal that `owner` stands for the owner of.
fn borrowed(owner: &Signal) -> Arc<Signal> {
    // SAFETY: each test waits for all its work before it drops the owner.
    Arc::new(unsafe { Signal::borrow_raw(owner.instance(), owner.raw()) })
}

#[track_caller]
fn assert_waits<T: std::fmt::Debug>(outcome: hsa::Result<T>) {
    assert!(matches!(outcome, Err(Error::Timeout { .. })), "{outcome:?}");
}

/// In a process of its own, since the waiting copy holds up its engine.
fn launches_copies_callbacks_and_futures_wait_for_a_foreign_signal() {
    Child::new().run(|| {
        let (mut rig, executor) = (Rig::new(), tokio::runtime::Runtime::new().unwrap());
        for wrap in [Arc::clone, |owner: &Arc<Signal>| borrowed(owner)] {
            let (owner, mut out, mut copy) = (pending(), rig.zeros::<u32>(1), rig.zeros::<u32>(1));
            let theirs = [Completion::of_signal(wrap(&owner))];
            let awaited = executor.spawn(theirs[0].clone().into_future());
            rig.queue.wait_for(&theirs).unwrap();
            rig.launch("store", one(), (&mut out, 0u32, 4u32));
            rig.queue.copy(&mut copy, &out).unwrap();
            let called = rig.queue.call(Result::unwrap).unwrap();
            assert_waits(Completion::wait_any([&theirs[0], &called], SHORT));
            assert_waits(out.wait(SHORT));
            assert!(!awaited.is_finished());

            owner.store(0, Order::Release);
            called.wait(LONG).unwrap();
            executor.block_on(awaited).unwrap().unwrap();
            assert_eq!(copy.to_vec().unwrap(), [4]);
        }
    });
}

fn a_foreign_queue_waits_for_our_signal_and_we_for_its() {
    let mut rig = Rig::new();
    let (ready, done, mut theirs) = (pending(), pending(), RawQueue::new(&rig.gpu, 64).unwrap());
    let barrier = BarrierAnd { dependencies: [ready.raw().handle, 0, 0, 0, 0] };
    // SAFETY: both signals outlive the packet, which has completed when `out` is read.
    unsafe { theirs.push(Packet::from(barrier).completion(done.raw().handle)) }.unwrap();
    theirs.ring_doorbell();

    let (gate, mut out) = (rig.hold(), rig.zeros::<u32>(1));
    rig.queue.signal(borrowed(&ready)).unwrap();
    rig.queue.wait_for(&[Completion::of_signal(borrowed(&done))]).unwrap();
    rig.launch("store", one(), (&mut out, 0u32, 4u32));
    assert_waits(done.wait(Condition::Equal(0), SHORT));
    gate.open();
    assert_eq!(out.to_vec().unwrap(), [4]);
    assert_eq!([ready, done].map(|signal| signal.load(Order::Acquire)), [0, 0]);
}

/// Nothing but the signal tells the host that it may look.
fn a_signal_follows_copies_and_outnumbers_the_ring() {
    let (mut rig, count) = (Rig::new(), Arc::new(Signal::new(&runtime(), 200).unwrap()));
    let (mut state, mut seen) = (rig.zeros::<u32>(1), rig.host_zeros(1));
    for value in 1..200u32 {
        rig.launch("store", one(), (&mut state, 0u32, value));
        rig.queue.signal(count.clone()).unwrap();
    }
    rig.queue.copy(&mut seen, &state).unwrap();
    rig.queue.signal(count.clone()).unwrap();
    count.wait(Condition::Equal(0), LONG).unwrap();
    // SAFETY: the memory is the host's, and the copy has finished.
    assert_eq!(unsafe { seen.as_ptr().read_volatile() }, 199);
}

fn a_failed_queue_leaves_the_signal_alone() {
    Child::faulting().run(|| {
        let (mut rig, signal) = (Rig::new(), pending());
        let gate = rig.hold();
        rig.launch("trap", one(), ());
        rig.queue.signal(signal.clone()).unwrap();
        gate.open();
        rig.queue.wait(LONG).unwrap_err();
        assert!(matches!(rig.queue.signal(signal.clone()), Err(Error::Failed { .. })));
        drop(rig);
        assert_eq!(signal.load(Order::Acquire), 1);
    });
}

fn a_negative_signal_is_an_error() {
    let (mut rig, signal) = (Rig::new(), pending());
    let theirs = Completion::of_signal(signal.clone());
    signal.store(-3, Order::Release);
    let error = theirs.wait(LONG).unwrap_err();
    assert!(error.fault().is_some() && error.to_string().contains("fell to -3"), "{error}");
    assert!(matches!(rig.queue.wait_for(&[theirs]), Err(Error::Failed { .. })));
}

fn nothing_runs_behind_a_callback_whose_foreign_work_failed() {
    Child::faulting().run(|| {
        let (mut rig, signal, next) = (Rig::new(), pending(), pending());
        let mut lent = rig.host_zeros(1);
        lent.lend_mut(signal.clone()).unwrap();
        let theirs = Completion::of_signal(signal.clone());
        let call = runtime().call_after(&[theirs], drop).unwrap();
        rig.queue.wait_for(std::slice::from_ref(&call)).unwrap();
        rig.queue.signal(next.clone()).unwrap();
        signal.store(-1, Order::Release);
        assert_eq!(call.wait(LONG).unwrap_err().fault().unwrap().kind(), FaultKind::Foreign);
        assert!(matches!(lent.host_slice(), Err(Error::Failed { .. })));
        assert_waits(next.wait(Condition::Equal(0), SHORT));
    });
}

fn atomics_reach_a_buffer_that_is_lent() {
    let (rig, done) = (Rig::new(), pending());
    let mut lent = rig.host_zeros(1);
    lent.lend_mut(done.clone()).unwrap();
    lent.atomics().unwrap()[0].store(3, Ordering::Relaxed);
    done.store(0, Order::Release);
    assert_eq!(lent.to_vec().unwrap(), [3]);
}

/// The launch that it holds back has the permits for its buffers.
fn a_buffer_that_is_lent_to_a_writer_holds_back_readers() {
    let (mut rig, done) = (Rig::new(), pending());
    let (mut lent, mut out) = (rig.host_zeros(1), rig.zeros::<u32>(1));
    rig.launch("copy", one(), (&mut out, &lent));
    let pointer = lent.lend_mut(done.clone()).unwrap();
    let earlier = rig.queue.completion();
    rig.launch("copy", one(), (&mut out, &lent));
    earlier.wait(LONG).unwrap();
    assert_waits(lent.wait(SHORT));
    assert_waits(out.wait(SHORT));
    // SAFETY: the memory is the host's, and is lent to us.
    unsafe { AtomicU32::from_ptr(pointer) }.store(6, Ordering::Relaxed);
    done.store(0, Order::Release);
    assert_eq!(out.to_vec().unwrap(), [6]);
}

fn a_buffer_that_is_lent_to_a_reader_holds_back_only_writers() {
    let (mut rig, done) = (Rig::new(), pending());
    let (mut lent, mut out) = (rig.gpu.upload(&[3u32]).unwrap(), rig.zeros::<u32>(1));
    let pointer = lent.lend(done.clone()).unwrap();
    rig.launch("copy", one(), (&mut out, &lent));
    assert_eq!(out.to_vec().unwrap(), [3]);
    rig.launch("store", one(), (&mut lent, 0u32, 9u32));

    let mut theirs = Rig::new();
    assert_waits(lent.wait(SHORT));
    theirs.launch("copy", one(), (&mut out, Address(pointer.addr() as u64)));
    theirs.queue.signal(done).unwrap();
    assert_eq!([lent, out].map(|buffer| buffer.to_vec().unwrap()), [[9], [3]]);
}

/// In a process of its own, where no other test can get the address.
fn a_lent_buffer_outlives_its_drop() {
    Child::new().run(|| {
        let (rig, done) = (Rig::new(), pending());
        let pointer = rig.zeros::<u8>(8 << 20).lend_mut(done.clone()).unwrap();
        assert_ne!(rig.zeros::<u8>(8 << 20).as_ptr(), pointer);
        rig.gpu.memory_cache().trim();
        assert!(is_allocated(pointer));
        done.store(0, Order::Release);
        rig.gpu.memory_cache().trim();
        assert!(!is_allocated(pointer));
    });
}
