//! What the rig expects of the program that includes it.

use hsa::Agent;

use crate::rig::runtime;

pub fn cpu() -> Agent {
    runtime().agents().unwrap().into_iter().find(Agent::is_cpu).unwrap()
}
