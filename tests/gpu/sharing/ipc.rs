//! Buffers that pass between processes. Each test starts itself again as the other process.

use std::env;
use std::process::Command;

use hsa::error::{BufferError, SharingError};
use hsa::sharing::{Feature, IpcHandle};
use hsa::{Buffer, Error, Placement, Pod, PointerKind};

use super::{WORDS, assert_raw_calls_work, needs, pointer_info};
use crate::child::Child;
use crate::harness::{launcher, skip};
use crate::rig::{Rig, gpu, noise_words, runtime};

tests! {
    buffers_are_shared_through_the_driver,
    buffers_are_shared_through_a_socket,
    an_exporter_may_end_in_the_drivers_mode,
    an_exporter_may_end_in_the_socket_mode,
    both_processes_need_one_mode,
    only_a_gpus_own_memory_is_exported,
    the_exporter_cannot_import,
    garbage_is_not_a_handle,
}

pub const LEGACY: &str = "HSA_ENABLE_IPC_MODE_LEGACY";
/// Set in the second process, to the handles that it is given.
const HANDLES: &str = "HSA_TEST_IPC_HANDLES";
/// An odd length, so that a buffer does not end with its page.
const LEN: usize = WORDS + 3;

fn through_the_driver() -> Child {
    Child::new().env(LEGACY, "1")
}

/// ROCr 6.1 reads the variable and ignores it.
fn has_socket_mode() -> bool {
    runtime().extension_version_minor().is_ok_and(|minor| minor >= 6)
}

fn through_a_socket() -> Child {
    if !has_socket_mode() {
        skip("this ROCr has one kind of IPC");
    }
    Child::new().env(LEGACY, "0")
}

fn encode(handles: &[IpcHandle]) -> String {
    handles.iter().flat_map(IpcHandle::to_bytes).map(|byte| format!("{byte:02x}")).collect()
}

fn decode(text: &str) -> Vec<IpcHandle> {
    let byte = |at| u8::from_str_radix(&text[at..at + 2], 16).unwrap();
    let bytes = Vec::from_iter((0..text.len()).step_by(2).map(byte));
    bytes.chunks(IpcHandle::BYTES).map(|bytes| IpcHandle::from_bytes(bytes).unwrap()).collect()
}

/// The handles, in the second process.
fn given() -> Option<Vec<IpcHandle>> {
    env::var(HANDLES).ok().map(|text| decode(&text))
}

/// Runs the second process to its end, and returns the handles that it prints.
fn run_other(handles: &[IpcHandle], settings: &[(&str, &str)]) -> Vec<IpcHandle> {
    let words = launcher::invocation();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env(HANDLES, encode(handles)).envs(settings.iter().copied());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    decode(String::from_utf8(output.stdout).unwrap().trim())
}

fn export<T: Pod>(buffer: &mut Buffer<T>) -> hsa::Result<IpcHandle> {
    // SAFETY: in these tests one process waits while the other runs.
    unsafe { buffer.export_ipc() }
}

fn import<T: Pod>(handle: &IpcHandle) -> hsa::Result<Buffer<T>> {
    // SAFETY: as above.
    unsafe { gpu().allocator().import_ipc(handle) }
}

fn buffers_are_shared_through_the_driver() {
    through_the_driver().run(share);
}

fn buffers_are_shared_through_a_socket() {
    through_a_socket().run(share);
}

fn share() {
    let gpu = needs(Feature::Ipc);
    let mut rig = Rig::new();
    if let Some(handles) = given() {
        return use_imports(rig, handles.try_into().unwrap());
    }
    let mut dropped = gpu.filled(1 << 20, 1u32).unwrap();
    let stale = export(&mut dropped).unwrap();
    drop(dropped);
    // It is as large, so it would inherit the block, and it is likely to have the address.
    let mut successor = gpu.filled(1 << 20, 2u32).unwrap();
    export(&mut successor).unwrap();

    let mut small = gpu.upload(&noise_words(LEN)).unwrap();
    let first = export(&mut small).unwrap();
    // The second export must wait for this kernel.
    rig.store(&mut small, 0, 7);
    let handle = export(&mut small).unwrap();
    assert_eq!((first.size(), first.offset()), (handle.size(), handle.offset()));
    assert_eq!(rig.seen(&small)[..2], [7, noise_words(2)[1]]);
    small.hand_over().unwrap();

    let mut empty = gpu.zeros::<u32>(0).unwrap();
    gpu.memory_cache().set_enabled(false);
    let mut at_the_end = gpu.upload(&noise_words(LEN)).unwrap();
    let [none, late] = [&mut empty, &mut at_the_end].map(|buffer| export(buffer).unwrap());
    assert!(late.offset() > 0 && late.size() == 4 * LEN);

    run_other(&[stale, handle, none, late], &[]);
    assert_eq!(rig.seen(&small)[..2], [7, 8]);
    assert_eq!(at_the_end.to_vec().unwrap()[LEN - 1], 77);
    assert!(successor.slice(..LEN).unwrap().to_vec().unwrap() == [2; LEN]);
}

fn use_imports(mut rig: Rig, [stale, small, empty, late]: [IpcHandle; 4]) {
    assert_error!(
        import::<u32>(&stale),
        Error::Sharing(SharingError::Import { .. }),
        "has dropped the buffer"
    );
    assert_error!(import::<u64>(&small), Error::Buffer(BufferError::Cast { .. }), "u64");
    assert!(import::<u32>(&empty).unwrap().is_empty());

    let mut late = import::<u32>(&late).unwrap();
    assert_eq!(rig.seen(&late), noise_words(LEN));
    assert_raw_calls_work(&mut rig, &mut late, &[PointerKind::IPC, PointerKind::DMA_BUF]);
    assert_error!(export(&mut late), Error::Sharing(SharingError::WrongMemory { .. }));

    let mut small = import::<u32>(&small).unwrap();
    assert_eq!(rig.seen(&small)[..2], [7, noise_words(2)[1]]);
    let (gate, address) = (rig.hold(), small.as_ptr());
    rig.store(&mut small, 1, 8);
    drop(small);
    assert!(pointer_info(&rig.gpu, address).is_some());
    gate.open();
    rig.seen(&late);
    rig.gpu.memory_cache().trim();
    assert!(pointer_info(&rig.gpu, address).is_none_or(|info| info.kind == PointerKind::POOL));
}

fn an_exporter_may_end_in_the_drivers_mode() {
    through_the_driver().run(outlive_the_exporter);
}

fn an_exporter_may_end_in_the_socket_mode() {
    through_a_socket().run(outlive_the_exporter);
}

fn outlive_the_exporter() {
    let gpu = needs(Feature::Ipc);
    if given().is_some() {
        let mut buffer = gpu.zeros::<u32>(LEN).unwrap();
        println!("{}", encode(&[export(&mut buffer).unwrap()]));
        return std::mem::forget(buffer);
    }
    assert_error!(
        import::<u32>(&run_other(&[], &[])[0]),
        Error::Sharing(SharingError::Import { .. }),
        "has ended",
        gpu.agent().to_string()
    );
}

fn both_processes_need_one_mode() {
    through_a_socket().run(|| {
        let gpu = needs(Feature::Ipc);
        match given() {
            Some(handles) => assert_error!(import::<u32>(&handles[0]), Error::Sharing(_), LEGACY),
            None => {
                let mut buffer = gpu.zeros::<u32>(LEN).unwrap();
                run_other(&[export(&mut buffer).unwrap()], &[(LEGACY, "1")]);
            }
        }
    });
}

fn only_a_gpus_own_memory_is_exported() {
    let gpu = needs(Feature::Ipc);
    let on_host = gpu.memory(Placement::host()).unwrap().zeros::<u32>(LEN).unwrap();
    for mut buffer in [on_host, gpu.allocator().pin(vec![0u32; LEN]).unwrap()] {
        assert_error!(
            export(&mut buffer),
            Error::Sharing(SharingError::WrongMemory { .. }),
            "a GPU's own pool"
        );
    }
}

fn the_exporter_cannot_import() {
    let mut buffer = needs(Feature::Ipc).zeros::<u32>(LEN).unwrap();
    let handle = IpcHandle::from_bytes(&export(&mut buffer).unwrap().to_bytes()).unwrap();
    assert_error!(import::<u32>(&handle), Error::Sharing(SharingError::OwnHandle));
}

fn garbage_is_not_a_handle() {
    for bytes in [&[][..], &[0; IpcHandle::BYTES], &[0xff; IpcHandle::BYTES + 1]] {
        assert_error!(IpcHandle::from_bytes(bytes), Error::Sharing(SharingError::BadHandle { .. }));
    }
}
