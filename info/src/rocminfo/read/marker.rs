//! The lines that give rocminfo's text its structure. Indentation does not survive a paste.

use crate::rocminfo::failure::is_failure_line;
use crate::rocminfo::{AGENTS_HEADING, SYSTEM_HEADING, WSL_LINE};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Marker<'a> {
    /// With the module's version, if it has one.
    ModuleLoaded(Option<&'a str>),
    Wsl,
    Failure,
    SystemHeading,
    /// The first line of the system's attributes, which shows them where the heading is lost.
    SystemStart,
    AgentsHeading,
    Agent(u64),
    /// The first line of an agent, likewise.
    AgentStart,
    Pool,
    Isa,
    Done,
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
        // Markdown makes headings and emphasis of rocminfo's rules.
        let title = line.trim_matches(['*', '#', '=', '-', '_', '\\', ' ']);
        let numbered = |word: &str| title.strip_prefix(word)?.trim_start().parse::<u32>().ok();
        match title {
            _ if line.is_empty() => Self::Blank,
            "" => Self::Rule,
            SYSTEM_HEADING => Self::SystemHeading,
            AGENTS_HEADING => Self::AgentsHeading,
            WSL_LINE => Self::Wsl,
            "Done" => Self::Done,
            "ROCk module is loaded" => Self::ModuleLoaded(None),
            _ if is_among(line, &["```", "~~~", "</pre", "</code", "</details"]) => Self::Fence,
            _ if is_failure_line(line) => Self::Failure,
            _ if numbered("Pool ").is_some() => Self::Pool,
            _ if numbered("ISA ").is_some() => Self::Isa,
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
                    .or_else(|| version().map(|version| Self::ModuleLoaded(Some(version))))
                    .unwrap_or(Self::Other)
            }
        }
    }

    /// Whether a report can start here.
    pub fn opens_report(self) -> bool {
        !matches!(
            self,
            Self::Pool
                | Self::Isa
                | Self::Done
                | Self::Fence
                | Self::Blank
                | Self::Rule
                | Self::Other
        )
    }
}
