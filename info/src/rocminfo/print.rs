//! Prints a report as rocminfo 7.2.4 does, byte for byte.

use super::lines::{Layout, Section};
use super::{AGENTS_HEADING, SYSTEM_HEADING, WSL_LINE};
use crate::page::{Colour, Page};
use crate::report::{Agent, Driver, Kind, Report, System};

const LABEL_WIDTH: usize = 25;
const VALUE_WIDTH: usize = 35;

pub fn print(report: &Report, page: &mut Page) {
    match (report.driver, &report.driver_version) {
        (Some(Driver::Wsl), _) => page.line(WSL_LINE),
        (Some(Driver::Loaded), None) => page.coloured_line(Colour::White, "ROCk module is loaded"),
        (Some(Driver::Loaded), Some(version)) => {
            page.coloured_line(
                Colour::White,
                format_args!("ROCk module version {version} is loaded"),
            );
        }
        _ => {}
    }
    unknown_lines(page, &report.system, None, 0);
    if report.failure.is_none() || report.system.runtime_version.is_some() {
        body(report, page);
    }
    match &report.failure {
        Some(failure) => {
            failure.rocminfo_lines.iter().for_each(|line| page.coloured_line(Colour::Red, line));
        }
        None if report.cut_off => {}
        None => row(page, 0, "*** Done ***", [""; 2]),
    }
}

fn body(report: &Report, page: &mut Page) {
    banner(page, "=====================", SYSTEM_HEADING);
    known_lines::<System>(page, &report.system, 0, &[], |_, _| {});
    page.line("");
    banner(page, "==========", AGENTS_HEADING);
    for agent in &report.agents {
        banner(page, "*******", &format!("Agent {}", agent.number));
        let omitted = if report.driver == Some(Driver::Wsl) { omitted_on_wsl(agent) } else { &[] };
        unknown_lines(page, agent, None, 1);
        known_lines(page, agent, 1, omitted, |page, key| match key {
            "pools" => list(page, "Pool", &agent.pools),
            "isas" => list(page, "ISA", &agent.isas),
            _ => {}
        });
    }
}

fn omitted_on_wsl(agent: &Agent) -> &'static [&'static str] {
    match agent.kind {
        Some(Kind::Cpu) => &["asic_revision", "max_clock_mhz", "pci_bdf", "watch_points"],
        Some(Kind::Gpu) => &["uuid", "asic_revision", "pci_bdf", "watch_points"],
        _ => &["uuid", "asic_revision", "max_clock_mhz", "pci_bdf", "watch_points"],
    }
}

fn list(page: &mut Page, title: &str, items: &[impl Section]) {
    for (number, item) in (1..).zip(items) {
        row(page, 2, &format!("{title} {number}"), [""; 2]);
        unknown_lines(page, item, None, 3);
        known_lines(page, item, 3, &[], |_, _| {});
    }
}

/// `beneath` prints what belongs under the line of a key.
fn known_lines<T: Section>(
    page: &mut Page,
    section: &T,
    depth: usize,
    omitted: &[&str],
    beneath: impl Fn(&mut Page, &str),
) {
    for line in T::LINES {
        if let Some(value) = (line.show)(section).filter(|_| !omitted.contains(&line.key)) {
            let width = if line.layout == Layout::Bare { 0 } else { VALUE_WIDTH };
            let depth = depth + usize::from(line.layout == Layout::Nested);
            row(page, depth, line.labels[0], [&value, padding(&value, width)]);
        }
        unknown_lines(page, section, Some(line.key), depth);
        beneath(page, line.key);
    }
}

fn unknown_lines(page: &mut Page, section: &impl Section, after: Option<&str>, depth: usize) {
    for line in section.unknown_lines().iter().filter(|line| line.after.as_deref() == after) {
        page.line(format_args!("{}{}", padding("", 2 * depth), line.text));
    }
}

fn banner(page: &mut Page, rule: &str, title: &str) {
    for text in [rule, title, rule] {
        row(page, 0, text, [""; 2]);
    }
}

fn row(page: &mut Page, depth: usize, label: &str, [value, spaces]: [&str; 2]) {
    page.line_of(&[padding("", 2 * depth), label, padding(label, LABEL_WIDTH), value, spaces]);
}

/// The spaces that bring `text` to `width`, which C counts in bytes.
fn padding(text: &str, width: usize) -> &'static str {
    const SPACES: &str = "                                   ";
    const { assert!(SPACES.len() == VALUE_WIDTH) };
    &SPACES[..width.saturating_sub(text.len())]
}
