//! The library on a GPU, real or simulated. Run these with `cargo xtask test`.

#[macro_use]
mod harness;

mod agents;
mod buffers;
mod code_objects;
#[path = "../../kernels/load.rs"]
mod kernels;
mod launches;
mod lifetimes;
mod packets;
mod pools;
mod refusals;
mod rig;
mod signals;
mod simulator;
mod startup;
mod steady_state;

fn main() -> std::process::ExitCode {
    harness::run(&[
        agents::TESTS,
        buffers::TESTS,
        code_objects::TESTS,
        launches::TESTS,
        lifetimes::TESTS,
        packets::TESTS,
        pools::TESTS,
        refusals::TESTS,
        signals::TESTS,
        simulator::TESTS,
        startup::TESTS,
        steady_state::TESTS,
    ])
}
