//! What the library cannot check is unsafe.

use hsa::{Allocator, Grid, Kernel, Queue, Result};

fn unchecked(memory: &Allocator, queue: &mut Queue, kernel: &Kernel) -> Result<()> {
    let mut buffer = memory.uninit::<u8>(1)?.assume_init(); //~ E0133
    queue.launch(kernel, Grid::items(1), (&mut buffer,))?; //~ E0133
    let raw = memory.allocate_raw(1)?;
    memory.copy_raw(raw.as_ptr(), buffer.as_ptr(), 1, &[])?; //~ E0133
    memory.fill_raw(raw.as_ptr(), 1, &[0], &[])?; //~ E0133
    memory.borrow_raw(raw.as_ptr(), 1)?; //~ E0133
    memory.free_raw(raw, &[])?; //~ E0133
    memory.pin_file("weights")?; //~ E0133
    Ok(())
}
