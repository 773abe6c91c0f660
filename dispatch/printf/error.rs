//! Why something that a kernel printed could not be made into text.

/// What is wrong with a kernel's call of `printf`. Nothing of that call is printed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PrintfError {
    /// One conversion of the format cannot be printed.
    #[error("cannot print {conversion:?} in the printf format {format:?}: {problem}")]
    Conversion {
        /// The format, or its start if it is long.
        format: String,
        /// The conversion, from its `%` on.
        conversion: String,
        /// What is wrong.
        problem: ConversionError,
    },

    /// The format does not end within its message or record.
    #[error("a printf format has no end")]
    UnterminatedFormat,

    /// A packet continues a message that was never begun, or that has ended.
    #[error("a printf packet continues message {id}, which is not open")]
    UnknownMessage {
        /// The id in the packet.
        id: u64,
    },

    /// A message names a stream other than standard output and standard error.
    #[error("a printf message starts with {control:#x}, which names no stream")]
    UnknownStream {
        /// The message's first word.
        control: u64,
    },

    /// A record names a format that its code object does not list.
    #[error("a printf record names format {id:#x}, which the code object does not have")]
    UnknownFormat {
        /// OpenCL's number for the format, or HIP's hash of it.
        id: u64,
    },

    /// A record names several formats. The compiler numbers OpenCL's from 1 in each source file.
    #[error(
        "a printf record names format {id:#x}, and the code object has several of that number. \
         Compile the sources that print as one unit"
    )]
    AmbiguousFormat {
        /// OpenCL's number for the format, or HIP's hash of it.
        id: u64,
    },

    /// A record is too short for its header, or runs past the end of the buffer.
    #[error("a printf record cannot have {size} bytes, with {left} left in the buffer")]
    RecordSize {
        /// The bytes that it claims.
        size: usize,
        /// The bytes from its start to the end of what was written.
        left: usize,
    },

    /// A limit on the host's memory or time was reached.
    #[error("a kernel printed too much: the limit is {limit} {what}")]
    TooLarge {
        /// What is counted.
        what: &'static str,
        /// The most that is allowed.
        limit: usize,
    },
}

/// What is wrong with one conversion of a `printf` format, such as `%5d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConversionError {
    /// It is not a conversion of C, nor, in an OpenCL kernel, of OpenCL.
    #[error("there is no such conversion")]
    Unknown,

    /// It is `%n`.
    #[error("it would write to memory")]
    WritesMemory,

    /// It is `%ls`, or `%lc` with a value that is not a Unicode character.
    #[error("kernels cannot send wide strings, and a wide character must be Unicode")]
    Wide,

    /// The call has too few arguments.
    #[error("its argument is missing")]
    MissingArgument,

    /// The compiler stored an argument of another type.
    #[error("it cannot take an argument of {size} bytes")]
    ArgumentSize {
        /// The bytes that were stored.
        size: usize,
    },

    /// A string does not end within the bytes that were sent.
    #[error("its string has no end")]
    UnterminatedString,

    /// Its width, or a number's precision, is beyond the limit.
    #[error("a width or a precision may be at most {limit}")]
    TooWide {
        /// The most that is allowed.
        limit: usize,
    },
}
