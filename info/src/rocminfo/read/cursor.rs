//! Reads the lines of one section: the system, an agent, a pool or an ISA.

use std::mem;

use crate::report::UnknownLine;
use crate::rocminfo::lines::{Layout, Section};

/// How far the lines of one section have been read.
#[derive(Default)]
pub struct Cursor {
    /// A bit for each line that has been read. A second one is kept as unknown.
    seen: u128,
    last: Option<usize>,
}

impl Cursor {
    /// It takes no more lines.
    pub fn close(&mut self) {
        self.seen = u128::MAX;
    }

    pub fn is_at_start(&self) -> bool {
        self.seen == 0
    }

    fn has_seen(&self, index: usize) -> bool {
        self.seen >> index & 1 == 1
    }

    pub fn has_read<T: Section>(&self, key: &str) -> bool {
        T::LINES.iter().enumerate().any(|(at, line)| line.key == key && self.has_seen(at))
    }

    /// Whether `text` has the label of a line that has not come yet. A bare x, y or z is none.
    pub fn awaits<T: Section>(&self, text: &str) -> bool {
        let unseen = T::LINES.iter().enumerate().filter(|&(at, _)| !self.has_seen(at));
        let mut labels = unseen.flat_map(|(_, line)| line.labels);
        labels.any(|label| label.ends_with(':') && text.starts_with(label))
    }

    /// Stores `text` in `section` if it is one of its lines, and with it the `pending` ones.
    pub fn read<T: Section>(
        &mut self,
        section: &mut T,
        text: &str,
        pending: &mut Vec<String>,
    ) -> bool {
        let next = self.last.map_or(0, |last| last + 1);
        let mut unseen =
            (next..T::LINES.len()).chain(0..next).filter(|&index| !self.has_seen(index));
        let found = unseen.find_map(|index| {
            let line = &T::LINES[index];
            // Only its place says whose x this is.
            let is_placed =
                line.layout != Layout::Nested || line.labels[0].ends_with(':') || index == next;
            let value = line.labels.iter().find_map(|label| text.strip_prefix(label))?;
            is_placed.then_some((index, value.trim_start()))
        });
        let Some((index, value)) = found else { return false };
        if (T::LINES[index].read)(section, value).is_none() {
            return false;
        }
        self.keep(section, pending);
        (self.seen, self.last) = (self.seen | 1 << index, Some(index));
        true
    }

    pub fn keep<T: Section>(&self, section: &mut T, pending: &mut Vec<String>) {
        let after = self.last.map(|last| T::LINES[last].key);
        let lines = mem::take(pending).into_iter().filter(|text| !text.is_empty());
        section
            .unknown_lines_mut()
            .extend(lines.map(|text| UnknownLine { after: after.map(String::from), text }));
    }
}

/// Whether `text` has one of the section's labels.
pub fn is_line_of<T: Section>(text: &str) -> bool {
    Cursor::default().awaits::<T>(text)
}
