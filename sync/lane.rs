//! Lanes keep queues that share a resource off each other's word of its [`Uses`](super::Uses).

use std::sync::Mutex;

use crate::hsa::{lock, process};

/// More queues than this on one agent share lanes, which costs time and never correctness.
pub(super) const LANES: usize = 8;

/// The agent and the index of every lane in use.
static TAKEN: Mutex<Vec<(u64, usize)>> = Mutex::new(Vec::new());

/// A claim on the least used lane of an agent.
#[derive(Debug)]
pub(super) struct Lane {
    agent: u64,
    pub(super) index: usize,
}

impl Lane {
    pub(super) fn claim(agent: u64) -> Self {
        let mut taken = lock(&TAKEN);
        let users = |index: &usize| taken.iter().filter(|&&lane| lane == (agent, *index)).count();
        let index = (0..LANES).min_by_key(users).unwrap_or_default();
        taken.push((agent, index));
        Self { agent, index }
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        if process::leaks_on_drop() {
            return;
        }
        let mut taken = lock(&TAKEN);
        if let Some(at) = taken.iter().position(|&lane| lane == (self.agent, self.index)) {
            taken.swap_remove(at);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agents_queues_get_their_own_lanes_until_none_is_left() {
        let mut lanes: Vec<_> = (0..LANES).map(|_| Lane::claim(1)).collect();
        assert!(lanes.iter().map(|lane| lane.index).eq(0..LANES));
        assert_eq!(Lane::claim(2).index, 0);
        lanes.remove(5);
        assert_eq!(Lane::claim(1).index, 5);
    }
}
