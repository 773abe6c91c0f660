//! How much of the host's memory and time a kernel's text may take.

use crate::dispatch::PrintfError;

const MIB: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Limit {
    what: &'static str,
    pub(super) max: usize,
}

/// Every work-item on a GPU can be in the middle of a call, and an MI300X holds 622,592.
pub(super) const OPEN: Limit = Limit { what: "unfinished calls of printf", max: 1 << 20 };
pub(super) const HELD: Limit = Limit { what: "bytes in unfinished calls", max: 512 * MIB };
pub(super) const MESSAGE: Limit = Limit { what: "bytes of format and arguments", max: MIB };
pub(super) const TEXT: Limit = Limit { what: "bytes of text from one call", max: 2 * MIB };
/// A record of four bytes can name a long format, so a buffer's size does not bound its work.
pub(super) const BUFFER: Limit =
    Limit { what: "bytes of formats and text from one buffer", max: 256 * MIB };

/// The largest width, and the largest precision of a number. C promises only 4095.
pub(super) const FIELD: usize = 65_536;

/// How much of a format an error quotes.
pub(super) const QUOTED: usize = 200;

impl Limit {
    pub(super) fn check(self, count: usize) -> Result<(), PrintfError> {
        let Self { what, max: limit } = self;
        if count <= limit { Ok(()) } else { Err(PrintfError::TooLarge { what, limit }) }
    }
}
