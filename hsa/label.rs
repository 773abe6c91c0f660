//! The names that users give to buffers and queues.

use std::fmt;
use std::sync::Arc;

/// A user's text, as errors show it: between backticks, with nothing that a terminal would act on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Label(Arc<str>);

impl Label {
    /// The most characters that are shown.
    const MOST_SHOWN: usize = 200;

    pub(crate) fn new(text: &str) -> Self {
        Self(text.into())
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = self.0.chars();
        f.write_str("`")?;
        for character in characters.by_ref().take(Self::MOST_SHOWN) {
            match character {
                '`' => f.write_str("\\`")?,
                '"' | '\'' => write!(f, "{character}")?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        f.write_str(if characters.next().is_some() { "`..." } else { "`" })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_text() {
        let shown = |text: &str| Label::new(text).to_string();
        assert_eq!(shown("layer 3's \"größe\""), "`layer 3's \"größe\"`");
        assert_eq!(shown("a`\n\u{1b}[2J\u{202e}\\"), r"`a\`\n\u{1b}[2J\u{202e}\\`");
        assert_eq!(shown(&"é".repeat(200)), format!("`{}`", "é".repeat(200)));
        assert_eq!(shown(&"é".repeat(201)), format!("`{}`...", "é".repeat(200)));
    }
}
