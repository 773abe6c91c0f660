//! A choice as text.

use std::fmt;
use std::str::FromStr;

use super::{GpuChoice, PciPattern};
use crate::agents::ChoiceError;

const FORMS: &str = "give an index such as 0, a UUID such as GPU-c34ec50444dd0a6d, a PCI address \
                     such as 0000:c1:00.0, nearest or best";

/// Case does not matter, nor do the spaces and quotes that come along in a paste.
impl FromStr for GpuChoice {
    type Err = ChoiceError;

    fn from_str(text: &str) -> Result<Self, ChoiceError> {
        let is_wrapping = |c: char| c.is_whitespace() || "\"'`“”‘’\u{200b}\u{feff}".contains(c);
        parse(&text.trim_matches(is_wrapping).to_ascii_lowercase()).map_err(|advice| {
            ChoiceError::Malformed { text: text.chars().take(64).collect(), advice }
        })
    }
}

fn parse(text: &str) -> Result<GpuChoice, &'static str> {
    match text {
        "best" => Ok(GpuChoice::Best),
        "nearest" => Ok(GpuChoice::Nearest),
        "gpu-xx" => Err("it is what a GPU without a UUID shows. Give its index or its PCI address"),
        _ if text.contains(',') => Err("give one, not a list"),
        _ if text.starts_with("gpu-") => {
            // ROCr takes a prefix too, but whoever writes GPU-1 is likely to mean an index.
            let digits = &text["gpu-".len()..];
            let is_whole = digits.len() == 16 && !digits.starts_with('+');
            let uuid = u64::from_str_radix(digits, 16).ok().filter(|_| is_whole);
            uuid.map(GpuChoice::Uuid).ok_or("a UUID is GPU- and 16 hex digits")
        }
        _ if text.contains(':') => PciPattern::parse(text)
            .map(GpuChoice::Pci)
            .ok_or("a PCI address is [domain:]bus:device[.function] in hex, such as 0000:c1:00.0"),
        _ => text.parse().map(GpuChoice::Index).map_err(|_| FORMS),
    }
}

impl fmt::Display for GpuChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => index.fmt(f),
            Self::Uuid(uuid) => f.pad(&format!("GPU-{uuid:016x}")),
            Self::Pci(pattern) => pattern.fmt(f),
            Self::Nearest => f.pad("nearest"),
            Self::Best => f.pad("best"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_text_gives_the_plain_form() {
        for (text, plain) in [
            (" 1\r\n", "1"),
            ("\u{feff}010", "10"),
            ("“Nearest”", "nearest"),
            ("'BEST'\u{a0}", "best"),
            ("\"gpu-084CAFBE12345678\"", "GPU-084cafbe12345678"),
            ("00000000:C1:00.0", "0000:c1:00.0"),
            ("10000:3:1f.7", "10000:03:1f.7"),
            ("`c1:00.0`", "c1:00.0"),
            ("0001:c1:00", "0001:c1:00"),
        ] {
            let choice: GpuChoice = text.parse().unwrap();
            assert_eq!(choice.to_string(), plain);
            assert_eq!(plain.parse(), Ok(choice));
        }
    }

    #[test]
    fn other_text_is_refused_with_advice() {
        for (texts, advice) in [
            (&["", "-1", "1.0", "0x1", "1 2", "gfx942", "99999999999999999999"][..], "an index"),
            (&["GPU-", "GPU-1", "GPU-+84cafbe12345678", "GPU-084cafbe123456789"], "16 hex digits"),
            (&["0000:03", "0:100:00.0", "03:20.0", "03:00.8", "03:00.", "+3:00", "0:0:3:0"], "bus"),
            (&["GPU-XX"], "without a UUID"),
            (&["0,1"], "not a list"),
        ] {
            for text in texts {
                let error = text.parse::<GpuChoice>().unwrap_err().to_string();
                assert!(error.contains(advice) && error.contains(text), "{error}");
            }
        }
        let error = "é\n".repeat(9999).parse::<GpuChoice>().unwrap_err().to_string();
        assert!(error.len() < 400 && !error.contains('\n'), "{error}");
    }
}
