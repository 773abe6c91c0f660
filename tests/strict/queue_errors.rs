//! A malformed packet, or a kernel's exception, raises the queue error that hardware raises.

use hsa::Status;
use hsa::aql::{KernelDispatch, Packet};

use crate::bench::{Bench, assert_pending, barrier, poll, queue, submit, wait};
use crate::child::Child;
use crate::client::alone;
use crate::memory::Address;
use crate::rig::gpu;

tests! {
    an_unknown_type_is_refused,
    a_zeroed_header_is_refused,
    a_reserved_fence_scope_is_refused,
    a_reserved_fence_scope_is_refused_where_no_kernel_runs,
    a_grid_needs_a_dimension,
    a_workgroup_holds_1_to_1024,
    group_memory_has_a_limit,
    a_null_kernel_is_refused,
    a_trap_is_an_exception,
    an_illegal_instruction_is_reported,
    an_address_beyond_every_aperture_is_reported,
}

/// On a new queue `corrected` completes, and then `wrong` stops it with `status`. The bench's own
/// queue goes on.
#[track_caller]
pub fn assert_stops_queue(
    bench: &mut Bench,
    corrected: impl Into<Packet>,
    wrong: impl Into<Packet>,
    status: Status,
) {
    let mut victim = queue(&bench.gpu);
    wait(&submit(&mut victim, &[corrected.into()]));
    assert!(victim.fault().is_none());

    let never = [wrong.into(), barrier()].map(|packet| submit(&mut victim, &[packet]));
    assert_eq!(poll(|| victim.fault()?.status()), status);
    bench.run(&[barrier()]);
    never.iter().for_each(assert_pending);
    // It must be gone before the signals that its packets name.
    drop(victim);
}

/// Each change spoils the first word of a good dispatch: its header and setup.
fn assert_headers_refused(changes: &[fn(u32) -> u32]) {
    alone(|| {
        let mut bench = Bench::new();
        let good = Packet::from(bench.dispatch("nothing", &[], &[]));
        for change in changes {
            let mut words = good.words();
            words[0] = change(words[0]);
            let wrong = Packet::from_words(words);
            assert_stops_queue(&mut bench, good, wrong, Status::INVALID_PACKET_FORMAT);
        }
    });
}

/// `set` gives a field each pair of a good and a wrong value.
fn assert_values_refused<T: Copy>(
    set: fn(KernelDispatch, T) -> KernelDispatch,
    pairs: &[(T, T)],
    status: Status,
) {
    alone(|| {
        let mut bench = Bench::new();
        let dispatch = bench.dispatch("nothing", &[], &[]);
        for &(good, wrong) in pairs {
            assert_stops_queue(&mut bench, set(dispatch, good), set(dispatch, wrong), status);
        }
    });
}

fn an_unknown_type_is_refused() {
    assert_headers_refused(&[|word| word & !0xff | 6, |word| word | 0xff]);
}

fn a_zeroed_header_is_refused() {
    assert_headers_refused(&[|_| 0]);
}

fn a_reserved_fence_scope_is_refused() {
    assert_headers_refused(&[|word| word | 3 << 9, |word| word | 3 << 11]);
}

/// There a dispatch without a signal takes a shorter way.
fn a_reserved_fence_scope_is_refused_where_no_kernel_runs() {
    Child::simulated(&["--no-execute"]).run(|| {
        let bench = Bench::new();
        for shift in [9, 11] {
            let mut words = Packet::from(bench.dispatch("nothing", &[], &[])).words();
            words[0] |= 3 << shift;
            let mut victim = queue(&bench.gpu);
            // SAFETY: the kernel touches no memory.
            unsafe { victim.push(Packet::from_words(words)) }.unwrap();
            victim.ring_doorbell();
            assert_eq!(poll(|| victim.fault()?.status()), Status::INVALID_PACKET_FORMAT);
        }
    });
}

fn a_grid_needs_a_dimension() {
    assert_values_refused(
        |dispatch, dimensions| KernelDispatch { dimensions, ..dispatch },
        &[(3, 0)],
        Status::INCOMPATIBLE_ARGUMENTS,
    );
}

fn a_workgroup_holds_1_to_1024() {
    assert_values_refused(
        |dispatch, workgroup| KernelDispatch {
            dimensions: 3,
            workgroup,
            grid: [1025, 32, 2],
            ..dispatch
        },
        &[([64, 1, 1], [0, 1, 1]), ([1024, 1, 1], [1025, 1, 1]), ([32, 32, 1], [32, 32, 2])],
        Status::INVALID_ARGUMENT,
    );
}

fn group_memory_has_a_limit() {
    let most = if gpu().name().unwrap() == "gfx950" { 160 << 10 } else { 64 << 10 };
    assert_values_refused(
        |dispatch, group_segment_size| KernelDispatch { group_segment_size, ..dispatch },
        &[(most, most + 1)],
        Status::INVALID_ALLOCATION,
    );
}

fn a_null_kernel_is_refused() {
    alone(|| {
        let mut bench = Bench::new();
        let good = bench.dispatch("nothing", &[], &[]);
        let null = KernelDispatch { kernel_object: 0, ..good };
        assert_stops_queue(&mut bench, good, null, Status::INVALID_CODE_OBJECT);
    });
}

fn a_trap_is_an_exception() {
    alone(|| {
        let mut bench = Bench::new();
        let [good, trap] = ["nothing", "trap"].map(|name| bench.dispatch(name, &[], &[]));
        assert_stops_queue(&mut bench, good, trap, Status::EXCEPTION);
    });
}

fn an_illegal_instruction_is_reported() {
    alone(|| {
        let mut bench = Bench::with_strict_kernels();
        let [good, illegal] = ["legal", "illegal"].map(|name| bench.dispatch(name, &[], &[]));
        assert_stops_queue(&mut bench, good, illegal, Status::ILLEGAL_INSTRUCTION);
    });
}

fn an_address_beyond_every_aperture_is_reported() {
    alone(|| {
        let mut bench = Bench::new();
        let word = bench.fine();
        let [good, wild] = [word, Address(word.0 | 1 << 62)].map(|to| bench.store_packet(to, 1));
        assert_stops_queue(&mut bench, good, wild, Status::MEMORY_APERTURE_VIOLATION);
    });
}
