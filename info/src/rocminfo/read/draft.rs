//! One report, while its lines are read.

use std::mem;

use anyhow::{Result, ensure};

use super::marker::Marker;
use crate::paste::{MOST_AGENTS, MOST_LINES};
use crate::report::{Agent, Driver, Isa, Pool, Report, Source, UnknownLine};
use crate::rocminfo::lines::{Layout, Section};
use crate::rocminfo::{NOT_LIVE, NOT_LOADED, failure};

/// After this many unknown lines in a row, the text is about something else.
const LONGEST_DIGRESSION: usize = 1000;

#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
enum Place {
    #[default]
    Preamble,
    System,
    Agents,
    Agent,
    Pool,
    Isa,
    Done,
}

/// How far the lines of one section have been read.
#[derive(Default)]
struct Cursor {
    /// A bit for each line that has been read. A second one is kept as unknown.
    seen: u128,
    last: Option<usize>,
}

#[derive(Default)]
pub struct Draft {
    report: Report,
    place: Place,
    /// In the system's lines, and then in the last agent's.
    outer: Cursor,
    /// In the last pool's or ISA's.
    inner: Cursor,
    /// Unknown lines since the last known one, and the blank lines between them. They belong to
    /// the report if it goes on.
    pending: Vec<String>,
    /// The text has turned to something else.
    paused: bool,
    has_system: bool,
    /// The places of agents whose heading is lost. Others may be lost before them.
    unnumbered: Vec<usize>,
    failure_lines: Vec<String>,
    lines: usize,
    pub known_lines: usize,
}

impl Draft {
    /// Whether a marker that could open another report belongs to this one.
    pub fn goes_on_with(&self, marker: Marker<'_>) -> bool {
        let is_open = self.place != Place::Done && self.failure_lines.is_empty();
        match marker {
            Marker::Failure => !self.paused && self.place != Place::Done,
            // A long report is sometimes pasted in two blocks.
            Marker::Agent(number) => is_open && number > self.last_number(),
            _ if self.paused || !is_open => false,
            Marker::SystemHeading => self.place == Place::Preamble,
            Marker::SystemStart => self.place <= Place::System && self.outer.seen == 0,
            Marker::AgentsHeading => self.place <= Place::System,
            Marker::AgentStart => true,
            _ => false,
        }
    }

    pub fn is_excerpt(&self) -> bool {
        !self.has_system && self.failure_lines.is_empty()
    }

    pub fn take(&mut self, marker: Marker<'_>, line: &str) -> Result<()> {
        if self.place == Place::Done || self.paused && !matches!(marker, Marker::Agent(_)) {
            return Ok(());
        }
        self.lines += 1;
        ensure!(self.lines <= MOST_LINES, "its report has more than {MOST_LINES} lines");
        let is_in_agent = self.place >= Place::Agent;
        match marker {
            Marker::ModuleLoaded(version) => {
                self.report.driver = Some(Driver::Loaded);
                self.report.driver_version = version.map(String::from);
            }
            Marker::Wsl => self.report.driver = Some(Driver::Wsl),
            Marker::Failure => self.take_failure(line),
            Marker::SystemHeading | Marker::SystemStart => {
                self.enter(Place::System);
                self.has_system = true;
                if marker == Marker::SystemStart {
                    self.take_field(line);
                }
            }
            Marker::AgentsHeading => self.enter(Place::Agents),
            Marker::Agent(number) => self.start_agent(number)?,
            Marker::AgentStart => {
                if self.place != Place::Agent || self.outer.seen != 0 {
                    self.unnumbered.push(self.report.agents.len());
                    self.start_agent(self.last_number() + 1)?;
                }
                self.take_field(line);
            }
            Marker::Pool if is_in_agent => {
                self.enter(Place::Pool);
                last(&mut self.report.agents).pools.push(Pool::default());
            }
            Marker::Isa if is_in_agent => {
                self.enter(Place::Isa);
                last(&mut self.report.agents).isas.push(Isa::default());
            }
            Marker::Done if self.place >= Place::Agents => self.enter(Place::Done),
            Marker::Fence => self.pause(),
            Marker::Rule => {}
            Marker::Blank => self.take_unknown(""),
            _ => self.take_field(line),
        }
        Ok(())
    }

    pub fn take_unknown(&mut self, line: &str) {
        if !self.paused && self.place != Place::Done {
            self.pending.push(line.into());
        }
        if self.pending.len() > LONGEST_DIGRESSION {
            self.pause();
        }
    }

    pub fn finish(mut self) -> Report {
        self.pause();
        let has_gap = !self.unnumbered.is_empty()
            || (1..).zip(&self.report.agents).any(|(at, agent)| agent.number != at);
        let is_whole = self.has_system && self.place == Place::Done && !has_gap;
        let failure =
            (!self.failure_lines.is_empty()).then(|| failure::explain(self.failure_lines));
        let Report { schema_version, source, .. } = Report::new(Source::Rocminfo);
        let cut_off = !is_whole && failure.is_none();
        let mut report =
            Report { schema_version, source, cut_off, failure, ..self.report }.derive();
        self.unnumbered.into_iter().for_each(|place| report.agents[place].gpu_index = None);
        report
    }

    fn last_number(&self) -> u64 {
        self.report.agents.last().map_or(0, |agent| agent.number)
    }

    fn enter(&mut self, place: Place) {
        self.keep_pending();
        (self.place, self.inner, self.paused) = (place, Cursor::default(), false);
    }

    fn start_agent(&mut self, number: u64) -> Result<()> {
        ensure!(self.report.agents.len() < MOST_AGENTS, "it lists more than {MOST_AGENTS} agents");
        self.enter(Place::Agent);
        self.outer = Cursor::default();
        self.report.agents.push(Agent { number, ..Agent::default() });
        Ok(())
    }

    fn take_failure(&mut self, line: &str) {
        self.keep_pending();
        match line {
            NOT_LOADED => self.report.driver = Some(Driver::Absent),
            NOT_LIVE => self.report.driver = Some(Driver::NotLive),
            _ => {}
        }
        self.failure_lines.push(line.into());
        self.known_lines += 1;
    }

    fn take_field(&mut self, line: &str) {
        let (outer, inner, pending) = (&mut self.outer, &mut self.inner, &mut self.pending);
        let is_known = match (self.place, self.report.agents.last_mut()) {
            (Place::System, _) => outer.read(&mut self.report.system, line, pending),
            (Place::Pool | Place::Isa, Some(_)) if line == "ISA Info:" => {
                self.enter(Place::Agent);
                return self.take_field(line);
            }
            (Place::Agent, Some(agent)) => outer.read(agent, line, pending),
            (Place::Pool, Some(agent)) => inner.read(last(&mut agent.pools), line, pending),
            (Place::Isa, Some(agent)) => inner.read(last(&mut agent.isas), line, pending),
            _ => false,
        };
        if is_known {
            self.known_lines += 1;
        } else {
            self.take_unknown(line);
        }
    }

    /// Of the unknown lines at the end, those before a blank one are taken for the report's.
    fn pause(&mut self) {
        let blank = self.pending.iter().position(String::is_empty);
        self.pending.truncate(blank.unwrap_or(usize::MAX));
        self.keep_pending();
        self.paused = true;
    }

    fn keep_pending(&mut self) {
        let (outer, inner, pending) = (&self.outer, &self.inner, &mut self.pending);
        match (self.place, self.report.agents.last_mut()) {
            (Place::Pool, Some(agent)) => inner.keep(last(&mut agent.pools), pending),
            (Place::Isa, Some(agent)) => inner.keep(last(&mut agent.isas), pending),
            (_, Some(agent)) => outer.keep(agent, pending),
            (_, None) => outer.keep(&mut self.report.system, pending),
        }
    }
}

fn last<T>(items: &mut [T]) -> &mut T {
    items.last_mut().expect("a place is entered with its item")
}

impl Cursor {
    /// Stores `text` in `section` if it is one of its lines, and with it the `pending` ones.
    fn read<T: Section>(&mut self, section: &mut T, text: &str, pending: &mut Vec<String>) -> bool {
        let next = self.last.map_or(0, |last| last + 1);
        let mut unseen =
            (next..T::LINES.len()).chain(0..next).filter(|index| self.seen >> index & 1 == 0);
        let found = unseen.find_map(|index| {
            let line = &T::LINES[index];
            // Only its place says whose x this is.
            let is_placed =
                line.layout != Layout::Nested || line.labels[0].ends_with(':') || index == next;
            let value = line.labels.iter().find_map(|label| text.strip_prefix(label))?;
            is_placed.then_some((index, value.trim_start()))
        });
        let Some((index, value)) = found else { return false };
        if (T::LINES[index].read)(section, value).is_none() {
            return false;
        }
        self.keep(section, pending);
        (self.seen, self.last) = (self.seen | 1 << index, Some(index));
        true
    }

    fn keep<T: Section>(&self, section: &mut T, pending: &mut Vec<String>) {
        let after = self.last.map(|last| T::LINES[last].key);
        let lines = mem::take(pending).into_iter().filter(|text| !text.is_empty());
        section
            .unknown_lines_mut()
            .extend(lines.map(|text| UnknownLine { after: after.map(String::from), text }));
    }
}
