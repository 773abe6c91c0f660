//! The ways in which rocminfo writes a value.

/// A way to write a value, and to read it back from any version's text.
pub trait Form {
    type Value;
    fn show(&self, value: &Self::Value) -> String;
    fn read(&self, text: &str) -> Option<Self::Value>;
}

/// As it is.
pub struct Text;

impl Form for Text {
    type Value = String;

    fn show(&self, value: &String) -> String {
        value.clone()
    }

    fn read(&self, text: &str) -> Option<String> {
        Some(text.into())
    }
}

/// A number. Each form is also read from the plain decimal of old versions.
pub enum Number {
    Decimal,
    /// `64(0x40) `, cut to 32 bits.
    Hex,
    /// Bytes, as `64(0x40) KB`.
    HexKib,
    /// Bytes, as `64KB`.
    Kib,
    /// Hertz, as `1000.000000MHz`.
    Mhz,
    /// `255 (0xFF) (timestamp count)`.
    Ticks,
}

impl Form for Number {
    type Value = u64;

    fn show(&self, &value: &u64) -> String {
        match self {
            Self::Decimal => value.to_string(),
            Self::Hex => format!("{0}({0:#x}) ", value as u32),
            Self::HexKib => Self::Hex.show(&(value / 1024)) + "KB",
            Self::Kib => format!("{}KB", value / 1024),
            Self::Mhz => format!("{}.{:06}MHz", value / 1_000_000, value % 1_000_000),
            Self::Ticks => format!("{value} (0x{value:X}) (timestamp count)"),
        }
    }

    fn read(&self, text: &str) -> Option<u64> {
        match self {
            Self::Decimal => text.parse().ok(),
            Self::Hex => {
                let Some((decimal, hex)) = text.split_once("(0x") else {
                    return text.parse::<u32>().ok().map(u64::from);
                };
                let value: u32 = decimal.trim_end().parse().ok()?;
                (u32::from_str_radix(hex.strip_suffix(')')?, 16) == Ok(value))
                    .then_some(value.into())
            }
            Self::HexKib | Self::Kib => {
                Some(Self::Hex.read(text.strip_suffix("KB")?.trim_end())? * 1024)
            }
            Self::Mhz => {
                let (mhz, fraction) = text.strip_suffix("MHz")?.split_once('.')?;
                format!("{mhz}{fraction}").parse().ok().filter(|_| fraction.len() == 6)
            }
            Self::Ticks => text.split_once(' ')?.0.parse().ok(),
        }
    }
}

/// The words for true and for false.
pub struct Flag(pub &'static str, pub &'static str);

impl Form for Flag {
    type Value = bool;

    fn show(&self, &value: &bool) -> String {
        if value { self.0 } else { self.1 }.into()
    }

    fn read(&self, text: &str) -> Option<bool> {
        (text == self.0 || text == self.1).then_some(text == self.0)
    }
}

/// Our word for a value, and rocminfo's.
pub type Words = &'static [(&'static str, &'static str)];

/// One of these words. The last also stands for any other value.
pub struct OneOf(pub Words);

impl Form for OneOf {
    type Value = String;

    fn show(&self, value: &String) -> String {
        let pair = self.0.iter().find(|(ours, _)| ours == value).or(self.0.last());
        pair.map_or("", |pair| pair.1).into()
    }

    fn read(&self, text: &str) -> Option<String> {
        self.0.iter().find(|(_, theirs)| *theirs == text).map(|pair| pair.0.into())
    }
}

/// Any number of these words. Where rocminfo puts a space after one, it is part of the word.
pub struct SomeOf {
    pub words: Words,
    pub separator: &'static str,
    pub none: &'static str,
}

impl SomeOf {
    pub const fn new(words: Words) -> Self {
        Self { words, separator: "", none: "" }
    }
}

impl Form for SomeOf {
    type Value = Vec<String>;

    fn show(&self, values: &Vec<String>) -> String {
        let present =
            self.words.iter().filter(|(ours, _)| values.iter().any(|value| value == ours));
        let words: Vec<&str> = present.map(|pair| pair.1).collect();
        if words.is_empty() { self.none.into() } else { words.join(self.separator) }
    }

    fn read(&self, text: &str) -> Option<Vec<String>> {
        let mut rest = if text == self.none { "" } else { text };
        let mut values = Vec::new();
        for (ours, theirs) in self.words {
            if let Some(after) = rest.strip_prefix(theirs.trim_end()) {
                values.push((*ours).into());
                rest = after.trim_start_matches([' ', '&', ',']);
            }
        }
        rest.is_empty().then_some(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_whose_two_spellings_disagree_is_not_read() {
        assert_eq!(Number::HexKib.read("64(0x40) KB"), Some(65_536));
        for text in ["64(0x41) KB", "64(0x4", "64", "99999999999KB"] {
            assert_eq!(Number::HexKib.read(text), None, "{text}");
        }
    }

    #[test]
    fn sizes_from_4_tib_wrap_as_rocminfos_do() {
        assert_eq!(Number::HexKib.show(&((4 << 40) + 2048)), "2(0x2) KB");
    }
}
