//! Reads the records that kernels leave in a printf buffer.
//!
//! OpenCL's record is a format's id and then its arguments. HIP's starts with its size and two
//! flags, and then has a format or the hash of one, and the arguments.

use super::arguments::Arguments;
use super::formats::Format;
use super::{Formats, Printed, StandardStream, limits, text};
use crate::dispatch::PrintfError;

const HEADER_SIZE: usize = 4;

const TO_ERROR: u32 = 1 << 0;
const HASHED: u32 = 1 << 1;
const SIZE_SHIFT: u32 = 2;

/// What a record's first four bytes say.
#[derive(Clone, Copy)]
enum Header<'a> {
    OpenCl(&'a Format),
    Hip(u32),
}

impl Formats {
    /// Gives `each` the text of every record in `bytes`: the used part of a buffer, without the
    /// eight bytes that start it. Reading goes on after an error if the next record can be found.
    ///
    /// The bytes must have been zeros before the kernel ran. OpenCL's compiler makes room for the
    /// terminator of a string whose length is a multiple of four, and does not write it.
    pub fn read_records(
        &self,
        mut bytes: &[u8],
        mut each: impl FnMut(Result<Printed, PrintfError>),
    ) {
        let mut work = 0;
        while !bytes.is_empty() {
            match limits::BUFFER.check(work).and_then(|()| self.take_record(&mut bytes)) {
                Ok((header, body)) => each(self.print(header, body, &mut work)),
                Err(error) => return each(Err(error)),
            }
        }
    }

    fn take_record<'a>(&self, bytes: &mut &'a [u8]) -> Result<(Header<'_>, &'a [u8]), PrintfError> {
        let left = bytes.len();
        let word =
            bytes.first_chunk().ok_or(PrintfError::RecordSize { size: HEADER_SIZE, left })?;
        let header = self.header(u32::from_le_bytes(*word))?;
        let size = header.record_size();
        let record = bytes.split_off(..size).filter(|_| size >= header.least_size());
        Ok((header, &record.ok_or(PrintfError::RecordSize { size, left })?[HEADER_SIZE..]))
    }

    /// Only the metadata tells the two kinds of record apart.
    fn header(&self, word: u32) -> Result<Header<'_>, PrintfError> {
        let (id, hip) = (word.into(), Header::Hip(word));
        let could_be_hip = !self.hip.is_empty() && hip.record_size() >= hip.least_size();
        match self.opencl.find(id) {
            Err(PrintfError::UnknownFormat { .. }) if !self.hip.is_empty() => Ok(hip),
            Ok(_) if could_be_hip => Err(PrintfError::AmbiguousFormat { id }),
            found => found.map(Header::OpenCl),
        }
    }

    /// Adds the bytes that it read of a format, and those that it wrote, to `work`.
    fn print(
        &self,
        header: Header<'_>,
        body: &[u8],
        work: &mut usize,
    ) -> Result<Printed, PrintfError> {
        let mut bytes = Vec::new();
        let mut print = |format: &Format, arguments| {
            *work += format.text.len() + format.sizes.len();
            text::print(&format.text, arguments, &mut bytes)
        };
        let outcome = match (header, body.split_first_chunk()) {
            (Header::OpenCl(format), _) => print(format, Arguments::of_opencl(body, &format.sizes)),
            (Header::Hip(word), Some((hash, rest))) if word & HASHED != 0 => {
                print(self.hip.find(u64::from_le_bytes(*hash))?, Arguments::of_hip(rest))
            }
            (Header::Hip(_), _) => text::print_inline(body, &mut bytes),
        };
        *work += bytes.len();
        outcome.map(|()| Printed { stream: header.stream(), bytes })
    }
}

impl Header<'_> {
    fn record_size(self) -> usize {
        match self {
            Self::OpenCl(format) => {
                format.sizes.iter().fold(HEADER_SIZE, |sum, &size| sum + size as usize)
            }
            Self::Hip(word) => (word >> SIZE_SHIFT) as usize,
        }
    }

    fn least_size(self) -> usize {
        match self {
            Self::OpenCl(_) => HEADER_SIZE,
            // A hash, or the first word of a format.
            Self::Hip(_) => HEADER_SIZE + 8,
        }
    }

    fn stream(self) -> StandardStream {
        match self {
            Self::Hip(word) if word & TO_ERROR != 0 => StandardStream::Error,
            _ => StandardStream::Output,
        }
    }
}
