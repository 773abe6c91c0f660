//! Every way for a GPU to go wrong, at every kind of wait. Each cell of that table runs in a
//! process of its own. Run them with `cargo xtask test`. The rows that inject nothing also run on
//! hardware, with `HSA_TEST_FAULTS=1`.
//!
//! `HSA_TEST_SHARE=1/3` runs the second third of the table. `HSA_TEST_DELAYS=1` prints how long
//! each kind of wait took to fail.

#[macro_use]
#[allow(dead_code, reason = "other test programs share it")]
#[path = "../harness/mod.rs"]
mod harness;

mod aftermath;
#[allow(dead_code, reason = "tests/gpu shares it")]
#[path = "../gpu/child.rs"]
mod child;
mod delays;
#[path = "../../kernels/load.rs"]
mod kernels;
mod midway;
#[allow(dead_code, reason = "tests/gpu shares it")]
#[path = "../gpu/rig.rs"]
mod rig;
mod scene;
mod troubles;
mod waiting;
mod waits;

use std::env;
use std::process::ExitCode;

use crate::harness::{CURRENT, Test};
use crate::scene::Scene;
use crate::troubles::{TROUBLES, Trouble};
use crate::waits::{Column, columns};

fn cells() -> impl Iterator<Item = (String, &'static Trouble, Column)> {
    TROUBLES.iter().flat_map(|trouble| {
        columns().map(move |column| (format!("::{}::{}", trouble.name, column.0), trouble, column))
    })
}

fn current_cell() {
    let (_, trouble, (name, wait)) = cells().find(|cell| cell.0 == CURRENT.get()).unwrap();
    let output = trouble.child().output(|| {
        let mut scene = Scene::new(trouble);
        wait(&mut scene);
        aftermath::check(scene);
    });
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}\n{complaint}", output.status);
    delays::collect(name, &output.stdout);
}

/// Whether the test of this index is among those that `HSA_TEST_SHARE` asks for.
fn is_in_share(index: usize) -> bool {
    let Ok(share) = env::var("HSA_TEST_SHARE") else { return true };
    let (part, parts) = share.split_once('/').expect("HSA_TEST_SHARE is like 0/2");
    // Each row starts one further on, so that every share has some of each column.
    let place = index % columns().count() + index / columns().count();
    place % parts.parse::<usize>().unwrap() == part.parse().unwrap()
}

fn main() -> ExitCode {
    // ROCr writes a core file for a GPU's exception.
    // SAFETY: the limit is a live value.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    let cells = cells().map(|(name, ..)| (&*name.leak(), current_cell as fn()));
    let mut tests: Vec<Test> =
        (0..).zip(cells).filter(|it| is_in_share(it.0)).map(|it| it.1).collect();
    tests.extend(midway::TESTS);
    child::serve(&[&tests]);
    let outcome = harness::run(&[&tests]);
    delays::print();
    outcome
}
