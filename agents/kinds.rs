//! The enumerations and flags among an agent's attributes.

use crate::hsa::attribute::{Answer, Decode};
use crate::hsa::open_enum;

open_enum! {
    /// A kind of processor. Newer runtimes add kinds, so a `match` needs a default.
    AgentKind {
        /// A NUMA node of the host.
        CPU = HSA_DEVICE_TYPE_CPU,
        /// A GPU, discrete or in an APU.
        GPU = HSA_DEVICE_TYPE_GPU,
        /// A signal processor. Some runtimes report an NPU as this.
        DSP = HSA_DEVICE_TYPE_DSP,
        /// The AI engine of a Ryzen AI processor.
        NPU = HSA_DEVICE_TYPE_AIE,
    }
}

open_enum! {
    /// An HSA profile.
    Profile {
        /// The agent reaches only memory that the runtime knows.
        BASE = HSA_PROFILE_BASE,
        /// The agent reaches all host memory.
        FULL = HSA_PROFILE_FULL,
    }
}

open_enum! {
    /// How floating-point results round.
    RoundingMode {
        /// As the agent does by default.
        DEFAULT = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
        /// Toward zero.
        ZERO = HSA_DEFAULT_FLOAT_ROUNDING_MODE_ZERO,
        /// To the nearest value, and to even on a tie.
        NEAR = HSA_DEFAULT_FLOAT_ROUNDING_MODE_NEAR,
    }
}

open_enum! {
    /// Who may write to a queue.
    QueueKind {
        /// Many producers.
        MULTI = HSA_QUEUE_TYPE_MULTI,
        /// One producer.
        SINGLE = HSA_QUEUE_TYPE_SINGLE,
        /// Many producers, with launches whose workgroups all run at once.
        COOPERATIVE = HSA_QUEUE_TYPE_COOPERATIVE,
    }
}

open_enum! {
    /// An IOMMU's support for an agent.
    IommuVersion {
        /// None.
        NONE = HSA_IOMMU_SUPPORT_NONE,
        /// IOMMUv2.
        V2 = HSA_IOMMU_SUPPORT_V2,
    }
}

open_enum! {
    /// A kind of interconnect.
    LinkKind {
        /// HyperTransport, between AMD sockets.
        HYPERTRANSPORT = HSA_AMD_LINK_INFO_TYPE_HYPERTRANSPORT,
        /// QPI, between Intel sockets.
        QPI = HSA_AMD_LINK_INFO_TYPE_QPI,
        /// PCI Express.
        PCIE = HSA_AMD_LINK_INFO_TYPE_PCIE,
        /// InfiniBand.
        INFINIBAND = HSA_AMD_LINK_INFO_TYPE_INFINBAND,
        /// XGMI, also called Infinity Fabric.
        XGMI = HSA_AMD_LINK_INFO_TYPE_XGMI,
    }
}

bitflags::bitflags! {
    /// The packets that an agent takes.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct Features: u32 {
        /// Kernel dispatch packets.
        const KERNEL_DISPATCH = hsa_sys::HSA_AGENT_FEATURE_KERNEL_DISPATCH.0;
        /// Agent dispatch packets.
        const AGENT_DISPATCH = hsa_sys::HSA_AGENT_FEATURE_AGENT_DISPATCH.0;
    }
}

impl Decode for Features {
    #[cfg(test)]
    const SIZE: usize = 4;
    fn decode(answer: &Answer) -> Self {
        Self::from_bits_retain(answer.read())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn npus_and_kinds_from_the_future_are_values() {
        let kind = |number| {
            let mut answer = Answer([0; 256]);
            answer.0[0] = number;
            format!("{:?}", AgentKind::decode(&answer))
        };
        assert_eq!([0, 1, 3, 9].map(kind), ["CPU", "GPU", "NPU", "AgentKind(9)"]);
    }
}
