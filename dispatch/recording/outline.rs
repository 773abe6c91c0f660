//! The part of a recording's encoding that depends on no argument's value and on no grid: its runs,
//! their order, and where everything lies in an [image](super::image).

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::NonNull;

use hsa_aql::pm4::{self, Meetings, Program};
use hsa_aql::stores::LINE;
use hsa_aql::{Packet, Scope};

use super::Step;
use super::form::{Pm4Target, program_of};
use super::schedule::{self, Turn};
use crate::agents::Agent;
use crate::dispatch::arguments::BufferUse;
use crate::dispatch::hostcall::Needs;
use crate::dispatch::kernel::HeldLaunch;
use crate::dispatch::queue::Overlap;
use crate::pools::Allocation;
use crate::sync::{Access, StandingReads, Usage};

/// Every epoch that holds part of a run records all of the run's uses, so runs of packets are short.
const LONGEST_RUN: usize = 128;
/// A PM4 buffer is one packet. This bounds the time to order its launches.
const LONGEST_BUFFER: usize = 2048;

#[derive(Default)]
pub(super) struct Outline {
    pub(super) runs: Vec<Run>,
    /// In the order in which they go to the GPU.
    pub(super) launches: Vec<Placed>,
    /// For each step that is a launch, its index in `launches`.
    pub(super) places: Vec<usize>,
    /// The commands of all PM4 buffers, with zeros for the dispatches. An image starts with them.
    pub(super) commands: Vec<u32>,
    /// The bytes that follow them in an image.
    pub(super) kernarg_size: usize,
    pub(super) needs_queue_values: bool,
    pub(super) needs: Needs,
}

/// Consecutive launches of one form, and the resources that they use, each listed once.
#[derive(Default)]
pub(super) struct Run {
    pub(super) steps: Range<usize>,
    pub(super) launches: Range<usize>,
    pub(super) commands: Option<Commands>,
    /// The address of each launch's kernel descriptor. A PM4 buffer lists each only once.
    pub(super) descriptors: Vec<u64>,
    /// The usage records of what it writes and of what it only reads. Its steps keep them alive.
    pub(super) written: Vec<NonNull<Usage>>,
    pub(super) read: Vec<NonNull<Usage>>,
    pub(super) standing: RefCell<StandingReads>,
    /// What its blits replace before any of its launches needs the old bytes.
    pub(super) overwritten: Vec<BufferUse>,
    pub(super) has_blits: bool,
    /// The one of `written` that is of the counters at which dies meet.
    counters: Option<NonNull<Usage>>,
}

// SAFETY: the pointers stand for shared references, and a usage record can be shared.
unsafe impl Send for Run {}
// SAFETY: as above, and only a replay, which borrows its recording mutably, uses the cell.
unsafe impl Sync for Run {}

/// A run's PM4 buffer, and the fences of its packet.
pub(super) struct Commands {
    words: Range<usize>,
    acquire: Scope,
    release: Scope,
}

/// Where one launch lies in an image.
pub(super) struct Placed {
    pub(super) step: usize,
    pub(super) turn: Turn,
    /// Its arguments, counted from the first launch's.
    pub(super) kernargs: usize,
    /// For PM4, its program and the first word of its dispatch.
    pub(super) dispatch: Option<(Program, usize)>,
}

impl Commands {
    /// The packet for an image at this address.
    pub(super) fn packet(&self, image: u64) -> Packet {
        let packet = pm4::packet(image + 4 * self.words.start as u64, self.words.len());
        packet.acquire(self.acquire).release(self.release)
    }
}

impl Outline {
    pub(super) fn of(
        steps: &[Step],
        gpu: &Agent,
        is_dataflow: bool,
        pm4: Option<&Pm4Target>,
    ) -> Self {
        let mut outline = Self { places: vec![0; steps.len()], ..Self::default() };
        let (mut overlap, needs_system_acquire) = (Overlap::new(), gpu.needs_system_acquire());
        let is_pm4 = |launch: &HeldLaunch| pm4.is_some() && program_of(launch).is_ok();
        // The printf buffer is emptied after each launch that prints into it.
        let prints = |launch: &HeldLaunch| launch.kernel.host_needs().printf_buffer;
        let mut start = 0;
        while let Some(step) = steps.get(start) {
            let Some((first, _)) = step.launch() else {
                start += 1;
                continue;
            };
            let pm4 = pm4.filter(|_| is_pm4(first));
            let most = match pm4 {
                Some(_) => LONGEST_BUFFER,
                None if prints(first) => 1,
                None => LONGEST_RUN,
            };
            let alike = steps[start..].iter().take(most).map_while(Step::launch);
            let launches = Vec::from_iter(alike.take_while(|(launch, _)| {
                is_pm4(launch) == pm4.is_some() && prints(launch) == prints(first)
            }));
            let mut turns = match is_dataflow {
                true => schedule::in_dataflow_order(&launches),
                false => schedule::in_order(&launches, &mut overlap),
            };
            for turn in turns.iter_mut().filter(|_| needs_system_acquire) {
                // Within a PM4 buffer, only memory that the host can write meanwhile goes stale.
                let launch = launches[turn.index].0;
                if pm4.is_none()
                    || launch.is_opaque()
                    || launch.blocks().any(|it| it.0.site.is_coherent())
                {
                    turn.options = turn.options.acquire(Scope::System);
                }
            }
            let mut run = Run::of(steps, start..start + launches.len());
            outline.place(&mut run, steps, turns, pm4.is_some());
            if let Some(target) = pm4 {
                outline.compile(&mut run, steps, target, needs_system_acquire);
            }
            start = run.steps.end;
            outline.runs.push(run);
        }
        outline
    }

    /// Where an image has the first launch's arguments.
    pub(super) fn kernarg_start(&self) -> usize {
        size_of_val(&self.commands[..]).next_multiple_of(Allocation::ALIGNMENT)
    }

    fn place(&mut self, run: &mut Run, steps: &[Step], turns: Vec<Turn>, is_pm4: bool) {
        run.launches = self.launches.len()..self.launches.len() + turns.len();
        for turn in turns {
            let step = run.steps.start + turn.index;
            let kernel = &steps[step].held_launch().kernel;
            let layout = kernel.kernarg_layout();
            let kernargs = self.kernarg_size.next_multiple_of(layout.alignment);
            // Under PM4, a kernel that reads its packet finds a copy after its arguments.
            let has_packet =
                is_pm4 && program_of(steps[step].held_launch()).is_ok_and(|it| it.reads_packet());
            self.kernarg_size = kernargs + layout.size + if has_packet { LINE } else { 0 };
            self.needs_queue_values |= kernel.needs_queue_values();
            self.needs = self.needs | kernel.host_needs();
            self.places[step] = self.launches.len();
            self.launches.push(Placed { step, turn, kernargs, dispatch: None });
            run.descriptors.push(kernel.raw());
        }
    }

    /// Makes one PM4 buffer of a run that has been placed.
    fn compile(&mut self, run: &mut Run, steps: &[Step], target: &Pm4Target, is_stale: bool) {
        let (words, launches) = (&mut self.commands, &mut self.launches[run.launches.clone()]);
        let (chip, start, mut meetings) =
            (target.chip, words.len(), Meetings::at(target.counters()));
        let least = if is_stale { Scope::System } else { Scope::Agent };
        let (acquire, mut release) = (launches[0].turn.options.acquire.max(least), Scope::Agent);
        chip.begin(words);
        for (index, placed) in launches.iter_mut().enumerate() {
            let Turn { has_barrier, options, .. } = placed.turn;
            if index > 0 && (has_barrier || options.acquire == Scope::System) {
                chip.barrier(words, release.max(options.acquire), &mut meetings);
                release = Scope::Agent;
            }
            release = release.max(options.release);
            let program = program_of(steps[placed.step].held_launch()).expect("the run is of PM4");
            self.needs_queue_values |= program.reads_queue();
            placed.dispatch = Some((program, words.len()));
            words.resize(words.len() + program.dispatch_words(), 0);
        }
        chip.end(words, meetings);
        run.commands = Some(Commands { words: start..words.len(), acquire, release });
        run.counters = target.usage().map(NonNull::from);
        run.written.extend(run.counters);
        run.descriptors.sort_unstable();
        run.descriptors.dedup();
    }
}

impl Run {
    /// Lists what these `steps` of `all` use.
    fn of(all: &[Step], steps: Range<usize>) -> Self {
        let mut run = Self { steps: steps.clone(), ..Self::default() };
        let mut uses = Vec::with_capacity(4 * steps.len());
        for index in steps.clone() {
            let (step, launch) = (&all[index], all[index].held_launch());
            if let Step::Blit { overwrites: true, .. } = step {
                run.add_overwrite(launch.buffers()[0], &all[steps.start..index]);
            }
            run.has_blits |= matches!(step, Step::Blit { .. });
            uses.extend(launch.usages().map(|(usage, access)| (NonNull::from(usage), access)));
        }
        uses.sort_unstable();
        for same in uses.chunk_by(|one, other| one.0 == other.0) {
            // Writes sort last.
            match same[same.len() - 1] {
                (usage, Access::Read) => run.read.push(usage),
                (usage, Access::Write) => run.written.push(usage),
            }
        }
        run
    }

    pub(super) fn counters(&self) -> impl Iterator<Item = &Usage> {
        // SAFETY: the recording drops its runs before it next looks at them, if it drops the counters.
        self.counters.iter().map(|usage| unsafe { usage.as_ref() })
    }

    fn add_overwrite(&mut self, written: BufferUse, earlier: &[Step]) {
        let range = written.range();
        let meets = |used: &BufferUse| used.address < range.end && range.start < used.range().end;
        if !earlier.iter().rev().flat_map(|step| step.held_launch().buffers()).any(meets) {
            self.overwritten.push(written);
        }
    }
}
