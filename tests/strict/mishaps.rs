//! The defects that strike once: which packet they take, and what is left afterwards.

use std::{mem, ptr};

use hsa::sys::*;
use hsa::{Condition, Gpu, Grain, Status};

use crate::bench::{Bench, assert_pending, barrier, poll, queue, submit, wait};
use crate::child::Child;
use crate::client::needs_rocr_6;
use crate::events::{Event, event_after, events_so_far};
use crate::injection::{assert_the_next_gpu_works, broken, first_gpu};
use crate::memory::{Address, device_page, download, host_page, start_download};
use crate::rig::{SHORT, cpu, gpus, has_small_bar, two_gpus};

tests! {
    a_hung_gpu_completes_nothing,
    a_fault_waits_for_its_kernel_and_spares_so_many_packets,
    a_copy_engine_faults_where_it_writes_and_stops_kernels_too,
    after_a_fault_every_request_succeeds_and_nothing_runs,
    a_second_fault_stops_its_gpu_in_silence,
    a_reset_stops_every_gpu_and_loses_memory,
    a_queue_reset_looks_the_same_and_stops_one_queue,
    queue_errors_strike_one_dispatch_of_the_clients,
}

fn a_hung_gpu_completes_nothing() {
    broken("hang").run(|| {
        let mut queue = queue(&first_gpu());
        let never = submit(&mut queue, &[barrier()]);
        assert_the_next_gpu_works();
        assert_pending(&never);
        assert!(queue.fault().is_none());
        mem::forget(queue);
    });
}

/// The event that the next packet raises. That packet never completes.
fn event_at_next_packet(mut bench: Bench) -> Event {
    let (event, never) = event_after(|| submit(&mut bench.queue, &[barrier()]));
    assert_pending(&never);
    mem::forget((bench, never));
    event
}

/// A bench on the first GPU that has just run the kernel `nothing`.
fn cued_bench() -> Bench {
    let mut bench = Bench::on(first_gpu());
    bench.run(&[bench.dispatch("nothing", &[], &[]).into()]);
    bench
}

fn fault_at(address: Address) -> Event {
    let reasons = HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT.0;
    Event::Fault { agent: first_gpu().raw().handle, address, reasons }
}

fn a_fault_waits_for_its_kernel_and_spares_so_many_packets() {
    broken("fault:3@nothing").run(|| {
        let mut bench = cued_bench();
        let word = device_page(&bench.gpu);
        bench.store(word, 7);
        assert_eq!(download(&bench.gpu, word), 7);
        assert_eq!(event_at_next_packet(bench), fault_at(Address(0)));
        assert_the_next_gpu_works();
    });
}

fn a_copy_engine_faults_where_it_writes_and_stops_kernels_too() {
    broken("copy-fault@nothing").run(|| {
        let mut bench = cued_bench();
        let (to, from) = (host_page(&bench.gpu, Grain::Fine), device_page(&bench.gpu));
        bench.store(from, 7);
        let (event, copy) = event_after(|| start_download(&bench.gpu, to, from));
        assert_eq!(event, fault_at(to));
        let kernel = submit(&mut bench.queue, &[barrier()]);
        [&copy, &kernel].into_iter().for_each(assert_pending);
        mem::forget((bench, copy, kernel));
    });
}

/// By hand, since the library makes no queue on a GPU that it knows to be lost.
fn assert_a_new_queue_takes_no_packet(gpu: &Gpu) {
    let (api, mut queue, any) = (gpu.api(), ptr::null_mut(), u32::MAX);
    let (kind, no_data) = (HSA_QUEUE_TYPE_MULTI.0, ptr::null_mut());
    // SAFETY: the queue is ours, its first slot is free, and the packet refers to nothing.
    unsafe {
        must!(api.hsa_queue_create(gpu.raw(), 64, kind, None, no_data, any, any, &mut queue));
        (*queue).base_address.cast::<[u32; 16]>().write(barrier().words());
        api.hsa_queue_store_write_index_screlease(queue, 1);
        api.hsa_signal_store_screlease((*queue).doorbell_signal, 0);
        std::thread::sleep(SHORT);
        assert_eq!(api.hsa_queue_load_read_index_scacquire(queue), 0);
        must!(api.hsa_queue_destroy(queue));
    }
}

fn after_a_fault_every_request_succeeds_and_nothing_runs() {
    broken("fault:1@nothing").run(|| {
        let (gpu, bench) = (first_gpu(), cued_bench());
        let (to, old) = (host_page(&gpu, Grain::Fine), device_page(&gpu));
        event_at_next_packet(bench);
        assert_a_new_queue_takes_no_packet(&gpu);
        let never = start_download(&gpu, to, device_page(&gpu));
        assert_pending(&never);
        [old, to].into_iter().for_each(Address::free);
        mem::forget(never);
    });
}

/// The driver raises the event again, but ROCr no longer listens.
fn a_second_fault_stops_its_gpu_in_silence() {
    Child::simulated(&["--inject=0=fault:1@nothing"]).run(|| {
        let mut second = Bench::on(two_gpus()[1].clone());
        event_at_next_packet(cued_bench());
        let store = second.store_packet(Address(0x2_0000), 1);
        let never = submit(&mut second.queue, &[store, barrier()]);
        assert_pending(&never);
        assert_eq!(events_so_far(), 1);
        mem::forget((second, never));
    });
}

fn a_reset_stops_every_gpu_and_loses_memory() {
    needs_rocr_6();
    broken("reset:2@nothing").run(|| {
        let (gpu, mut bench) = (first_gpu(), cued_bench());
        let mut last = queue(gpus().last().unwrap());
        let word = device_page(&gpu);
        bench.store(word, 7);
        assert_eq!(event_at_next_packet(bench), Event::Reset { agent: gpu.raw().handle });
        let never = submit(&mut last, &[barrier()]);
        assert!(never.wait(Condition::Less(1), SHORT).is_err());
        if !has_small_bar(&gpu) {
            // An APU's memory is the host's. Other memory is wiped after the event.
            let word = word.granted_to(&cpu());
            poll(|| ((word.read() == 7) == gpu.is_integrated()).then_some(()));
        }
        mem::forget((last, never));
    });
}

fn a_queue_reset_looks_the_same_and_stops_one_queue() {
    needs_rocr_6();
    broken("queue-reset:1@nothing").run(|| {
        let (gpu, bench) = (first_gpu(), cued_bench());
        let mut other = queue(&gpu);
        assert_eq!(event_at_next_packet(bench), Event::Reset { agent: gpu.raw().handle });
        wait(&submit(&mut other, &[barrier()]));
    });
}

/// The load of the module, which runs kernels of ROCr's, is spared.
fn queue_errors_strike_one_dispatch_of_the_clients() {
    let options = ["--inject=0=trap", "--inject=0=illegal:1", "--inject=0=bad-packet:2"];
    Child::simulated(&options).run(|| {
        let mut bench = Bench::on(first_gpu());
        let packet = bench.dispatch("nothing", &[], &[]).into();
        for status in
            [Status::EXCEPTION, Status::ILLEGAL_INSTRUCTION, Status::INVALID_PACKET_FORMAT]
        {
            let mut victim = queue(&bench.gpu);
            let never = submit(&mut victim, &[barrier(), packet]);
            assert_eq!(poll(|| victim.fault()?.status()), status);
            drop((victim, never));
        }
        bench.run(&[packet]);
    });
}
