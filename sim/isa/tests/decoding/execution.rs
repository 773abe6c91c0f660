//! Runs single instructions on awkward values. Any outcome will do but a panic, which would take
//! the simulated GPU down with it.

use std::panic::{self, AssertUnwindSafe};

use fastrand::Rng;
use hsa_sim_isa::{Descriptor, Dispatch, Fault, Platform, Processor, Register, Run, Scope};
use libtest_mimic::Failed;

use crate::Sample;

/// These are the same in every family. The first takes a literal, the second reads `v0`.
const V_MOV_B32: u32 = 0x7e00_02ff;
const V_READFIRSTLANE_B32: u32 = 0x7e00_0500;
const DESTINATION_PLACE: u32 = 17;

/// The ends of the integers and floats, and the high words of the apertures.
const AWKWARD: [u32; 12] = [
    0,
    1,
    64,
    0x1_0000,
    0x2_0000,
    0x7f80_0000,
    0x7fef_ffff,
    0x7fff_ffff,
    0x8000_0000,
    0x8000_8000,
    0xffff_fffc,
    u32::MAX,
];

/// A descriptor and its code at address 0. All other memory reads as ones, and forgets writes.
struct Program(Vec<u8>);

impl Program {
    fn new(sample: &Sample, rng: &mut Rng) -> Self {
        let mut words = vec![0; 16];
        // Its entry, all 512 registers with accumulators from the middle on, and any float mode.
        (words[4], words[11], words[12]) = (64, 63, 63 | rng.u32(..256) << 16);
        // Scratch memory, and either size of wave.
        (words[13], words[14]) = (1, rng.u32(..2) << 10);
        // Scalars come first, since they are set through `v0`.
        for &register in &sample.registers.read {
            let value = rng.choice(AWKWARD).filter(|_| rng.u8(..4) != 0).unwrap_or(rng.u32(..));
            let to = |number: usize| (number as u32) << DESTINATION_PLACE;
            match register {
                Register::Scalar(at) => {
                    words.extend([V_MOV_B32, value, V_READFIRSTLANE_B32 | to(at)])
                }
                Register::Vector(at) => words.extend([V_MOV_B32 | to(at), value]),
                Register::Accumulator(_) => {}
            }
        }
        words.extend(&sample.words);
        Self(words.into_iter().flat_map(u32::to_le_bytes).collect())
    }
}

impl Platform for Program {
    fn fetch(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Fault> {
        let code = self.0.get(address as usize..).and_then(|rest| rest.get(..bytes.len()));
        bytes.copy_from_slice(code.ok_or(Fault { address, read_only: false })?);
        Ok(())
    }

    fn read(&mut self, _: u64, bytes: &mut [u8], _: Scope) -> Result<(), Fault> {
        bytes.fill(u8::MAX);
        Ok(())
    }

    fn write(&mut self, _: u64, _: &[u8], _: Scope) -> Result<(), Fault> {
        Ok(())
    }

    fn update(&mut self, _: u64, _: usize, change: &dyn Fn(u64) -> u64) -> Result<u64, Fault> {
        Ok(change(u64::MAX))
    }

    fn acquire(&mut self, _: Scope) {}

    fn release(&mut self, _: Scope) {}

    fn interrupt(&mut self, _: u32) {}

    fn clock(&mut self) -> u64 {
        u64::MAX
    }
}

pub fn never_panics(processor: Processor, samples: &[Sample]) -> Result<(), Failed> {
    let mut rng = Rng::with_seed(0);
    for sample in samples {
        let mut program = Program::new(sample, &mut rng);
        let items = [rng.u32(1..=64), 1, 1];
        let dispatch = Dispatch {
            grid: items,
            workgroup: items,
            group_segment_size: 512,
            private_segment_size: 128,
            ..Dispatch::default()
        };
        let mut run = Run::new(processor, Descriptor::read(&mut program, 0)?, dispatch);
        if panic::catch_unwind(AssertUnwindSafe(|| run.resume(&mut program, 64))).is_err() {
            return Err(format!("{} {:08x?} panics", sample.name, sample.words).into());
        }
    }
    Ok(())
}
