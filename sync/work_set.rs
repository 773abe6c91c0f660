//! Sets of unfinished work.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::Completion;

/// Some unfinished work. Of each timeline it keeps the last epoch, which implies the earlier ones.
#[derive(Debug, Default)]
pub(crate) struct WorkSet(HashMap<usize, Completion, BuildHasherDefault<AddressHasher>>);

/// The keys are the library's own addresses, so a multiplication scatters them well enough.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, _: &[u8]) {
        unreachable!("a key is a `usize`");
    }

    fn write_usize(&mut self, address: usize) {
        self.0 = (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

impl WorkSet {
    /// Adds `work`, unless it has finished or is implied.
    pub(crate) fn add(&mut self, work: Completion) {
        if !self.implies(&work) && !work.is_finished() {
            if self.0.len() == self.0.capacity() {
                self.0.retain(|_, known| !known.is_finished());
                self.0.reserve(self.0.len());
            }
            let (source, epoch) = work.position();
            if !work.is_end() && self.reaches(source + 1, 0) && !self.reaches(source + 1, epoch + 1)
            {
                self.0.remove(&(source + 1));
            }
            self.0.insert(source, work);
        }
    }

    /// Whether `work` will have finished when all of the set has. Work implies its own end.
    pub(crate) fn implies(&self, work: &Completion) -> bool {
        let (source, epoch) = work.position();
        self.reaches(source, epoch) || work.is_end() && self.reaches(source - 1, epoch)
    }

    fn reaches(&self, source: usize, epoch: u64) -> bool {
        self.0.get(&source).is_some_and(|known| epoch <= known.position().1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Completion> {
        self.0.values()
    }

    /// Its one member, if it has no other.
    pub(crate) fn only(&self) -> Option<&Completion> {
        self.iter().next().filter(|_| self.0.len() == 1)
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromIterator<Completion> for WorkSet {
    fn from_iter<I: IntoIterator<Item = Completion>>(all: I) -> Self {
        let mut set = Self::default();
        all.into_iter().for_each(|work| set.add(work));
        set
    }
}
