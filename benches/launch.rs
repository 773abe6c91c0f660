//! Times a checked launch beside the C loop in `peer.c`. Run it with `cargo xtask bench`.

#[path = "../kernels/load.rs"]
mod kernels;
mod summary;

use std::env;
use std::error::Error;
use std::ffi::{CString, c_void};
use std::hint::black_box;
use std::mem::transmute;
use std::time::Instant;

use hsa::sys::{hsa_agent_t, hsa_amd_memory_pool_t};
use hsa::{Buffer, Gpu, Grid, Kernel, Pool, Queue, QueueOptions, Runtime, Wait};

use crate::summary::{size, summary};

const SLOTS: u32 = 1024;
const ELEMENTS: usize = 1000;

type Open = unsafe extern "C" fn(hsa_agent_t, hsa_amd_memory_pool_t, u64, u32) -> *mut c_void;
type Run = unsafe extern "C" fn(*mut c_void, u64, *mut f32, *const f32, u32);

struct Peer {
    state: *mut c_void,
    run: Run,
}

impl Peer {
    fn open(gpu: &Gpu, saxpy: &Kernel) -> Result<Self, Box<dyn Error>> {
        let path = CString::new(
            env::var("HSA_BENCH_PEER").map_err(|_| "run this as `cargo xtask bench`")?,
        )?;
        // SAFETY: the library is `peer.c`, whose functions have these signatures.
        unsafe {
            let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            if library.is_null() {
                return Err("cannot load the C peer".into());
            }
            let open = transmute::<*mut c_void, Open>(libc::dlsym(library, c"peer_open".as_ptr()));
            let run = transmute::<*mut c_void, Run>(libc::dlsym(library, c"peer_run".as_ptr()));
            let state = open(gpu.raw(), Pool::for_kernargs(gpu)?.raw(), saxpy.raw(), SLOTS);
            if state.is_null() {
                Err("the C peer did not start".into())
            } else {
                Ok(Self { state, run })
            }
        }
    }
}

#[inline(never)]
fn ours(
    queue: &mut Queue,
    saxpy: &Kernel,
    y: &mut Buffer<f32>,
    x: &Buffer<f32>,
    n: usize,
    launches: u32,
) -> hsa::Result<()> {
    for launch in 0..launches {
        // SAFETY: both buffers have at least `n` elements.
        unsafe { queue.launch(saxpy, Grid::items(n), (&mut *y, x, launch as f32, n as u32))? };
    }
    queue.wait(Wait::sleeping())
}

fn nanoseconds_per_launch(start: Instant, launches: u32) -> f64 {
    start.elapsed().as_secs_f64() * 1e9 / f64::from(launches)
}

fn main() -> Result<(), Box<dyn Error>> {
    let gpu = Runtime::open()?.best_gpu()?;
    let saxpy = kernels::load(&gpu)?.kernel("saxpy")?;
    let (x, mut y) = (gpu.zeros::<f32>(ELEMENTS)?, gpu.zeros::<f32>(ELEMENTS)?);
    let mut queue = gpu.queue_with(&QueueOptions::new().slots(SLOTS))?;
    let peer = Peer::open(&gpu, &saxpy)?;
    let n = black_box(size(ELEMENTS, 1));
    // Usually enough for the ring to wrap 256 times in a round.
    let (count, launches) = size((41, 256 * SLOTS), (1, SLOTS));

    let mut rounds = Vec::new();
    for _ in 0..=count {
        let start = Instant::now();
        ours(&mut queue, &saxpy, &mut y, &x, n, launches)?;
        let (our_cost, start) = (nanoseconds_per_launch(start, launches), Instant::now());
        // SAFETY: both buffers have at least `n` elements, and each side waits for its launches
        // before the other starts.
        unsafe { (peer.run)(peer.state, launches.into(), y.as_ptr(), x.as_ptr(), n as u32) };
        rounds.push((our_cost, nanoseconds_per_launch(start, launches)));
    }
    // The first round warms both up.
    let column = |value: fn(&(f64, f64)) -> f64| rounds[1..].iter().map(value).collect();
    println!("{count} interleaved rounds of {launches} launches on {gpu}: median (middle half)");
    println!("checked launch, ns  {}", summary(column(|round| round.0), 1));
    println!("C loop, ns          {}", summary(column(|round| round.1), 1));
    println!("launch_vs_c         {}", summary(column(|round| round.0 / round.1), 2));
    Ok(())
}
