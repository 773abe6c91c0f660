//! Packets by hand: two queues, a dispatch on each, and both kinds of barrier.
//!
//! ```text
//! first:   wait for `start` or `never`   ->   y = 2x + y, then lower `scaled`
//! second:  wait for `scaled` and `go`    ->   y = 3x + y, then lower `done`
//! ```
//!
//! Nothing at this level is checked or tracked: the program lays out the arguments, chooses the
//! fences, and keeps everything alive until the GPU is done with it.

#[path = "../kernels/load.rs"]
mod kernels;

use std::error::Error;
use std::mem::ManuallyDrop;
use std::process::ExitCode;
use std::time::Duration;

use hsa::aql::{BarrierAnd, BarrierOr, KernelDispatch, Packet, Scope};
use hsa::{Buffer, Condition, Gpu, Kernel, Order, Pool, RawQueue, Runtime, Signal};

const ITEMS: u32 = 1000;
const WORKGROUP: u16 = 64;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The arguments of `saxpy`, each at the offset that the compiler has given it.
fn arguments(gpu: &Gpu, saxpy: &Kernel, [y, x]: [u64; 2], a: f32) -> Outcome<Buffer<u8>> {
    let explicit: [&[u8]; 4] =
        [&y.to_le_bytes(), &x.to_le_bytes(), &a.to_le_bytes(), &ITEMS.to_le_bytes()];
    let mut explicit = explicit.into_iter();
    let mut block = vec![0; saxpy.info().kernarg_size as usize];
    let (groups, rest) = (ITEMS / u32::from(WORKGROUP), ITEMS as u16 % WORKGROUP);
    for argument in &saxpy.info().arguments {
        let bytes: &[u8] = match argument.kind.as_str() {
            // ROCr fills no hidden argument. These are all that this kernel can look at.
            "hidden_block_count_x" => &groups.to_le_bytes(),
            "hidden_group_size_x" => &WORKGROUP.to_le_bytes(),
            "hidden_remainder_x" => &rest.to_le_bytes(),
            _ if argument.is_hidden() => continue,
            _ => explicit.next().ok_or("saxpy has more than four arguments")?,
        };
        block[argument.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }
    Ok(gpu.memory(Pool::for_kernargs(gpu)?)?.upload(&block)?)
}

fn dispatch(kernel: &Kernel, arguments: &Buffer<u8>) -> Packet {
    Packet::from(KernelDispatch {
        dimensions: 1,
        workgroup: [WORKGROUP, 1, 1],
        grid: [ITEMS, 1, 1],
        private_segment_size: kernel.info().private_segment_size,
        group_segment_size: kernel.info().group_segment_size,
        kernel_object: kernel.raw(),
        kernarg_address: arguments.as_ptr() as u64,
    })
}

/// Whether the signal falls within `milliseconds`. A queue that has stopped is an error.
fn falls(signal: &Signal, milliseconds: u64, queue: &RawQueue) -> Outcome<bool> {
    match queue.wait_for_signal(signal, Condition::Less(1), Duration::from_millis(milliseconds)) {
        Err(hsa::Error::Timeout { .. }) => Ok(false),
        outcome => Ok(outcome.map(|_| true)?),
    }
}

fn check(holds: bool, claim: &str) -> Outcome {
    holds.then(|| println!("ok: {claim}")).ok_or_else(|| format!("wrong: {claim}").into())
}

fn run() -> Outcome {
    // What packets refer to is never dropped, since an early return could not know that it is safe.
    let gpu = Runtime::open()?.best_gpu()?;
    let saxpy = ManuallyDrop::new(kernels::load(&gpu)?.kernel("saxpy")?);
    let x = ManuallyDrop::new(gpu.upload(&Vec::from_iter((0..ITEMS).map(|i| i as f32)))?);
    let y = ManuallyDrop::new(gpu.upload(&[1.0f32; ITEMS as usize])?);
    let addresses = [y.as_ptr() as u64, x.as_ptr() as u64];
    let twice = ManuallyDrop::new(arguments(&gpu, &saxpy, addresses, 2.0)?);
    let thrice = ManuallyDrop::new(arguments(&gpu, &saxpy, addresses, 3.0)?);
    let signal = || Signal::new(gpu.instance(), 1).map(ManuallyDrop::new);
    let [start, never, scaled, go, done] = [signal()?, signal()?, signal()?, signal()?, signal()?];
    let handle = |signal: &Signal| signal.raw().handle;

    let (mut first, mut second) = (RawQueue::new(&gpu, 64)?, RawQueue::new(&gpu, 64)?);
    // A new packet has the barrier bit, and system-scope fences. Between two kernels on one GPU,
    // agent scope is enough.
    // SAFETY: saxpy stays within `x` and `y`, and the barriers keep its two runs apart.
    unsafe {
        first.push(BarrierOr::new([handle(&start), handle(&never)]))?;
        first.push(dispatch(&saxpy, &twice).release(Scope::Agent).completion(handle(&scaled)))?;
        second.push(BarrierAnd::new([handle(&scaled), handle(&go)]))?;
        second.push(dispatch(&saxpy, &thrice).acquire(Scope::Agent).completion(handle(&done)))?;
    }
    first.ring_doorbell();
    second.ring_doorbell();

    check(!falls(&scaled, 20, &first)?, "barrier-OR holds its queue while no signal is 0")?;
    start.store(0, Order::Release);
    check(falls(&scaled, 10_000, &first)?, "one signal opens it")?;
    check(!falls(&done, 20, &second)?, "barrier-AND holds its queue while one signal is not 0")?;
    go.store(0, Order::Release);
    check(falls(&done, 10_000, &second)?, "the last signal opens it")?;
    let expected = (0..ITEMS).map(|i| 5.0 * i as f32 + 1.0);
    check(y.to_vec()?.into_iter().eq(expected), "y = 3x + 2x + 1 everywhere")?;

    let [earlier, later] = [first.dispatch_times(&scaled)?, second.dispatch_times(&done)?];
    let are_ordered = earlier.zip(later).is_some_and(|(earlier, later)| earlier.end < later.start);
    check(are_ordered, "the GPU's clock has the second dispatch after the first")
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
