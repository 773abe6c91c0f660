//! A wave's scratch memory.

use crate::wave::{JUNK, MAX_LANES};

/// As in hardware, the words of the lanes alternate. It grows as it is touched, since most of a
/// deep stack never is. An access beyond a lane's share gives `None`.
#[derive(Debug)]
pub(crate) struct PrivateMemory {
    words_per_lane: usize,
    rows: Vec<[[u8; 4]; MAX_LANES]>,
}

impl PrivateMemory {
    pub(crate) fn new(bytes_per_lane: u32) -> Self {
        Self { words_per_lane: bytes_per_lane.div_ceil(4) as usize, rows: Vec::new() }
    }

    #[inline]
    pub(crate) fn read(&mut self, lane: usize, offset: usize, bytes: &mut [u8]) -> Option<()> {
        self.reach(offset + bytes.len())?;
        if let (0, (words, [])) = (offset % 4, bytes.as_chunks_mut()) {
            words.iter_mut().zip(offset / 4..).for_each(|(word, at)| *word = self.rows[at][lane]);
        } else {
            let places = bytes.iter_mut().zip(offset..);
            places.for_each(|(byte, at)| *byte = self.rows[at / 4][lane][at % 4]);
        }
        Some(())
    }

    #[inline]
    pub(crate) fn write(&mut self, lane: usize, offset: usize, bytes: &[u8]) -> Option<()> {
        self.reach(offset + bytes.len())?;
        if let (0, (words, [])) = (offset % 4, bytes.as_chunks()) {
            words.iter().zip(offset / 4..).for_each(|(word, at)| self.rows[at][lane] = *word);
        } else {
            let places = bytes.iter().zip(offset..);
            places.for_each(|(byte, at)| self.rows[at / 4][lane][at % 4] = *byte);
        }
        Some(())
    }

    #[inline]
    fn reach(&mut self, end: usize) -> Option<()> {
        let words = end.div_ceil(4);
        if words > self.words_per_lane {
            return None;
        }
        if words > self.rows.len() {
            self.rows.resize(words, [JUNK.to_le_bytes(); MAX_LANES]);
        }
        Some(())
    }
}
