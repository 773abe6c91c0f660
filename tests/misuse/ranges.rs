//! A range borrows its whole buffer.

use hsa::{Buffer, Gpu, Grid, Kernel, Queue, Result};

fn read_and_write_in_one_launch(queue: &mut Queue, kernel: &Kernel, mut both: Buffer<u32>) {
    let _ = unsafe { queue.launch(kernel, Grid::items(1), (&mut both, &both)) }; //~ E0502
}

fn write_through_a_shared_range(buffer: &Buffer<u32>) -> Result<()> {
    buffer.slice(..)?.fill(0) //~ E0596
}

fn range_of_a_forgotten_buffer(mut buffer: Buffer<u32>) -> Result<()> {
    let mut range = buffer.slice_mut(..)?;
    std::mem::forget(buffer); //~ E0505
    range.fill(0)
}

fn range_of_a_buffer_that_moves(mut buffer: Buffer<u32>, peer: &Gpu) -> Result<Vec<u32>> {
    let range = buffer.slice(..)?;
    buffer.grant(peer)?; //~ E0502
    range.to_vec()
}
