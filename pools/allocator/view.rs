//! Buffers over the memory of loaded code.

use std::ptr::NonNull;
use std::sync::Arc;

use crate::pools::block::{Backing, Foreign};
use crate::pools::site::Site;
use crate::pools::{Allocator, Block, Buffer, Grain, Held};
use crate::sync::{Usage, Visibility};

struct LoadedCode<K>(K);

impl<K: Send + Sync + 'static> Foreign for LoadedCode<K> {}

impl Allocator {
    /// An empty buffer that stands for all memory of a module, and whose usage record is
    /// [shared](Usage::shared). It drops `code` after the recorded work. Also returns the handle
    /// through which the module's launches record their reads.
    pub(crate) fn anchor(&self, code: impl Send + Sync + 'static) -> (Buffer<u8>, Arc<Usage>) {
        let gpu = self.agent();
        let site = Site::foreign(gpu.clone(), Grain::Coarse, vec![gpu.clone()]).into();
        let usage = Arc::new(Usage::new());
        // SAFETY: the block keeps `usage`, and the blocks of its parts keep the block.
        let shared = unsafe { usage.shared() };
        let backing = Backing::Foreign(Box::new(LoadedCode((code, usage.clone()))));
        let block =
            Block::with_usage(NonNull::dangling(), 0, site, backing, Visibility::Hidden, shared);
        // SAFETY: there are no elements.
        (unsafe { Buffer::from_block(block, self, 0) }, usage)
    }
}

impl Buffer<u8> {
    /// A buffer that only devices use, over memory of this [anchor](Allocator::anchor)'s module.
    /// Its work goes on the anchor's usage record. `home` is the block that has the memory, if one
    /// does.
    ///
    /// # Safety
    ///
    /// The anchor keeps `len` aligned and initialised elements at `address`, which its GPU reaches
    /// and to which the host holds no reference.
    pub(crate) unsafe fn view<T>(
        &self,
        address: NonNull<T>,
        len: usize,
        home: Option<&Block>,
    ) -> Buffer<T> {
        let anchor = self.block();
        let site =
            Arc::new(Site { pool: None, cpu: None, ..(*home.unwrap_or(anchor).site).clone() });
        let (bytes, whole) = (len * size_of::<T>(), Backing::Part(Held::of(self).into()));
        let start = address.addr().get() as u64;
        // SAFETY: the new block keeps the anchor, which keeps the module's record.
        let usage = unsafe { anchor.usage.part(start..start + bytes as u64) };
        let block =
            Block::with_usage(address.cast(), bytes, site, whole, Visibility::Hidden, usage);
        // SAFETY: the caller's promise.
        unsafe { Buffer::from_block(block, self.allocator(), len) }
    }
}
