//! The driver's heap is the C library's own, even where the client has replaced `malloc`.
//!
//! A replacement calls `mmap`, which we interpose and which takes the driver's lock. Allocating
//! from it under that lock would deadlock.

use std::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    fn __libc_memalign(alignment: usize, size: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
}

struct Glibc;

#[global_allocator]
static HEAP: Glibc = Glibc;

// SAFETY: `memalign` gives a block of the layout or null, and `free` takes such a block.
unsafe impl GlobalAlloc for Glibc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a layout's alignment is a power of two.
        unsafe { __libc_memalign(layout.align(), layout.size()) }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the caller got the block from `alloc`.
        unsafe { __libc_free(block) }
    }
}
