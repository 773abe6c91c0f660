//! Bytes of a length that only C knows, for Rust calls that take a value of a type.

/// Evaluates `$body` with `$array` as the `[u8; N]` in `$bytes`, if that has one of the sizes.
macro_rules! with_array {
    ($bytes:ident, [$($size:literal),*], |$array:ident| $body:expr) => {
        $(if let Ok($array) = <[u8; $size]>::try_from($bytes) { Some($body) } else)* { None }
    };
}
pub(crate) use with_array;
