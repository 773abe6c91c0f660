//! One report, while its lines are read.

use anyhow::{Result, ensure};

use super::cursor::{Cursor, is_line_of};
use super::marker::Marker;
use crate::paste::{Candidate, MOST_AGENTS, MOST_LINES};
use crate::report::{Agent, Driver, Isa, Kind, Pool, Report, Source, System};
use crate::rocminfo::{NOT_LIVE, NOT_LOADED, failure};

/// After this many unknown lines in a row, the text is about something else.
const LONGEST_DIGRESSION: usize = 1000;
const ISA_HEADING: &str = "ISA Info:";

#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
enum Stage {
    #[default]
    Preamble,
    System,
    Agents,
    Agent,
    Pool,
    Isa,
    Done,
}

#[derive(Default)]
pub struct Draft {
    report: Report,
    stage: Stage,
    /// In the system's lines, and then in the last agent's.
    outer: Cursor,
    /// In the last pool's or ISA's.
    inner: Cursor,
    /// Unknown lines since the last known one, and the blank lines between them. They belong to
    /// the report if it goes on.
    pending: Vec<String>,
    /// The text has turned to something else.
    paused: bool,
    /// Since then, another block of code has just opened.
    in_new_block: bool,
    /// Lines are known to be missing.
    has_gap: bool,
    /// Once the last agent has had a break, whether the lines after it are still its own.
    owns_rest: Option<bool>,
    has_system: bool,
    /// The indices of agents whose heading is lost. Others may be lost before them.
    unnumbered: Vec<usize>,
    failure_lines: Vec<String>,
    lines: usize,
    known_lines: usize,
}

impl Draft {
    /// Whether a marker that could open another report belongs to this one.
    pub fn goes_on_with(&self, marker: Marker<'_>) -> bool {
        let is_open = self.stage != Stage::Done && self.failure_lines.is_empty();
        match marker {
            Marker::Failure { .. } if self.stage == Stage::Preamble => !self.paused,
            // A call can fail in the middle of a report. Other failures belong to another run.
            Marker::Failure { of_call } => {
                let follows_at_once = !self.paused && self.pending.iter().all(String::is_empty);
                of_call && follows_at_once && self.stage != Stage::Done
            }
            _ if !is_open => false,
            // A long report is sometimes pasted in two blocks.
            Marker::Agent(number) => number > self.last_number(),
            Marker::AgentsHeading => self.stage <= Stage::System,
            Marker::AgentStart => !self.paused || self.is_under_heading(),
            _ if self.paused => false,
            Marker::SystemHeading => self.stage == Stage::Preamble,
            Marker::SystemStart => self.stage <= Stage::System && self.outer.is_at_start(),
            _ => false,
        }
    }

    /// `next_agent` looks ahead for the number of the next agent's heading.
    pub fn take(
        &mut self,
        marker: Marker<'_>,
        line: &str,
        next_agent: impl FnOnce() -> Option<u64>,
    ) -> Result<()> {
        if self.stage == Stage::Done || self.stays_paused(marker, line) {
            return Ok(());
        }
        self.lines += 1;
        ensure!(self.lines <= MOST_LINES, "its report has more than {MOST_LINES} lines");
        let is_in_agent = self.stage >= Stage::Agent;
        let is_break = marker == Marker::Elision || self.is_misplaced(marker, line);
        if is_break && is_in_agent {
            let following = self.last_number() + 1;
            self.owns_rest.get_or_insert_with(|| next_agent() == Some(following));
            self.has_gap |= marker != Marker::Other || self.owns_rest == Some(false);
        }
        match marker {
            Marker::Elision => {
                self.has_gap |= self.stage != Stage::Preamble;
                self.inner.close();
                self.take_unknown(line);
            }
            // They may be another agent's.
            Marker::Pool(_) | Marker::Isa(_) | Marker::Other if self.owns_rest == Some(false) => {
                self.take_unknown(line);
            }
            Marker::ModuleLoaded(version) => {
                self.report.driver = Some(Driver::Loaded);
                self.report.driver_version = version.map(String::from);
            }
            Marker::Wsl => self.report.driver = Some(Driver::Wsl),
            Marker::Failure { .. } => self.take_failure(line),
            Marker::SystemHeading | Marker::SystemStart => {
                self.enter(Stage::System);
                self.has_system = true;
                if marker == Marker::SystemStart {
                    self.take_field(line);
                }
            }
            Marker::AgentsHeading => self.enter(Stage::Agents),
            Marker::Agent(number) => self.start_agent(number)?,
            Marker::AgentStart => {
                if !self.is_under_heading() {
                    self.has_gap = true;
                    self.unnumbered.push(self.report.agents.len());
                    self.start_agent(self.last_number() + 1)?;
                }
                self.take_field(line);
            }
            Marker::Pool(_) if is_in_agent => {
                self.enter(Stage::Pool);
                last(&mut self.report.agents).pools.push(Pool::default());
            }
            Marker::Isa(_) if is_in_agent => {
                self.enter(Stage::Isa);
                last(&mut self.report.agents).isas.push(Isa::default());
            }
            Marker::Done if self.stage >= Stage::Agents => self.enter(Stage::Done),
            Marker::Fence => self.pause(),
            Marker::Rule => {}
            Marker::Blank => self.take_unknown(""),
            _ => self.take_field(line),
        }
        Ok(())
    }

    pub fn take_unknown(&mut self, line: &str) {
        if !self.paused && self.stage != Stage::Done {
            self.pending.push(line.into());
        }
        if self.pending.len() > LONGEST_DIGRESSION {
            self.pause();
        }
    }

    /// The report that started at `line`, unless nothing of it was understood.
    pub fn finish(mut self, line: usize) -> Option<Candidate> {
        if self.known_lines == 0 {
            return None;
        }
        self.pause();
        self.end_agent();
        let is_whole = self.has_system && self.stage == Stage::Done && !self.has_gap;
        let failure =
            (!self.failure_lines.is_empty()).then(|| failure::explain(self.failure_lines));
        let Report { schema_version, source, .. } = Report::new(Source::Rocminfo);
        let cut_off = !is_whole && failure.is_none();
        let mut report =
            Report { schema_version, source, cut_off, failure, ..self.report }.derive();
        self.unnumbered.into_iter().for_each(|index| report.agents[index].gpu_index = None);
        Some(Candidate { report, line, size: self.known_lines, damage: None })
    }

    /// Ends a pause at a heading, or at a new block that starts with a line that fits.
    fn stays_paused(&mut self, marker: Marker<'_>, line: &str) -> bool {
        let resumes = match marker {
            _ if !self.paused => return false,
            Marker::Elision => return false,
            Marker::Blank | Marker::Rule => return true,
            Marker::Pool(_) | Marker::Isa(_) => {
                self.in_new_block && !self.is_misplaced(marker, line)
            }
            Marker::Other => self.in_new_block && self.awaits(line),
            Marker::Done => self.in_new_block,
            _ => marker.opens_report(),
        };
        (self.paused, self.in_new_block) = (!resumes, marker == Marker::Fence);
        self.paused
    }

    fn awaits(&self, line: &str) -> bool {
        match self.stage {
            Stage::System => self.outer.awaits::<System>(line),
            Stage::Agent => self.outer.awaits::<Agent>(line),
            Stage::Pool => self.inner.awaits::<Pool>(line) || line == ISA_HEADING,
            Stage::Isa => self.inner.awaits::<Isa>(line),
            _ => false,
        }
    }

    /// Whether this is one of rocminfo's lines, but not one that can come here.
    fn is_misplaced(&self, marker: Marker<'_>, line: &str) -> bool {
        let Some(agent) = self.report.agents.last() else { return false };
        let is_next = |number: usize, before: usize, heading: &str| {
            number == before + 1 && self.outer.has_read::<Agent>(heading)
        };
        match marker {
            Marker::Pool(number) => {
                self.stage == Stage::Isa || !is_next(number, agent.pools.len(), "pools")
            }
            Marker::Isa(number) => !is_next(number, agent.isas.len(), "isas"),
            Marker::Other if !self.awaits(line) => {
                is_line_of::<Agent>(line) || is_line_of::<Pool>(line) || is_line_of::<Isa>(line)
            }
            _ => false,
        }
    }

    fn is_under_heading(&self) -> bool {
        self.stage == Stage::Agent && self.outer.is_at_start()
    }

    /// Notes whether the last agent lacks a part that every rocminfo prints.
    fn end_agent(&mut self) {
        let Some(agent) = self.report.agents.last() else { return };
        let has_headings =
            ["name", "caches", "pools", "isas"].iter().all(|key| self.outer.has_read::<Agent>(key));
        let has_isa = agent.isas.last().is_some_and(|isa| isa.fbarrier_max_size.is_some());
        self.has_gap |= !has_headings || agent.is(Kind::Gpu) && !has_isa;
    }

    fn last_number(&self) -> u64 {
        self.report.agents.last().map_or(0, |agent| agent.number)
    }

    fn enter(&mut self, stage: Stage) {
        self.keep_pending();
        (self.stage, self.inner) = (stage, Cursor::default());
    }

    fn start_agent(&mut self, number: u64) -> Result<()> {
        ensure!(self.report.agents.len() < MOST_AGENTS, "it lists more than {MOST_AGENTS} agents");
        self.end_agent();
        self.has_gap |= number != self.last_number() + 1;
        self.enter(Stage::Agent);
        (self.outer, self.owns_rest) = (Cursor::default(), None);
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
        let is_known = match (self.stage, self.report.agents.last_mut()) {
            (Stage::System, _) => outer.read(&mut self.report.system, line, pending),
            (Stage::Pool | Stage::Isa, Some(_)) if line == ISA_HEADING => {
                self.enter(Stage::Agent);
                return self.take_field(line);
            }
            (Stage::Agent, Some(agent)) => outer.read(agent, line, pending),
            (Stage::Pool, Some(agent)) => inner.read(last(&mut agent.pools), line, pending),
            (Stage::Isa, Some(agent)) => inner.read(last(&mut agent.isas), line, pending),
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
        match (self.stage, self.report.agents.last_mut()) {
            (Stage::Pool, Some(agent)) => inner.keep(last(&mut agent.pools), pending),
            (Stage::Isa, Some(agent)) => inner.keep(last(&mut agent.isas), pending),
            (_, Some(agent)) => outer.keep(agent, pending),
            (_, None) => outer.keep(&mut self.report.system, pending),
        }
    }
}

fn last<T>(items: &mut [T]) -> &mut T {
    items.last_mut().expect("a stage is entered with its item")
}
