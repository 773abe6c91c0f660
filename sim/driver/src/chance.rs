//! The seeded choices among behaviours that are all legal.

use std::time::{Duration, Instant};

use fastrand::Rng;

/// So many of a queue's packets all start late and overtake the one before, so that a short test
/// fails under every seed.
const FIRST_PACKETS: u64 = 8;
/// After them, one packet in so many starts late.
const LATE_ONE_IN: u64 = 16;
/// That grows by one every so many packets, so that millions of them lose under a second in all.
const RARER_EVERY: u64 = 256;
/// Long enough for a client on another core to act first.
const LONGEST_DELAY: Duration = Duration::from_micros(400);

/// One packet in so many is read before its doorbell.
const EAGER_ONE_IN: u64 = 8;

/// One wait in so many ends early. The rest sleep on, so an idle client stays idle.
const EARLY_ONE_IN: u64 = 4;

/// A stream of choices. The default one always makes the kind choice.
#[derive(Default)]
pub struct Chance(Option<Rng>);

impl Chance {
    pub fn new(seed: Option<u64>) -> Self {
        Self(seed.map(Rng::with_seed))
    }

    /// A stream that depends on `key`, and not on when it is asked for.
    pub fn branch(&self, key: u64) -> Self {
        let scramble = |seed| Rng::with_seed(seed).u64(..);
        Self::new(self.0.as_ref().map(|rng| scramble(scramble(rng.get_seed()) ^ key)))
    }

    /// When a queue's packet of this number starts, if that is not at once.
    pub fn late_start(&mut self, packet: u64) -> Option<Instant> {
        let one_in = if packet < FIRST_PACKETS { 1 } else { LATE_ONE_IN + packet / RARER_EVERY };
        self.pause(one_in).map(|delay| Instant::now() + delay)
    }

    /// After how long a wait ends although nothing has happened.
    pub fn early_wake(&mut self) -> Option<Duration> {
        self.pause(EARLY_ONE_IN)
    }

    /// How long a thread of the host takes to react.
    pub fn delay(&mut self) -> Duration {
        self.pause(1).unwrap_or_default()
    }

    /// How many of `running` earlier packets go ahead of the one of this number.
    pub fn place_among(&mut self, running: usize, packet: u64) -> usize {
        let last = if packet < FIRST_PACKETS { 0 } else { running };
        self.0.as_mut().map_or(running, |rng| rng.usize(..=last))
    }

    /// Whether the packet of this number is read as soon as its header is valid.
    pub fn is_eager(&self, packet: u64) -> bool {
        packet >= FIRST_PACKETS
            && self.branch(!packet).0.is_some_and(|mut rng| rng.u64(..EAGER_ONE_IN) == 0)
    }

    /// A seed for the order of a kernel's workgroups.
    pub fn seed(&mut self) -> u64 {
        self.0.as_mut().map_or(0, |rng| rng.u64(..))
    }

    fn pause(&mut self, one_in: u64) -> Option<Duration> {
        let rng = self.0.as_mut()?;
        (rng.u64(..one_in) == 0).then(|| LONGEST_DELAY * rng.u32(1..=8) / 8)
    }
}
