//! Threads allocate, launch, copy, drop and trim at random, and compare each buffer with a model.
//!
//! Every buffer holds values of its own, so two that overlap, a block that is reused early and a
//! read that comes too soon each show as wrong contents. `HSA_TEST_SEEDS=100..200` runs more seeds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use hsa::{Allocator, Buffer, Error, Gpu, Grid, Placement, Result, SliceMut};

use super::shortage::exhaust;
use super::{MIB, host};
use crate::child::Child;
use crate::harness::machine;
use crate::rig::{LONG, Rig, eventually, gpus, noise};

tests! {
    with_plenty_of_memory,
    with_a_small_limit_on_a_gpu_that_is_nearly_full,
    with_a_driver_that_refuses,
}

const THREADS: usize = 3;
const STEPS: usize = 250;
/// The elements that a buffer has values in. Large ones have them at their end.
const MOST_USED: usize = 300;

/// A buffer, and what its last elements must hold.
struct Modelled<'a> {
    /// First, so that it is released before the memory can be handed out again.
    _claim: Claim<'a>,
    buffer: Buffer<u32>,
    expected: Vec<u32>,
}

impl Modelled<'_> {
    fn used(&self, part: Range<usize>) -> Range<usize> {
        let start = self.buffer.len() - self.expected.len();
        start + part.start..start + part.end
    }

    fn used_mut(&mut self, part: Range<usize>) -> Result<SliceMut<'_, u32>> {
        let range = self.used(part);
        self.buffer.slice_mut(range)
    }

    fn check(&self) {
        let used = self.buffer.slice(self.used(0..self.expected.len())).unwrap();
        assert_eq!(used.to_vec().unwrap(), self.expected, "{:?}", self.buffer);
    }
}

/// The addresses of a live buffer.
struct Claim<'a>(&'a World<'a>, usize);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        self.0.claims.lock().unwrap().remove(&self.1);
    }
}

struct World<'a> {
    /// The first three are for the GPU that launches, and the last is another's if there is one.
    memories: &'a [Allocator; 4],
    claims: Mutex<BTreeMap<usize, usize>>,
    failures: AtomicUsize,
}

impl<'a> World<'a> {
    fn claim(&'a self, buffer: &Buffer<u32>) -> Claim<'a> {
        let (start, end) = (buffer.as_ptr().addr(), buffer.as_ptr().addr() + buffer.size());
        let mut claims = self.claims.lock().unwrap();
        let overlaps = claims.range(..end).next_back().is_some_and(|(_, &other)| other > start);
        claims.insert(start, end);
        drop(claims);
        assert!(!overlaps, "two live buffers overlap");
        Claim(self, start)
    }
}

struct Actor<'a, 'b> {
    world: &'a World<'a>,
    /// Buffers that are on their way from one thread to another.
    mailbox: &'b Mutex<Vec<Modelled<'a>>>,
    rigs: &'b mut [Rig; 2],
    held: Vec<Modelled<'a>>,
    draws: usize,
}

impl<'a> Actor<'a, '_> {
    fn below(&mut self, limit: usize) -> usize {
        self.draws += 1;
        noise(self.draws) as usize % limit
    }

    fn values(&mut self, len: usize) -> Vec<u32> {
        let first = self.below(1 << 31) as u32;
        (first..).take(len).collect()
    }

    fn step(&mut self) -> Result<()> {
        let choice = self.below(20);
        if self.held.len() < 2 || choice < 4 {
            return self.allocate();
        }
        let [mut first, second] = [(); 2].map(|()| {
            let at = self.below(self.held.len());
            self.held.swap_remove(at)
        });
        match choice {
            4..12 => self.transfer(&mut first, &second)?,
            12 => {
                let value = self.values(1)[0];
                first.used_mut(0..first.expected.len())?.fill_async(value)?;
                first.expected.fill(value);
            }
            13 => first.check(),
            14 if self.below(3) == 0 => first.buffer.allocator().cache().trim(),
            _ => {}
        }
        self.held.push(first);
        match choice {
            // Half of the sources are dropped while their work is in flight.
            4..8 | 15..18 => drop(second),
            18.. => {
                let mut mailbox = self.mailbox.lock().unwrap();
                self.held.extend(mailbox.pop());
                mailbox.push(second);
            }
            _ => self.held.push(second),
        }
        Ok(())
    }

    fn allocate(&mut self) -> Result<()> {
        let memory = &self.world.memories[[0, 0, 0, 1, 2, 3][self.below(6)]];
        let len =
            [64, 64, 300, 1 + self.below(5000), MIB / 3, MIB + self.below(MIB)][self.below(6)];
        let (queue, in_queue_order) = (self.below(2), self.below(2) == 0);
        let allocated = match in_queue_order {
            true => memory.uninit_on::<u32>(&self.rigs[queue].queue, len),
            false => memory.uninit::<u32>(len),
        };
        let buffer = match allocated {
            Err(Error::OutOfMemory { .. } | Error::Allocation { .. }) => {
                self.world.failures.fetch_add(1, Ordering::Relaxed);
                return Ok(());
            }
            // SAFETY: only the elements that the model has are read, and those are written next.
            allocated => unsafe { allocated?.assume_init() },
        };
        let expected = self.values(len.min(MOST_USED));
        let mut new = Modelled { _claim: self.world.claim(&buffer), buffer, expected };
        let (count, expected) = (new.expected.len(), new.expected.clone());
        let mut used = new.used_mut(0..count)?;
        if in_queue_order && used.gpus().contains(&self.rigs[queue].gpu) {
            let values = self.world.memories[1].upload(&expected)?;
            self.rigs[queue].try_launch("copy", Grid::items(count), (used, &values))?;
        } else {
            used.copy_from_async(&expected)?;
        }
        self.held.push(new);
        Ok(())
    }

    /// Moves some values by a kernel on either queue, or by either kind of copy.
    fn transfer(&mut self, to: &mut Modelled<'_>, from: &Modelled<'_>) -> Result<()> {
        let count = 1 + self.below(to.expected.len().min(from.expected.len()));
        let [to_part, from_part] = [&to.expected, &from.expected].map(|values| {
            let start = self.below(values.len() - count + 1);
            start..start + count
        });
        let source = from.buffer.slice(from.used(from_part.clone()))?;
        let mut target = to.used_mut(to_part.clone())?;
        let gpu = self.rigs[0].gpu.agent();
        let can_launch = source.gpus().contains(gpu) && target.gpus().contains(gpu);
        match self.below(6) {
            way @ ..4 if can_launch => {
                self.rigs[way % 2].try_launch("copy", Grid::items(count), (target, source))?
            }
            4 => target.copy_from(&source)?,
            _ => drop(target.copy_from_async(&source)?),
        }
        to.expected[to_part].copy_from_slice(&from.expected[from_part]);
        Ok(())
    }
}

/// Runs the seeds while what `prepare` made lives. Returns the number of allocations that failed.
fn run<K>(default_seeds: Range<usize>, prepare: impl FnOnce(&Gpu) -> K) -> usize {
    let seeds = crate::rig::seeds(default_seeds);
    let (gpu, other) = (gpus().remove(0), gpus().pop().unwrap());
    let coherent = gpu.memory(Placement::coherent().or(Placement::host())).unwrap();
    let memories = [gpu.allocator().clone(), host(&gpu), coherent, other.allocator().clone()];
    let mut rigs = [(); THREADS].map(|()| [(); 2].map(|()| Rig::on(gpu.clone(), LONG)));
    // ROCr makes its queues at their first use, and keeps their memory.
    for to in &memories {
        for from in &memories {
            to.copy_of(&from.zeros::<u8>(1).unwrap()).unwrap();
        }
    }
    let caches = [gpu.memory_cache(), other.memory_cache()];
    caches.iter().for_each(|cache| cache.trim());
    let kept = prepare(&gpu);
    let free = gpu.free_memory().ok();

    let world = World { memories: &memories, claims: Mutex::default(), failures: 0.into() };
    for seed in seeds {
        println!("seed {seed}");
        let (world, mailbox) = (&world, &Mutex::default());
        thread::scope(|scope| {
            for (thread, rigs) in rigs.iter_mut().enumerate() {
                scope.spawn(move || {
                    let draws = (seed * THREADS + thread) << 32;
                    let mut actor = Actor { world, mailbox, rigs, held: Vec::new(), draws };
                    (0..STEPS).for_each(|_| actor.step().unwrap());
                    actor.held.iter().for_each(Modelled::check);
                });
            }
        });
        mailbox.lock().unwrap().iter().for_each(Modelled::check);
    }

    drop(kept);
    for cache in caches {
        // Nobody waits for the copies to dropped buffers.
        eventually(|| {
            cache.trim();
            let left = cache.statistics();
            let figures = [left.buffers, left.in_use, left.cached, left.reserved, left.staging];
            if figures == [0; 5] { Ok(()) } else { Err(left) }
        });
    }
    assert!(caches[0].statistics().hits > 0 && gpu.free_memory().ok() >= free);
    world.failures.load(Ordering::Relaxed)
}

fn with_plenty_of_memory() {
    machine();
    Child::new().run(|| assert_eq!(run(0..1, |_| {}), 0));
}

fn with_a_small_limit_on_a_gpu_that_is_nearly_full() {
    machine();
    Child::new().run(|| {
        let failures = run(1..2, |gpu| {
            let room = gpu.uninit::<u8>(20 * MIB).unwrap();
            exhaust(gpu);
            gpu.memory_cache().set_limit(8 * MIB);
            drop(room);
        });
        assert!(failures > 0);
    });
}

/// One buffer keeps a slab, and the driver gives no other memory of the GPU's.
fn with_a_driver_that_refuses() {
    Child::simulated(&["--seed", "1", "--inject", "0=no-memory:32"]).run(|| {
        let failures = run(2..3, |gpu| {
            let keeper = gpu.uninit::<u8>(1).unwrap();
            while gpu.uninit::<u8>(4 * MIB).is_ok() {
                gpu.memory_cache().trim();
            }
            keeper
        });
        assert!(failures > 0);
    });
}
