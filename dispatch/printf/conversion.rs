//! The grammar of one conversion: `%`, flags, width, precision, vector, length and letter.

use crate::dispatch::ConversionError;

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub(super) left: bool,
    pub(super) plus: bool,
    pub(super) space: bool,
    pub(super) alternate: bool,
    pub(super) zeros: bool,
}

/// A width or a precision.
#[derive(Clone, Copy)]
pub(super) enum Count {
    Given(usize),
    /// `*`
    Argument,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Signed,
    Unsigned,
    Float,
    Character,
    WideCharacter,
    String,
    Pointer,
}

pub(super) struct Conversion {
    pub(super) flags: Flags,
    pub(super) width: Option<Count>,
    pub(super) precision: Option<Count>,
    /// The elements of an OpenCL vector.
    pub(super) vector: Option<usize>,
    /// The bytes of the integer that the length modifier names.
    pub(super) length: Option<usize>,
    pub(super) kind: Kind,
    pub(super) letter: u8,
}

/// The length modifiers, each before its own prefixes. `L`, `q` and `Z` are as in glibc.
const LENGTHS: [(&[u8], usize); 11] = [
    (b"hh", 1),
    (b"hl", 4),
    (b"h", 2),
    (b"ll", 8),
    (b"l", 8),
    (b"j", 8),
    (b"z", 8),
    (b"t", 8),
    (b"L", 8),
    (b"q", 8),
    (b"Z", 8),
];

impl Conversion {
    /// Takes a conversion from the front of `rest`, which follows a `%`.
    pub(super) fn take(rest: &mut &[u8]) -> Result<Self, ConversionError> {
        let flags = flags(rest);
        let width = count(rest);
        let precision = skip(rest, b".").then(|| count(rest).unwrap_or(Count::Given(0)));
        let vector = skip(rest, b"v").then(|| number(rest).unwrap_or(0));
        let length = LENGTHS.iter().copied().find(|(name, _)| skip(rest, name));
        let letter = *rest.split_off_first().ok_or(ConversionError::Unknown)?;
        let kind = match (letter, length.map(|(name, _)| name)) {
            (b'd' | b'i', _) => Kind::Signed,
            (b'o' | b'u' | b'x' | b'X', _) => Kind::Unsigned,
            // A GPU's `long double` is a `double`.
            (b'a' | b'A' | b'e' | b'E' | b'f' | b'F' | b'g' | b'G', _) => Kind::Float,
            (b'c', None) => Kind::Character,
            (b'c', Some(b"l")) => Kind::WideCharacter,
            (b's', None) => Kind::String,
            (b's', Some(b"l")) => return Err(ConversionError::Wide),
            (b'p', None) => Kind::Pointer,
            (b'n', _) => return Err(ConversionError::WritesMemory),
            _ => return Err(ConversionError::Unknown),
        };
        match (vector, kind) {
            (None, _) | (Some(2 | 3 | 4 | 8 | 16), Kind::Signed | Kind::Unsigned | Kind::Float) => {
                let length = length.map(|(_, bytes)| bytes);
                Ok(Self { flags, width, precision, vector, length, kind, letter })
            }
            _ => Err(ConversionError::Unknown),
        }
    }
}

fn flags(rest: &mut &[u8]) -> Flags {
    let mut flags = Flags::default();
    loop {
        match rest.first() {
            Some(b'-') => flags.left = true,
            Some(b'+') => flags.plus = true,
            Some(b' ') => flags.space = true,
            Some(b'#') => flags.alternate = true,
            Some(b'0') => flags.zeros = true,
            // This flag asks for groups of digits, and the "C" locale has none.
            Some(b'\'') => {}
            _ => return flags,
        }
        *rest = &rest[1..];
    }
}

fn count(rest: &mut &[u8]) -> Option<Count> {
    if skip(rest, b"*") { Some(Count::Argument) } else { number(rest).map(Count::Given) }
}

fn number(rest: &mut &[u8]) -> Option<usize> {
    let digits = rest.split_off(..rest.iter().take_while(|it| it.is_ascii_digit()).count())?;
    let values = digits.iter().map(|digit| usize::from(digit - b'0'));
    values.reduce(|number, digit| number.saturating_mul(10).saturating_add(digit))
}

/// Takes `prefix` from the front of `rest`, if it is there.
pub(super) fn skip(rest: &mut &[u8], prefix: &[u8]) -> bool {
    // Nearly always the first byte differs, which saves a call of `memcmp`.
    rest.first() == prefix.first() && rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}
