//! What the driver tells a client that asks it, and not ROCr, about faults and resets.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::mem;
use std::os::fd::AsRawFd;
use std::time::Duration;

use hsa::Gpu;

use crate::bench::{Bench, barrier, poll, queue, submit, wait};
use crate::client::{alone, needs_rocr_6};
use crate::driver::{clear_event, create_event, open_stream, wait_for_event};
use crate::injection::{broken, first_gpu};
use crate::memory::Address;
use crate::rig::{LONG, two_gpus};

tests! {
    an_event_stays_set_and_has_only_the_latest_fault,
    a_neighbours_fault_is_in_the_stream_and_nowhere_else,
    a_reset_sets_the_event_and_is_in_the_stream,
    a_queue_reset_sets_the_event_and_is_in_no_stream,
}

const RESET_EVENT: u32 = 3;
const MEMORY_EVENT: u32 = 8;
const FAULT_RECORDS: u64 = 1;
const RESET_RECORDS: u64 = 0b1100;

fn id(gpu: &Gpu) -> u32 {
    gpu.driver_id().unwrap()
}

fn unread(mut stream: &File) -> String {
    let mut text = Vec::new();
    assert_eq!(stream.read_to_end(&mut text).unwrap_err().kind(), ErrorKind::WouldBlock);
    String::from_utf8(text).unwrap()
}

fn next_lines(stream: &File, count: usize) -> String {
    let mut text = String::new();
    poll(|| {
        text += &unread(stream);
        (text.lines().count() >= count).then_some(())
    });
    text
}

fn an_event_stays_set_and_has_only_the_latest_fault() {
    needs_rocr_6();
    alone(|| {
        let gpus = two_gpus();
        let (event, other_kind) = (create_event(MEMORY_EVENT), create_event(RESET_EVENT));
        let unasked = open_stream(id(&gpus[0]), RESET_RECORDS).unwrap();
        let streams = gpus.each_ref().map(|gpu| open_stream(id(gpu), FAULT_RECORDS).unwrap());
        for ((gpu, stream), page) in gpus.iter().zip(&streams).zip([0x2_0000, 0x3_0000]) {
            let mut bench = Bench::on(gpu.clone());
            assert_eq!(unread(stream), "");
            let store = bench.store_packet(Address(page + 4), 1);
            mem::forget((submit(&mut bench.queue, &[store]), bench));
            assert_eq!(next_lines(stream, 1), "1 400001:client\n");
        }
        for _ in 0..2 {
            let latest = [1, 0, 0x3_0000, id(&gpus[1]).into()];
            assert_eq!(wait_for_event(event, Duration::ZERO), Some(latest));
            assert_eq!(clear_event(event).unwrap_err().raw_os_error(), Some(libc::EINVAL));
        }
        assert_eq!(wait_for_event(create_event(MEMORY_EVENT), Duration::ZERO), None);
        assert_eq!(wait_for_event(other_kind, Duration::ZERO), None);
        assert_eq!(unread(&unasked), "");
    });
}

fn a_neighbours_fault_is_in_the_stream_and_nowhere_else() {
    needs_rocr_6();
    broken("neighbour-fault").run(|| {
        let (gpu, event) = (first_gpu(), create_event(MEMORY_EVENT));
        let stream = open_stream(id(&gpu), FAULT_RECORDS).unwrap();
        // SAFETY: the call only reads the descriptor's flags.
        assert_eq!(unsafe { libc::fcntl(stream.as_raw_fd(), libc::F_GETFD) }, 0);
        assert_eq!(open_stream(0, FAULT_RECORDS).unwrap_err().raw_os_error(), Some(libc::EINVAL));
        wait(&submit(&mut queue(&gpu), &[barrier()]));
        assert_eq!(next_lines(&stream, 1), "1 400002:neighbour\n");
        assert_eq!(wait_for_event(event, Duration::ZERO), None);
    });
}

/// Has the injected defect strike, and returns the first GPU's stream once the event is set.
fn stream_after_the_reset() -> File {
    let (gpu, event) = (first_gpu(), create_event(RESET_EVENT));
    let stream = open_stream(id(&gpu), FAULT_RECORDS | RESET_RECORDS).unwrap();
    let mut queue = queue(&gpu);
    mem::forget((submit(&mut queue, &[barrier()]), queue));
    assert_eq!(wait_for_event(event, LONG).unwrap()[1] >> 32, id(&gpu).into());
    stream
}

fn a_reset_sets_the_event_and_is_in_the_stream() {
    needs_rocr_6();
    broken("reset").run(|| assert_eq!(next_lines(&stream_after_the_reset(), 2), "3 1\n4 1\n"));
}

fn a_queue_reset_sets_the_event_and_is_in_no_stream() {
    needs_rocr_6();
    broken("queue-reset").run(|| assert_eq!(unread(&stream_after_the_reset()), ""));
}
