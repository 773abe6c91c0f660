//! The injected failures that lie in wait for one GPU's packets.

use hsa_sim_machine::{Defect, Injection, Moment, Setup};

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

pub struct Injections {
    waiting: Vec<(Injection, Moment)>,
    /// Set when another process's fault is due. It leaves the client's packet alone.
    pub has_neighbour_faulted: bool,
}

impl Injections {
    pub fn of(setup: &Setup, gpu: usize) -> Self {
        let once = |defect: &Defect| match defect {
            Defect::Once(injection, moment) => Some((*injection, moment.clone())),
            _ => None,
        };
        let waiting = setup.defects(gpu).filter_map(once).collect();
        Self { waiting, has_neighbour_faulted: false }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// Counts a packet, and returns the injection whose moment it is.
    pub fn strike(&mut self, target: Target<'_>) -> Option<Injection> {
        let mut due = None;
        for (index, (injection, moment)) in self.waiting.iter_mut().enumerate() {
            moment.kernel.take_if(|name| matches!(target, Target::Kernel(it) if it == name));
            if moment.kernel.is_none() && can_strike(*injection, target) {
                match moment.spared.checked_sub(1) {
                    Some(left) => moment.spared = left,
                    None => due = due.or(Some(index)),
                }
            }
        }
        let mut due = due.map(|index| self.waiting.remove(index).0);
        self.has_neighbour_faulted |= due.take_if(|it| *it == Injection::NeighbourFault).is_some();
        due
    }
}

fn can_strike(injection: Injection, target: Target<'_>) -> bool {
    match injection {
        Injection::Hang | Injection::Fault | Injection::Reset | Injection::NeighbourFault => true,
        Injection::CopyFault => matches!(target, Target::Copy),
        Injection::QueueReset => !matches!(target, Target::Copy),
        Injection::Trap | Injection::Illegal | Injection::BadPacket => {
            matches!(target, Target::Kernel(_))
        }
    }
}
