//! A pin owns its memory, since forgetting a borrow would end it while the GPU writes.

use hsa::{Gpu, Result};

fn pin_a_borrow(gpu: &Gpu) {
    let mut words = [0u32; 4];
    std::mem::forget(gpu.allocator().pin::<u32, _>(&mut words[..])); //~ E0597
}

fn use_what_is_pinned(gpu: &Gpu, mut words: Vec<u32>) -> Result<()> {
    let _pinned = gpu.allocator().pin::<u32, _>(words)?;
    Ok(words.push(1)) //~ E0382
}
