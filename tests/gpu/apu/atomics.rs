//! The CPU and a running kernel change the same words.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::thread;
use std::time::{Duration, Instant};

use hsa::{Address, Allocator, Error, Grain, Grid, Placement};

use super::apu;
use crate::harness::skip;
use crate::kernels;
use crate::rig::{LONG, Rig, eventually, noise_words, one};

tests! {
    no_addition_is_lost_in_fine_memory,
    no_addition_is_lost_in_the_hosts_fine_memory,
    no_addition_is_lost_in_extended_fine_memory,
    device_scope_is_enough_in_extended_fine_memory,
    messages_pass_both_ways_in_fine_memory,
    messages_pass_both_ways_in_extended_fine_memory,
}

pub const SYSTEM_SCOPE: &str = "count_at_system_scope";
const DEVICE_SCOPE: &str = "count_at_device_scope";

/// Just short of a carry into the upper half.
pub const WIDE_START: u64 = u32::MAX as u64 - 100;

/// With the kernels of `atomics.cl`.
pub fn rig() -> Rig {
    let gpu = apu();
    let module = kernels::load_set(&gpu, "atomics-objects").unwrap();
    Rig { module, queue: gpu.queue().unwrap(), gpu }
}

fn memory(rig: &Rig, placement: Placement, grain: Grain) -> Allocator {
    let memory = match rig.gpu.memory(placement.grain(grain)) {
        Err(error @ Error::NoPool { .. }) => skip(error),
        memory => memory.unwrap(),
    };
    assert_eq!(memory.pool().grain(), Some(grain));
    if memory.pool().links(&rig.gpu).unwrap().iter().any(|it| !it.atomics_32 || !it.atomics_64) {
        skip("this GPU's link to the host carries no atomics");
    }
    memory
}

/// Adds to both counters beside `kernel`, and checks the sums. They start at 0 and [`WIDE_START`].
pub fn count_together(rig: &mut Rig, kernel: &str, narrow: &AtomicU32, wide: &AtomicU64) {
    /// Several workgroups, which a GPU spreads over its dies.
    const GROUPS: usize = 6;
    /// How often the kernel must be seen to add between two additions of the CPU's.
    const MEETINGS: usize = 50;

    let (mut stop, mut tallies) = (rig.gate(), rig.zeros::<u32>(GROUPS * 2));
    let counters = (Address::from(narrow.as_ptr()), Address::from(wide.as_ptr()));
    let arguments = (counters.0, counters.1, stop.buffer(), &mut tallies);
    rig.launch(kernel, Grid::groups(GROUPS, 2), arguments);
    eventually(|| (narrow.load(Relaxed) > 0).then_some(()).ok_or("the kernel's count is unseen"));

    let (mut ours, mut meetings, end) = (0u64, 0, Instant::now() + LONG);
    let mut last = wide.load(Relaxed);
    while meetings < MEETINGS {
        for _ in 0..1000 {
            narrow.fetch_add(1, Relaxed);
            let before = wide.fetch_add(1, Relaxed);
            meetings += usize::from(before != last);
            (ours, last) = (ours + 1, before + 1);
        }
        assert!(Instant::now() < end, "the CPU and the kernel met only {meetings} times");
        // A simulated GPU may need this core.
        thread::sleep(Duration::from_micros(50));
    }
    stop.open();
    let all = ours + tallies.to_vec().unwrap().into_iter().map(u64::from).sum::<u64>();
    assert_eq!((narrow.load(Acquire), wide.load(Acquire)), (all as u32, WIDE_START + all));
}

fn count_in(placement: Placement, grain: Grain, kernel: &str) {
    let mut rig = rig();
    let memory = memory(&rig, placement, grain);
    // The kernel has only their addresses, and may outlive a test that fails.
    let narrow = Box::leak(Box::new(memory.zeros::<u32>(1).unwrap()));
    let wide = Box::leak(Box::new(memory.upload(&[WIDE_START]).unwrap()));
    count_together(&mut rig, kernel, &narrow.atomics().unwrap()[0], &wide.atomics().unwrap()[0]);
}

fn no_addition_is_lost_in_fine_memory() {
    count_in(Placement::coherent(), Grain::Fine, SYSTEM_SCOPE);
}

fn no_addition_is_lost_in_the_hosts_fine_memory() {
    count_in(Placement::host(), Grain::Fine, SYSTEM_SCOPE);
}

fn no_addition_is_lost_in_extended_fine_memory() {
    count_in(Placement::coherent(), Grain::ExtendedFine, SYSTEM_SCOPE);
}

/// This is what the grain adds.
fn device_scope_is_enough_in_extended_fine_memory() {
    count_in(Placement::coherent(), Grain::ExtendedFine, DEVICE_SCOPE);
}

/// One launch answers every message. Only a release and an acquire of the turn publish each.
fn pass_messages(grain: Grain) {
    const HOSTS_TURN: u32 = 0;
    const GPUS_TURN: u32 = 1;
    /// Several cache lines.
    const WORDS: usize = 100;

    let mut rig = rig();
    let memory = memory(&rig, Placement::coherent(), grain);
    let [mut turn, mut message] = [1, WORDS].map(|len| memory.zeros::<u32>(len).unwrap());
    let mut stop = rig.gate();
    rig.launch("answer", one(), (&mut turn, &mut message, WORDS as u32, stop.buffer()));
    let (turn, message) = (&turn.atomics().unwrap()[0], message.atomics().unwrap());
    for sent in noise_words(20 * WORDS).chunks(WORDS) {
        message.iter().zip(sent).for_each(|(word, &value)| word.store(value, Relaxed));
        turn.store(GPUS_TURN, Release);
        eventually(|| turn.compare_exchange(HOSTS_TURN, HOSTS_TURN, Acquire, Relaxed));
        let answer = |(value, word): (&u32, u32)| value.wrapping_mul(3).wrapping_add(word);
        let received = Vec::from_iter(message.iter().map(|word| word.load(Relaxed)));
        assert_eq!(received, Vec::from_iter(sent.iter().zip(0..).map(answer)));
    }
    assert!(!rig.queue.completion().is_finished());
    stop.open();
    rig.queue.wait(LONG).unwrap();
}

fn messages_pass_both_ways_in_fine_memory() {
    pass_messages(Grain::Fine);
}

fn messages_pass_both_ways_in_extended_fine_memory() {
    pass_messages(Grain::ExtendedFine);
}
