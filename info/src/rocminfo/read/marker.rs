//! The lines that give rocminfo's text its structure. Indentation does not survive a paste.

use crate::rocminfo::failure::{is_call_failure_line, is_failure_line};
use crate::rocminfo::{AGENTS_HEADING, SYSTEM_HEADING, WSL_LINE};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Marker<'a> {
    /// With the module's version, if it has one.
    ModuleLoaded(Option<&'a str>),
    Wsl,
    Failure {
        /// Whether it is an HSA call's, and not the driver's.
        of_call: bool,
    },
    SystemHeading,
    /// The first line of the system's attributes, which shows them where the heading is lost.
    SystemStart,
    AgentsHeading,
    Agent(u64),
    /// The first line of an agent, likewise.
    AgentStart,
    Pool(usize),
    Isa(usize),
    Done,
    /// What people write for lines that they leave out.
    Elision,
    /// The edge of a block of code in Markdown or HTML.
    Fence,
    Blank,
    /// A row of stars or the like.
    Rule,
    Other,
}

impl<'a> Marker<'a> {
    pub fn of(line: &'a str, next: &str) -> Self {
        let is_among =
            |text: &str, starts: &[&str]| starts.iter().any(|start| text.starts_with(start));
        if line.is_empty() {
            return Self::Blank;
        }
        // Markdown makes headings and emphasis of rocminfo's rules.
        let title = line.trim_matches(['*', '#', '=', '-', '_', '\\', ' ']);
        let numbered = |word: &str| title.strip_prefix(word)?.trim_start().parse::<u32>().ok();
        match title {
            "" => Self::Rule,
            SYSTEM_HEADING => Self::SystemHeading,
            AGENTS_HEADING => Self::AgentsHeading,
            WSL_LINE => Self::Wsl,
            _ if title == "Done" || line.starts_with("*** Done ***") => Self::Done,
            "ROCk module is loaded" => Self::ModuleLoaded(None),
            _ if is_among(line, &["```", "~~~", "</pre", "</code", "</details"]) => Self::Fence,
            _ if is_failure_line(line) => Self::Failure { of_call: is_call_failure_line(line) },
            _ if is_elision(title) => Self::Elision,
            _ if line.starts_with("Runtime Version:")
                && is_among(next, &["Runtime Ext Version:", "System Timestamp Freq.:"]) =>
            {
                Self::SystemStart
            }
            _ if line.starts_with("Name:")
                && is_among(next, &["Uuid:", "Marketing Name:", "Vendor Name:"]) =>
            {
                Self::AgentStart
            }
            _ => {
                let version =
                    || title.strip_prefix("ROCk module version ")?.strip_suffix(" is loaded");
                (numbered("Agent ").map(|number| Self::Agent(number.into())))
                    .or_else(|| numbered("Pool ").map(|number| Self::Pool(number as usize)))
                    .or_else(|| numbered("ISA ").map(|number| Self::Isa(number as usize)))
                    .or_else(|| version().map(|version| Self::ModuleLoaded(Some(version))))
                    .unwrap_or(Self::Other)
            }
        }
    }

    /// Whether a report can start here.
    pub fn opens_report(self) -> bool {
        !matches!(
            self,
            Self::Pool(_)
                | Self::Isa(_)
                | Self::Elision
                | Self::Done
                | Self::Fence
                | Self::Blank
                | Self::Rule
                | Self::Other
        )
    }
}

/// Such as `...`, `[snip]` or `(6 more GPUs omitted)`.
fn is_elision(title: &str) -> bool {
    const WORDS: [&str; 7] =
        ["snip", "snipped", "cut", "omitted", "skipped", "trimmed", "truncated"];
    let is_sign = |word: &str| WORDS.iter().any(|sign| word.eq_ignore_ascii_case(sign));
    let text = title.trim_start_matches(['[', '(', '<', '{', '/', ' ']);
    let is_remark = text.len() < 60 && !text.contains(':');
    ["..", ". .", "…", "⋮"].iter().any(|dots| text.starts_with(dots))
        || is_remark && text.split(|c: char| !c.is_ascii_alphabetic()).any(is_sign)
}
