//! Makes text of what kernels print, with no runtime.
//!
//! A call of `printf` reaches the host as one of [`Messages`] while its kernel runs, or as a record
//! in a buffer, which the code object's [`Formats`] explain. Both come from the device and are not
//! trusted. So this is all safe code that follows no pointer, and the C library never sees a
//! format. The text is glibc's in the "C" locale, whatever the process's locale is.

#![cfg_attr(not(test), forbid(unsafe_code))]
#![cfg_attr(not(fuzzing), expect(unreachable_pub, reason = "only the fuzzer gets the decoders"))]

mod arguments;
mod conversion;
mod error;
mod float;
mod formats;
mod limits;
mod messages;
mod records;
#[cfg(test)]
mod tests;
mod text;

pub use self::error::{ConversionError, PrintfError};
pub use self::formats::Formats;
pub use self::messages::Messages;

/// The text of one call of `printf` in one work-item.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Printed {
    /// Where the kernel sent it.
    pub stream: StandardStream,
    /// The text. It need not be UTF-8, nor end a line.
    pub bytes: Vec<u8>,
}

/// Where a kernel sends text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum StandardStream {
    /// Standard output, as `printf` does.
    Output,
    /// Standard error, as a failed `assert` does.
    Error,
}
