//! Memory that nothing has written cannot be read.

use std::mem::MaybeUninit;

use hsa::Buffer;

fn read(blank: Buffer<MaybeUninit<u32>>, mut other: Buffer<u32>) {
    let _ = blank.to_vec(); //~ E0599
    let _ = blank.host_slice(); //~ E0599
    let _ = blank.bytes(); //~ E0599
    let _ = other.copy_from(&blank); //~ E0277
}
