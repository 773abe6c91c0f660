//! Relates a faulting page to the buffer that was probably meant.

mod directory;
mod entry;
mod pages;
mod registration;

use std::cmp::{Ordering, Reverse};
use std::fmt;

pub(crate) use self::directory::REMEMBERED_BUFFERS;
use self::entry::Candidate;
pub(crate) use self::entry::Visibility;
pub(crate) use self::registration::Registration;
use crate::hsa::Label;

/// The driver rounds a fault's address down to a multiple of this.
const PAGE: u64 = 4096;

/// The buffer that lies nearest to the page of a memory fault.
///
/// It is a hint. The driver tells only the page, and a wild index can land beside any buffer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NearbyBuffer {
    label: Option<Label>,
    address: u64,
    size: usize,
    was_freed: bool,
    page: PagePosition,
    others_in_page: usize,
}

/// Where a page is relative to a buffer. A page that adjoins the buffer's own pages is 1 away.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum PagePosition {
    /// This many pages before the buffer's first page.
    Before(u64),
    /// The page holds some of the buffer.
    Inside,
    /// This many pages after the buffer's last page.
    After(u64),
}

impl NearbyBuffer {
    /// How many bytes from the page a buffer can be, and still count as near.
    const REACH: usize = 64 << 20;

    /// The buffer nearest to the page of `address`. The search covers the live buffers of the
    /// process, freed buffers whose memory is still cached, and the last 1,024 other freed buffers.
    ///
    /// A [`Fault`](crate::Fault) already has the result for its own address. This never waits for
    /// ROCr or a GPU, so a system event handler may call it.
    pub fn locate(address: u64) -> Option<Self> {
        let page = address / PAGE * PAGE;
        // An address that is nearer to null than to any buffer is taken for a null pointer.
        let reach = page.min(Self::REACH as u64);
        let candidates = directory::within(page - reach..page.saturating_add(PAGE + reach));
        let nearest = candidates.iter().min_by_key(|candidate| candidate.rank(page))?;
        let is_in_page =
            |it: &&Candidate| !it.was_freed && it.position(page) == PagePosition::Inside;
        Some(Self {
            label: nearest.label.clone(),
            address: nearest.bytes.start,
            size: (nearest.bytes.end - nearest.bytes.start) as usize,
            was_freed: nearest.was_freed,
            page: nearest.position(page),
            others_in_page: candidates.iter().filter(is_in_page).count().saturating_sub(1),
        })
    }

    /// Its label, if it had one.
    pub fn label(&self) -> Option<&str> {
        self.label.as_ref().map(Label::as_str)
    }

    /// The buffer's device address.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether it had been dropped, or had moved to another address.
    pub fn was_freed(&self) -> bool {
        self.was_freed
    }

    /// Where the faulting page lies, relative to the buffer.
    pub fn page(&self) -> PagePosition {
        self.page
    }

    /// How many more live buffers have bytes in the faulting page. Any may be the culprit.
    pub fn others_in_page(&self) -> usize {
        self.others_in_page
    }
}

impl fmt::Display for NearbyBuffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.page {
            PagePosition::Before(1) => write!(f, "the page before"),
            PagePosition::Before(pages) => write!(f, "{pages} pages before"),
            PagePosition::Inside => write!(f, "inside"),
            PagePosition::After(1) => write!(f, "the page after"),
            PagePosition::After(pages) => write!(f, "{pages} pages after"),
        }?;
        let name = BufferName { label: self.label(), address: self.address, size: self.size };
        write!(f, " {name}")?;
        if self.was_freed {
            write!(f, ", which was freed")?;
        }
        match self.others_in_page {
            0 => Ok(()),
            1 => write!(f, ", or another buffer in that page"),
            others => write!(f, ", or one of {others} other buffers in that page"),
        }
    }
}

/// A buffer as messages speak of it: by its label or its address, and its size.
pub(crate) struct BufferName<'a> {
    pub(crate) label: Option<&'a str>,
    pub(crate) address: u64,
    pub(crate) size: usize,
}

impl fmt::Display for BufferName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.label {
            Some(label) => write!(f, "{}", Label::new(label)),
            None => write!(f, "an unlabelled buffer at {:#x}", self.address),
        }?;
        write!(f, ", {} byte{}", self.size, if self.size == 1 { "" } else { "s" })
    }
}

impl Candidate {
    fn position(&self, page: u64) -> PagePosition {
        let [page, first, last] = [page, self.bytes.start, self.bytes.end - 1].map(|at| at / PAGE);
        match (page.cmp(&first), page.cmp(&last)) {
            (Ordering::Less, _) => PagePosition::Before(first - page),
            (_, Ordering::Greater) => PagePosition::After(page - last),
            _ => PagePosition::Inside,
        }
    }

    /// The sort key of a candidate: the likeliest culprit has the lowest.
    fn rank(&self, page: u64) -> impl Ord + use<> {
        // Overruns are commoner than underruns.
        let (pages, is_underrun, gap) = match self.position(page) {
            PagePosition::Before(pages) => (pages, true, self.bytes.start - page),
            PagePosition::Inside => (0, false, 0),
            PagePosition::After(pages) => (pages, false, page - self.bytes.end),
        };
        // Where memory was given back, the guard page of a live buffer may have taken its place.
        let distance = pages.max(self.is_gone.into());
        let preference = (is_underrun, gap, self.label.is_none(), Reverse(self.serial));
        (distance, self.was_freed, pages, preference)
    }
}

#[cfg(test)]
mod tests;
