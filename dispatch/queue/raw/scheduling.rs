//! How a queue shares its GPU: its priority and its compute units.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{iter, mem};

use hsa_sys::*;

use super::HardwareQueue;
use super::mask::MaskRules;
use crate::hsa::{call, lock, process};
use crate::{Error, Result};

/// Which queue's workgroups start first when several wait for a GPU, across processes too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[doc(alias = "hsa_amd_queue_priority_t")]
#[non_exhaustive]
pub enum Priority {
    /// After the others.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Before the others, which it can starve.
    High,
}

/// What a queue's present user has chosen.
#[derive(Default)]
pub(super) struct Scheduling {
    priority: Priority,
    mask: Option<Vec<u32>>,
}

/// ROCr makes its table of priorities at the first use, so exit destroys that table before the
/// library's usual exit handler runs. From then on a queue keeps the priority that it has.
static IS_PRIORITY_TABLE_GONE: AtomicBool = AtomicBool::new(false);

extern "C" fn stop_setting_priorities() {
    IS_PRIORITY_TABLE_GONE.store(true, Ordering::Relaxed);
    process::wait_for_calls();
}

impl HardwareQueue {
    /// Sets the priority of the packets that have not started.
    #[doc(alias = "hsa_amd_queue_set_priority")]
    pub fn set_priority(&self, priority: Priority) -> Result<()> {
        self.require_own("a change of priority")?;
        self.failure.check()?;
        let raw = match priority {
            Priority::Low => HSA_AMD_QUEUE_PRIORITY_LOW,
            Priority::Normal => HSA_AMD_QUEUE_PRIORITY_NORMAL,
            Priority::High => HSA_AMD_QUEUE_PRIORITY_HIGH,
        };
        let _call = process::Call::begin()?;
        if IS_PRIORITY_TABLE_GONE.load(Ordering::Relaxed) {
            return Ok(());
        }
        // SAFETY: the queue lives.
        unsafe { call!(self.agent(), hsa_amd_queue_set_priority(self.queue, raw))? };
        lock(&self.scheduling).priority = priority;
        static FIRST_CALL: Once = Once::new();
        FIRST_CALL.call_once(|| process::at_exit(stop_setting_priorities));
        Ok(())
    }

    /// Restricts the queue's workgroups to some compute units. Unit `n` is bit `n % 32` of word
    /// `n / 32`, and missing words are 0. On an error the queue keeps its previous mask.
    ///
    /// The driver deals the bits out over the dies and shader engines in turn, so the first `n`
    /// units are an even share of the GPU. The mask must name:
    ///
    /// - only units that the GPU has and `HSA_CU_MASK` allows;
    /// - a unit on every die, where unit `n` is on die `n % dies`;
    /// - from gfx10 on, both or neither of units `2n` and `2n + 1`.
    #[doc(alias = "hsa_amd_queue_cu_set_mask")]
    pub fn set_compute_unit_mask(&self, mask: &[u32]) -> Result<()> {
        self.require_own("a mask of compute units")?;
        self.failure.check()?;
        let (gpu, rules) = (self.agent(), MaskRules::of(self.agent())?);
        rules.check(mask).map_err(|problem| Error::Mask { agent: gpu.to_string(), problem })?;
        self.apply_mask(mask.iter().copied().chain(iter::repeat(0)).take(rules.words()).collect())
    }

    fn apply_mask(&self, mask: Vec<u32>) -> Result<()> {
        let (bits, mut chosen) = (32 * mask.len() as u32, lock(&self.scheduling));
        // SAFETY: the queue lives, and the mask has `bits` bits.
        unsafe { call!(self.agent(), hsa_amd_queue_cu_set_mask(self.queue, bits, mask.as_ptr()))? };
        chosen.mask = Some(mask);
        Ok(())
    }

    /// Undoes this user's choices, for the next.
    pub(super) fn reset_scheduling(&self) -> Result<()> {
        let Scheduling { priority, mask } = mem::take(&mut *lock(&self.scheduling));
        if priority != Priority::default() {
            self.set_priority(Priority::default())?;
        }
        mask.map_or(Ok(()), |_| self.apply_mask(MaskRules::of(self.agent())?.initial()))
    }

    /// The queue's mask, with a bit for each of the GPU's units.
    ///
    /// A change that is made through the raw handle does not show here, because ROCr 7 reports only
    /// the mask that the queue started with.
    #[doc(alias = "hsa_amd_queue_cu_get_mask")]
    pub fn compute_unit_mask(&self) -> Result<Vec<u32>> {
        self.require_own("a mask of compute units")?;
        let mask = lock(&self.scheduling).mask.clone();
        mask.map_or_else(|| Ok(MaskRules::of(self.agent())?.initial()), Ok)
    }
}
