//! Finding the GPUs that a choice stands for.

use std::cmp::Reverse;
use std::{env, io};

use super::nearness::Nearness;
use super::{GpuChoice, candidate};
use crate::Result;
use crate::agents::{Agent, ChoiceError, ListedGpu, Topology};
use crate::hsa::diagnosis::variables::{VISIBLE_DEVICES, setting};
use crate::hsa::{Instance, platform};

impl GpuChoice {
    /// The GPU that this choice names. It is an error if several GPUs match.
    pub(crate) fn one(self, instance: &Instance) -> Result<Agent> {
        let mut matches = self.among(Agent::gpus(instance)?)?;
        if matches.len() > 1 && !matches!(self, Self::Nearest | Self::Best) {
            let candidates = matches.iter().map(|(index, gpu)| candidate::visible(*index, gpu));
            let (choice, candidates) = (self.to_string(), candidates.collect());
            return Err(ChoiceError::Ambiguous { choice, candidates }.into());
        }
        Ok(matches.swap_remove(0).1)
    }

    /// Every GPU that matches, of which there is at least one.
    pub(crate) fn all(self, instance: &Instance) -> Result<Vec<Agent>> {
        Ok(self.among(Agent::gpus(instance)?)?.into_iter().map(|(_, gpu)| gpu).collect())
    }

    /// The matches and their indices. Neither `gpus` nor the result is empty.
    fn among(self, gpus: Vec<Agent>) -> Result<Vec<(usize, Agent)>> {
        let mut gpus = Vec::from_iter(gpus.into_iter().enumerate());
        match self {
            Self::Best => keep_least(&mut gpus, rank),
            Self::Nearest => {
                let topology = Topology::read()?;
                let nearness = Nearness::to(&platform::allowed_cpus(), &topology);
                keep_least(&mut gpus, |gpu| nearness.distance(gpu.pci_address().ok()));
                gpus.sort_by_cached_key(|(_, gpu)| rank(gpu));
            }
            Self::Index(_) | Self::Uuid(_) | Self::Pci(_) => {
                let visible =
                    Vec::from_iter(gpus.iter().map(|(index, gpu)| candidate::visible(*index, gpu)));
                gpus.retain(|(index, _)| self.names(&visible[*index]));
                if gpus.is_empty() {
                    return Err(self.explain_absence(visible).into());
                }
            }
        }
        Ok(gpus)
    }

    fn explain_absence(self, visible: Vec<ListedGpu>) -> ChoiceError {
        let topology = Topology::read().unwrap_or_default();
        let mut hidden = Vec::from_iter(topology.gpus().map(candidate::hidden));
        // Each visible GPU cancels one of the driver's, since partitions can share even an address.
        for gpu in &visible {
            let is_twin =
                |it: &ListedGpu| (it.pci_address, &it.uuid) == (gpu.pci_address, &gpu.uuid);
            if let Some(twin) = hidden.iter().position(is_twin) {
                hidden.remove(twin);
            }
        }
        match self {
            Self::Index(index) if index < visible.len() + hidden.len() => {}
            _ => hidden.retain(|gpu| self.names(gpu)),
        }
        if hidden.is_empty() {
            let errors = topology.unreadable().iter().map(|(_, error)| error.kind());
            let denied = errors.filter(|&kind| kind == io::ErrorKind::PermissionDenied).count();
            return ChoiceError::NotFound { choice: self.to_string(), visible, denied };
        }
        let list = env::var_os(VISIBLE_DEVICES);
        let variable = list.map(|list| setting(VISIBLE_DEVICES, &list.to_string_lossy()));
        ChoiceError::Hidden { choice: self.to_string(), visible, hidden, variable }
    }
}

/// The sort key of a GPU: the best has the lowest.
fn rank(gpu: &Agent) -> (bool, Reverse<u32>) {
    (gpu.is_integrated(), Reverse(gpu.compute_units().unwrap_or(0)))
}

fn keep_least<K: Ord>(gpus: &mut Vec<(usize, Agent)>, key: impl Fn(&Agent) -> K) {
    let keys = Vec::from_iter(gpus.iter().map(|(_, gpu)| key(gpu)));
    let least = keys.iter().min();
    gpus.retain(|(index, _)| Some(&keys[*index]) == least);
}
