//! Parts borrow their buffer, or take it.

use hsa::{Buffer, Result};

fn whole_beside_its_part(mut buffer: Buffer<u32>) -> Result<()> {
    let (mut front, _) = buffer.split_at_mut(1)?;
    buffer.to_vec()?; //~ E0502
    front.fill(0)
}

fn parts_of_two_splits(mut buffer: Buffer<u32>) -> Result<()> {
    let mut first = buffer.parts_mut([0..2])?;
    buffer.parts_mut([1..3])?; //~ E0499
    first[0].fill(0)
}

fn whole_after_it_is_split(buffer: Buffer<u32>) -> Result<Vec<u32>> {
    let _halves = buffer.split_at(1)?;
    buffer.to_vec() //~ E0382
}

fn part_that_is_not_checked(buffer: &Buffer<u32>) -> Result<Buffer<u32>> {
    buffer.part_unchecked(..) //~ E0133
}
