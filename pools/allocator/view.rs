//! Buffers over the memory of loaded code. These are seams for `hsa-dispatch`.

use std::ptr::NonNull;
use std::time::Duration;

use crate::pools::block::{Backing, Foreign};
use crate::pools::site::Site;
use crate::pools::{Allocator, Block, Buffer, Grain};
use crate::sync::Visibility;

struct Keeper<K>(K);

impl<K: Send + Sync + 'static> Foreign for Keeper<K> {}

#[doc(hidden)]
impl Allocator {
    /// A buffer that only devices use, over memory of this GPU's or of the buffer that has `home`.
    /// `keeper` is dropped after the buffer's work.
    ///
    /// # Safety
    ///
    /// `keeper` keeps `len` aligned and initialised elements at `address`, which this GPU reaches
    /// and to which the host holds no reference.
    pub unsafe fn view<T>(
        &self,
        address: NonNull<T>,
        len: usize,
        home: Option<&Block>,
        keeper: impl Send + Sync + 'static,
    ) -> Buffer<T> {
        let gpu = self.agent();
        let own = || Site::foreign(gpu.clone(), Grain::Coarse, vec![gpu.clone()]);
        let site =
            home.map_or_else(own, |home| Site { pool: None, cpu: None, ..(*home.site).clone() });
        let backing = Backing::Foreign(Box::new(Keeper(keeper)));
        let bytes = len * size_of::<T>();
        let block = Block::new(address.cast(), bytes, site.into(), backing, Visibility::Hidden);
        // SAFETY: the caller's promise.
        unsafe { Buffer::from_block(block, self, len) }
    }

    /// An empty buffer, which drops `keeper` after the work that is recorded on it.
    pub fn anchor(&self, keeper: impl Send + Sync + 'static) -> Buffer<u8> {
        // SAFETY: there are no elements.
        unsafe { self.view(NonNull::dangling(), 0, None, keeper) }
    }

    /// How long its calls wait.
    pub fn timeout(&self) -> Option<Duration> {
        self.0.timeout
    }
}
