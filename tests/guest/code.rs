//! Kernels that someone else has loaded. Another handle of ours stands in for the owner.

use hsa::{Agent, Error, Gpu, Kernel, Module};

use crate::rig::{LONG, Rig, one, two_gpus};

tests! {
    a_borrowed_kernel_is_checked_and_runs_and_stays_loaded,
    a_borrowed_module_has_the_owners_kernels,
    an_address_that_is_no_kernel_is_refused,
    code_for_another_gpu_is_refused,
}

fn borrow(gpu: &Gpu, descriptor: u64) -> hsa::Result<Kernel> {
    // SAFETY: each test keeps the owner's module until its work has finished.
    unsafe { Kernel::borrow_raw(gpu.allocator(), descriptor) }
}

fn a_borrowed_kernel_is_checked_and_runs_and_stays_loaded() {
    let mut owner = Rig::new();
    // SAFETY: the handle is the owner's agent.
    let agent = unsafe { Agent::borrow_raw(owner.gpu.instance(), owner.gpu.raw()) };
    let gpu = Gpu::new(&agent).unwrap().with_timeout(LONG);
    let (kernel, mut queue) =
        (borrow(&gpu, owner.kernel("store").raw()).unwrap(), gpu.queue().unwrap());
    assert_eq!(kernel.info(), owner.kernel("store").info());
    let mut out = gpu.zeros::<u32>(2).unwrap();
    // SAFETY: the buffer has an element 1.
    unsafe {
        let refusal = queue.launch(&kernel, one(), (&mut out, 1u32));
        assert!(matches!(refusal, Err(Error::Launch { .. })), "{refusal:?}");
        queue.launch(&kernel, one(), (&mut out, 1u32, 5u32)).unwrap();
    }
    drop(kernel);
    queue.wait(LONG).unwrap();
    owner.launch("store", one(), (&mut out, 0u32, 4u32));
    assert_eq!(out.to_vec().unwrap(), [4, 5]);
}

fn a_borrowed_module_has_the_owners_kernels() {
    let owner = Rig::new();
    let executable = owner.module.raw().next().unwrap();
    // SAFETY: the owner outlives it.
    let module = unsafe { Module::borrow_raw(owner.gpu.allocator(), executable) }.unwrap();
    assert_eq!(module.code(), owner.module.code());
    assert_eq!(module.kernel("saxpy").unwrap().raw(), owner.kernel("saxpy").raw());
}

fn an_address_that_is_no_kernel_is_refused() {
    let owner = Rig::new();
    for address in [0, 0x2000, u64::MAX, owner.kernel("store").raw() + 1] {
        let error = borrow(&owner.gpu, address).unwrap_err().to_string();
        assert!(error.contains(&format!("has no kernel at {address:#x}")), "{error}");
    }
}

fn code_for_another_gpu_is_refused() {
    let [first, second] = two_gpus();
    let owner = Rig::on(first, LONG);
    let error = borrow(&second, owner.kernel("store").raw()).unwrap_err().to_string();
    assert!(error.contains(&format!("has no code for {second}")), "{error}");
}
