//! The environment variables that can keep ROCr from a GPU.

use std::env;

use crate::hsa::StartError;
use crate::hsa::sysfs::{Properties, processor_name};

/// Chooses and orders the GPUs that ROCr lists.
pub(crate) const VISIBLE_DEVICES: &str = "ROCR_VISIBLE_DEVICES";

/// Makes every GPU pass for another processor. With `_` and a node's number, it does so for one.
const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The processor that `HSA_OVERRIDE_GFX_VERSION` makes every GPU report, if the variable is set.
///
/// Fails with [`StartError::BadOverride`] if ROCr would refuse the value.
pub fn overriding_processor() -> Result<Option<String>, StartError> {
    env::var_os(OVERRIDE).map(|value| read_override(OVERRIDE, &value.to_string_lossy())).transpose()
}

/// Fails with [`StartError::BadOverride`] if ROCr would refuse the value of a variable that
/// [is an override](is_override), and that applies to one of the GPUs.
pub fn check_overrides() -> Result<(), StartError> {
    in_effect().try_for_each(|it| read_override(&it.name, &it.value).map(drop))
}

/// An override that ROCr reads for a GPU.
struct Override {
    name: String,
    value: String,
    node: usize,
    gpu: Properties,
}

fn in_effect() -> impl Iterator<Item = Override> {
    let gpus = super::usable_nodes().enumerate().filter(|(_, node)| node.is_gpu());
    gpus.filter_map(|(node, gpu)| {
        let mut names = [format!("{OVERRIDE}_{node}"), OVERRIDE.into()].into_iter();
        let (value, name) = names.find_map(|name| Some((env::var_os(&name)?, name)))?;
        Some(Override { name, value: value.display().to_string(), node, gpu })
    })
}

/// Finds an override that would have a GPU pass for one of another generation.
pub(super) fn foreign_override() -> Option<StartError> {
    let is_foreign = |it: &Override| {
        let asked = it.value.split('.').next().and_then(|major| major.trim().parse::<u32>().ok());
        let own = it.gpu.nonzero::<u32>("gfx_target_version").map(|version| version / 10_000);
        own.is_some() && asked != own
    };
    let (foreign, suited): (Vec<_>, Vec<_>) = in_effect().partition(is_foreign);
    let Override { name, value, gpu, .. } = foreign.first()?;
    let narrower = suited.iter().filter(|it| it.name == *name);
    Some(StartError::ForeignOverride {
        variable: setting(name, value),
        gpu: super::label(gpu),
        narrower: narrower.map(|it| format!("{OVERRIDE}_{}={}", it.node, value.trim())).collect(),
    })
}

/// The value that the user probably meant by the malformed override that `setting` shows.
pub(super) fn corrected_override(setting: &str) -> Option<String> {
    let (name, _) = setting.split_once('=')?;
    Some(format!("{name}={}", meant_override(&env::var(name).ok()?)?))
}

/// Undoes stray quotes and spaces, and turns a processor's name into its version.
fn meant_override(value: &str) -> Option<String> {
    let bare = value.trim_matches(|c: char| !c.is_ascii_alphanumeric()).to_ascii_lowercase();
    if parse_override(&bare).is_some() {
        return Some(bare);
    }
    let digits = bare.strip_prefix("gfx").unwrap_or(&bare);
    let (major, rest) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    let major = major.parse::<u8>().ok().filter(|major| (7..64).contains(major))?;
    let mut rest = rest.chars().map(|digit| digit.to_digit(16));
    Some(format!("{major}.{}.{}", rest.next()??, rest.next()??))
}

fn read_override(name: &str, value: &str) -> Result<String, StartError> {
    parse_override(value).ok_or_else(|| StartError::BadOverride { variable: setting(name, value) })
}

/// The processor that an override's value asks for, or `None` if ROCr refuses the value.
fn parse_override(value: &str) -> Option<String> {
    // ROCr reads it with `scanf`, which skips white space before a number.
    let parts: Option<Vec<u8>> =
        value.split('.').map(|part| part.trim_start().parse().ok()).collect();
    let version: [u8; 3] = parts?.try_into().ok()?;
    (version[0] < 64).then(|| processor_name(version.map(u32::from)))
}

/// Whether the variable `name` is `HSA_OVERRIDE_GFX_VERSION`, or its form for one node, which ends
/// with `_` and the node's number.
pub fn is_override(name: &str) -> bool {
    let is_node = |node: &str| node.parse::<u32>().is_ok_and(|number| number.to_string() == node);
    (name.strip_prefix(OVERRIDE))
        .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('_').is_some_and(is_node))
}

/// The environment, with anything that is not UTF-8 replaced.
fn all() -> impl Iterator<Item = (String, String)> {
    env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()))
}

/// `NAME="value"`.
pub(crate) fn setting(name: &str, value: &str) -> String {
    format!("{}={value:?}", name.escape_debug())
}

/// The variables that are set and can hide a GPU or stop ROCr, each as `NAME="value"`.
pub(super) fn gpu_settings() -> Vec<String> {
    let relevant = all().filter(|(name, _)| name == VISIBLE_DEVICES || is_override(name));
    relevant.map(|(name, value)| setting(&name, &value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_is_three_decimal_numbers() {
        for (value, processor) in
            [("9.0.10", "gfx90a"), ("10.3.0", "gfx1030"), (" 9.4.2", "gfx942")]
        {
            assert_eq!(parse_override(value).as_deref(), Some(processor));
        }
        for value in ["", "gfx90a", "9.0.a", "10.3", "10.3.0.0", "10.3.0 ", "64.0.0", "9.0.256"] {
            assert_eq!(parse_override(value), None, "{value:?}");
        }
    }

    #[test]
    fn a_malformed_override_is_corrected_only_where_its_meaning_is_plain() {
        for (value, meant) in [
            ("gfx90a", "9.0.10"),
            ("1030", "10.3.0"),
            ("\"11.0.0\"", "11.0.0"),
            ("10.3.0\r", "10.3.0"),
        ] {
            assert_eq!(meant_override(value).as_deref(), Some(meant));
        }
        for value in ["", "10.3", "11", "9.0.a", "gfx11-generic", "é€"] {
            assert_eq!(meant_override(value), None, "{value:?}");
        }
    }
}
