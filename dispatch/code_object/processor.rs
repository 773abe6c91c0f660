//! The target that a code object's ELF header gives. ROCr reads no other.

use crate::agents::Target;

/// The start of the name of a processor that is newer than [`PROCESSORS`].
const UNKNOWN: &str = "machine_";

/// LLVM's numbers, which are the low byte of `e_flags`.
#[rustfmt::skip]
const PROCESSORS: &[(u8, &str)] = &[
    (0x20, "600"), (0x21, "601"), (0x3a, "602"),
    (0x22, "700"), (0x23, "701"), (0x24, "702"), (0x25, "703"), (0x26, "704"), (0x3b, "705"),
    (0x28, "801"), (0x29, "802"), (0x2a, "803"), (0x3c, "805"), (0x2b, "810"),
    (0x2c, "900"), (0x2d, "902"), (0x2e, "904"), (0x2f, "906"), (0x30, "908"), (0x31, "909"),
    (0x3f, "90a"), (0x32, "90c"), (0x40, "940"), (0x4b, "941"), (0x4c, "942"), (0x4f, "950"),
    (0x33, "1010"), (0x34, "1011"), (0x35, "1012"), (0x42, "1013"),
    (0x36, "1030"), (0x37, "1031"), (0x38, "1032"), (0x39, "1033"), (0x3e, "1034"), (0x3d, "1035"),
    (0x45, "1036"),
    (0x41, "1100"), (0x46, "1101"), (0x47, "1102"), (0x44, "1103"),
    (0x43, "1150"), (0x4a, "1151"), (0x55, "1152"), (0x58, "1153"), (0x57, "1154"),
    (0x5d, "1170"), (0x5e, "1171"), (0x5c, "1172"),
    (0x48, "1200"), (0x4e, "1201"), (0x49, "1250"), (0x5a, "1251"), (0x50, "1310"),
    (0x51, "9-generic"), (0x5f, "9-4-generic"), (0x52, "10-1-generic"), (0x53, "10-3-generic"),
    (0x54, "11-generic"), (0x62, "11-7-generic"), (0x59, "12-generic"), (0x5b, "12-5-generic"),
    (0x63, "13-generic"),
];

/// The target of a code object of this `version`, whose header has these `flags`.
pub(super) fn target(version: u8, flags: u32) -> Target {
    let Some(&(_, number)) = PROCESSORS.iter().find(|(machine, _)| *machine == flags as u8) else {
        return Target::parse(&format!("{UNKNOWN}{:#04x}", flags as u8));
    };
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| number.starts_with(prefix));
    let has_sramecc = starts(&["906", "908", "90a", "94", "95", "9-4", "125", "12-5"]);
    let has_xnack = starts(&["801", "810", "9", "101", "10-1"]);
    // Version 3 has a bit for each feature. Later ones have two, and can say that either will do.
    let setting = |bit_in_version_3: u32, shift: u32| match version {
        3 => Some(flags >> bit_in_version_3 & 1 == 1),
        _ => (flags >> shift & 2 != 0).then_some(flags >> shift & 1 == 1),
    };
    let mut id = format!("gfx{number}");
    for (name, has, on) in
        [("sramecc", has_sramecc, setting(9, 10)), ("xnack", has_xnack, setting(8, 8))]
    {
        if let Some(on) = on.filter(|_| has) {
            id += &format!(":{name}{}", if on { '+' } else { '-' });
        }
    }
    Target::parse(&id)
}

/// Whether only ROCr can tell which GPUs run code for `target`.
pub(crate) fn is_unknown(target: &Target) -> bool {
    target.processor().starts_with(UNKNOWN)
}

/// The 9 of gfx942, or the 11 of gfx11-generic. An unknown processor is taken for the newest.
pub(crate) fn generation(target: &Target) -> u32 {
    let name = target.processor().trim_start_matches("gfx");
    let number = name.split('-').next().unwrap_or(name);
    // A processor's number ends with a digit each for its minor version and its stepping.
    let digits = number.len().saturating_sub(if name.ends_with("generic") { 0 } else { 2 });
    number.get(..digits).and_then(|digits| digits.parse().ok()).unwrap_or(u32::MAX)
}
