//! The library on a GPU, real or simulated. Run these with `cargo xtask test`.

#[macro_use]
#[path = "../harness/mod.rs"]
mod harness;

/// Asserts that a result is an error of this shape, and that its text has each of these pieces.
macro_rules! assert_error {
    ($result:expr, $pattern:pat $(if $guard:expr)? $(, $piece:expr)* $(,)?) => {{
        let error = $result.expect_err("it should have failed");
        assert!(matches!(&error, $pattern $(if $guard)?), "the wrong error: {error:?}");
        $(assert!(error.to_string().contains(&*$piece), "{:?} is not in: {error}", $piece);)*
    }};
}

mod agents;
mod apu;
mod checked;
mod child;
#[path = "../../kernels/clang.rs"]
mod clang;
mod code;
mod cooperative;
mod faults;
mod guards;
mod hostcall;
mod integrated;
mod kept;
#[path = "../../kernels/load.rs"]
mod kernels;
mod launches;
mod lifetimes;
mod linked;
mod machines;
mod memory;
mod no_gpu;
mod packets;
mod pools;
mod printing;
mod queues;
mod raw_queues;
mod recipes;
mod refusals;
mod rig;
mod selection;
mod shared_raw_queues;
mod sharing;
mod signals;
mod simulator;
mod small_bar;
mod startup;
mod steady_state;
mod waiting;

fn main() -> std::process::ExitCode {
    recipes::serve();
    let modules = [
        agents::TESTS,
        cooperative::TESTS,
        integrated::TESTS,
        launches::TESTS,
        lifetimes::TESTS,
        machines::TESTS,
        no_gpu::TESTS,
        packets::TESTS,
        pools::TESTS,
        printing::TESTS,
        raw_queues::TESTS,
        refusals::TESTS,
        selection::TESTS,
        shared_raw_queues::TESTS,
        sharing::dmabuf::TESTS,
        sharing::ipc::TESTS,
        sharing::support::TESTS,
        sharing::svm::TESTS,
        sharing::vmm::TESTS,
        signals::TESTS,
        simulator::TESTS,
        small_bar::TESTS,
        startup::TESTS,
        steady_state::TESTS,
    ];
    let modules = [
        &modules[..],
        &apu::MODULES,
        &checked::MODULES,
        &code::MODULES,
        &faults::MODULES,
        &guards::MODULES,
        &hostcall::MODULES,
        &memory::MODULES,
        &queues::MODULES,
        &waiting::MODULES,
    ]
    .concat();
    child::serve(&modules);
    harness::run(&modules)
}
