//! The attributes of shared pages: advice to set, and values to query.

use hsa_sys::*;

use super::PAGE;
use crate::Result;
use crate::agents::Agent;
use crate::hsa::open_enum;
use crate::pools::Grain;

/// Tells the driver how pages will be used. It changes speed, and never what a program sees.
#[doc(alias = "hipMemAdvise")]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice<'a> {
    /// Where the pages should be kept, if anywhere.
    PreferredLocation(Option<&'a Agent>),
    /// This GPU should reach the pages wherever they are, and not have them moved.
    AccessedInPlace(&'a Agent),
    /// This GPU may have the pages moved to it when it uses them.
    AccessedByMigration(&'a Agent),
    /// Whether writes are rare, so that copies may be kept in several places.
    ReadMostly(bool),
    /// Whether the pages should stay among the GPUs that XGMI joins.
    HiveLocal(bool),
    /// How many bytes move at once. It is rounded down to a power of two from 4 KiB to 1 GiB.
    MigrationSize(usize),
}

impl Advice<'_> {
    pub(super) fn pair(self) -> Result<hsa_amd_svm_attribute_pair_t> {
        Ok(match self {
            Self::PreferredLocation(agent) => pair(
                HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION,
                agent.map_or(0, |agent| agent.raw().handle),
            ),
            Self::AccessedInPlace(gpu) => SvmAccess::IN_PLACE.pair(gpu)?,
            Self::AccessedByMigration(gpu) => SvmAccess::MIGRATING.pair(gpu)?,
            Self::ReadMostly(is_on) => pair(HSA_AMD_SVM_ATTRIB_READ_MOSTLY, is_on.into()),
            Self::HiveLocal(is_on) => pair(HSA_AMD_SVM_ATTRIB_HIVE_LOCAL, is_on.into()),
            Self::MigrationSize(bytes) => {
                let pages = bytes.clamp(PAGE, 1 << 30) / PAGE;
                pair(HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY, pages.ilog2().into())
            }
        })
    }
}

open_enum! {
    /// How a GPU reaches shared pages.
    SvmAccess {
        /// The GPU has access. With XNACK on, an access can move the pages to the GPU.
        MIGRATING = HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE,
        /// The GPU has access, and leaves the pages where they are.
        IN_PLACE = HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE,
        /// The GPU has no access, so an access is a memory fault.
        NONE = HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS,
    }
}

impl SvmAccess {
    pub(super) fn pair(self, gpu: &Agent) -> Result<hsa_amd_svm_attribute_pair_t> {
        gpu.require_gpu()?;
        Ok(hsa_amd_svm_attribute_pair_t { attribute: self.0.into(), value: gpu.raw().handle })
    }
}

/// The attributes that all pages of a range share. Where pages differ, a field is `None` or
/// `false`.
#[doc(alias = "hsa_amd_svm_attributes_get")]
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct SvmAttributes {
    /// Where they should be kept. The driver does not tell CPU nodes apart.
    pub preferred_location: Option<Agent>,
    /// Where they were last prefetched to. They may have moved since.
    pub prefetch_location: Option<Agent>,
    /// Fine or coarse.
    pub grain: Option<Grain>,
    /// Whether a GPU's write is a memory fault.
    pub is_read_only: bool,
    /// See [`Advice::ReadMostly`].
    pub is_read_mostly: bool,
    /// See [`Advice::HiveLocal`].
    pub is_hive_local: bool,
    /// The fewest bytes that move at once.
    pub migration_size: usize,
    /// The GPUs that reach them, and how.
    pub access: Vec<(Agent, SvmAccess)>,
}

impl SvmAttributes {
    /// Queries every attribute through `get`, which fills in a list. `agents` is every agent.
    pub(super) fn ask(
        agents: &[Agent],
        get: impl FnOnce(&mut [hsa_amd_svm_attribute_pair_t]) -> Result<()>,
    ) -> Result<Self> {
        const GENERAL: [hsa_amd_svm_attribute_t; 7] = [
            HSA_AMD_SVM_ATTRIB_PREFERRED_LOCATION,
            HSA_AMD_SVM_ATTRIB_PREFETCH_LOCATION,
            HSA_AMD_SVM_ATTRIB_GLOBAL_FLAG,
            HSA_AMD_SVM_ATTRIB_READ_ONLY,
            HSA_AMD_SVM_ATTRIB_READ_MOSTLY,
            HSA_AMD_SVM_ATTRIB_HIVE_LOCAL,
            HSA_AMD_SVM_ATTRIB_MIGRATION_GRANULARITY,
        ];
        let gpus = agents.iter().filter(|agent| agent.is_gpu());
        let mut list = Vec::from(GENERAL.map(|attribute| pair(attribute, 0)));
        list.extend(
            gpus.clone().map(|gpu| pair(HSA_AMD_SVM_ATTRIB_ACCESS_QUERY, gpu.raw().handle)),
        );
        get(&mut list)?;

        let [preferred, prefetched, model, read_only, read_mostly, hive_local, order] =
            std::array::from_fn(|index| list[index].value);
        let agent = |handle| agents.iter().find(|agent| agent.raw().handle == handle).cloned();
        // ROCr returns a GPU's access in the pair's `attribute`, not in its `value`.
        let access = list[GENERAL.len()..].iter().map(|pair| SvmAccess(pair.attribute as u32));
        Ok(Self {
            preferred_location: agent(preferred),
            prefetch_location: agent(prefetched),
            grain: [Grain::Fine, Grain::Coarse].into_iter().find(|&it| flag(it) == Some(model)),
            is_read_only: read_only != 0,
            is_read_mostly: read_mostly != 0,
            is_hive_local: hive_local != 0,
            migration_size: PAGE.saturating_mul(2usize.saturating_pow(order as u32)),
            access: gpus.cloned().zip(access).filter(|(_, how)| *how != SvmAccess::NONE).collect(),
        })
    }
}

/// The value of the global flag for `grain`, if shared pages can have that grain.
pub(super) fn flag(grain: Grain) -> Option<u64> {
    match grain {
        Grain::Fine => Some(HSA_AMD_SVM_GLOBAL_FLAG_FINE_GRAINED.0.into()),
        Grain::Coarse => Some(HSA_AMD_SVM_GLOBAL_FLAG_COARSE_GRAINED.0.into()),
        Grain::ExtendedFine => None,
    }
}

pub(super) fn pair(attribute: hsa_amd_svm_attribute_t, value: u64) -> hsa_amd_svm_attribute_pair_t {
    hsa_amd_svm_attribute_pair_t { attribute: attribute.0.into(), value }
}
