//! Several processes on one machine.

use std::process::Command;
use std::{array, env, fs, panic, ptr};

use hsa::Signal;
use hsa::sys::*;

use crate::bench::{Bench, publish, wait};
use crate::child::Child;
use crate::client::alone;
use crate::harness::{launcher, machine, skip};
use crate::memory::{Address, PAGE, device_page};
use crate::rig::runtime;

tests! {
    ipc_works_through_the_driver,
    ipc_works_through_dma_bufs,
    both_sides_of_a_fork_can_start,
    a_forked_child_can_start_again_after_a_shutdown,
}

const IPC_MODE: &str = "HSA_ENABLE_IPC_MODE_LEGACY";
/// Set in the importer to the handles of the memory and the signal.
const HANDLES: [&str; 2] = ["HSA_TEST_IPC_MEMORY", "HSA_TEST_IPC_SIGNAL"];

fn ipc_works_through_the_driver() {
    Child::simulated(&[]).env(IPC_MODE, "1").run(share);
}

fn ipc_works_through_dma_bufs() {
    machine();
    let rocr = fs::read(runtime().library_path()).unwrap();
    if !String::from_utf8_lossy(&rocr).contains(IPC_MODE) {
        skip("this ROCr has only the driver's IPC");
    }
    Child::simulated(&[]).env(IPC_MODE, "0").run(share);
}

/// The exporter starts this same test again as the importer.
fn share() {
    match HANDLES.map(env::var) {
        [Ok(memory), Ok(signal)] => import(decode(&memory), decode(&signal)),
        _ => export(),
    }
}

fn export() {
    let mut bench = Bench::new();
    let (api, page) = (bench.gpu.api(), device_page(&bench.gpu));
    bench.store(page, 7);
    let (mut raw, mut memory, mut signal) = Default::default();
    // SAFETY: the calls write only to those variables, and the signal is never destroyed.
    let done = unsafe {
        let shareable = HSA_AMD_SIGNAL_IPC.0.into();
        must!(api.hsa_amd_signal_create(1, 0, ptr::null(), shareable, &mut raw));
        must!(api.hsa_amd_ipc_memory_create(page.pointer(), PAGE, &mut memory));
        must!(api.hsa_amd_ipc_signal_create(raw, &mut signal));
        Signal::borrow_raw(&runtime(), raw)
    };
    let words = launcher::invocation();
    let handles = HANDLES.into_iter().zip([memory, signal].map(encode));
    assert!(Command::new(&words[0]).args(&words[1..]).envs(handles).status().unwrap().success());
    wait(&done);
    assert_eq!(bench.load(page), 8);
}

fn import(memory: hsa_amd_ipc_memory_t, signal: hsa_amd_ipc_signal_t) {
    let mut bench = Bench::new();
    let (api, mut base, mut raw) = (bench.gpu.api(), ptr::null_mut(), Default::default());
    // SAFETY: the exporter keeps both alive until this process ends.
    let done = unsafe {
        must!(api.hsa_amd_ipc_memory_attach(&memory, PAGE, 1, &bench.gpu.raw(), &mut base));
        must!(api.hsa_amd_ipc_signal_attach(&signal, &mut raw));
        Signal::borrow_raw(&runtime(), raw)
    };
    assert_eq!(bench.load(Address::of(base)), 7);
    let reply = bench.store_packet(Address::of(base), 8).completion(raw.handle);
    publish(&mut bench.queue, &[reply]);
    wait(&done);
    // SAFETY: nothing uses the memory any more.
    must!(unsafe { api.hsa_amd_ipc_memory_detach(base) });
}

fn encode(handle: hsa_amd_ipc_memory_t) -> String {
    handle.handle.map(|word| format!("{word:08x}")).concat()
}

fn decode(text: &str) -> hsa_amd_ipc_memory_t {
    let word = |index| u32::from_str_radix(&text[8 * index..][..8], 16).unwrap();
    hsa_amd_ipc_memory_t { handle: array::from_fn(word) }
}

fn use_the_gpu() {
    let mut bench = Bench::new();
    bench.assert_reaches(device_page(&bench.gpu));
}

/// Forks, and has both sides start ROCr and use the GPU at once.
fn fork_and_use_the_gpu() {
    // SAFETY: ROCr is not running, and the test has started no thread. The child ends here.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(120);
            libc::_exit(panic::catch_unwind(use_the_gpu).is_err().into());
        }
        use_the_gpu();
        let mut status = -1;
        assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    }
}

fn both_sides_of_a_fork_can_start() {
    alone(fork_and_use_the_gpu);
}

/// The child inherits the driver's state for another process, and none of its threads.
fn a_forked_child_can_start_again_after_a_shutdown() {
    alone(|| {
        use_the_gpu();
        // SAFETY: no handle is left.
        assert!(unsafe { runtime().close() }.unwrap());
        fork_and_use_the_gpu();
    });
}
