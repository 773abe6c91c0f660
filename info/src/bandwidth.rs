//! `--bandwidth`: times ROCr's own copies to, from, within and between GPUs.

use std::env;
use std::mem::ManuallyDrop;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hsa::{
    Agent, Buffer, Condition, Gpu, Grain, Placement, Pool, PoolAccess, Runtime, Signal, Status,
};

use crate::report::{Bandwidth, GpuBandwidth, PeerBandwidth, Report};

/// Large enough that starting a copy is under 1% of its time on PCIe or XGMI.
const USUAL_BYTES: usize = 256 << 20;
/// The simulator's figures mean nothing at any size, and it is slow.
const SIMULATED_BYTES: usize = 256 << 10;

/// Timed rounds, after one that lets the link and the clocks speed up. The fastest counts.
const ROUNDS: usize = 5;
/// So many bytes at each end of a copy are compared.
const COMPARED: usize = 4096;
const SPIN: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Measures the GPUs of `report`, which is this machine's.
pub fn measure(report: &Report, copy_bytes: Option<usize>) -> Result<Bandwidth> {
    let all = Runtime::open()?.gpus()?;
    let indices = report.gpus().filter_map(|gpu| gpu.gpu_index);
    let gpus = Vec::from_iter(indices.map(|index| (index, &all[index as usize])));
    let simulated = is_simulated();
    let bytes = copy_bytes.unwrap_or_else(|| {
        let room = gpus.iter().filter_map(|(_, gpu)| gpu.free_memory().ok()).min();
        let usual = if simulated { SIMULATED_BYTES } else { USUAL_BYTES };
        // A copy within a GPU takes two buffers, and a job may be running.
        usual.min(1 << (room.unwrap_or(u64::MAX) / 4).max(COMPARED as u64).ilog2())
    });
    let measured = gpus.iter().map(|&(index, gpu)| {
        measure_gpu(index, gpu, &gpus, bytes).with_context(|| format!("cannot measure GPU {index}"))
    });
    Ok(Bandwidth { simulated, copy_bytes: bytes as u64, gpus: measured.collect::<Result<_>>()? })
}

/// Whether this process runs under `hsa-sim`.
pub fn is_simulated() -> bool {
    env::var_os("HSA_SIM_ROOT").is_some()
}

fn measure_gpu(index: u64, gpu: &Gpu, gpus: &[(u64, &Gpu)], bytes: usize) -> Result<GpuBandwidth> {
    let cpu = Pool::on_host(gpu, Grain::Coarse)?.owner().clone();
    let host = || End::new(gpu, Placement::host(), &cpu, bytes);
    let own = || End::new(gpu, Placement::device(), gpu, bytes);
    let mut measured = GpuBandwidth {
        gpu_index: index,
        from_host_mb_per_s: time(gpu, vec![(host()?, own()?)]).context("from the host")?,
        to_host_mb_per_s: time(gpu, vec![(own()?, host()?)]).context("to the host")?,
        both_ways_mb_per_s: time(gpu, vec![(host()?, own()?), (own()?, host()?)])
            .context("both ways")?,
        to_gpus: Vec::new(),
    };
    for &(gpu_index, peer) in gpus {
        let reaches = |from: &Gpu, to: &Gpu| -> Result<bool> {
            Ok(Pool::with_grain(to, Grain::Coarse)?.access(from)? != PoolAccess::NEVER)
        };
        if reaches(gpu, peer)? && reaches(peer, gpu)? {
            let from = End::new(gpu, Placement::device().granted_to(peer), gpu, bytes)?;
            let to = End::new(peer, Placement::device().granted_to(gpu), peer, bytes)?;
            let mb_per_s =
                time(gpu, vec![(from, to)]).with_context(|| format!("to GPU {gpu_index}"))?;
            measured.to_gpus.push(PeerBandwidth { gpu_index, mb_per_s });
        }
    }
    gpu.memory_cache().trim();
    Ok(measured)
}

/// One end of a copy.
struct End {
    buffer: Buffer<u8>,
    owner: Agent,
}

impl End {
    fn new(gpu: &Gpu, placement: Placement, owner: &Agent, bytes: usize) -> Result<Self> {
        Ok(Self { buffer: gpu.memory(placement)?.zeros(bytes)?, owner: owner.clone() })
    }

    /// The ranges that are compared.
    fn edges(&self) -> [std::ops::Range<usize>; 2] {
        let (length, edge) = (self.buffer.len(), COMPARED.min(self.buffer.len()));
        [0..edge, length - edge..length]
    }
}

/// Millions of bytes a second, with all of `copies` under way at once.
fn time(gpu: &Gpu, copies: Vec<(End, End)>) -> Result<u64> {
    // After an error an engine may still be using the buffers and the signals.
    let signals: hsa::Result<Vec<_>> =
        copies.iter().map(|_| Signal::new(gpu.instance(), 0)).collect();
    let mut held = ManuallyDrop::new((copies, signals?));
    let (copies, signals) = &mut *held;
    let pattern = Vec::from_iter((0..COMPARED).map(|at| (at % 251) as u8 + 1));
    for (from, to) in copies.iter_mut() {
        for edge in from.edges() {
            from.buffer.slice_mut(edge.clone())?.copy_from(&pattern[..edge.len()])?;
        }
        // ROCr's copies know nothing of the library's unfinished work, so these wait for it.
        for end in [from, to] {
            end.buffer.slice(0..1)?.to_vec()?;
        }
    }
    let mut rounds = Vec::new();
    for _ in 0..=ROUNDS {
        rounds.push(run_once(gpu, copies, signals)?);
    }
    for (from, to) in copies.iter() {
        for edge in from.edges() {
            let [sent, arrived] = [from, to].map(|end| end.buffer.slice(edge.clone())?.to_vec());
            ensure!(sent? == arrived?, "the copy gave wrong data");
        }
    }
    let bytes: usize = copies.iter().map(|(from, _)| from.buffer.len()).sum();
    let fastest = rounds[1..].iter().min().expect("there are timed rounds");
    drop(ManuallyDrop::into_inner(held));
    Ok((bytes as f64 / fastest.as_secs_f64() / 1e6).ceil() as u64)
}

fn run_once(gpu: &Gpu, copies: &[(End, End)], signals: &[Signal]) -> Result<Duration> {
    signals.iter().for_each(|signal| signal.store(1, hsa::Order::Release));
    let start = Instant::now();
    for ((from, to), done) in copies.iter().zip(signals) {
        // SAFETY: the buffers have that length, both agents reach both, and nothing else uses them.
        // They and the signal are kept until the copy has ended.
        let status = unsafe {
            gpu.api().hsa_amd_memory_async_copy(
                to.buffer.as_ptr().cast(),
                to.owner.raw(),
                from.buffer.as_ptr().cast(),
                from.owner.raw(),
                from.buffer.len(),
                0,
                std::ptr::null(),
                done.raw(),
            )
        };
        let (call, subject) = ("hsa_amd_memory_async_copy", || gpu.to_string());
        Status::check(status).map_err(|status| hsa::Error::Call {
            call,
            subject: subject(),
            status,
        })?;
    }
    for done in signals {
        // To sleep would add the time that waking takes.
        while done.load(hsa::Order::Acquire) > 0 && start.elapsed() < SPIN {
            std::thread::yield_now();
        }
        done.wait(Condition::Less(1), TIMEOUT)?;
    }
    Ok(start.elapsed())
}
