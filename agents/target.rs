//! What code is compiled for, and which GPUs run it.

use std::fmt;

/// A processor with its features, such as `gfx942:sramecc+:xnack-`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    processor: String,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

impl Target {
    /// Reads a target id, with or without its triple. Features that it does not know are ignored.
    pub fn parse(id: &str) -> Self {
        // The triple's last part is empty, or `unknown` from LLVM 23 on.
        let id =
            ["--", "-unknown-"].iter().find_map(|end| Some(id.split_once(end)?.1)).unwrap_or(id);
        let mut parts = id.split(':');
        let processor = parts.next().unwrap_or_default().to_owned();
        let feature = |name| {
            parts.clone().find_map(|part| match part.strip_prefix(name)? {
                "+" => Some(true),
                "-" => Some(false),
                _ => None,
            })
        };
        Self { processor, sramecc: feature("sramecc"), xnack: feature("xnack") }
    }

    /// The processor, such as `gfx942` or `gfx11-generic`.
    pub fn processor(&self) -> &str {
        &self.processor
    }

    /// Whether SRAM has error correction; `None` if either will do, or the processor has no choice.
    pub fn sramecc(&self) -> Option<bool> {
        self.sramecc
    }

    /// Whether page faults are retried; `None` if either will do, or the processor has no choice.
    pub fn xnack(&self) -> Option<bool> {
        self.xnack
    }

    /// The generic processor whose code also runs on this one. gfx908 and gfx90a have none.
    pub fn generic_processor(&self) -> Option<&'static str> {
        // The last digit of a processor's name is its stepping.
        Some(match self.processor.strip_prefix("gfx")?.as_bytes() {
            [b'9', b'0', b'0' | b'2' | b'4' | b'6' | b'9' | b'c'] => "gfx9-generic",
            b"942" | b"950" => "gfx9-4-generic",
            [b'1', b'0', b'1', _] => "gfx10-1-generic",
            [b'1', b'0', b'3', _] => "gfx10-3-generic",
            [b'1', b'1', b'0' | b'5', _] => "gfx11-generic",
            [b'1', b'1', b'7', _] => "gfx11-7-generic",
            [b'1', b'2', b'0', _] => "gfx12-generic",
            [b'1', b'2', b'5', _] | b"1250-strict" => "gfx12-5-generic",
            [b'1', b'3', b'1', _] => "gfx13-generic",
            _ => return None,
        })
    }

    /// Whether a GPU of this target runs code that was compiled for `code`.
    pub fn runs(&self, code: &Self) -> bool {
        let agrees = |gpu: Option<bool>, code: Option<bool>| code.is_none() || code == gpu;
        (self.processor == code.processor || self.generic_processor() == Some(&code.processor))
            && agrees(self.sramecc, code.sramecc)
            && agrees(self.xnack, code.xnack)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.processor)?;
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{name}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_triple_is_dropped_and_the_features_are_kept() {
        let target = Target::parse("amdgcn-amd-amdhsa--gfx9-4-generic:sramecc+:xnack-");
        assert_eq!(target.processor(), "gfx9-4-generic");
        assert_eq!((target.sramecc(), target.xnack()), (Some(true), Some(false)));
        assert_eq!(target.to_string(), "gfx9-4-generic:sramecc+:xnack-");
        let newer = Target::parse("amdgcn-amd-amdhsa-unknown-gfx9-4-generic:sramecc+:xnack-");
        assert_eq!(newer, target);
    }

    #[test]
    fn code_runs_on_its_processor_or_family_when_its_features_agree() {
        for (gpu, code, runs) in [
            ("gfx90a:sramecc+:xnack-", "gfx90a", true),
            ("gfx90a:sramecc+:xnack-", "gfx90a:xnack-", true),
            ("gfx90a:sramecc+:xnack-", "gfx90a:xnack+", false),
            ("gfx90a:sramecc+:xnack-", "gfx90a:sramecc-", false),
            ("gfx90a:sramecc+:xnack-", "gfx9-generic", false),
            ("gfx90c:xnack-", "gfx9-generic", true),
            ("gfx942:sramecc+:xnack-", "gfx9-4-generic", true),
            ("gfx942:sramecc+:xnack-", "gfx90a", false),
            ("gfx1036", "gfx10-3-generic", true),
            ("gfx1036", "gfx1030", false),
            ("gfx1151", "gfx11-generic", true),
            ("gfx1250", "gfx12-generic", false),
            ("gfx1250-strict", "gfx12-5-generic", true),
            ("gfx1250-strict", "gfx1250", false),
        ] {
            assert_eq!(Target::parse(gpu).runs(&Target::parse(code)), runs, "{code} on {gpu}");
        }
    }
}
