//! Makes text of a format and its arguments, as C's `printf` does.

use std::iter::repeat_n;

use super::arguments::{Arguments, Number};
use super::conversion::{Conversion, Count, Flags, Kind, skip};
use super::{float, limits};
use crate::dispatch::{ConversionError, PrintfError};

/// Room for the numbers of a usual message, beyond its format's length.
const USUAL_GROWTH: usize = 64;
/// Those of `u64::MAX` in octal.
const MOST_DIGITS: usize = 22;

/// Appends the formatted arguments to `text`. After an error, `text` has what came before it.
pub(super) fn print(
    format: &[u8],
    mut arguments: Arguments<'_>,
    text: &mut Vec<u8>,
) -> Result<(), PrintfError> {
    text.reserve(format.len() + USUAL_GROWTH);
    let mut rest = format;
    while let Some(start) = rest.iter().position(|&byte| byte == b'%') {
        let (plain, from_percent) = rest.split_at(start);
        text.extend_from_slice(plain);
        rest = &from_percent[1..];
        if skip(&mut rest, b"%") {
            text.push(b'%');
        } else {
            Conversion::take(&mut rest)
                .and_then(|conversion| convert(&conversion, &mut arguments, text))
                .map_err(|problem| PrintfError::Conversion {
                    format: quote(format),
                    conversion: quote(&from_percent[..from_percent.len() - rest.len()]),
                    problem,
                })?;
        }
        limits::TEXT.check(text.len())?;
    }
    text.extend_from_slice(rest);
    limits::TEXT.check(text.len())
}

/// Like [`print()`], where the format is the first of HIP's arguments.
pub(super) fn print_inline(bytes: &[u8], text: &mut Vec<u8>) -> Result<(), PrintfError> {
    let mut arguments = Arguments::of_hip(bytes);
    let format = arguments.string().or(Err(PrintfError::UnterminatedFormat))?;
    print(format, arguments, text)
}

fn quote(bytes: &[u8]) -> String {
    match bytes.split_at_checked(limits::QUOTED) {
        Some((start, [_, ..])) => format!("{}...", String::from_utf8_lossy(start)),
        _ => String::from_utf8_lossy(bytes).into(),
    }
}

fn convert(
    conversion: &Conversion,
    arguments: &mut Arguments<'_>,
    text: &mut Vec<u8>,
) -> Result<(), ConversionError> {
    let mut flags = conversion.flags;
    let width = match conversion.width {
        None => 0,
        Some(Count::Given(width)) => width,
        Some(Count::Argument) => {
            let width = arguments.int()?;
            flags.left |= width < 0;
            width.unsigned_abs() as usize
        }
    };
    let precision = match conversion.precision {
        None => None,
        Some(Count::Given(precision)) => Some(precision),
        Some(Count::Argument) => arguments.int()?.try_into().ok(),
    };
    // A string's precision can only shorten it.
    let is_string = conversion.kind == Kind::String;
    if width > limits::FIELD || (precision > Some(limits::FIELD) && !is_string) {
        return Err(ConversionError::TooWide { limit: limits::FIELD });
    }

    let mut field = Field { text, flags, width, precision, letter: conversion.letter };
    if is_string {
        let string = arguments.string()?;
        field.word(&string[..string.len().min(precision.unwrap_or(usize::MAX))]);
        return Ok(());
    }
    for (index, number) in arguments.numbers(conversion.vector)?.enumerate() {
        if index > 0 {
            field.text.push(b',');
        }
        field.number(number, conversion)?;
    }
    Ok(())
}

/// A conversion whose width and precision are known, and where its text goes.
struct Field<'a> {
    text: &'a mut Vec<u8>,
    flags: Flags,
    width: usize,
    precision: Option<usize>,
    letter: u8,
}

impl Field<'_> {
    fn number(&mut self, number: Number, conversion: &Conversion) -> Result<(), ConversionError> {
        match conversion.kind {
            Kind::Signed => {
                let value = number.signed(conversion.length);
                self.integer(self.sign(value < 0), value.unsigned_abs());
            }
            Kind::Unsigned => self.integer("", number.unsigned(conversion.length)),
            Kind::Float => self.float(number.float()?),
            Kind::Pointer if number.address() == 0 => self.word(b"(nil)"),
            Kind::Pointer => self.integer(self.sign(false), number.address()),
            Kind::WideCharacter => {
                let character = char::from_u32(number.unsigned(Some(4)) as u32);
                self.word(character.ok_or(ConversionError::Wide)?.to_string().as_bytes());
            }
            Kind::Character | Kind::String => self.word(&[number.unsigned(Some(1)) as u8]),
        }
        Ok(())
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        match self.flags {
            _ if is_negative => "-",
            Flags { plus: true, .. } => "+",
            Flags { space: true, .. } => " ",
            _ => "",
        }
    }

    fn integer(&mut self, sign: &str, magnitude: u64) {
        let room = &mut [0; MOST_DIGITS];
        let digits = match self.letter {
            b'o' => digits::<8>(magnitude, room),
            b'x' | b'X' | b'p' => digits::<16>(magnitude, room),
            _ => digits::<10>(magnitude, room),
        };
        let zeros = self.precision.unwrap_or(1).saturating_sub(digits.len());
        let base = match (self.letter, self.flags.alternate) {
            (b'o', true) if zeros == 0 => "0",
            (b'x' | b'X', true) | (b'p', _) if magnitude != 0 => "0x",
            _ => "",
        };
        let may_fill = self.precision.is_none();
        self.numeral([sign, base], zeros, digits, may_fill);
    }

    fn float(&mut self, value: f64) {
        let sign = self.sign(value.is_sign_negative());
        if value.is_finite() {
            let base = if self.letter.eq_ignore_ascii_case(&b'a') { "0x" } else { "" };
            let digits =
                float::digits(value.abs(), self.letter, self.precision, self.flags.alternate);
            self.numeral([sign, base], 0, digits.as_bytes(), true);
        } else {
            self.numeral([sign, ""], 0, if value.is_nan() { b"nan" } else { b"inf" }, false);
        }
    }

    /// Writes `zeros` between the prefix and the digits. With `may_fill`, the `0` flag adds more to
    /// make up the width.
    fn numeral(
        &mut self,
        [sign, base]: [&str; 2],
        mut zeros: usize,
        digits: &[u8],
        may_fill: bool,
    ) {
        let others = sign.len() + base.len() + digits.len();
        if may_fill && self.flags.zeros && !self.flags.left {
            zeros = zeros.max(self.width.saturating_sub(others));
        }
        let is_upper = self.letter.is_ascii_uppercase();
        self.padded(others + zeros, |text| {
            let start = text.len();
            text.extend(sign.bytes().chain(base.bytes()).chain(repeat_n(b'0', zeros)));
            text.extend_from_slice(digits);
            if is_upper {
                text[start..].make_ascii_uppercase();
            }
        });
    }

    fn word(&mut self, word: &[u8]) {
        self.padded(word.len(), |text| text.extend_from_slice(word));
    }

    /// Makes up the width with spaces, around the `len` bytes that `write` appends.
    fn padded(&mut self, len: usize, write: impl FnOnce(&mut Vec<u8>)) {
        let spaces = self.width.saturating_sub(len);
        let (before, after) = if self.flags.left { (0, spaces) } else { (spaces, 0) };
        self.text.extend(repeat_n(b' ', before));
        write(self.text);
        self.text.extend(repeat_n(b' ', after));
    }
}

/// In lower case. A zero has none and is all padding, so that a precision of 0 prints nothing.
fn digits<const RADIX: u64>(mut magnitude: u64, room: &mut [u8; MOST_DIGITS]) -> &[u8] {
    let mut start = MOST_DIGITS;
    while magnitude != 0 {
        start -= 1;
        room[start] = b"0123456789abcdef"[(magnitude % RADIX) as usize];
        magnitude /= RADIX;
    }
    &room[start..]
}
