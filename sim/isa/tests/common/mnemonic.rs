//! Mnemonics as LLVM spells them.

/// Drops the suffix by which LLVM tells an instruction's encodings apart.
pub fn without_format(name: &str) -> &str {
    ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(name, |name, end| name.trim_end_matches(end))
}
