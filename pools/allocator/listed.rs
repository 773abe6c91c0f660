//! The memory that the library knows by its address: raw allocations, and the ranges it has pinned.
//!
//! ROCr knows only the slab of a small allocation, and nothing of pages that it pins through SVM.

use std::collections::BTreeMap;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::hsa::{SpinLock, lock, process};
use crate::pools::site::Site;
use crate::pools::{Block, Buffer, PointerInfo, PointerKind};

/// The buffer behind a raw allocation. It keeps its cache alive.
pub(crate) type RawAllocation = Buffer<MaybeUninit<u8>>;

static ALLOCATIONS: SpinLock<BTreeMap<usize, RawAllocation>> = SpinLock::new(BTreeMap::new());
/// By the address on the host and a serial number, since a range can be pinned twice.
static PINS: Mutex<BTreeMap<(usize, u64), PinnedRange>> = Mutex::new(BTreeMap::new());

pub(super) fn add_allocation(allocation: RawAllocation) -> NonNull<u8> {
    let address = allocation.block().address;
    ALLOCATIONS.lock().insert(address.addr().get(), allocation);
    address
}

pub(super) fn remove_allocation(address: NonNull<u8>) -> Option<RawAllocation> {
    ALLOCATIONS.lock().remove(&address.addr().get())
}

/// Shows `visit` the raw allocation that holds `address`, and the offset there.
#[inline]
pub(super) fn with_allocation<R>(
    address: *const u8,
    visit: impl FnOnce(&RawAllocation, usize) -> R,
) -> Option<R> {
    let allocations = ALLOCATIONS.lock();
    let (start, allocation) = allocations.range(..=address.addr()).next_back()?;
    let offset = address.addr() - start;
    (offset < allocation.len()).then(|| visit(allocation, offset))
}

struct PinnedRange {
    gpu_address: usize,
    size: usize,
    site: Arc<Site>,
}

/// Lists a pinned range until it is dropped.
pub(super) struct ListedPin((usize, u64));

impl ListedPin {
    pub(super) fn new(block: &Block, host: NonNull<u8>) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let key = (host.addr().get(), SERIAL.fetch_add(1, Ordering::Relaxed));
        let gpu_address = block.address.as_ptr().expose_provenance();
        lock(&PINS).insert(
            key,
            PinnedRange { gpu_address, size: block.capacity, site: block.site.clone() },
        );
        Self(key)
    }
}

impl Drop for ListedPin {
    fn drop(&mut self) {
        if !process::leaks_on_drop() {
            let range = lock(&PINS).remove(&self.0);
            drop(range);
        }
    }
}

/// The raw allocation or the pinned range that holds `pointer`.
pub(in crate::pools) fn info_of(pointer: *mut u8) -> Option<PointerInfo> {
    let describe = |kind, site: &Site, [gpu_base, host_base]: [*mut u8; 2], size| PointerInfo {
        kind,
        owner: Some(site.owner.clone()),
        gpu_base,
        host_base,
        size: Some(size),
        grain: Some(site.grain),
        gpus: site.gpus.clone(),
    };
    let of_allocation = |allocation: &RawAllocation, _| {
        let (site, base) = (&allocation.block().site, allocation.as_ptr().cast());
        describe(PointerKind::POOL, site, [base; 2], allocation.len())
    };
    with_allocation(pointer, of_allocation).or_else(|| {
        let pins = lock(&PINS);
        let (&(start, _), range) = pins.range(..=(pointer.addr(), u64::MAX)).next_back()?;
        let bases =
            [std::ptr::with_exposed_provenance_mut(range.gpu_address), pointer.with_addr(start)];
        (pointer.addr() - start < range.size)
            .then(|| describe(PointerKind::LOCKED, &range.site, bases, range.size))
    })
}
