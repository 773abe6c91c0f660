//! Threads run random work, with traps among it, on a GPU that has room only for their live buffers.
//!
//! A trap must spoil what its queue wrote and nothing else, no allocation may be refused, and all
//! memory must come back. `HSA_TEST_SEEDS=100..200` runs more seeds.

use std::thread;

use hsa::{Arguments, Buffer, Error, Gpu, Queue, QueueOptions, Result, Submit};

use super::{assert_trapped, mixed, run};
use crate::child::Child;
use crate::harness::machine;
use crate::memory::shortage::leave_only;
use crate::rig::{LONG, Rig, eventually, gpu, noise, one, seeds};

tests! {
    traps_on_a_full_gpu_cost_only_what_they_wrote,
}

const THREADS: usize = 3;
const BUFFERS: usize = 4;
const STEPS: usize = 120;
/// The size of each buffer. Its first element is modelled.
const BYTES: usize = 8 << 20;

/// A buffer, and its first element unless a trap has spoiled that.
type Modelled = (Buffer<u32>, Option<u32>);

fn fresh(gpu: &Gpu, value: u32) -> Result<Modelled> {
    // SAFETY: only the first element is read, and it is written next.
    let mut buffer = unsafe { gpu.uninit::<u32>(BYTES / 4)?.assume_init() };
    buffer.slice_mut(..1)?.copy_from_async(&[value])?;
    Ok((buffer, Some(value)))
}

fn check((buffer, expected): &Modelled) {
    let read = buffer.slice(..1).unwrap().to_vec();
    match expected {
        Some(value) => assert_eq!(read.unwrap(), [*value]),
        None => assert_trapped(read),
    }
}

/// The process's streams are healthy. Each trap gets a queue of its own, which is dropped at once.
fn act(rig: &Rig, seed: usize) -> Result<()> {
    let (gpu, [copy, mix, trap]) = (&rig.gpu, ["copy", "mix", "trap"].map(|name| rig.kernel(name)));
    let mut streams: Vec<Queue> = (0..3).map(|_| gpu.stream()).collect::<Result<_>>()?;
    let mut buffers: Vec<Modelled> = (0..BUFFERS).map(|_| fresh(gpu, 0)).collect::<Result<_>>()?;
    let mut has_lost_work = false;
    for step in 0..STEPS {
        let mut bits = noise(seed * STEPS + step);
        let mut pick = |count: usize| (bits % count as u64, bits /= count as u64).0 as usize;
        let (to, skip, stream) = (pick(BUFFERS), pick(BUFFERS - 1), &mut streams[pick(3)]);
        let (choice, number) = (pick(16), step as u32);
        if choice < 3 || buffers[to].1.is_none() && choice < 9 {
            drop(buffers.swap_remove(to));
            buffers.push(fresh(gpu, number)?);
            continue;
        }
        let [target, source] = buffers.get_disjoint_mut([to, (to + 1 + skip) % BUFFERS]).unwrap();
        match (choice, target.1, source.1) {
            (9..12, None, _) => {
                check(target);
                target.0.slice_mut(1..)?.fill_async(0)?;
                stream.fill(&mut target.0.slice_mut(..1)?, number)?;
                target.1 = Some(number);
            }
            (3..5, Some(_), Some(_)) => {
                let mut doomed = gpu.queue_with(&QueueOptions::new().slots(64))?;
                run(&mut doomed, &copy, (&mut target.0, &source.0));
                run(&mut doomed, &trap, ().using(&source.0));
                // The copy has succeeded if another thread's wait closed its epoch in between.
                // SAFETY: it writes one element.
                match unsafe { doomed.launch(&mix, one(), (&mut target.0, number)) } {
                    Ok(()) => target.1 = None,
                    refusal => {
                        assert_trapped(refusal);
                        target.1 = target.0.wait(LONG).ok().and(source.1);
                    }
                }
                has_lost_work = true;
            }
            (5..8, Some(_), Some(_)) => {
                run(stream, &copy, (&mut target.0, &source.0));
                target.1 = source.1;
            }
            (8, Some(_), Some(_)) => {
                stream.copy(&mut target.0.slice_mut(..1)?, &source.0.slice(..1)?)?;
                target.1 = source.1;
            }
            (9..14, Some(value), _) => {
                run(stream, &mix, (&mut target.0, number));
                target.1 = Some(mixed(value, [number]));
            }
            _ => check(target),
        }
    }
    buffers.iter().for_each(check);
    streams.iter().try_for_each(|stream| stream.wait(LONG))?;
    // A thread that lost nothing may still be the first to hear of another's trap.
    match gpu.wait(LONG) {
        Ok(()) => assert!(!has_lost_work),
        outcome => assert_error!(outcome, Error::Failed { .. }),
    }
    Ok(())
}

fn traps_on_a_full_gpu_cost_only_what_they_wrote() {
    machine();
    Child::new().run(|| {
        let (rigs, gpu) = ([(); THREADS].map(|()| Rig::on(gpu(), LONG)), gpu());
        // ROCr makes its queues for copies at their first use, and keeps their memory.
        gpu.zeros::<u8>(BYTES).unwrap().to_vec().unwrap();
        // So do the streams, for their arguments.
        drop([(); 4].map(|()| gpu.stream().unwrap()));
        leave_only(&gpu, (THREADS * BUFFERS + 1) * BYTES);
        for seed in seeds(0..1) {
            thread::scope(|scope| {
                for (thread, rig) in rigs.iter().enumerate() {
                    scope.spawn(move || {
                        act(rig, seed * THREADS + thread)
                            .unwrap_or_else(|error| panic!("seed {seed}: {error}"))
                    });
                }
            });
        }
        drop(rigs);
        eventually(|| gpu.uninit::<u8>(THREADS * BUFFERS * BYTES));
    });
}
