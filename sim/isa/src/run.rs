//! Runs a dispatch, one workgroup at a time.
//!
//! A workgroup keeps the machine until it ends, sleeps or has run for long. Then a further one
//! starts, if a GPU could hold it too, so that workgroups which wait for each other get on.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::execute::Interpreter;
use crate::grid::Grid;
use crate::workgroup::{Turn, Workgroup};
use crate::{Descriptor, Fault, Platform, Processor, Stop};

/// What a compute unit holds, which bounds how many workgroups are under way at once.
const WAVES_PER_UNIT: u32 = 32;
/// A queue's scratch memory bounds them too, and so spares the host's.
const SCRATCH_SIZE: u64 = 1 << 30;

/// What the packet processor takes from a dispatch packet. No size is 0.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dispatch {
    /// The grid, in work-items.
    pub grid: [u32; 3],
    /// A whole workgroup, in work-items.
    pub workgroup: [u32; 3],
    /// The id of the grid's first workgroup.
    pub first_workgroup: [u32; 3],
    /// Where several dies deal out the workgroups: this one's place in the deal, and their number.
    pub share: Option<(u32, u32)>,
    /// Bytes of group memory for each workgroup.
    pub group_segment_size: u32,
    /// Bytes of scratch memory for each work-item.
    pub private_segment_size: u32,
    /// Where the arguments are.
    pub kernarg_address: u64,
    /// Where the packet is.
    pub packet_address: u64,
    /// The packet's id.
    pub packet_id: u64,
    /// Where the queue's descriptor is.
    pub queue_address: u64,
    /// The compute units that it may use.
    pub compute_units: u32,
    /// Chooses the order of workgroups and waves.
    pub seed: u64,
}

/// How far a call to [`Run::resume`] came.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Every workgroup has ended.
    Finished,
    /// The instructions that were allowed have been used up.
    Preempted,
    /// Every wave that could run sleeps, most likely while it waits for someone else.
    Sleeping,
}

/// A dispatch in progress. It can be set aside and resumed, so that an endless kernel blocks no
/// other.
#[derive(Debug)]
pub struct Run {
    descriptor: Descriptor,
    dispatch: Dispatch,
    interpreter: Interpreter,
    rng: Rng,
    waiting: Grid,
    /// The first is having its turn.
    resident: VecDeque<Workgroup>,
    capacity: usize,
    /// How many turns in a row have ended in sleep.
    sleepers: usize,
    overrun: Option<u32>,
}

impl Run {
    /// A dispatch that has not started.
    pub fn new(processor: Processor, descriptor: Descriptor, dispatch: Dispatch) -> Self {
        let target = descriptor.target(processor);

        let mut rng = Rng::with_seed(dispatch.seed);
        Self {
            descriptor,
            dispatch,
            interpreter: Interpreter::new(target),
            waiting: Grid::new(&dispatch, &mut rng),
            rng,
            resident: VecDeque::new(),
            capacity: capacity(processor, &descriptor, &dispatch),
            sleepers: 0,
            overrun: None,
        }
    }

    /// How its kernel starts.
    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// What it runs on.
    pub fn processor(&self) -> Processor {
        self.interpreter.target().processor
    }

    /// The lowest address beyond its group memory that the kernel has used so far, and the size
    /// that it was given. An address that no launch could make valid does not count, because
    /// compilers use such addresses to mask lanes off.
    pub fn group_memory_overrun(&self) -> Option<(u32, u32)> {
        let address = self.overrun.filter(|&it| it < self.processor().group_memory())?;
        Some((address, self.dispatch.group_segment_size))
    }

    /// Runs at most `budget` instructions.
    pub fn resume(&mut self, memory: &mut dyn Platform, mut budget: u32) -> Result<Progress, Stop> {
        if self.resident.is_empty() {
            self.admit(memory)?;
        }
        while let Some(group) = self.resident.front_mut() {
            let turn = group.run(
                &mut self.interpreter,
                memory,
                &mut self.overrun,
                &mut budget,
                &mut self.rng,
            )?;
            match turn {
                Turn::Interrupted => return Ok(Progress::Preempted),
                Turn::Ended => drop(self.resident.pop_front()),
                Turn::Slept | Turn::UsedUp => self.resident.rotate_left(1),
            }
            self.sleepers = if turn == Turn::Slept { self.sleepers + 1 } else { 0 };
            if !self.admit(memory)? && self.sleepers >= self.resident.len().max(1) {
                self.sleepers = 0;
                return Ok(Progress::Sleeping);
            }
        }
        Ok(Progress::Finished)
    }

    /// Gives the next turn to a new workgroup, if there is one and room for it.
    fn admit(&mut self, memory: &mut dyn Platform) -> Result<bool, Fault> {
        let has_room = self.resident.len() < self.capacity;
        let Some(position) = has_room.then(|| self.waiting.next()).flatten() else {
            return Ok(false);
        };
        let preloaded = self.descriptor.preload(memory, &self.dispatch)?;
        let waves =
            self.descriptor.waves(self.interpreter.target(), &self.dispatch, position, &preloaded);
        let group = Workgroup::new(waves, self.dispatch.group_segment_size, &mut self.rng);
        self.resident.push_front(group);
        Ok(true)
    }
}

/// How many workgroups may be under way at once.
fn capacity(processor: Processor, descriptor: &Descriptor, dispatch: &Dispatch) -> usize {
    let items: u32 = dispatch.workgroup.iter().product();
    let waves = items.div_ceil(descriptor.target(processor).wave_size);
    let width = if descriptor.spans_two_units(processor) { 2 } else { 1 };
    let by_registers = descriptor.waves_per_unit(processor).min(width * WAVES_PER_UNIT) / waves;
    let by_group_memory = width * processor.group_memory() / dispatch.group_segment_size.max(1);
    let by_units = dispatch.compute_units / width * by_registers.min(by_group_memory);
    let scratch = u64::from(items) * u64::from(dispatch.private_segment_size);
    (SCRATCH_SIZE / scratch.max(1)).min(by_units.into()).max(1) as usize
}
