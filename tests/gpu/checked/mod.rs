//! Every form of argument, group memory, stacks and occupancy, with the kernels of `launches.hip`.

mod arguments;
#[path = "../../../kernels/compile.rs"]
mod compile;
mod occupancy;
mod segments;

use std::fs;

use hsa::error::CodeObjectError;
use hsa::{Arguments, Error, Gpu, Grid, Kernel};

use self::compile::{SOURCE, compiler};
use crate::clang::clang_for;
use crate::harness::{Test, skip};
use crate::kept;
use crate::recipes::Recipe;
use crate::rig::{LONG, Rig, gpu, gpus};

pub const MODULES: [&[Test]; 3] = [arguments::TESTS, occupancy::TESTS, segments::TESTS];

/// The kernels in versions 4 to 6 of the format.
pub const RECIPES: [Recipe; 3] = [
    Recipe::new("launches-v4", |processor| object(processor, 4)),
    Recipe::new("launches-v5", |processor| object(processor, 5)),
    Recipe::new("launches-v6", |processor| object(processor, 6)),
];

/// The kernels in one version of the format. They are compiled once, for all runs of the tests.
fn object(processor: &str, version: u8) -> Vec<u8> {
    let (mut command, clang) = (compiler(processor, version), clang_for(processor));
    kept::object("launches", (SOURCE, format!("{command:?}")), |object| {
        let source = object.with_file_name("launches.hip");
        fs::write(&source, SOURCE).unwrap();
        let status = command.arg(source).arg("-o").arg(object).status();
        let status = status.unwrap_or_else(|_| skip(format!("it needs {clang}")));
        assert!(status.success(), "{clang} failed: it needs its lld too");
    })
}

fn rig_on(gpu: Gpu, version: u8) -> Rig {
    // SAFETY: the bytes are clang's output.
    let module = match unsafe { gpu.load(&RECIPES[usize::from(version) - 4].object(&gpu)) } {
        Err(Error::CodeObject(error @ CodeObjectError::RuntimeTooOld { .. })) => skip(error),
        outcome => outcome.unwrap(),
    };
    assert_eq!(module.code()[0].version(), version);
    Rig { module, queue: gpu.queue().unwrap(), gpu }
}

fn rig() -> Rig {
    rig_on(gpu(), 5)
}

/// One for each kind of GPU.
fn rigs(version: u8) -> impl Iterator<Item = Rig> {
    let mut gpus = gpus();
    gpus.dedup_by_key(|gpu| gpu.name().unwrap());
    gpus.into_iter().map(move |gpu| rig_on(gpu, version))
}

/// Launches a kernel that a test has changed, and waits for it.
fn run(rig: &mut Rig, kernel: &Kernel, grid: Grid, arguments: impl Arguments) -> hsa::Result<()> {
    // SAFETY: each test sizes its buffers for the kernel and the grid.
    unsafe { rig.queue.launch(kernel, grid, arguments)? };
    rig.queue.wait(LONG)
}
