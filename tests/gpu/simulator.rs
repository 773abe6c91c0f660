//! The simulated machines themselves, seen through ROCr. These are skipped on hardware.

use std::fs;

use hsa::{Condition, FaultPolicy, Grid, Signal, Status};

use crate::child::Child;
use crate::harness::machine;
use crate::kernels;
use crate::rig::{LONG, Rig, gpu, noise, one, runtime};

tests! {
    rocrs_fill_kernel_runs,
    rocrs_copy_kernels_run_at_any_alignment,
    a_copy_engine_waits_for_its_dependency,
    an_unknown_instruction_stops_with_its_address_and_encoding,
    too_little_group_memory_is_warned_of_once,
    memory_that_is_not_mapped_faults,
    kernels_do_not_run_when_execution_is_off,
}

fn rocrs_fill_kernel_runs() {
    machine();
    let gpu = gpu();
    // Longer than one pass of the kernel's unrolled loop.
    let (len, value) = (300_007, 0x1234_5678);
    let buffer = gpu.zeros::<u32>(len + 2).unwrap();
    // SAFETY: the range is inside the buffer, which nothing else uses.
    Status::check(unsafe {
        gpu.api().hsa_amd_memory_fill(buffer.as_ptr().add(1).cast(), value, len)
    })
    .unwrap();
    assert!(buffer.to_vec().unwrap() == [vec![0], vec![value; len], vec![0]].concat());
}

fn rocrs_copy_kernels_run_at_any_alignment() {
    machine();
    let gpu = gpu();
    let data: Vec<u8> = (0..1_100_000).map(|n| noise(n) as u8).collect();
    let from = gpu.upload(&data).unwrap();
    for (from_offset, to_offset, len) in
        [(0, 0, 1_000_003), (3, 7, 1_000_001), (1, 2, 300_001), (5, 0, 1)]
    {
        let to = gpu.zeros::<u8>(to_offset + len + 1).unwrap();
        // SAFETY: both ranges are inside their buffers, which nothing else uses.
        let status = unsafe {
            gpu.api().hsa_memory_copy(
                to.as_ptr().add(to_offset).cast(),
                from.as_ptr().add(from_offset).cast(),
                len,
            )
        };
        Status::check(status).unwrap();
        assert!(
            to.to_vec().unwrap()
                == [&vec![0; to_offset], &data[from_offset..][..len], &[0]].concat(),
            "{from_offset} to {to_offset}"
        );
    }
}

fn a_copy_engine_waits_for_its_dependency() {
    machine();
    // In its own process, since the engine holds up every other copy meanwhile.
    Child::new().run(|| {
        let rig = Rig::new();
        let (from, to) = (rig.gpu.upload(&[42u32]).unwrap(), rig.host_zeros(1));
        let [ready, done] = [1, 1].map(|value| Signal::new(&runtime(), value).unwrap());
        let (host, gpu) = (to.allocator().pool().owner().raw(), rig.gpu.raw());
        // SAFETY: the GPU reaches both buffers, and all four objects outlive the copy.
        let status = unsafe {
            rig.gpu.api().hsa_amd_memory_async_copy(
                to.as_ptr().cast(),
                host,
                from.as_ptr().cast(),
                gpu,
                4,
                1,
                &ready.raw(),
                done.raw(),
            )
        };
        Status::check(status).unwrap();
        assert!(done.wait(Condition::Less(1), crate::rig::SHORT).is_err());
        ready.store(0, hsa::Order::Release);
        done.wait(Condition::Less(1), LONG).unwrap();
        assert_eq!(to.to_vec().unwrap(), [42]);
    });
}

fn an_unknown_instruction_stops_with_its_address_and_encoding() {
    const IMAGE_LOAD: u32 = 0xf000_0000;
    let processor = gpu().name().unwrap();
    let is_old = processor.starts_with("gfx9") || processor.starts_with("gfx10");
    let s_trap: u32 = if is_old { 0xbf92_0002 } else { 0xbf90_0002 };
    let (unknown, format) = match processor.starts_with("gfx12") {
        true => (0xd000_0000, "VIMAGE"),
        false => (IMAGE_LOAD, "MIMG"),
    };
    let output = Child::simulated(&[]).output(|| {
        let mut rig = Rig::new();
        let mut bytes = fs::read(kernels::object(&rig.gpu).unwrap()).unwrap();
        let traps = bytes.chunks_exact_mut(4).filter(|word| **word == s_trap.to_le_bytes());
        traps.for_each(|trap| trap.copy_from_slice(&unknown.to_le_bytes()));
        // SAFETY: the simulator stops before the changed instruction does anything.
        rig.module = unsafe { rig.gpu.load(&bytes) }.unwrap();
        let mut entry_offset = 0i64;
        let descriptor = rig.kernel("trap").raw();
        // SAFETY: a descriptor has its code's offset at byte 16.
        unsafe {
            rig.gpu.api().hsa_memory_copy(
                (&raw mut entry_offset).cast(),
                (descriptor + 16) as *const _,
                8,
            )
        };
        println!("{:#x}", descriptor.wrapping_add_signed(entry_offset));
        rig.launch("trap", one(), ());
        let _ = rig.queue.wait(LONG);
    });
    let (address, message) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert_eq!(output.status.code(), Some(125), "{message}");
    assert!(
        message.contains(&format!(
            "unknown instruction at {}, encoded as {unknown:08X}",
            address.trim()
        )),
        "{message}"
    );
    let place = format!("Its format is {format}, and it is at offset 0x0 of kernel trap.");
    assert!(message.contains(&place), "{message}");
    assert!(message.contains(&format!("echo 0x00,0x00,0x00,{:#x},", unknown >> 24)), "{message}");
    assert!(message.contains("| llvm-mc --disassemble -triple=amdgcn -mcpu=gfx"), "{message}");
}

fn too_little_group_memory_is_warned_of_once() {
    let output = Child::simulated(&[]).output(|| {
        let mut rig = Rig::new();
        let mut values = rig.zeros::<u32>(256);
        for bytes in [1024, 512, 512] {
            eprintln!("with {bytes}");
            rig.launch("reverse", Grid::groups(1, 256), (&mut values, hsa::GroupMemory(bytes)));
            rig.queue.wait(LONG).unwrap();
        }
    });
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{messages}");
    assert_eq!(messages.matches("hsa-sim: warning").count(), 1, "{messages}");
    let warning = "with 512\nhsa-sim: warning: kernel reverse uses group memory at address 512, \
                   but its launch gave it 512 bytes";
    assert!(messages.contains(warning), "{messages}");
}

/// The library's grants are tested only if a missing one faults. If nobody claims the fault, ROCr
/// aborts the process.
fn memory_that_is_not_mapped_faults() {
    let output = Child::simulated(&[]).output(|| {
        let mut rig = Rig::new();
        runtime().set_fault_policy(FaultPolicy::Never);
        rig.gpu.memory_cache().set_enabled(false);
        let mut out = rig.host_zeros(1024);
        println!("{:p}", out.as_ptr().wrapping_add(1024));
        rig.launch("store", one(), (&mut out, 1030u32, 1u32));
        std::thread::sleep(LONG);
    });
    let (page, message) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert_eq!(output.status.code(), Some(128 + libc::SIGABRT), "{message}");
    assert!(
        message.contains("Memory access fault by GPU") && message.contains(page.trim()),
        "{message}"
    );
}

fn kernels_do_not_run_when_execution_is_off() {
    Child::simulated(&["--no-execute"]).run(|| {
        let mut rig = Rig::new();
        let mut out = rig.host_zeros(1);
        rig.launch("store", Grid::items(64), (&mut out, 0u32, 1u32));
        assert_eq!(out.to_vec().unwrap(), [0]);
    });
}
