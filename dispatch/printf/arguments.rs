//! The two ways in which compilers store the arguments of `printf`.

use std::ffi::CStr;

use super::float;
use crate::dispatch::ConversionError;
use crate::dispatch::ConversionError::{ArgumentSize, MissingArgument, UnterminatedString};

type Taken<T> = Result<T, ConversionError>;

/// The arguments that no conversion has taken yet.
pub(super) struct Arguments<'a> {
    bytes: &'a [u8],
    /// The size of each argument, for OpenCL. HIP gives each argument a word of 8 bytes, and a
    /// string as many words as it needs.
    sizes: Option<&'a [u32]>,
}

/// A scalar, or an element of a vector.
#[derive(Clone, Copy)]
pub(super) struct Number {
    bits: u64,
    size: usize,
    /// The bytes of an integer with no length modifier.
    plain_size: usize,
}

impl<'a> Arguments<'a> {
    pub(super) fn of_hip(bytes: &'a [u8]) -> Self {
        Self { bytes, sizes: None }
    }

    pub(super) fn of_opencl(bytes: &'a [u8], sizes: &'a [u32]) -> Self {
        Self { bytes, sizes: Some(sizes) }
    }

    fn next(&mut self) -> Taken<&'a [u8]> {
        let size = match &mut self.sizes {
            Some(sizes) => *sizes.split_off_first().ok_or(MissingArgument)? as usize,
            None => 8,
        };
        self.bytes.split_off(..size).ok_or(MissingArgument)
    }

    /// A string, without its terminator.
    pub(super) fn string(&mut self) -> Taken<&'a [u8]> {
        let until_nul = |bytes| CStr::from_bytes_until_nul(bytes).or(Err(UnterminatedString));
        if self.sizes.is_some() || self.bytes.is_empty() {
            return Ok(until_nul(self.next()?)?.to_bytes());
        }
        let string = until_nul(self.bytes)?.to_bytes();
        self.bytes = self.bytes.get((string.len() + 1).next_multiple_of(8)..).unwrap_or_default();
        Ok(string)
    }

    /// The elements of a vector of this length, or else one scalar.
    pub(super) fn numbers(
        &mut self,
        vector: Option<usize>,
    ) -> Taken<impl Iterator<Item = Number> + use<'a>> {
        let is_opencl = self.sizes.is_some();
        if vector.is_some() && !is_opencl {
            return Err(ConversionError::Unknown);
        }
        let (bytes, count) = (self.next()?, vector.unwrap_or(1));
        // Three elements take the room of four.
        let size = [1, 2, 4, 8]
            .into_iter()
            .find(|size| size * count.next_power_of_two() == bytes.len())
            .ok_or(ArgumentSize { size: bytes.len() })?;
        let plain_size = if is_opencl { size } else { 4 };
        Ok(bytes.chunks(size).take(count).map(move |element| {
            let bits = element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            Number { bits, size, plain_size }
        }))
    }

    /// What a `*` stands for.
    pub(super) fn int(&mut self) -> Taken<i32> {
        Ok(self.numbers(None)?.next().ok_or(MissingArgument)?.bits as i32)
    }
}

impl Number {
    /// The high bits that are no part of an integer with this length modifier.
    fn unused_bits(self, length: Option<usize>) -> usize {
        64 - 8 * length.unwrap_or(self.plain_size).min(self.size)
    }

    pub(super) fn unsigned(self, length: Option<usize>) -> u64 {
        self.bits << self.unused_bits(length) >> self.unused_bits(length)
    }

    pub(super) fn signed(self, length: Option<usize>) -> i64 {
        (self.bits as i64) << self.unused_bits(length) >> self.unused_bits(length)
    }

    pub(super) fn address(self) -> u64 {
        self.bits
    }

    pub(super) fn float(self) -> Taken<f64> {
        // Rust does not promise that a conversion keeps the sign of a NaN.
        let sign = if self.signed(Some(self.size)) < 0 { -1.0 } else { 1.0 };
        let value = match self.size {
            2 => float::magnitude_of_half(self.bits as u16),
            4 => f32::from_bits(self.bits as u32).into(),
            8 => f64::from_bits(self.bits),
            size => return Err(ArgumentSize { size }),
        };
        Ok(value.copysign(sign))
    }
}
