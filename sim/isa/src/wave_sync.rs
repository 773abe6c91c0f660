//! Global wave sync: the counters in hardware at which waves of different workgroups meet.

const RESOURCES: usize = 64;

/// A GPU's barriers, which only its cooperative queue has.
#[derive(Debug)]
pub struct WaveSync([Barrier; RESOURCES]);

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Barrier {
    /// How many waves it holds before the next one opens it. One that nobody has set holds none.
    pub(crate) to_hold: u32,
    /// How often it has opened.
    pub(crate) round: u64,
}

impl Default for WaveSync {
    fn default() -> Self {
        Self([Barrier::default(); RESOURCES])
    }
}

impl WaveSync {
    pub(crate) fn barrier(&mut self, number: u32) -> &mut Barrier {
        &mut self.0[number as usize % RESOURCES]
    }
}

impl Barrier {
    /// Counts a wave in. The one that opens it sets the count of the next round.
    pub(crate) fn arrive(&mut self, next_count: u32) {
        match self.to_hold.checked_sub(1) {
            Some(left) => self.to_hold = left,
            None => *self = Self { to_hold: next_count, round: self.round + 1 },
        }
    }
}
