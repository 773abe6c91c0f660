//! A host view keeps every writer away for as long as it lasts.

use std::sync::atomic::Ordering;

use hsa::{Buffer, Grid, Kernel, Queue, Result};

fn launch_under_a_view(queue: &mut Queue, kernel: &Kernel, mut out: Buffer<u32>) -> Result<u32> {
    let view = out.host_slice()?;
    unsafe { queue.launch(kernel, Grid::items(1), (&mut out,))? }; //~ E0502
    Ok(view[0])
}

fn copy_from_under_a_mutable_view(mut from: Buffer<u32>, mut to: Buffer<u32>) -> Result<()> {
    let view = from.host_slice_mut()?;
    to.copy_from_async(&from)?; //~ E0502
    Ok(view.fill(0))
}

fn fill_under_atomics(mut flags: Buffer<u32>) -> Result<()> {
    let atomics = flags.atomics()?;
    flags.fill_async(0)?; //~ E0499
    Ok(atomics[0].store(1, Ordering::Relaxed))
}

fn view_of_a_dropped_buffer(buffer: Buffer<u32>) -> Result<u32> {
    let view = buffer.host_slice()?;
    drop(buffer); //~ E0505
    Ok(view[0])
}

fn view_that_leaves_its_closure(buffer: &Buffer<u32>) -> Result<&[u32]> {
    buffer.inspect(|view| view) //~ lifetime
}
