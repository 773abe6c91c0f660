//! The environment variables that can keep ROCr from a GPU.

use std::env;

use crate::hsa::StartError;
use crate::hsa::sysfs::processor_name;

/// Chooses and orders the GPUs that ROCr lists.
pub const VISIBLE_DEVICES: &str = "ROCR_VISIBLE_DEVICES";

/// Makes every GPU pass for another processor. With `_` and a node's number, it does so for one.
pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// The processor that an override's value asks for, or `None` if ROCr refuses the value.
pub fn overriding_processor(value: &str) -> Option<String> {
    // ROCr reads it with `scanf`, which skips white space before a number.
    let parts: Option<Vec<u8>> =
        value.split('.').map(|part| part.trim_start().parse().ok()).collect();
    let version: [u8; 3] = parts?.try_into().ok()?;
    (version[0] < 64).then(|| processor_name(version.map(u32::from)))
}

/// Whether `name` is [`OVERRIDE`], for all nodes or for one.
pub fn is_override(name: &str) -> bool {
    let is_node = |node: &str| node.parse::<u32>().is_ok();
    (name.strip_prefix(OVERRIDE))
        .is_some_and(|rest| rest.is_empty() || rest.strip_prefix('_').is_some_and(is_node))
}

/// The environment, with anything that is not UTF-8 replaced.
pub fn all() -> impl Iterator<Item = (String, String)> {
    env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string()))
}

/// `NAME="value"`.
pub fn setting(name: &str, value: &str) -> String {
    format!("{}={value:?}", name.escape_debug())
}

/// The error for the first override that ROCr refuses.
pub fn malformed_override() -> Option<StartError> {
    let (name, value) =
        all().find(|(name, value)| is_override(name) && overriding_processor(value).is_none())?;
    Some(StartError::BadOverride { variable: setting(&name, &value) })
}

pub(super) fn suspects() -> Vec<String> {
    let suspects = all().filter(|(name, _)| name == VISIBLE_DEVICES || is_override(name));
    suspects.map(|(name, value)| setting(&name, &value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_override_is_three_decimal_numbers() {
        for (value, processor) in
            [("9.0.10", "gfx90a"), ("10.3.0", "gfx1030"), (" 9.4.2", "gfx942")]
        {
            assert_eq!(overriding_processor(value).as_deref(), Some(processor));
        }
        for value in ["", "gfx90a", "9.0.a", "10.3", "10.3.0.0", "10.3.0 ", "64.0.0", "9.0.256"] {
            assert_eq!(overriding_processor(value), None, "{value:?}");
        }
    }
}
