//! What differs between two machines.

mod facts;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

use self::facts::Facts;
use crate::page::Page;
use crate::report::{Agent, Report};
use crate::words;

/// Healthy nodes of one model differ by up to 2% in the memory that they report.
const SMALL_SIZE_DIFFERENCE: f64 = 0.03;

#[derive(Debug, Serialize)]
pub struct Difference {
    /// `machine`, or agents such as `GPU 0-3`.
    subject: String,
    field: String,
    a: Value,
    b: Value,
}

impl Difference {
    /// One line, about B.
    pub fn sentence(&self) -> String {
        let Self { subject, field, a, b } = self;
        format!("{subject}: {field} is {}, not {}", show(field, b), show(field, a))
    }
}

type Change = (String, Value, Value);

/// Leaves out what differs between any two machines, such as UUIDs.
pub fn compare(a: &Report, b: &Report) -> Vec<Difference> {
    // One source's silence on what another tells is no difference between the machines.
    let is_one_source = a.source == b.source;
    let machine = changes(facts::of_machine(a), facts::of_machine(b), |name| {
        name.starts_with("failure.")
            || is_one_source
                && (!name.starts_with("findings.") || a.check.is_some() && b.check.is_some())
    });
    let mut differences =
        Vec::from_iter(machine.into_iter().map(|change| difference("machine".into(), change)));

    let by_name = |report| -> BTreeMap<_, &Agent> { designated(report).collect() };
    let (in_a, in_b) = (by_name(a), by_name(b));
    let is_shared =
        |agent: &Agent| [&in_a, &in_b].iter().all(|side| side.contains_key(&agent.designation()));
    let mut found: Vec<(Change, &Agent)> = Vec::new();
    for name in in_a.keys().chain(in_b.keys()).collect::<BTreeSet<_>>() {
        let title = |agent: &Agent| Value::from(agent.title());
        match (in_a.get(name), in_b.get(name)) {
            (Some(&old), Some(&new)) => {
                let (of_a, of_b) =
                    (facts::of_agent(old, a, is_shared), facts::of_agent(new, b, is_shared));
                // A pool or an ISA that one side lacks shows once, in the list of their names.
                let is_detail =
                    |name: &str| name.starts_with("pools.") || name.starts_with("isas.");
                let changes = changes(of_a, of_b, |name| {
                    name.starts_with("findings.") || is_one_source && !is_detail(name)
                });
                found.extend(changes.into_iter().map(|change| (change, old)));
            }
            (Some(&old), None) => found.push((("agent".into(), title(old), Value::Null), old)),
            (None, Some(&new)) => found.push((("agent".into(), Value::Null, title(new)), new)),
            (None, None) => {}
        }
    }
    differences.extend(
        words::group_by(found)
            .into_iter()
            .map(|(change, agents)| difference(words::agents(agents), change)),
    );
    differences
}

fn designated(report: &Report) -> impl Iterator<Item = ((&'static str, u64), &Agent)> {
    report.agents.iter().map(|agent| (agent.designation(), agent))
}

fn difference(subject: String, (field, a, b): Change) -> Difference {
    Difference { subject, field, a, b }
}

/// `absence_counts` says whether a fact that one side lacks is a difference.
fn changes(a: Facts, b: Facts, absence_counts: impl Fn(&str) -> bool) -> Vec<Change> {
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    let change = |name: &String| {
        let [old, new] = [&a, &b].map(|facts| facts.get(name).cloned().unwrap_or_default());
        let differs = match (old.as_f64(), new.as_f64()) {
            (Some(old), Some(new)) if is_memory_size(name) => {
                (old - new).abs() > SMALL_SIZE_DIFFERENCE * old.max(new)
            }
            _ => {
                old != new
                    && (absence_counts(name) && !is_recent(name)
                        || !is_empty(&old) && !is_empty(&new))
            }
        };
        differs.then(|| (name.clone(), old, new))
    };
    let mut changes = Vec::from_iter(
        a.keys().chain(b.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change),
    );
    // The global pools are views of that memory.
    if changes.iter().any(|(name, ..)| name == "memory_bytes") {
        changes.retain(|(name, ..)| {
            !(name.starts_with("pools.") && is_memory_size(name)) || name.starts_with("pools.group")
        });
    }
    changes
}

/// Whether earlier releases left this fact out of their JSON.
fn is_recent(name: &str) -> bool {
    name.starts_with("pcie.")
        || ["bar_bytes", "uncorrected_errors", "machine.rocm_version"].contains(&name)
}

fn is_memory_size(name: &str) -> bool {
    ["memory_bytes", "size_bytes", "max_allocation_bytes", "bar_bytes", "ttm_limit.pages"]
        .iter()
        .any(|end| name.ends_with(end))
}

pub fn print(differences: &[Difference], [a, b]: [String; 2], page: &mut Page) {
    page.line(format_args!("A: {a}"));
    page.line(format_args!("B: {b}"));
    page.line("");
    if differences.is_empty() {
        return page.line("No differences, besides any in UUIDs or small ones in sizes.");
    }
    let rows = differences.iter().map(|Difference { subject, field, a, b }| {
        vec![subject.clone(), field.clone(), show(field, a), show(field, b)]
    });
    page.table(&Vec::from_iter(
        [["WHERE", "WHAT", "A", "B"].map(String::from).into()].into_iter().chain(rows),
    ));
}

fn show(field: &str, value: &Value) -> String {
    match (value, value.as_u64()) {
        (_, Some(bytes)) if field.ends_with("_bytes") => words::size(bytes),
        (_, Some(id)) if field == "chip_id" => format!("{id:#x}"),
        (Value::Null, _) => "-".into(),
        (Value::Bool(flag), _) => if *flag { "yes" } else { "no" }.into(),
        (Value::String(text), _) if !text.is_empty() => text.clone(),
        (Value::Array(items), _) if !items.is_empty() => {
            items.iter().map(|item| show("", item)).collect::<Vec<_>>().join(", ")
        }
        _ => value.to_string(),
    }
}
