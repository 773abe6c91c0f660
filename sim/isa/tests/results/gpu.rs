//! Runs a kernel on the interpreter, with the arguments that `support/kernel.h` declares.

use hsa_sim_isa::{Descriptor, Dispatch, Processor, Progress, Run, Stop};
use libtest_mimic::Failed;

use crate::code_object::CodeObject;
use crate::memory::{Event, Memory};

// `support/kernel.h` has the same four.
pub const OPERANDS: usize = 4;
pub const RESULTS: usize = 8;
const COMMON_SIZE: usize = 1024;
const UNWRITTEN: u8 = 0xa5;

/// Room for the three pointers, and for the hidden arguments that follow them.
const KERNARG_SIZE: usize = 512;
/// Bytes of stack for a kernel whose need the compiler cannot tell.
const DYNAMIC_STACK: u32 = 4096;
/// Short and prime, so that waves are preempted at all sorts of places.
const INSTRUCTIONS_PER_TURN: u32 = 1009;
const MOST_TURNS: u32 = 50_000;

/// A kernel and its input.
#[derive(Debug)]
pub struct Launch {
    pub kernel: String,
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub seed: u64,
    /// A row for each work-item.
    pub operands: Vec<[u64; OPERANDS]>,
}

impl Launch {
    pub fn operand_bytes(&self) -> Vec<u8> {
        self.operands.iter().flatten().flat_map(|word| word.to_le_bytes()).collect()
    }

    pub fn result_size(&self) -> usize {
        self.operands.len() * size_of::<[u64; RESULTS]>()
    }

    /// The dispatch packet, as far as kernels read it.
    fn packet(&self) -> Vec<u8> {
        let mut packet = vec![0; 4];
        packet.extend(self.workgroup.iter().flat_map(|&size| (size as u16).to_le_bytes()));
        packet.resize(12, 0);
        packet.extend(self.grid.iter().flat_map(|size| size.to_le_bytes()));
        packet.resize(64, 0);
        packet
    }
}

/// What a kernel leaves in memory.
#[derive(Debug)]
pub struct Outcome {
    /// [`RESULTS`] words for each work-item.
    pub results: Vec<u64>,
    /// The buffer that all work-items share.
    pub common: Vec<u64>,
}

impl Outcome {
    pub fn from_bytes(results: &[u8], common: &[u8]) -> Self {
        let [results, common] = [results, common]
            .map(|bytes| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect());
        Self { results, common }
    }
}

/// A dispatch that has come to an end.
#[derive(Debug)]
pub struct Ended {
    pub stop: Option<Stop>,
    /// How often it was reported to sleep.
    pub sleeps: u32,
    pub outcome: Outcome,
    pub events: Vec<Event>,
    pub common_address: u64,
    pub processor: Processor,
    code_address: u64,
}

impl Ended {
    /// Fails if the dispatch was stopped, and says where to look in the disassembly.
    pub fn finished(self) -> Result<Self, Failed> {
        match &self.stop {
            None => Ok(self),
            Some(stop) => Err(format!("{stop} (loaded at {:#x})", self.code_address).into()),
        }
    }
}

pub fn run(code: &CodeObject, launch: &Launch) -> Result<Ended, Failed> {
    let processor = code.target.processor()?;

    let mut memory = Memory::default();
    let operands = memory.allocate(launch.operand_bytes(), false);
    let results = memory.allocate(vec![UNWRITTEN; launch.result_size()], true);
    let common = memory.allocate(vec![0; COMMON_SIZE], true);
    let mut kernarg = [operands, results, common].map(u64::to_le_bytes).concat();
    kernarg.resize(KERNARG_SIZE, 0);

    let loaded = code.load(&mut memory, &launch.kernel)?;
    let [group_segment_size, private_segment_size] = segment_sizes(&mut memory, loaded.descriptor)?;
    let dispatch = Dispatch {
        grid: launch.grid,
        workgroup: launch.workgroup,
        group_segment_size,
        private_segment_size,
        kernarg_address: memory.allocate(kernarg, false),
        packet_address: memory.allocate(launch.packet(), false),
        compute_units: 304,
        seed: launch.seed,
        ..Dispatch::default()
    };
    let descriptor = Descriptor::read(&mut memory, loaded.descriptor)?;
    let (stop, sleeps) = run_to_end(Run::new(processor, descriptor, dispatch), &mut memory)?;

    let results = memory.bytes(results, launch.result_size())?.to_vec();
    Ok(Ended {
        stop,
        sleeps,
        outcome: Outcome::from_bytes(&results, memory.bytes(common, COMMON_SIZE)?),
        events: memory.events,
        common_address: common,
        processor,
        code_address: loaded.base,
    })
}

/// The group and private memory that a runtime would ask for, given the kernel's descriptor.
fn segment_sizes(memory: &mut Memory, descriptor: u64) -> Result<[u32; 2], Failed> {
    let words = memory.bytes(descriptor, 64)?.as_chunks().0;
    let [group, private, properties] = [0, 1, 14].map(|index| u32::from_le_bytes(words[index]));
    let uses_dynamic_stack = properties >> 11 & 1 != 0;
    Ok([group, private + if uses_dynamic_stack { DYNAMIC_STACK } else { 0 }])
}

fn run_to_end(mut run: Run, memory: &mut Memory) -> Result<(Option<Stop>, u32), Failed> {
    let mut sleeps = 0;
    for _ in 0..MOST_TURNS {
        match run.resume(memory, INSTRUCTIONS_PER_TURN) {
            Ok(Progress::Finished) => return Ok((None, sleeps)),
            Ok(Progress::Preempted) => {}
            Ok(Progress::Sleeping) => sleeps += 1,
            Err(stop) => return Ok((Some(stop), sleeps)),
        }
    }
    Err("it does not end".into())
}
