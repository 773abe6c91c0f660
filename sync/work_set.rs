//! Sets of unfinished work.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::Completion;

/// Some unfinished work. Of each timeline it keeps the last epoch, which implies the earlier ones.
#[derive(Debug, Default)]
pub(crate) struct WorkSet {
    /// Most sets have one member, which so takes no allocation. `None` only if the set is empty.
    first: Option<Completion>,
    /// By the id in their [position](Completion::position), which differs from the first's.
    others: HashMap<usize, Completion, BuildHasherDefault<AddressHasher>>,
}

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
        if self.implies(&work) || work.is_finished() {
            return;
        }
        let (source, epoch) = work.position();
        if !work.is_end() && self.reaches(source + 1, 0) && !self.reaches(source + 1, epoch + 1) {
            self.remove(source + 1);
        }
        if self.first.as_ref().is_none_or(|first| first.position().0 == source) {
            self.first = Some(work);
            return;
        }
        if self.others.len() == self.others.capacity() {
            self.others.retain(|_, known| !known.is_finished());
            self.others.reserve(self.others.len());
        }
        self.others.insert(source, work);
    }

    /// Removes the member with this id, which the set has.
    fn remove(&mut self, source: usize) {
        if self.others.remove(&source).is_none() {
            self.first = self.others.extract_if(|_, _| true).next().map(|(_, work)| work);
        }
    }

    /// Whether `work` will have finished when all of the set has. Work implies its own end.
    pub(crate) fn implies(&self, work: &Completion) -> bool {
        let (source, epoch) = work.position();
        self.reaches(source, epoch) || work.is_end() && self.reaches(source - 1, epoch)
    }

    fn reaches(&self, source: usize, epoch: u64) -> bool {
        let first = self.first.as_ref().filter(|first| first.position().0 == source);
        first.or_else(|| self.others.get(&source)).is_some_and(|known| epoch <= known.position().1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Completion> {
        self.first.iter().chain(self.others.values())
    }

    /// Its one member, if it has no other.
    pub(crate) fn only(&self) -> Option<&Completion> {
        self.first.as_ref().filter(|_| self.others.is_empty())
    }

    pub(super) fn clear(&mut self) {
        self.first = None;
        self.others.clear();
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.first.is_none()
    }
}

impl FromIterator<Completion> for WorkSet {
    fn from_iter<I: IntoIterator<Item = Completion>>(all: I) -> Self {
        let mut set = Self::default();
        set.extend(all);
        set
    }
}

impl Extend<Completion> for WorkSet {
    fn extend<I: IntoIterator<Item = Completion>>(&mut self, all: I) {
        all.into_iter().for_each(|work| self.add(work));
    }
}
