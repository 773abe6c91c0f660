//! Why a mask of compute units was refused.

/// What is wrong with a mask of compute units.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MaskError {
    /// No bit is set, so no workgroup could ever start.
    #[error("the mask has no unit")]
    Empty,

    /// A bit is past the GPU's last unit.
    #[error("the mask has unit {unit}, and the GPU has {units} units, counted from 0")]
    NoSuchUnit {
        /// The mask's highest unit.
        unit: usize,
        /// The GPU's count of units.
        units: usize,
    },

    /// The mask has a unit that `HSA_CU_MASK` withholds from the process.
    #[error("the mask has unit {unit}, which HSA_CU_MASK withholds")]
    Withheld {
        /// The first such unit.
        unit: usize,
    },

    /// The mask has only one of the two compute units of a workgroup processor.
    #[error("the mask has unit {unit} without unit {}, and this GPU pairs them", .unit ^ 1)]
    SplitPair {
        /// The first unit without its partner.
        unit: usize,
    },

    /// The mask leaves a die with no compute unit, although every die runs a share of each grid.
    #[error("the mask has no unit on die {die}; unit n is on die n % {dies}")]
    IdleDie {
        /// The first such die.
        die: usize,
        /// The GPU's count of dies.
        dies: usize,
    },
}
