//! Copies to and from the heap with its pages pinned in place, a piece at a time.
//!
//! The engine moves one piece while the next is pinned. The calls return `false` if some pages cannot
//! be pinned, as those of a read-only mapping cannot. The caller then stages the whole copy.

use std::collections::VecDeque;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Mutex;
use std::time::Duration;

use super::{Pace, Plan};
use crate::Result;
use crate::agents::Agent;
use crate::hsa::interruption::uninterrupted;
use crate::hsa::{Wait, lock};
use crate::pools::allocator::Lock;
use crate::pools::{Allocator, Buffer, Elements, PointerInfo, PointerKind};
use crate::sync::ranges::meet;
use crate::sync::{Access, Completion};

const PIECE: usize = 32 << 20;
const PIECES_IN_FLIGHT: usize = 2;
/// After a reset a copy may still be running, and finishes well within this.
const GRACE: Duration = Duration::from_secs(1);

/// The addresses that are pinned here. ROCr has one mapping for each, which threads cannot share.
static CLAIMED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

struct Claim(Range<usize>);

impl Claim {
    fn new(addresses: Range<usize>) -> Option<Self> {
        let mut claimed = lock(&CLAIMED);
        let is_free = !meets(&claimed, &addresses);
        is_free.then(|| claimed.push(addresses.clone())).map(|()| Self(addresses))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&CLAIMED).retain(|it| *it != self.0);
    }
}

fn meets(claimed: &[Range<usize>], addresses: &Range<usize>) -> bool {
    claimed.iter().any(|it| meet(it, addresses))
}

/// What ROCr knows of the `bytes` at `start`, unless they are only pinned for another thread's copy.
pub(crate) fn lasting_info(
    gpu: &Agent,
    start: *mut u8,
    bytes: usize,
) -> Result<Option<PointerInfo>> {
    let claimed = lock(&CLAIMED);
    let is_claimed = meets(&claimed, &(start.addr()..start.addr().saturating_add(bytes)));
    let info = PointerInfo::of(gpu.instance(), start)?;
    Ok(info.filter(|info| !is_claimed || info.kind != PointerKind::LOCKED))
}

/// Pinned pages. They are unpinned by the drop, whatever has become of their copy.
struct Piece {
    pages: Buffer<u8>,
    copy: Completion,
    _lock: Option<Lock>,
}

impl Drop for Piece {
    fn drop(&mut self) {
        // A failed copy has not always stopped, so this goes by the signal.
        let _ = Wait::from(GRACE).poll_until(&"a copy", || Ok(self.copy.has_fallen()));
    }
}

pub(crate) fn upload(to: &mut Elements<u8>, from: &[u8], plan: Plan, wait: Wait) -> Result<bool> {
    to.wait_for_conflicts(Access::Write, wait)?;
    let (allocator, pace) = (to.allocator().clone(), Pace::blocking(wait));
    let copy = |pages: &mut Elements<u8>, at| {
        allocator.engine().copy(to, pages, Plan::shifted(plan.to.offset + at, 0, pages.len()), pace)
    };
    // SAFETY: the bytes are borrowed, and the copies only read them.
    unsafe { in_pieces(&allocator, from[plan.from.offset..][..plan.width].into(), wait, copy) }
}

/// # Safety
///
/// The CPU may write the bytes at `to` during the call, and nothing else uses them.
pub(crate) unsafe fn download(
    to: NonNull<u8>,
    from: &Elements<u8>,
    plan: Plan,
    wait: Wait,
) -> Result<bool> {
    from.wait_for_conflicts(Access::Read, wait)?;
    let (allocator, pace) = (from.allocator(), Pace::blocking(wait));
    let copy = |pages: &mut Elements<u8>, at| {
        let plan = Plan::shifted(0, plan.from.offset + at, pages.len());
        allocator.engine().copy(pages, from, plan, pace)
    };
    // SAFETY: the caller's promise.
    unsafe {
        let heap = NonNull::slice_from_raw_parts(to.add(plan.to.offset), plan.width);
        in_pieces(allocator, heap, wait, copy)
    }
}

/// Has `copy` start the work on each piece of `heap`, given with its offset, and waits for it all.
///
/// # Safety
///
/// `heap` is borrowed for the call, for whatever `copy` does to it.
unsafe fn in_pieces(
    allocator: &Allocator,
    heap: NonNull<[u8]>,
    wait: Wait,
    mut copy: impl FnMut(&mut Elements<u8>, usize) -> Result<Completion>,
) -> Result<bool> {
    let (start, size) = (heap.cast::<u8>(), heap.len());
    let Some(_claim) = Claim::new(start.addr().get()..start.addr().get() + size) else {
        return Ok(false);
    };
    let (mut pieces, mut at) = (VecDeque::<Piece>::new(), 0);
    let mut pin_and_copy = || -> Result<()> {
        while at < size {
            if pieces.len() == PIECES_IN_FLIGHT {
                pieces[0].copy.wait(wait)?;
                pieces.pop_front();
            }
            // SAFETY: `at` is within `heap`.
            let first = unsafe { start.add(at) };
            // Pieces end at multiples of their size, so that no two share a page.
            let bytes = (PIECE - first.addr().get() % PIECE).min(size - at);
            // Unpinning goes by the address, and could take the mapping of the pages' owner.
            let is_ordinary =
                PointerInfo::of(allocator.agent().instance(), first.as_ptr())?.is_none();
            let Some(Ok((block, _lock))) = is_ordinary.then(|| allocator.lock(first, bytes)) else {
                break;
            };
            // SAFETY: the block is these bytes, and the piece's drop waits for their copy.
            let pages = unsafe { Buffer::from_block(block, allocator, bytes) };
            let mut piece = Piece { pages, copy: Completion::finished(), _lock };
            piece.copy = copy(&mut piece.pages, at)?;
            pieces.push_back(piece);
            at += bytes;
        }
        Ok(())
    };
    let started = uninterrupted(&mut pin_and_copy);
    uninterrupted(|| pieces.iter().try_for_each(|piece| piece.copy.wait(wait))).and(started)?;
    Ok(at == size)
}
