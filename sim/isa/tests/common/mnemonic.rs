//! Mnemonics as LLVM spells them.

/// The mnemonic in a line of LLVM's, or both if two are issued together, as the decoder spells it.
pub fn of(line: &str) -> String {
    let names = line.split(" :: ").filter_map(|half| half.split(' ').next());
    Vec::from_iter(names.map(without_format)).join(" :: ")
}

fn without_format(name: &str) -> &str {
    ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(name, |name, end| name.trim_end_matches(end))
}
