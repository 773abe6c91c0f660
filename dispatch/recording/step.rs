//! One recorded call, with all that it refers to.

use crate::dispatch::LaunchOptions;
use crate::dispatch::kernel::HeldLaunch;
use crate::pools::Held;

pub(super) enum Step {
    Launch(HeldLaunch, LaunchOptions),
    Copy { to: Held, from: Held },
    Fill { to: Held, pattern: Box<[u8]> },
}

impl Step {
    pub(super) fn launch(&self) -> Option<(&HeldLaunch, LaunchOptions)> {
        if let Self::Launch(launch, options) = self { Some((launch, *options)) } else { None }
    }
}
