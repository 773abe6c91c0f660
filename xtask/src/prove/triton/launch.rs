//! Launches a kernel that `tests/triton/main.py` has compiled, through the library.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use hsa::{Address, ArgumentList, Grid, Runtime};
use serde::Deserialize;

#[derive(Deserialize)]
struct Launch {
    kernel: String,
    groups: [usize; 2],
    workgroup: usize,
    group_memory: u32,
    arguments: Vec<Argument>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Argument {
    /// The name of the file that has its bytes.
    Buffer(String),
    Integer(i32),
}

/// Writes what the kernel leaves in its first buffer to the file `result`.
pub fn run(case: &Path) -> Result<()> {
    let launch: Launch = serde_json::from_slice(&fs::read(case.join("launch.json"))?)?;
    let gpus = Runtime::open()?.gpus()?;
    let gpu = gpus.first().context("there is no GPU")?;
    // SAFETY: the object is Triton's output, and nothing changes it meanwhile.
    let kernel = unsafe { gpu.load_file(case.join("kernel.hsaco"))? }.kernel(&launch.kernel)?;

    let mut buffers = Vec::new();
    for argument in &launch.arguments {
        if let Argument::Buffer(name) = argument {
            buffers.push(gpu.upload(&fs::read(case.join(name))?)?);
        }
    }
    let (mut list, mut unused) = (ArgumentList::new(), buffers.iter_mut());
    for argument in &launch.arguments {
        match *argument {
            Argument::Buffer(_) => list.push(unused.next().expect("each was uploaded")),
            Argument::Integer(value) => list.push(value),
        };
    }
    // Triton adds two pointers, to scratch memory and to a profiler's. These kernels use neither.
    list.push(Address::NULL).push(Address::NULL);

    let grid = Grid::groups(launch.groups, launch.workgroup).group_memory(launch.group_memory);
    let mut queue = gpu.queue()?;
    // SAFETY: the buffers have the shapes that the case gives its kernel.
    unsafe { queue.launch(&kernel, grid, &mut list)? };
    drop(list);
    Ok(fs::write(case.join("result"), buffers[0].to_vec()?)?)
}
