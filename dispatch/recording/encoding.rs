//! A recording's launches as finished packets, so that a replay only copies them to the ring.
//!
//! The packets point into one buffer of arguments, which is tracked like any other and never
//! written twice. A change encodes into a new one, and replays that still run keep the old.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::ptr;

use hsa_aql::Packet;

use super::step::{RecordedLaunch, Step};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::footprint::Footprint;
use crate::dispatch::hostcall::Needs;
use crate::dispatch::kernel::{QueueValues, Resource};
use crate::dispatch::queue::Overlap;
use crate::dispatch::{Kernel, Module};
use crate::pools::{Allocator, Block, Held};
use crate::sync::Access;

/// A run is recorded whole in each epoch that it reaches into, so its length is bounded.
const LONGEST_RUN: usize = 128;

pub(super) struct Encoding {
    allocator: Allocator,
    /// `None` after a change of the steps or of their buffers.
    outline: Option<Outline>,
    /// `None` after any change.
    kernargs: Option<Kernargs>,
    /// One for each launch.
    packets: Vec<Packet>,
}

/// What does not depend on the values of arguments.
#[derive(Default)]
struct Outline {
    runs: Vec<Run>,
    /// For each launch, where its arguments lie and whether it needs the barrier bit.
    launches: Vec<(usize, bool)>,
    kernarg_size: usize,
    needs_queue_values: bool,
    needs: Needs,
}

/// Consecutive launches, and each thing that they use, once.
#[derive(Default)]
struct Run {
    steps: Range<usize>,
    /// Whether it is one launch that prints into a buffer, which is emptied before the next.
    prints: bool,
    /// The descriptor of each launch whose kernel is not that of the one before, with its place.
    kernels: Vec<(usize, u64)>,
    modules: Vec<Module>,
    buffers: Vec<(Held, Access)>,
}

struct Kernargs {
    memory: Held,
    queue: QueueValues,
}

/// A piece of a replay.
pub(crate) enum Part<'a> {
    Launches(Stretch<'a>),
    Copy { to: &'a mut Held, from: &'a Held },
    Fill { to: &'a mut Held, pattern: &'a [u8] },
}

/// The launches of a run that are still to be submitted.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    packets: &'a [Packet],
    steps: &'a [Step],
    run: &'a Run,
    kernargs: &'a Held,
}

impl Encoding {
    pub(super) fn new(allocator: Allocator) -> Self {
        Self { allocator, outline: None, kernargs: None, packets: Vec::new() }
    }

    pub(super) fn gpu(&self) -> &Agent {
        self.allocator.agent()
    }

    pub(super) fn forget_arguments(&mut self) {
        self.kernargs = None;
    }

    pub(super) fn forget_all(&mut self) {
        (self.outline, self.kernargs) = (None, None);
    }

    pub(super) fn needs(&mut self, steps: &[Step]) -> Needs {
        self.outline.get_or_insert_with(|| Outline::of(steps)).needs
    }

    pub(super) fn update(&mut self, steps: &[Step], queue: QueueValues) -> Result<()> {
        let outline = self.outline.get_or_insert_with(|| Outline::of(steps));
        self.kernargs.take_if(|old| outline.needs_queue_values && old.queue != queue);
        if self.kernargs.is_some() {
            return Ok(());
        }
        // SAFETY: a kernel reads only its own arguments, which are written below.
        let mut memory =
            unsafe { self.allocator.uninit::<u8>(outline.kernarg_size)?.assume_init() };
        let address = memory.as_ptr().expose_provenance();
        let bytes = memory.host_slice_mut()?;
        self.packets.clear();
        for (launch, &(at, barrier)) in steps.iter().filter_map(Step::launch).zip(&outline.launches)
        {
            let packet = launch.encode(&mut bytes[at..], (address + at) as u64, &queue);
            self.packets.push(packet.barrier(barrier));
        }
        self.kernargs = Some(Kernargs { memory: Held::of(&memory), queue });
        Ok(())
    }

    /// It must be up to date.
    pub(super) fn try_each_part(
        &self,
        steps: &mut [Step],
        mut visit: impl FnMut(Part<'_>) -> Result<()>,
    ) -> Result<()> {
        let (outline, kernargs) =
            (self.outline.as_ref().zip(self.kernargs.as_ref())).expect("it is");
        let (mut runs, mut packets, mut next) = (outline.runs.iter(), &self.packets[..], 0);
        while let Some(step) = steps.get_mut(next) {
            next += 1;
            visit(match step {
                Step::Copy { to, from } => Part::Copy { to, from },
                Step::Fill { to, pattern } => Part::Fill { to, pattern },
                Step::Launch(_) => {
                    let run = runs.next().expect("each launch is in a run");
                    next = run.steps.end;
                    Part::Launches(Stretch {
                        packets: packets.split_off(..run.steps.len()).expect("and has a packet"),
                        steps: &steps[run.steps.clone()],
                        run,
                        kernargs: &kernargs.memory,
                    })
                }
            })?;
        }
        Ok(())
    }
}

impl Outline {
    fn of(steps: &[Step]) -> Self {
        let (mut outline, mut overlap) = (Self::default(), Overlap::default());
        // Where each block is in the last run.
        let mut known = HashMap::new();
        for (index, step) in steps.iter().enumerate() {
            let Some(launch) = step.launch() else { continue };
            let goes_on = |run: &Run| run.steps.end == index && run.steps.len() < LONGEST_RUN;
            let prints = launch.kernel.host_needs().printf_buffer;
            if prints || !outline.runs.last().is_some_and(|run| !run.prints && goes_on(run)) {
                outline.runs.push(Run { steps: index..index, prints, ..Run::default() });
                known.clear();
            }
            outline.runs.last_mut().expect("there is one").add(launch, &mut known);

            let overlaps = launch.options.is_independent && overlap.join(index as u64, launch);
            let layout = launch.kernel.kernarg_layout();
            let at = outline.kernarg_size.next_multiple_of(layout.alignment);
            outline.launches.push((at, !overlaps));
            outline.kernarg_size = at + layout.size;
            outline.needs_queue_values |= launch.kernel.needs_queue_values();
            outline.needs = outline.needs | launch.kernel.host_needs();
        }
        outline
    }
}

impl Run {
    fn add(&mut self, launch: &RecordedLaunch, known: &mut HashMap<*const Block, usize>) {
        if self.kernels.last().is_none_or(|&(_, last)| last != launch.kernel.raw()) {
            self.kernels.push((self.steps.len(), launch.kernel.raw()));
        }
        self.steps.end += 1;
        let module = launch.kernel.module();
        if !self.modules.iter().any(|other| ptr::eq(other.uses(), module.uses())) {
            self.modules.push(module.clone());
        }
        for (_, held, access) in &launch.buffers {
            match known.entry(held.block()) {
                Entry::Occupied(at) if *access == Access::Write => {
                    self.buffers[*at.get()].1 = *access
                }
                Entry::Occupied(_) => {}
                Entry::Vacant(at) => {
                    at.insert(self.buffers.len());
                    self.buffers.push((held.clone(), *access));
                }
            }
        }
    }
}

impl<'a> Stretch<'a> {
    pub(crate) fn packets(self) -> &'a [Packet] {
        self.packets
    }

    pub(crate) fn kernel(self, index: usize) -> &'a Kernel {
        &self.steps[index].launch().expect("a run has only launches").kernel
    }

    /// The descriptors of its first `count` launches, without those that repeat the one before.
    pub(crate) fn kernel_changes(self, count: usize) -> impl Iterator<Item = u64> {
        let (start, all) = (self.run.steps.len() - self.steps.len(), &self.run.kernels);
        let from_first = &all[all.partition_point(|&(place, _)| place <= start) - 1..];
        from_first
            .iter()
            .take_while(move |(place, _)| *place < start + count)
            .map(|change| change.1)
    }

    /// Its first launch, with the footprint of the whole.
    pub(crate) fn first(self) -> Self {
        Self { packets: &self.packets[..1], ..self }
    }

    pub(crate) fn skip(self, count: usize) -> Self {
        Self { packets: &self.packets[count..], steps: &self.steps[count..], ..self }
    }
}

impl Footprint for Stretch<'_> {
    fn try_each_resource<E>(
        &self,
        mut visit: impl FnMut(Resource<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        visit(Resource::held(self.kernargs, Access::Read))?;
        self.run.modules.iter().try_for_each(|module| visit(Resource::module(module)))?;
        self.run.buffers.iter().try_for_each(|(held, access)| visit(Resource::held(held, *access)))
    }
}
