//! Troubles that strike inside a call, in the call's own packets.

use std::{fs, thread};

use hsa::aql::KernelDispatch;
use hsa::{
    Address, Agent, Buffer, Condition, Error, FaultKind, Gpu, Placement, RawQueue, Result, Signal,
};

use crate::harness::skip;
use crate::kernels;
use crate::rig::{LONG, Rig, SHORT, one, runtime, two_gpus};
use crate::troubles::{CUE, UNMAPPED, two_gpus_with};
use crate::waits::dispatch;

tests! {
    a_fault_ends_a_load_and_other_gpus_still_load,
    a_reset_ends_the_loads_on_every_gpu,
    a_load_on_a_hung_gpu_times_out_each_time,
    a_fault_in_its_last_chunk_fails_an_upload,
    a_fault_in_its_last_chunk_fails_a_download,
    a_receivers_fault_fails_a_copy_between_gpus_and_spares_the_sender,
    a_healthy_gpu_fetches_what_a_lost_one_has_left_on_the_host,
    a_cooperative_kernel_faults,
    a_lost_gpu_gives_no_memory,
    a_second_fault_ends_a_copy_and_a_load,
}

#[track_caller]
fn assert_failed<T>(outcome: Result<T>, kind: FaultKind) {
    let error = outcome.err().expect("it should have failed");
    assert_eq!(error.fault().map(|fault| fault.kind()), Some(kind), "{error}");
}

fn assert_works(gpu: Gpu) {
    let mut rig = Rig::on(gpu, LONG);
    let mut state = rig.gpu.upload(&[2u32]).unwrap();
    rig.launch("mix", one(), (&mut state, 3u32));
    assert_eq!(rig.gpu.copy_of(&state).unwrap().to_vec().unwrap(), [65]);
}

fn lose(gpu: &Gpu) {
    let mut rig = Rig::on(gpu.clone(), LONG);
    rig.launch("store", one(), (Address(UNMAPPED), 0u32, 0u32));
    assert_failed(rig.queue.wait(LONG), FaultKind::Memory);
}

fn a_fault_ends_a_load_and_other_gpus_still_load() {
    two_gpus_with(&["--inject", "0=fault"]).run(|| {
        let [first, second] = two_gpus();
        assert_failed(kernels::load(&first), FaultKind::Memory);
        assert_works(second);
    });
}

fn a_reset_ends_the_loads_on_every_gpu() {
    two_gpus_with(&["--inject", "0=reset"]).run(|| {
        let agents = Vec::from_iter(runtime().agents().unwrap().into_iter().filter(Agent::is_gpu));
        assert_failed(kernels::load(&Gpu::new(&agents[0]).unwrap()), FaultKind::Reset);
        // Nothing has used this one before.
        assert_failed(kernels::load(&Gpu::new(&agents[1]).unwrap()), FaultKind::Reset);
    });
}

fn loader_threads() -> usize {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.filter(|name| name.trim() == "hsa-loader").count()
}

/// The first load is still inside ROCr when the process ends, and keeps it open.
fn a_load_on_a_hung_gpu_times_out_each_time() {
    two_gpus_with(&["--inject", "0=hang"]).run(|| {
        let [first, second] = two_gpus();
        let first = first.with_timeout(SHORT);
        // ROCr starts threads of its own at the first load, and they take the loader's name.
        drop(kernels::load(&second).unwrap());
        let before = loader_threads();
        for _ in 0..3 {
            let error = kernels::load(&first).unwrap_err();
            assert!(matches!(error, Error::Timeout { .. }), "{error}");
            assert!(error.to_string().contains(&format!("loading of code on {first}")), "{error}");
        }
        assert!(loader_threads() <= before + 1, "each try has left a thread behind");
        drop(first);
        assert_works(second);
        // SAFETY: nothing uses ROCr afterwards.
        assert!(!unsafe { runtime().close() }.unwrap());
    });
}

/// Three chunks, which a copy engine moves in turn.
fn upload_in_chunks() -> Result<Buffer<u32>> {
    let [gpu, _] = two_gpus();
    if gpu.uninit::<u32>(1).unwrap().is_host_visible() {
        skip("the CPU copies to and from this GPU's memory");
    }
    gpu.upload(&vec![5; 5 << 18])
}

fn a_fault_in_its_last_chunk_fails_an_upload() {
    two_gpus_with(&["--inject", "0=copy-fault:2"])
        .run(|| assert_failed(upload_in_chunks(), FaultKind::Memory));
}

fn a_fault_in_its_last_chunk_fails_a_download() {
    two_gpus_with(&["--inject", "0=copy-fault:5"])
        .run(|| assert_failed(upload_in_chunks().unwrap().to_vec(), FaultKind::Memory));
}

fn a_receivers_fault_fails_a_copy_between_gpus_and_spares_the_sender() {
    two_gpus_with(&["--inject", "1=copy-fault"]).run(|| {
        let [sender, receiver] = two_gpus();
        let from = sender.upload(&[5u32]).unwrap();
        assert_failed(receiver.copy_of(&from), FaultKind::Memory);
        assert_eq!(from.to_vec().unwrap(), [5]);
        assert_works(sender);
    });
}

fn a_healthy_gpu_fetches_what_a_lost_one_has_left_on_the_host() {
    two_gpus_with(&[]).run(|| {
        let [lost, healthy] = two_gpus();
        let shared =
            |gpu: &Gpu, peer: &Gpu| gpu.memory(Placement::host().granted_to(peer)).unwrap();
        let from = shared(&lost, &healthy).upload(&[5u32]).unwrap();
        let mut to = shared(&healthy, &lost).zeros::<u32>(1).unwrap();
        lose(&lost);
        to.copy_from(&from).unwrap();
        assert_eq!(to.to_vec().unwrap(), [5]);
    });
}

fn a_cooperative_kernel_faults() {
    two_gpus_with(&[]).run(|| {
        let [first, second] = two_gpus();
        if !first.cooperative_queues().unwrap() {
            skip("this GPU has no cooperative queue");
        }
        let mut rig = Rig::on(first, LONG);
        let (store, arguments) = (rig.kernel("store"), (Address(UNMAPPED), 0u32, 0u32));
        // SAFETY: nothing is mapped where the store goes.
        unsafe { rig.queue.launch_cooperative(&store, one(), arguments) }.unwrap();
        assert_failed(rig.queue.wait(LONG), FaultKind::Memory);
        assert_works(second);
    });
}

/// When memory runs out on an MI300 with new firmware, ROCr 7 takes back each queue's scratch. It
/// waits for the kernels that use that, with no deadline.
fn a_lost_gpu_gives_no_memory() {
    two_gpus_with(&["--inject", &format!("0=fault@{CUE}")]).run(|| {
        let rig = Rig::on(two_gpus()[0].clone(), LONG);
        let most = rig.gpu.allocator().pool().max_allocation().unwrap() / 4 * 3;
        let _held = rig.gpu.uninit::<u8>(most).unwrap();
        let (mut queue, done) = (RawQueue::new(&rig.gpu, 64).unwrap(), Signal::new(&runtime(), 1));
        let packet = KernelDispatch { private_segment_size: 256, ..dispatch(&rig, CUE, &[]) };
        // SAFETY: the kernel touches no memory.
        unsafe { queue.push(packet) }.unwrap();
        queue.ring_doorbell();
        let outcome = queue.wait_for_signal(&done.unwrap(), Condition::Less(1), LONG);
        assert_failed(outcome, FaultKind::Memory);
        assert_failed(rig.gpu.uninit::<u8>(most), FaultKind::Memory);
    });
}

/// ROCr does not report it. Neither a copy nor a load has a deadline of its own here.
fn a_second_fault_ends_a_copy_and_a_load() {
    two_gpus_with(&["--inject", "1=fault"]).run(|| {
        let gpus = runtime().gpus().unwrap();
        lose(&gpus[0]);
        let from = gpus[1].memory(Placement::host()).unwrap().zeros::<u32>(1).unwrap();
        let outcomes = thread::scope(|scope| {
            let load = scope.spawn(|| kernels::load(&gpus[1]).map(drop));
            [gpus[1].copy_of(&from).map(drop), load.join().unwrap()]
        });
        outcomes.into_iter().for_each(|outcome| assert_failed(outcome, FaultKind::Memory));
    });
}
