//! Chooses the compiler for a processor. The tests, the benchmark and the proofs include this file.

/// The oldest of the installed compilers that knows every processor named in `text`.
pub fn clang_for(text: &str) -> &'static str {
    let is_new = ["gfx950", "gfx1153"].iter().any(|processor| text.contains(processor));
    if is_new { "clang-22" } else { "clang-19" }
}
