//! What a fault's report says, whose faults are claimed, and debug mode. `tests/faults` has every
//! kind of wait.

mod deadline;
mod debug;
mod policy;
mod reports;
mod stall;
mod unreported;

use hsa::{Address, Fault, InFlight};

use crate::child::Child;
use crate::harness::Test;
use crate::rig::{LONG, Rig, one};

pub const MODULES: [&[Test]; 5] =
    [deadline::TESTS, debug::TESTS, policy::TESTS, reports::TESTS, unreported::TESTS];

/// No process maps this page.
const NOWHERE: u64 = 0x2000;

/// ROCr then reports no memory fault and no reset.
fn without_interrupts(child: Child) -> Child {
    child.env("HSA_ENABLE_INTERRUPT", "0")
}

fn launch_a_wild_store(rig: &mut Rig) {
    rig.launch("store", one(), (Address(NOWHERE), 5u32, 1u32));
}

fn lose_gpu(rig: &mut Rig) -> Fault {
    launch_a_wild_store(rig);
    rig.queue.wait(LONG).unwrap_err().fault().unwrap().clone()
}

fn names(in_flight: &[InFlight]) -> Vec<&str> {
    in_flight.iter().map(|it| it.kernel.as_str()).collect()
}
