//! Swapping elements would make a buffer own what a range only borrows.

use hsa::{Buffer, SliceMut};

fn swap(mut owner: Buffer<u32>, mut borrower: SliceMut<'_, u32>) {
    std::mem::swap(&mut *owner, &mut *borrower); //~ E0277
}
