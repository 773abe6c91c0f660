//! A recording's launches as finished packets, so that a replay only copies them to the ring.
//!
//! The packets point into one buffer of arguments, which is tracked like any other and uploaded
//! once. A change encodes into a new buffer, and replays that still run keep the old one.

use std::collections::HashMap;
use std::iter;
use std::ops::Range;
use std::ptr::NonNull;

use hsa_aql::{Packet, Scope};

use super::{Callback, Step};
use crate::Result;
use crate::agents::Agent;
use crate::dispatch::Address;
use crate::dispatch::arguments::BufferUse;
use crate::dispatch::copy::Transfer;
use crate::dispatch::hostcall::Needs;
use crate::dispatch::kernel::{HeldLaunch, QueueValues};
use crate::dispatch::queue::{KernargUploader, Overlap};
use crate::pools::copy::Plan;
use crate::pools::{Allocator, Held};
use crate::sync::{Access, Overwrite, Timeline, Usage, WorkSet};

/// Every epoch that holds part of a run records all of the run's uses, so runs are kept short.
const LONGEST_RUN: usize = 128;

pub(super) struct Encoding {
    uploader: KernargUploader,
    /// Whether each packet acquires at system scope, whatever its options say.
    needs_system_acquire: bool,
    /// `None` after a change of the steps or of their buffers.
    outline: Option<Outline>,
    /// `None` after any change.
    kernargs: Option<Kernargs>,
    /// One for each launch.
    packets: Vec<Packet>,
}

/// The part of the encoding that does not depend on the values of arguments.
#[derive(Default)]
struct Outline {
    runs: Vec<Run>,
    /// For each launch, where its arguments lie and whether it needs the barrier bit.
    launches: Vec<(usize, bool)>,
    /// For each launch, the address of its kernel's descriptor.
    descriptors: Vec<u64>,
    kernarg_size: usize,
    needs_queue_values: bool,
    needs: Needs,
}

/// Consecutive launches, and the resources that they use, each listed once.
#[derive(Default)]
struct Run {
    steps: Range<usize>,
    /// Whether it is one launch that prints into a buffer, which is emptied before the next.
    prints: bool,
    /// The usage records of its modules and buffers, which its steps keep alive.
    usages: Vec<(NonNull<Usage>, Access)>,
    /// What its blits replace before any of its launches needs the old bytes.
    overwritten: Vec<BufferUse>,
    has_blits: bool,
}

// SAFETY: the pointers stand for shared references, and a usage record can be shared.
unsafe impl Send for Run {}
// SAFETY: as above.
unsafe impl Sync for Run {}

struct Kernargs {
    memory: Held,
    queue: QueueValues,
}

pub(crate) enum Piece<'a> {
    Launches(Stretch<'a>),
    Copy { to: &'a mut Held, from: &'a Held, plan: Plan },
    Fill { to: &'a mut Held, pattern: &'a [u8] },
    Pageable { to: Address, from: Address, plan: Plan },
    Call(&'a Callback),
}

/// The launches of a run that are still to be submitted.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    packets: &'a [Packet],
    descriptors: &'a [u64],
    steps: &'a [Step],
    run: &'a Run,
    kernargs: &'a Held,
}

impl Encoding {
    pub(super) fn new(allocator: &Allocator) -> Result<Self> {
        Ok(Self {
            uploader: KernargUploader::new(allocator)?,
            needs_system_acquire: allocator.agent().needs_system_acquire(),
            outline: None,
            kernargs: None,
            packets: Vec::new(),
        })
    }

    pub(super) fn gpu(&self) -> &Agent {
        self.uploader.gpu()
    }

    pub(super) fn allocator(&self) -> &Allocator {
        self.uploader.allocator()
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
        let mut memory = self.uploader.allocate(outline.kernarg_size)?;
        let (address, mut bytes) = (memory.as_ptr().expose_provenance(), vec![0; memory.len()]);
        self.packets.clear();
        let launches = steps.iter().filter_map(Step::launch).zip(&outline.launches);
        self.packets.extend(launches.map(|((launch, options), &(at, barrier))| {
            let dispatch = launch.write(&mut bytes[at..], (address + at) as u64, &queue);
            let packet = options.packet(dispatch).barrier(barrier);
            if self.needs_system_acquire { packet.acquire(Scope::System) } else { packet }
        }));
        KernargUploader::write(&mut memory, &bytes)?;
        self.kernargs = Some(Kernargs { memory: Held::of(&memory), queue });
        Ok(())
    }

    /// Call [`update`](Self::update) first.
    pub(super) fn try_each_piece(
        &self,
        steps: &mut [Step],
        mut visit: impl FnMut(Piece<'_>) -> Result<()>,
    ) -> Result<()> {
        let (outline, kernargs) = (self.outline.as_ref().zip(self.kernargs.as_ref()))
            .expect("the recording was encoded before its replay");
        let (mut runs, mut launched, mut next) = (outline.runs.iter(), 0, 0);
        while let Some(step) = steps.get_mut(next) {
            next += 1;
            visit(match step {
                Step::Copy { to, from, plan } => Piece::Copy { to, from, plan: *plan },
                Step::Fill { to, pattern } => Piece::Fill { to, pattern },
                &mut Step::Pageable { to, from, plan } => Piece::Pageable { to, from, plan },
                Step::Call(callback) => Piece::Call(callback),
                Step::Launch(..) | Step::Blit { .. } => {
                    let run = runs.next().expect("each launch is in a run");
                    let launches = launched..launched + run.steps.len();
                    (next, launched) = (run.steps.end, launches.end);
                    Piece::Launches(Stretch {
                        packets: &self.packets[launches.clone()],
                        descriptors: &outline.descriptors[launches],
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
        let (mut outline, mut overlap) = (Self::default(), Overlap::new());
        // The index of each usage record in the last run's `usages`.
        let mut known = HashMap::new();
        for (index, step) in steps.iter().enumerate() {
            let Some((launch, options)) = step.launch() else { continue };
            let goes_on = |run: &Run| run.steps.end == index && run.steps.len() < LONGEST_RUN;
            let prints = launch.kernel.host_needs().printf_buffer;
            if prints || !outline.runs.last().is_some_and(|run| !run.prints && goes_on(run)) {
                outline.runs.push(Run { steps: index..index, prints, ..Run::default() });
                known.clear();
            }
            let run = outline.runs.last_mut().expect("a run was pushed above if there was none");
            if let Step::Blit { overwrites: true, .. } = step {
                run.add_overwrite(launch.buffers()[0], &steps[run.steps.clone()]);
            }
            run.has_blits |= matches!(step, Step::Blit { .. });
            run.add(launch, &mut known);

            let id = index as u64;
            let overlaps = options.is_independent && {
                // SAFETY: the launch holds its buffers.
                launch.buffers().iter().for_each(|&used| unsafe { overlap.note(used) });
                overlap.join((0, id), id, true)
            };
            let layout = launch.kernel.kernarg_layout();
            let at = outline.kernarg_size.next_multiple_of(layout.alignment);
            outline.launches.push((at, !overlaps));
            outline.descriptors.push(launch.kernel.raw());
            outline.kernarg_size = at + layout.size;
            outline.needs_queue_values |= launch.kernel.needs_queue_values();
            outline.needs = outline.needs | launch.kernel.host_needs();
        }
        outline
    }
}

impl Run {
    fn add_overwrite(&mut self, written: BufferUse, earlier: &[Step]) {
        let (range, launches) = (written.range(), earlier.iter().filter_map(Step::launch));
        let meets = |used: &BufferUse| used.address < range.end && range.start < used.range().end;
        if !launches.flat_map(|(launch, _)| launch.buffers()).any(meets) {
            self.overwritten.push(written);
        }
    }

    fn add(&mut self, launch: &HeldLaunch, known: &mut HashMap<NonNull<Usage>, usize>) {
        self.steps.end += 1;
        for (usage, access) in launch.usages() {
            let index = *known.entry(usage.into()).or_insert(self.usages.len());
            match self.usages.get_mut(index) {
                Some((_, strongest)) => *strongest = access.max(*strongest),
                None => self.usages.push((usage.into(), access)),
            }
        }
    }
}

impl<'a> Stretch<'a> {
    pub(crate) fn packets(self) -> &'a [Packet] {
        self.packets
    }

    pub(crate) fn descriptors(self) -> &'a [u64] {
        self.descriptors
    }

    pub(crate) fn first_launch(self) -> &'a HeldLaunch {
        self.steps[0].launch().expect("a run has only launches").0
    }

    pub(crate) fn first_transfer(self) -> Option<&'a Transfer> {
        if let Step::Blit { transfer, .. } = &self.steps[0] { Some(transfer) } else { None }
    }

    /// Lets its whole run make good the failed writes of other queues than that of `timeline`.
    pub(crate) fn overwrite(self, timeline: &Timeline) -> Vec<Overwrite> {
        // SAFETY: the steps hold the buffers.
        let blocks =
            self.run.overwritten.iter().map(|used| (unsafe { used.block() }, used.range()));
        let shared = blocks.filter(|(block, _)| !block.usage.is_only_on(timeline));
        shared.map(|(block, addresses)| block.overwrite(&addresses)).collect()
    }

    /// The work that its steps must come after, if a failed write may be in the way of a blit that
    /// does not need it. Otherwise its [`usages`](Self::usages) say as much.
    pub(crate) fn conflicts_if_spoiled(self, timeline: &Timeline) -> Option<WorkSet> {
        let is_spoiled = |(usage, _): (&Usage, _)| {
            !usage.is_readable_on(timeline)
                && usage.conflicts(Access::Read).iter().any(|it| it.check().is_err())
        };
        if !self.run.has_blits || !self.usages().any(is_spoiled) {
            return None;
        }
        let mut all = WorkSet::default();
        for step in self.steps {
            let Some((launch, _)) = step.launch() else { continue };
            if let Step::Blit { .. } = step {
                for (used, (block, access)) in launch.buffers().iter().zip(launch.blocks()) {
                    block
                        .usage
                        .conflicts_at(access, &used.range())
                        .into_iter()
                        .for_each(|it| all.add(it));
                }
            } else {
                launch.conflicts().for_each(|work| all.add(work));
            }
        }
        Some(all)
    }

    /// What its whole run uses.
    pub(crate) fn usages(self) -> impl Iterator<Item = (&'a Usage, Access)> + Clone {
        // SAFETY: the steps are borrowed, and any change of their buffers drops the run.
        let steps =
            self.run.usages.iter().map(|&(usage, access)| (unsafe { usage.as_ref() }, access));
        iter::once((&self.kernargs.block().usage, Access::Read)).chain(steps)
    }

    /// Its first launch alone.
    pub(crate) fn first(self) -> Self {
        Self { packets: &self.packets[..1], ..self }
    }

    pub(crate) fn skip(self, count: usize) -> Self {
        let (packets, descriptors) = (&self.packets[count..], &self.descriptors[count..]);
        Self { packets, descriptors, steps: &self.steps[count..], ..self }
    }
}
