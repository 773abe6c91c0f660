//! The table's rows: what goes wrong.

use std::env;

use hsa::{Error, FaultKind};

use crate::child::Child;

/// The kernel at whose dispatch an injected defect strikes. Nothing else launches it.
pub const CUE: &str = "nothing";
/// Far below where anything is loaded or allocated.
pub const UNMAPPED: u64 = 0x2_0000;

pub struct Trouble {
    pub name: &'static str,
    pub culprit: Culprit,
    /// What the driver says, if anything.
    kind: Option<FaultKind>,
    /// Without interrupts, ROCr reports no memory fault and no reset.
    has_interrupts: bool,
}

/// The work that brings a trouble about.
#[derive(Clone, Copy, PartialEq)]
pub enum Culprit {
    StoreTo(u64),
    Trap,
    /// The [`CUE`], with this defect injected.
    Cue(&'static str),
    /// The same, and then a copy.
    CueAndCopy(&'static str),
    /// The gate, which never opens.
    Gate,
}

const fn row(name: &'static str, culprit: Culprit, kind: Option<FaultKind>) -> Trouble {
    Trouble { name, culprit, kind, has_interrupts: true }
}

pub static TROUBLES: [Trouble; 12] = {
    use FaultKind::*;
    [
        row("bad_address", Culprit::StoreTo(UNMAPPED), Some(Memory)),
        row("fault", Culprit::Cue("fault"), Some(Memory)),
        Trouble {
            has_interrupts: false,
            ..row("polled", Culprit::StoreTo(UNMAPPED), Some(Memory))
        },
        row("copy_fault", Culprit::CueAndCopy("copy-fault"), Some(Memory)),
        row("reset", Culprit::Cue("reset"), Some(Reset)),
        row("queue_reset", Culprit::Cue("queue-reset"), Some(Reset)),
        row("trap", Culprit::Trap, Some(Trap)),
        row("illegal", Culprit::Cue("illegal"), Some(IllegalInstruction)),
        row("aperture", Culprit::StoreTo(1 << 62), Some(ApertureViolation)),
        row("bad_packet", Culprit::Cue("bad-packet"), Some(BadPacket)),
        row("hang", Culprit::Cue("hang"), None),
        row("endless", Culprit::Gate, None),
    ]
};

/// A machine with two GPUs in view, and these options of the simulator's. Without any it may be real.
pub fn two_gpus_with(options: &[&str]) -> Child {
    let child = if options.is_empty() { Child::faulting() } else { Child::simulated(options) };
    // The variable may keep the tests off other people's GPUs.
    let allowed = env::var("ROCR_VISIBLE_DEVICES").unwrap_or("0,1".into());
    child.env("ROCR_VISIBLE_DEVICES", Vec::from_iter(allowed.split(',').take(2)).join(","))
}

impl Trouble {
    pub fn child(&self) -> Child {
        match self.culprit {
            Culprit::Cue(defect) | Culprit::CueAndCopy(defect) => {
                two_gpus_with(&["--inject", &format!("0={defect}@{CUE}")])
            }
            _ if self.has_interrupts => two_gpus_with(&[]),
            _ => two_gpus_with(&[]).env("HSA_ENABLE_INTERRUPT", "0"),
        }
    }

    /// The fault that the driver reports. Without one, only a deadline ends a wait.
    pub fn kind(&self) -> Option<FaultKind> {
        self.kind
    }

    pub fn loses_gpu(&self) -> bool {
        self.kind().is_some_and(FaultKind::loses_gpu)
    }

    pub fn is_queue_error(&self) -> bool {
        self.kind().is_some() && !self.loses_gpu()
    }

    /// Whether the GPU's other queues stop too, reported or not.
    pub fn stops_gpu(&self) -> bool {
        self.loses_gpu() || self.culprit == Culprit::Cue("hang")
    }

    /// Whether other GPUs stop too, or must be taken to have.
    pub fn stops_all(&self) -> bool {
        self.kind() == Some(FaultKind::Reset)
    }

    #[track_caller]
    pub fn assert_is_cause_of(&self, error: &Error) {
        match (self.kind(), error) {
            (Some(kind), Error::Failed { fault, .. }) if fault.kind() == kind => {
                if self.culprit == Culprit::StoreTo(UNMAPPED) {
                    assert_eq!(fault.address(), Some(UNMAPPED));
                }
            }
            (None, Error::Timeout { .. }) => {}
            _ => panic!("the wrong error: {error}"),
        }
    }
}
