//! Shares a process with HIP as an embedder does: memory, order, code and faults.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{fs, ptr, thread};

use anyhow::{Context, Result, bail, ensure};
use hsa::sys::*;
use hsa::{Address, Completion, FaultKind, Gpu, Grid, Module, Order, Runtime, Signal, Status};

use super::hip::{Hip, HipModule};
use super::library::{Handle, call};
use crate::shell::root;

const LONG: Duration = Duration::from_secs(60);
/// Time for work that wrongly runs early to do so.
const SHORT: Duration = Duration::from_millis(100);
/// No process maps this page.
const NOWHERE: usize = 0x2000;

/// Each needs a fresh process.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Scene {
    /// HIP starts ROCr. At the end a kernel of ours faults, which is an error.
    HipFirst,
    /// The same when we start ROCr, and HIP is loaded later.
    UsFirst,
    /// A kernel of HIP's faults, which aborts the process as it would without us.
    HipFaults,
    /// The same under a HIP that claims faults, after which both sides give errors.
    HipClaims,
}

/// The test kernels, loaded on the first GPU by each side.
struct Both<'a> {
    gpu: Gpu,
    ours: Module,
    hip: &'a Hip,
    theirs: &'a HipModule,
    stream: Handle,
}

pub fn run(libraries: &Path, scene: Scene) -> Result<()> {
    // HIP claims no fault if a core file is wanted.
    // SAFETY: the limits are valid.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let earlier = (scene != Scene::HipFirst).then(|| first_gpu()?.upload(&[1u32])).transpose()?;
    let hip = &Hip::load(&libraries.join("libamdhip64.so"))?;
    let mut stream = ptr::null_mut();
    // SAFETY: here and below, the types are those of HIP's header.
    unsafe { call!(hip, c"hipStreamCreate"(&mut stream => *mut Handle)) };
    let code = fs::read(root().join(format!("kernels/objects/{}.hsaco", first_gpu()?.name()?)))?;
    // SAFETY: the bytes are clang's output.
    let theirs = &unsafe { hip.load_module(code.clone()) }?;
    let join = || -> Result<Both<'_>> {
        let gpu = first_gpu()?;
        // SAFETY: likewise.
        Ok(Both { ours: unsafe { gpu.load(&code) }?, gpu, hip, theirs, stream })
    };
    if matches!(scene, Scene::HipFaults | Scene::HipClaims) {
        let both = join()?;
        // SAFETY: the store lands nowhere.
        unsafe { both.hip_launch("mix", [&NOWHERE, &0])? };
        if scene == Scene::HipClaims {
            return both.hear_of_hips_fault();
        }
        thread::sleep(LONG);
        bail!("the process outlived HIP's fault");
    }

    join()?.take_turns().context("taking turns")?;
    ensure!(earlier.map_or(Ok(vec![1]), |buffer| buffer.to_vec())? == [1], "HIP's start harmed us");
    // SAFETY: HIP has a reference of its own.
    ensure!(unsafe { Runtime::open()?.close() }?, "something of ours is still alive");
    let both = join()?;
    both.take_turns().context("taking turns after a close")?;
    both.launch_hips_kernel()?;
    both.fault()
}

fn first_gpu() -> hsa::Result<Gpu> {
    Ok(Runtime::open()?.gpu(0)?.with_timeout(LONG))
}

/// What the kernel `mix` makes of `state`.
fn mixed(state: u32, values: &[u32]) -> u32 {
    values.iter().fold(state, |state, value| state * 31 + value)
}

impl Both<'_> {
    /// HIP, we, HIP and we again each add to one value, which goes through both sides' memory. All
    /// is submitted while the first is held back, so only the devices keep the order.
    fn take_turns(&self) -> Result<()> {
        let (hip, stream, mut queue) = (self.hip, self.stream, self.gpu.queue()?);
        let [mix, copy, gated_store] =
            ["mix", "copy", "gated_store"].map(|it| self.ours.kernel(it));
        let (mix, copy, gated_store, one) = (mix?, copy?, gated_store?, Grid::items(1));
        let (hip_gate, our_gate, flag) = (self.host_word()?, self.host_word()?, self.host_word()?);
        let (mut ours, mut spare) = (self.gpu.zeros::<u32>(1)?, self.gpu.zeros::<u32>(1)?);
        let (mut hips, mut seen) = (ptr::null_mut::<u32>(), 0u32);
        let signal = || Signal::new(self.gpu.instance(), 1).map(Arc::new);
        let (first_turn, second_turn) = (signal()?, signal()?);
        let (equal, all_bits, to_host) = (1, u32::MAX, 2);
        // SAFETY: each kernel keeps to one word of each argument. Nothing of HIP's is freed, and
        // the two sides take turns with the memory.
        unsafe {
            call!(hip, c"hipMalloc"(&mut hips => *mut *mut u32, 4 => usize));
            self.hip_launch("gated_store", [&hips.addr(), &hip_gate.as_ptr().addr(), &1])?;
            self.hip_signal(&first_turn)?;

            let mut borrowed = self.gpu.allocator().borrow_raw(hips, 1)?;
            queue.wait_for(&[Completion::of_signal(first_turn)])?;
            queue.launch(&mix, one, (&mut borrowed, 2u32))?;
            let after_our_first = queue.mark();
            let gate = Address(our_gate.as_ptr().addr() as u64);
            queue.launch(&gated_store, one, (&mut spare, gate, 0u32))?;
            queue.launch(&mix, one, (&mut borrowed, 3u32))?;
            queue.launch(&copy, one, (&mut ours, &borrowed))?;
            let (allocator, raised) = (self.gpu.allocator(), 1u32.to_ne_bytes());
            allocator.fill_raw(flag.as_ptr().cast(), 4, &raised, &[queue.completion()])?;

            call!(hip, c"hipStreamWaitValue32"(
                stream => Handle, flag.as_ptr() => *mut u32, 1 => u32, equal => u32,
                all_bits => u32,
            ));
            let lent = ours.lend_mut(second_turn.clone())?.addr();
            self.hip_launch("mix", [&lent, &4])?;
            self.hip_signal(&second_turn)?;
            queue.launch(&mix, one, (&mut ours, 5u32))?;

            ensure!(after_our_first.wait(SHORT).is_err(), "we did not wait for HIP");
            hip_gate.store(1, Ordering::Release);
            after_our_first.wait(LONG)?;
            thread::sleep(SHORT);
            ensure!(second_turn.load(Order::Acquire) == 1, "HIP did not wait for us");
            our_gate.store(1, Ordering::Release);
            let result = ours.to_vec()?;
            ensure!(result == [mixed(1, &[2, 3, 4, 5])], "our buffer holds {result:?}");
            call!(hip, c"hipMemcpy"(
                &mut seen => *mut u32, hips => *mut u32, 4 => usize, to_host => c_int,
            ));
        }
        ensure!(seen == mixed(1, &[2, 3]), "HIP's buffer holds {seen}");
        Ok(self.gpu.wait(LONG)?)
    }

    fn launch_hips_kernel(&self) -> Result<()> {
        let mut executables = self.executables()?;
        executables.retain(|it| self.ours.raw().all(|ours| ours.handle != it.handle));
        // SAFETY: HIP keeps its code loaded, with the bytes.
        let borrow = |it| unsafe { Module::borrow_raw(self.gpu.allocator(), it) }.ok();
        let mix = executables.into_iter().find_map(|it| borrow(it)?.kernel("mix").ok());
        let (mix, mut state) = (mix.context("HIP's `mix` is not found")?, self.gpu.upload(&[1])?);
        // SAFETY: the kernel keeps to one word.
        unsafe { self.gpu.queue()?.launch(&mix, Grid::items(1), (&mut state, 2u32))? };
        ensure!(state.to_vec()? == [mixed(1, &[2])], "HIP's kernel gave a wrong answer");
        Ok(())
    }

    fn fault(&self) -> Result<()> {
        let (mut queue, mix) = (self.gpu.queue()?, self.ours.kernel("mix")?);
        // SAFETY: the store lands nowhere.
        unsafe { queue.launch(&mix, Grid::items(1), (Address(NOWHERE as u64), 0u32))? };
        let error = queue.wait(LONG).err().context("a wild store succeeded")?;
        ensure!(error.fault().is_some_and(|it| it.kind() == FaultKind::Memory), "{error}");
        thread::sleep(SHORT);
        println!("Memory, order and code are shared, and our fault is an error");
        Ok(())
    }

    fn hear_of_hips_fault(&self) -> Result<()> {
        // SAFETY: the stream lives.
        let status =
            unsafe { call!(self.hip, c"hipStreamSynchronize"(self.stream => Handle) -> c_int) };
        ensure!(status != 0, "HIP's wild store succeeded");
        let error = self.gpu.wait(LONG).err().context("the GPU does not count as lost")?;
        ensure!(error.fault().is_some_and(|it| it.kind() == FaultKind::Memory), "{error}");
        println!("HIP's fault is an error on both sides");
        Ok(())
    }

    /// A word at 0 that HIP knows, and that is coherent while kernels run.
    fn host_word(&self) -> Result<&'static AtomicU32> {
        let (mut word, coherent) = (ptr::null_mut::<u32>(), 0x4000_0000);
        // SAFETY: it is never freed.
        unsafe {
            call!(self.hip, c"hipHostMalloc"(
                &mut word => *mut *mut u32, 4 => usize, coherent => u32,
            ));
            word.write(0);
            Ok(AtomicU32::from_ptr(word))
        }
    }

    /// One work-item on HIP's stream. HIP reads a 32-bit argument from the low half of its word.
    ///
    /// # Safety
    ///
    /// The arguments suit the kernel.
    unsafe fn hip_launch<const N: usize>(&self, name: &str, arguments: [&usize; N]) -> Result<()> {
        let function = self.hip.function(self.theirs, name)?;
        // SAFETY: the caller's promise.
        unsafe {
            call!(self.hip, c"hipModuleLaunchKernel"(
                function => Handle, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 1 => u32, 1 => u32,
                0 => u32, self.stream => Handle, arguments.as_ptr() => *const &usize,
                ptr::null_mut() => Handle,
            ))
        };
        Ok(())
    }

    /// Has HIP lower `signal` after its stream's work so far.
    fn hip_signal(&self, signal: &Arc<Signal>) -> Result<()> {
        type Callback = unsafe extern "C" fn(*const Signal);
        unsafe extern "C" fn lower(signal: *const Signal) {
            // SAFETY: this is the count that was given up below.
            unsafe { Arc::from_raw(signal) }.store(0, Order::Release);
        }
        // SAFETY: HIP calls it once.
        unsafe {
            call!(self.hip, c"hipLaunchHostFunc"(
                self.stream => Handle, lower => Callback,
                Arc::into_raw(signal.clone()) => *const Signal,
            ))
        };
        Ok(())
    }

    /// Those of the whole process, as a profiler finds them.
    fn executables(&self) -> Result<Vec<hsa_executable_t>> {
        unsafe extern "C" fn add(it: hsa_executable_t, all: *mut c_void) -> hsa_status_t {
            // SAFETY: this is `all` below.
            unsafe { (*all.cast::<Vec<_>>()).push(it) };
            HSA_STATUS_SUCCESS
        }
        let (mut table, mut all) = (hsa_ven_amd_loader_1_03_pfn_t::default(), Vec::new());
        let (api, id) = (self.gpu.api(), HSA_EXTENSION_AMD_LOADER.0 as u16);
        // SAFETY: the size is the table's, and `add` gets what it expects.
        let status = unsafe {
            api.hsa_system_get_major_extension_table(
                id,
                1,
                size_of_val(&table),
                (&raw mut table).cast(),
            );
            let iterate = table.hsa_ven_amd_loader_iterate_executables.context("no loader")?;
            iterate(Some(add), (&raw mut all).cast())
        };
        ensure!(Status::check(status).is_ok(), "cannot list the executables");
        Ok(all)
    }
}
