//! The injected mishaps that lie in wait for one GPU's packets.

use hsa_sim_machine::{Defect, Mishap, Moment, Setup};

/// A packet that is about to start.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    /// The dispatch of one of the client's kernels.
    Kernel(&'a str),
    /// Any other packet of a compute queue. ROCr's own kernels are among them.
    Compute,
    /// A copy or a fill by a copy engine.
    Copy,
}

pub struct Mishaps(Vec<(Mishap, Moment)>);

impl Mishaps {
    pub fn of(setup: &Setup, gpu: usize) -> Self {
        let once = |defect: &Defect| match defect {
            Defect::Once(mishap, moment) => Some((*mishap, moment.clone())),
            _ => None,
        };
        Self(setup.defects(gpu).filter_map(once).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Counts a packet, and returns the mishap whose moment it is.
    pub fn strike(&mut self, target: Target<'_>) -> Option<Mishap> {
        let mut due = None;
        for (index, (mishap, moment)) in self.0.iter_mut().enumerate() {
            moment.kernel.take_if(|name| matches!(target, Target::Kernel(it) if it == name));
            if moment.kernel.is_none() && can_strike(*mishap, target) {
                match moment.spared.checked_sub(1) {
                    Some(left) => moment.spared = left,
                    None => due = due.or(Some(index)),
                }
            }
        }
        due.map(|index| self.0.remove(index).0)
    }
}

fn can_strike(mishap: Mishap, target: Target<'_>) -> bool {
    match mishap {
        Mishap::Hang | Mishap::Fault | Mishap::Reset => true,
        Mishap::CopyFault => matches!(target, Target::Copy),
        Mishap::QueueReset => !matches!(target, Target::Copy),
        Mishap::Trap | Mishap::Illegal | Mishap::BadPacket => matches!(target, Target::Kernel(_)),
    }
}
