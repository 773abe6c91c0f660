//! Tells the timeline of each kernel once in an epoch, so that its other launches store nothing.

use super::Producer;
use crate::dispatch::code_object::DESCRIPTOR_SIZE;

/// A module's descriptors lie side by side, so up to this many of them each have a place.
const PLACES: usize = 64;

/// Descriptors that the open epoch has noted. One that loses its place is only noted again.
pub(super) struct Noted([u64; PLACES]);

impl Noted {
    pub(super) const NONE: Self = Self([0; PLACES]);

    /// Returns whether the descriptor was missing.
    #[inline(always)]
    fn insert(&mut self, descriptor: u64) -> bool {
        let place = &mut self.0[(descriptor / DESCRIPTOR_SIZE) as usize % PLACES];
        let is_missing = *place != descriptor;
        if is_missing {
            *place = descriptor;
        }
        is_missing
    }
}

impl Producer {
    /// Call this before pushing a launch of the kernel that has this descriptor.
    #[inline(always)]
    pub(super) fn note_kernel(&mut self, descriptor: u64) {
        if self.noted.insert(descriptor) {
            self.tell_timeline(descriptor);
        }
    }

    #[cold]
    fn tell_timeline(&self, descriptor: u64) {
        self.timeline.add_kernel(descriptor);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_that_take_turns_are_noted_once_unless_they_share_a_place() {
        let mut noted = Noted::NONE;
        let mut missing = |kernels: u64| {
            (1..=kernels).filter(|kernel| noted.insert(kernel * DESCRIPTOR_SIZE)).count()
        };
        assert_eq!([missing(64), missing(64), missing(65), missing(65)], [64, 0, 1, 2]);
    }
}
