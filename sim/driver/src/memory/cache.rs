//! One write-back cache, which nothing keeps coherent.
//!
//! It holds lines by the page, under their addresses in this process, so that two mappings of one
//! object share them. Only the bytes that were written are written back, as on hardware.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const PAGE: usize = super::PAGE as usize;
/// The smallest line. A GPU with longer ones fills several of these at once.
const LINE: usize = 64;

/// Whatever is behind a cache. No access crosses a page.
pub trait Level {
    fn read(&mut self, address: usize, bytes: &mut [u8]);
    fn write(&mut self, address: usize, bytes: &[u8]);
}

struct Page {
    bytes: [u8; PAGE],
    /// A bit for each line that has been filled.
    filled: u64,
    /// For each line, a bit for each byte that the next level lacks.
    dirty: [u64; PAGE / LINE],
}

pub struct Cache {
    pages: BTreeMap<usize, Box<Page>>,
    dirty_pages: BTreeSet<usize>,
    most_pages: usize,
    /// The bytes that one miss brings in.
    fill_size: usize,
}

/// A cache in front of its next level.
pub struct Front<'a, Next>(pub &'a mut Cache, pub Next);

impl Cache {
    pub fn new(size: usize, line_size: usize) -> Self {
        let (pages, dirty_pages) = Default::default();
        let fill_size = line_size.clamp(LINE, PAGE).next_power_of_two();
        Self { pages, dirty_pages, most_pages: size / PAGE, fill_size }
    }

    pub fn is_dirty(&self) -> bool {
        !self.dirty_pages.is_empty()
    }

    /// Drops every line. Bytes that wait to be written back stay.
    pub fn invalidate(&mut self) {
        self.pages.retain(|start, page| {
            page.filled = 0;
            self.dirty_pages.contains(start)
        });
    }

    /// Likewise, for the lines that hold these addresses.
    pub fn invalidate_range(&mut self, range: Range<usize>) {
        for (&start, page) in self.pages.range_mut(range.start / PAGE * PAGE..range.end) {
            let within = range.start.saturating_sub(start)..(range.end - start).min(PAGE);
            page.filled &= !bits(lines(within));
        }
    }

    /// Drops these whole pages, with whatever was written to them.
    pub fn discard(&mut self, pages: Range<usize>) {
        let starts: Vec<usize> = self.pages.range(pages).map(|(&start, _)| start).collect();
        for start in starts {
            self.pages.remove(&start);
            self.dirty_pages.remove(&start);
        }
    }
}

impl<Next: Level> Front<'_, Next> {
    /// Passes on what was written to the pages that start in `range`.
    pub fn write_back(&mut self, range: Range<usize>) {
        let Self(cache, next) = self;
        while let Some(&start) = cache.dirty_pages.range(range.clone()).next() {
            cache.dirty_pages.remove(&start);
            let page = cache.pages.get_mut(&start).expect("a dirty page is kept");
            for (line, dirty) in page.dirty.iter_mut().enumerate() {
                for run in runs(std::mem::take(dirty)) {
                    let run = line * LINE + run.start..line * LINE + run.end;
                    next.write(start + run.start, &page.bytes[run]);
                }
            }
        }
    }

    /// The start of the page that holds `address`, for which there is room.
    fn make_room(&mut self, address: usize) -> usize {
        let start = address / PAGE * PAGE;
        if self.0.pages.len() >= self.0.most_pages && !self.0.pages.contains_key(&start) {
            self.write_back(0..usize::MAX);
            self.0.pages.clear();
        }
        start
    }
}

impl<Next: Level> Level for Front<'_, Next> {
    fn read(&mut self, address: usize, bytes: &mut [u8]) {
        let start = self.make_room(address);
        let (page, size) =
            (self.0.pages.entry(start).or_insert_with(Page::empty), self.0.fill_size);
        let wanted = address - start..address - start + bytes.len();
        let fetched = wanted.start / size * size..wanted.end.next_multiple_of(size);
        let missing = bits(lines(fetched)) & !page.filled;
        for line in runs(missing).flatten() {
            let mut fresh = [0; LINE];
            self.1.read(start + line * LINE, &mut fresh);
            for run in runs(!page.dirty[line]) {
                page.bytes[line * LINE..][run.clone()].copy_from_slice(&fresh[run]);
            }
        }
        page.filled |= missing;
        bytes.copy_from_slice(&page.bytes[wanted]);
    }

    fn write(&mut self, address: usize, bytes: &[u8]) {
        let start = self.make_room(address);
        let page = self.0.pages.entry(start).or_insert_with(Page::empty);
        let written = address - start..address - start + bytes.len();
        for line in lines(written.clone()) {
            let first = line * LINE;
            page.dirty[line] |=
                bits(written.start.saturating_sub(first)..(written.end - first).min(LINE));
        }
        page.bytes[written].copy_from_slice(bytes);
        self.0.dirty_pages.insert(start);
    }
}

impl Page {
    fn empty() -> Box<Self> {
        Box::new(Self { bytes: [0; PAGE], filled: 0, dirty: [0; PAGE / LINE] })
    }
}

/// The lines that hold these bytes of a page.
fn lines(bytes: Range<usize>) -> Range<usize> {
    bytes.start / LINE..bytes.end.div_ceil(LINE)
}

fn bits(range: Range<usize>) -> u64 {
    ((1u128 << range.end) - (1u128 << range.start)) as u64
}

/// The runs of set bits.
fn runs(mut mask: u64) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        let run = start..start + (mask >> start).trailing_ones() as usize;
        mask &= !bits(run.clone());
        Some(run)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Level for &mut Vec<u8> {
        fn read(&mut self, address: usize, bytes: &mut [u8]) {
            bytes.copy_from_slice(&self[address..][..bytes.len()]);
        }

        fn write(&mut self, address: usize, bytes: &[u8]) {
            self[address..][..bytes.len()].copy_from_slice(bytes);
        }
    }

    /// Three pages through a cache of two, against the same accesses with no cache.
    #[test]
    fn a_lone_user_sees_no_cache() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut plain: Vec<u8> = (0..3 * PAGE).map(|_| rng.u8(..)).collect();
        let (mut memory, mut cache) = (plain.clone(), Cache::new(2 * PAGE, 2 * LINE));
        let mut front = Front(&mut cache, &mut memory);
        for _ in 0..20_000 {
            let start = rng.usize(..3 * PAGE);
            let longest = (PAGE - start % PAGE).min(1 << rng.u8(..10));
            let range = start..start + rng.usize(1..=longest);
            match rng.u8(..16) {
                0 => front.0.invalidate(),
                1 => front.0.invalidate_range(range),
                2 => front.write_back(range),
                3..9 => {
                    rng.fill(&mut plain[range.clone()]);
                    front.write(start, &plain[range]);
                }
                _ => {
                    let mut bytes = vec![0; range.len()];
                    front.read(start, &mut bytes);
                    assert_eq!(bytes, plain[range]);
                }
            }
        }
        front.write_back(0..usize::MAX);
        assert!(memory == plain);
    }

    #[test]
    fn anothers_bytes_in_a_line_survive_and_are_stale_until_it_is_dropped() {
        let (mut memory, mut cache) = (vec![0; PAGE], Cache::new(PAGE, LINE));
        let mut front = Front(&mut cache, &mut memory);
        let read = |front: &mut Front<'_, _>| {
            let mut bytes = [0; 4];
            front.read(LINE - 3, &mut bytes);
            bytes
        };
        front.read(0, &mut [0]);
        front.write(LINE - 2, &[1]);
        front.1.fill(9);
        assert_eq!(read(&mut front), [0, 1, 0, 9]);
        front.write_back(0..PAGE);
        assert_eq!(front.1[LINE - 3..][..4], [9, 1, 9, 9]);
        assert_eq!(read(&mut front), [0, 1, 0, 9]);
        front.0.invalidate();
        assert_eq!(read(&mut front), [9, 1, 9, 9]);
    }
}
