//! Ordering, batches, recordings, shared queues and streams.

mod assignment;
mod bare;
mod batches;
mod blits;
mod capture;
mod dataflow;
mod failures;
pub mod forms;
mod kernargs;
mod model;
mod options;
mod pm4;
mod pool;
mod profiler;
mod recordings;
mod recovery;
mod streams;
mod threads;
mod torn_fetch;
mod tracking;
mod trap_model;
mod waits;

use std::fmt::Debug;

use hsa::sys::hsa_barrier_and_packet_t;
use hsa::{Arguments, Buffer, Error, FaultKind, Kernel, Queue, Submit};

use crate::harness::Test;
use crate::rig::{Gate, Rig, eventually, one, runtime};

pub const MODULES: [&[Test]; 22] = [
    dataflow::TESTS,
    forms::TESTS,
    pm4::TESTS,
    bare::TESTS,
    capture::TESTS,
    threads::TESTS,
    assignment::TESTS,
    batches::TESTS,
    blits::TESTS,
    failures::TESTS,
    kernargs::TESTS,
    model::TESTS,
    options::TESTS,
    pool::TESTS,
    profiler::TESTS,
    recordings::TESTS,
    recovery::TESTS,
    streams::TESTS,
    torn_fetch::TESTS,
    tracking::TESTS,
    trap_model::TESTS,
    waits::TESTS,
];

const _: fn() = || {
    fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<(Queue, hsa::SharedQueue, hsa::Streams, hsa::Recording, hsa::Error)>();
};

/// Launches one work-item of a test kernel, for which each test sizes its buffers.
#[track_caller]
fn run(target: &mut impl Submit, kernel: &Kernel, arguments: impl Arguments) {
    // SAFETY: see above.
    unsafe { target.launch(kernel, one(), arguments) }.unwrap();
}

/// What the kernel `mix` makes of `state` with these values.
pub fn mixed(state: u32, values: impl IntoIterator<Item = u32>) -> u32 {
    values.into_iter().fold(state, |state, value| state.wrapping_mul(31).wrapping_add(value))
}

/// Has `rig` trap once the gate opens, before it writes `out`.
fn doom(rig: &mut Rig, out: &mut Buffer<u32>) -> Gate {
    let gate = rig.hold();
    rig.launch("trap", one(), ());
    rig.launch("store", one(), (out, 0u32, 1u32));
    gate
}

/// Waits for the fault of `queue`, sooner than its own wait would see it.
fn await_fault(queue: &Queue) {
    eventually(|| queue.fault().ok_or("no fault"));
}

#[track_caller]
pub fn assert_trapped<T: Debug>(outcome: hsa::Result<T>) {
    assert_error!(outcome, Error::Failed { fault, .. } if fault.kind() == FaultKind::Trap);
}

fn value(buffer: &Buffer<u32>) -> u32 {
    buffer.to_vec().unwrap()[0]
}

fn packets_so_far(queue: &Queue) -> usize {
    // SAFETY: the queue lives.
    unsafe { runtime().api().hsa_queue_load_write_index_relaxed(queue.raw()) as usize }
}

/// A packet that waits behind a gate, on a rig's queue.
fn packet(queue: &Queue, id: usize) -> hsa_barrier_and_packet_t {
    // SAFETY: the ring has 64 packets, and the GPU leaves alone those behind a gate.
    unsafe { (*queue.raw()).base_address.cast::<hsa_barrier_and_packet_t>().add(id % 64).read() }
}

/// The packets that `submit` adds to the rig's queue, which a gate holds meanwhile. No result can
/// show a needless fence, so tests read these.
pub fn packets_of(rig: &mut Rig, submit: impl FnOnce(&mut Rig)) -> Vec<String> {
    let gate = rig.hold();
    rig.queue.completion();
    let first = packets_so_far(&rig.queue);
    submit(rig);
    let describe = |id: usize| {
        let packet = packet(&rig.queue, id);
        let scope = |at: u16| ["none", "agent", "system"][usize::from(packet.header >> at & 3)];
        let waits = packet.dep_signal.iter().filter(|signal| signal.handle != 0).count();
        let kind = match packet.header & 0x1ff {
            0x102 => "launch".into(),
            0x002 => "overlap".into(),
            0x103 => format!("barrier({waits})"),
            other => format!("{other:#x}"),
        };
        let signal = if packet.completion_signal.handle == 0 { "" } else { " signal" };
        format!("{kind} {} {}{signal}", scope(9), scope(11))
    };
    let packets = (first..packets_so_far(&rig.queue)).map(describe).collect();
    gate.open();
    packets
}
