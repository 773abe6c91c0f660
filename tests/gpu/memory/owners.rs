//! Which thread drops the values that users have given to the library.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::{pin, process, thread};

use hsa::{Buffer, HostCalls};

use super::MIB;
use crate::child::Child;
use crate::rig::{LONG, OnRelease, Rig, SHORT, gpu, one, runtime};

tests! {
    an_idle_buffer_drops_its_owner_in_that_call,
    a_busy_buffers_owner_is_dropped_with_no_later_call,
    an_owner_that_blocks_stops_no_other_call,
    a_sink_is_not_dropped_by_an_unrelated_call,
    a_waker_is_not_dropped_on_the_reactor,
    exit_lets_a_drop_that_is_due_finish,
}

/// Reports the name of the thread that drops it.
struct Witness(Sender<Option<String>>);

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.send(thread::current().name().map(str::to_owned));
    }
}

impl Wake for Witness {
    fn wake(self: Arc<Self>) {}
}

fn witness() -> (Witness, Receiver<Option<String>>) {
    let (sender, receiver) = mpsc::channel();
    (Witness(sender), receiver)
}

#[track_caller]
fn assert_dropped_on_our_thread(report: &Receiver<Option<String>>) {
    assert_eq!(report.recv_timeout(LONG), Ok(Some("hsa-drops".into())));
}

fn pinned(rig: &Rig, on_release: impl FnOnce() + Send + 'static) -> Buffer<u32> {
    rig.gpu.allocator().pin(OnRelease(vec![0; 2], Some(Box::new(on_release)))).unwrap()
}

fn an_idle_buffer_drops_its_owner_in_that_call() {
    let mut rig = Rig::new();
    for is_split in [false, true] {
        let (witness, report) = witness();
        let mut buffer = pinned(&rig, || drop(witness));
        rig.launch("store", one(), (&mut buffer, 0u32, 1u32));
        rig.queue.wait(LONG).unwrap();
        if is_split {
            drop(buffer.split_at(1).unwrap())
        } else {
            drop(buffer)
        }
        assert_eq!(report.try_recv(), Ok(thread::current().name().map(str::to_owned)));
    }
}

fn a_busy_buffers_owner_is_dropped_with_no_later_call() {
    Child::new().run(|| {
        let (mut rig, (witness, report)) = (Rig::new(), witness());
        let mut buffer = pinned(&rig, || drop(witness));
        let gate = rig.gated_store(&mut buffer, 1);
        drop(buffer);
        assert!(report.recv_timeout(SHORT).is_err());
        gate.open();
        assert_dropped_on_our_thread(&report);
    });
}

fn an_owner_that_blocks_stops_no_other_call() {
    static USERS_LOCK: Mutex<()> = Mutex::new(());
    Child::new().run(|| {
        let (mut rig, (witness, report)) = (Rig::new(), witness());
        let (has_begun, begun) = mpsc::channel();
        let mut buffer = pinned(&rig, move || {
            has_begun.send(()).unwrap();
            assert_ne!(thread::current().name(), Some("main"), "this would deadlock");
            drop((USERS_LOCK.lock(), witness));
        });
        let (locked, gate) = (USERS_LOCK.lock(), rig.gated_store(&mut buffer, 1));
        drop((buffer, gate));
        rig.queue.completion().wait(LONG).unwrap();
        drop(rig.gpu.uninit::<u8>(8 * MIB).unwrap());
        begun.recv_timeout(LONG).unwrap();

        rig.gpu.memory_cache().trim();
        assert_eq!(rig.zeros::<u32>(1).to_vec().unwrap(), [0]);
        rig.queue.call(|_| ()).unwrap().wait(LONG).unwrap();
        drop(locked);
        assert_dropped_on_our_thread(&report);
    });
}

/// The last handle of the host calls is in a module that is dropped while its kernel runs.
fn a_sink_is_not_dropped_by_an_unrelated_call() {
    Child::new().run(|| {
        let (agent, (witness, report)) = (gpu().agent().clone(), witness());
        let mut rig = crate::hostcall::rig(crate::hostcall::HOSTCALL);
        HostCalls::of(&agent).unwrap().set_sink(move |_, _| {
            let _kept = &witness;
            Ok(())
        });
        rig.launch("say", one(), (hsa::Address::NULL, 1u32));
        let work = rig.queue.completion();
        drop(rig);
        work.wait(LONG).unwrap();
        drop(hsa::Allocator::new(&agent).unwrap().uninit::<u8>(1).unwrap());
        assert_dropped_on_our_thread(&report);
    });
}

/// The last waker of a task drops the task, with all that it holds.
fn a_waker_is_not_dropped_on_the_reactor() {
    Child::new().run(|| {
        let (mut rig, (witness, report)) = (Rig::new(), witness());
        let (gate, waker) = (rig.hold(), Waker::from(Arc::new(witness)));
        let mut future = pin::pin!(rig.queue.completion().into_future());
        assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
        drop((waker, gate));
        assert_dropped_on_our_thread(&report);
    });
}

/// A sink may flush its output when it is dropped.
fn exit_lets_a_drop_that_is_due_finish() {
    let output = Child::new().output(|| {
        let flush = OnRelease(Vec::new(), Some(Box::new(|| println!("flushed"))));
        runtime().best_gpu().unwrap().host_calls().set_sink(move |_, _| {
            let _kept = &flush;
            Ok(())
        });
        process::exit(0);
    });
    assert!(output.status.success() && output.stdout == b"flushed\n", "{output:?}");
}
