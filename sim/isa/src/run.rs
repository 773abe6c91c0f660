//! Runs a dispatch: one workgroup at a time, and in it one wave at a time up to the next barrier.

use crate::execute::{self, Context};
use crate::instruction::EXEC;
use crate::wave::{JUNK, LANES, State, Wave};
use crate::{Descriptor, Platform, Processor, Stop};

/// Hardware hands out group memory in blocks of this many bytes.
const GROUP_MEMORY_GRANULE: usize = 512;

/// What the packet processor takes from a dispatch packet. No size is 0.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dispatch {
    /// The grid, in work-items.
    pub grid: [u32; 3],
    /// A whole workgroup, in work-items.
    pub workgroup: [u32; 3],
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
    /// A wave sleeps, most likely while it waits for someone else.
    Sleeping,
}

/// A dispatch in progress. It can be set aside and resumed, so that an endless kernel blocks no
/// other.
#[derive(Debug)]
pub struct Run {
    processor: Processor,
    descriptor: Descriptor,
    dispatch: Dispatch,
    next_group: Option<[u32; 3]>,
    waves: Vec<Wave>,
    group_memory: Vec<u8>,
}

impl Run {
    /// A dispatch that has not started.
    pub fn new(processor: Processor, descriptor: Descriptor, dispatch: Dispatch) -> Self {
        let size = (dispatch.group_segment_size as usize).next_multiple_of(GROUP_MEMORY_GRANULE);
        Self {
            processor,
            descriptor,
            dispatch,
            next_group: Some([0; 3]),
            waves: Vec::new(),
            group_memory: vec![0; size],
        }
    }

    /// How its kernel starts.
    pub fn descriptor(&self) -> &Descriptor {
        &self.descriptor
    }

    /// Runs at most `budget` instructions.
    pub fn resume(&mut self, memory: &mut dyn Platform, mut budget: u32) -> Result<Progress, Stop> {
        loop {
            let Some(index) = self.waves.iter().position(|wave| wave.state == State::Running)
            else {
                // Every wave has ended or is at the barrier, which opens.
                self.waves.retain(|wave| wave.state != State::Ended);
                self.waves.iter_mut().for_each(|wave| wave.state = State::Running);
                match self.next_group {
                    _ if !self.waves.is_empty() => {}
                    Some(group) => self.start_group(group),
                    None => return Ok(Progress::Finished),
                }
                continue;
            };
            let (processor, ieee_floats) = (self.processor, self.descriptor.has_ieee_floats());
            let mut context =
                Context { processor, ieee_floats, memory, group_memory: &mut self.group_memory };
            while self.waves[index].state == State::Running {
                let sleeps = budget > 0 && execute::step(&mut self.waves[index], &mut context)?;
                if sleeps || budget == 0 {
                    // The wave may be waiting for a sibling, so the others go first next time.
                    self.waves.rotate_left(index + 1);
                    return Ok(if sleeps { Progress::Sleeping } else { Progress::Preempted });
                }
                budget -= 1;
            }
        }
    }

    fn start_group(&mut self, group: [u32; 3]) {
        let Dispatch { grid, workgroup, .. } = self.dispatch;
        let left = [0, 1, 2].map(|axis| grid[axis] - group[axis] * workgroup[axis]);
        let [x, y, z] = [0, 1, 2].map(|axis| left[axis].min(workgroup[axis]));
        self.next_group = (0..3).find(|&axis| left[axis] > workgroup[axis]).map(|axis| {
            let mut next = group;
            next[..axis].fill(0);
            next[axis] += 1;
            next
        });
        self.group_memory.fill(JUNK as u8);

        for first in (0..x * y * z).step_by(LANES) {
            let count = (x * y * z - first).min(LANES as u32);
            let mut wave = Wave::new(self.descriptor.entry, self.descriptor.vector_registers());
            self.descriptor.initialise(&mut wave, &self.dispatch, group);
            wave.set_scalar(EXEC, true, u64::MAX >> (LANES as u32 - count));
            let ids = &mut wave.vectors(0, 1).expect("a wave has at least eight registers")[0];
            for (id, item) in ids.iter_mut().zip(first..first + count) {
                *id = self.descriptor.pack_item([item % x, item / x % y, item / (x * y)]);
            }
            self.waves.push(wave);
        }
    }
}
