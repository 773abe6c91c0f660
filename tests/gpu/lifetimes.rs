//! Nothing is freed, reused, read or written while the GPU still uses it.

use std::time::Duration;
use std::{mem, thread};

use hsa::{Error, FaultKind, Grain, Grid, Pool};

use crate::child::Child;
use crate::rig::{
    LONG, Rig, SHORT, eventually, gpu, is_allocated, is_gfx12, noise_words, one, peers,
};

tests! {
    a_read_waits_for_the_launch_that_writes,
    a_write_waits_for_launches_that_read_and_a_read_does_not,
    a_dropped_buffer_is_freed_only_after_its_launch,
    launches_survive_the_drop_of_their_queue_and_module,
    a_forgotten_queue_still_reports_its_work,
    a_completion_lets_a_read_pass_a_later_launch,
    a_full_queue_times_out_and_loses_nothing,
    queues_take_turns_with_a_buffer,
    gpus_take_turns_with_a_buffer,
    a_reader_closes_epochs_while_another_thread_launches,
    more_queues_than_lanes_share_a_buffer,
    a_trap_fails_every_waiter_and_frees_its_memory,
}

/// The same GPU, whose buffers give up quickly.
fn impatient() -> Rig {
    Rig::on(gpu().with_timeout(SHORT), SHORT)
}

fn a_read_waits_for_the_launch_that_writes() {
    let mut rig = impatient();
    for pool in [Pool::with_grain(&rig.gpu, Grain::Coarse), Pool::on_host(&rig.gpu, Grain::Coarse)]
    {
        let pool = pool.unwrap();
        let mut out = eventually(|| rig.gpu.memory(&pool).unwrap().zeros::<u32>(1));
        let gate = rig.gated_store(&mut out, 5);
        assert_error!(out.to_vec(), Error::Timeout { .. }, "queue ", rig.gpu.to_string());
        assert_error!(out.wait(SHORT), Error::Timeout { .. });
        assert_error!(out.copy_from(&[6]), Error::Timeout { .. });
        gate.open();
        assert_eq!(eventually(|| out.to_vec()), [5]);
    }
}

fn a_write_waits_for_launches_that_read_and_a_read_does_not() {
    let mut rig = impatient();
    let (mut from, mut to) = (rig.host_zeros(1), rig.host_zeros(1));
    from.copy_from(&[3]).unwrap();
    let gate = rig.hold();
    rig.launch("copy", one(), (&mut to, &from));
    assert_eq!(from.to_vec().unwrap(), [3]);
    assert_error!(from.copy_from(&[4]), Error::Timeout { .. });
    gate.open();
    eventually(|| from.copy_from(&[4]));
    assert_eq!((to.to_vec().unwrap(), from.to_vec().unwrap()), (vec![3], vec![4]));
}

/// In its own process, where no other test can be given the address.
fn a_dropped_buffer_is_freed_only_after_its_launch() {
    Child::new().run(|| {
        let mut rig = Rig::new();
        rig.gpu.memory_cache().set_enabled(false);
        let (idle, read, mut written) = (rig.host_zeros(1), rig.host_zeros(1), rig.host_zeros(1));
        let addresses = [&idle, &read, &written].map(|buffer| buffer.as_ptr());
        let gate = rig.hold();
        rig.launch("copy", one(), (&mut written, &read));
        drop((idle, read, written));
        assert_eq!(addresses.map(is_allocated), [false, true, true]);
        assert_error!(rig.queue.wait(SHORT), Error::Timeout { .. });
        gate.open();
        rig.queue.wait(LONG).unwrap();
        assert_eq!(addresses.map(is_allocated), [false; 3]);
    });
}

fn launches_survive_the_drop_of_their_queue_and_module() {
    let mut rig = Rig::new();
    let (from, mut to) = (rig.gpu.upload(&noise_words(100)).unwrap(), rig.zeros::<u32>(100));
    let gate = rig.hold();
    rig.launch("copy", Grid::items(100), (&mut to, &from));
    drop((rig, from));
    // Whatever was freed too early is handed out again here, and overwritten.
    let mut other = Rig::new();
    let mut scribble = other.gpu.upload(&[u32::MAX; 100]).unwrap();
    other.launch("mix", one(), (&mut scribble, 1u32));
    other.queue.wait(LONG).unwrap();
    gate.open();
    assert_eq!(to.to_vec().unwrap(), noise_words(100));
}

fn a_forgotten_queue_still_reports_its_work() {
    let mut rig = Rig::new();
    let mut out = rig.zeros::<u32>(1);
    let gate = rig.gated_store(&mut out, 8);
    mem::forget(rig);
    assert_error!(out.wait(SHORT), Error::Timeout { .. });
    gate.open();
    assert_eq!(out.to_vec().unwrap(), [8]);
}

fn a_completion_lets_a_read_pass_a_later_launch() {
    let mut rig = Rig::new();
    let mut out = rig.host_zeros(1);
    rig.launch("store", one(), (&mut out, 0u32, 4u32));
    let stored = rig.queue.completion();
    let gate = rig.hold();
    assert_eq!(out.to_vec().unwrap(), [4]);
    assert!(stored.is_finished() && !rig.queue.completion().is_finished());
    gate.open();
}

fn a_full_queue_times_out_and_loses_nothing() {
    // Small arguments fill the slots first, and large ones the kernarg ring.
    for large in [false, true] {
        let mut rig = Rig::on(gpu(), SHORT);
        let mut out = rig.zeros::<u32>(100);
        let gate = rig.hold();
        let mut launch = |index: u32| match large {
            true => rig.try_launch("wide_sum", one(), (&mut out, index, [index + 1; 256])),
            false => rig.try_launch("store", one(), (&mut out, index, 3 * (index + 1))),
        };
        let accepted = (0..100).take_while(|&index| launch(index).is_ok()).count() as u32;
        // The gate takes one of the 64 slots, one is spare, and one is kept for closing.
        let by_lines = if is_gfx12(&gpu()) { 48 } else { 56 };
        assert_eq!(accepted, if large { by_lines } else { 61 });
        assert_error!(launch(accepted), Error::Timeout { .. });
        // Closing the epoch must find its slot although the queue is full.
        assert_error!(out.wait(SHORT), Error::Timeout { .. });
        gate.open();
        let expected: Vec<u32> =
            (0..100).map(|index| if index < accepted { 3 * (index + 1) } else { 0 }).collect();
        assert_eq!(out.to_vec().unwrap(), expected);
    }
}

/// While `first` is held, `second` may share what it reads, but waits to write that or to touch
/// what it writes.
fn take_turns(mut first: Rig, mut second: Rig, pool: &Pool) {
    let [mut read, mut written, mut spare] =
        [7u32, 0, 0].map(|value| first.gpu.memory(pool).unwrap().upload(&[value]).unwrap());
    for conflict in 0..3 {
        let gate = first.hold();
        first.launch("copy", one(), (&mut written, &read));
        second.launch("copy", one(), (&mut spare, &read));
        assert_eq!(spare.to_vec().unwrap(), [7]);
        match conflict {
            0 => second.launch("store", one(), (&mut read, 0u32, 7u32)),
            1 => second.launch("store", one(), (&mut written, 0u32, 7u32)),
            _ => second.launch("copy", one(), (&mut spare, &written)),
        }
        assert_error!(second.queue.wait(SHORT), Error::Timeout { .. });
        gate.open();
        second.queue.wait(LONG).unwrap();
    }

    let mut expected = 7u32;
    for (turn, value) in noise_words(200).into_iter().enumerate() {
        let rig = if turn % 3 == 0 { &mut first } else { &mut second };
        eventually(|| rig.try_launch("mix", one(), (&mut written, value)));
        expected = expected.wrapping_mul(31).wrapping_add(value);
    }
    assert_eq!(written.to_vec().unwrap(), [expected]);
}

fn queues_take_turns_with_a_buffer() {
    take_turns(
        Rig::new(),
        Rig::on(gpu(), SHORT),
        &Pool::with_grain(&gpu(), Grain::Coarse).unwrap(),
    );
}

fn gpus_take_turns_with_a_buffer() {
    let [first, second] = peers();
    let pool = Pool::with_grain(&second, Grain::Coarse).unwrap();
    take_turns(Rig::on(first, LONG), Rig::on(second, SHORT), &pool);
}

fn a_reader_closes_epochs_while_another_thread_launches() {
    let mut rig = Rig::new();
    let (mut state, mut expected) = (rig.zeros::<u32>(1), 0u32);
    let (sender, receiver) = std::sync::mpsc::sync_channel::<(hsa::Buffer<u32>, u32)>(4);
    thread::scope(|scope| {
        scope.spawn(|| {
            for (buffer, value) in receiver {
                assert_eq!(buffer.to_vec().unwrap(), [value]);
            }
        });
        for value in noise_words(3000) {
            rig.launch("mix", one(), (&mut state, value));
            expected = expected.wrapping_mul(31).wrapping_add(value);
            if value % 8 == 0 {
                let mut snapshot = rig.host_zeros(1);
                rig.launch("copy", one(), (&mut snapshot, &state));
                sender.send((snapshot, expected)).unwrap();
            }
        }
        drop(sender);
    });
}

fn more_queues_than_lanes_share_a_buffer() {
    let mut shared = gpu().upload(&[0u32]).unwrap();
    let mut rigs: Vec<_> = (0..10).map(|_| Rig::new()).collect();
    let mut outs: Vec<_> = rigs.iter().map(|rig| rig.zeros::<u32>(1)).collect();
    for round in 1..=5 {
        shared.copy_from(&[round]).unwrap();
        thread::scope(|scope| {
            for (rig, out) in rigs.iter_mut().zip(&mut outs) {
                scope.spawn(|| {
                    (0..40).for_each(|_| rig.launch("copy", one(), (&mut *out, &shared)))
                });
            }
        });
        // This must wait for all ten queues, or some of them copy the 0.
        shared.copy_from(&[0]).unwrap();
        outs.iter().for_each(|out| assert_eq!(out.to_vec().unwrap(), [round]));
    }
}

fn a_trap_fails_every_waiter_and_frees_its_memory() {
    Child::faulting().run(|| {
        let mut rig = Rig::new();
        rig.gpu.memory_cache().set_enabled(false);
        let mut out = rig.host_zeros(1);
        let gate = rig.hold();
        rig.launch("trap", one(), ());
        rig.launch("store", one(), (&mut out, 0u32, 1u32));
        gate.open();
        assert_error!(
            out.to_vec(),
            Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap,
            rig.gpu.to_string()
        );
        assert_error!(rig.queue.wait(None::<Duration>), Error::Failed { .. });
        assert_error!(rig.try_launch("nothing", one(), ()), Error::Failed { .. });
        let address = out.as_ptr();
        drop((out, rig));

        assert!(!is_allocated(address));
        let mut fresh = Rig::new();
        fresh.launch("nothing", one(), ());
        fresh.queue.wait(LONG).unwrap();
    });
}
