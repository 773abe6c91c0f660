//! Points out the nodes that failed, differ from most, or gave no answer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use hsa_info::seam::{self, count, group_by};

use crate::report::{SIMULATED, indented};
use crate::results::Results;
use crate::suite::last_lines;
use crate::{process, say};

/// The most lines of one kind about one group. Its nodes' own reports have the rest.
const MOST_LINES: usize = 12;

/// Nodes that are alike, with the results of the first.
struct Group {
    names: Vec<String>,
    results: Results,
}

/// Returns whether all have answered, have passed and are alike.
pub fn nodes(folder: &Path, names: &[String]) -> Result<bool> {
    let names = if names.is_empty() { folders_in(folder)? } else { names.to_vec() };
    ensure!(!names.is_empty(), "{folder:?} has no node's results");
    let (mut groups, mut silent) = (Vec::<Group>::new(), Vec::new());
    for name in &names {
        match Results::read(&folder.join(name)) {
            Err(error) => silent.push((name, error)),
            Ok(results) => {
                match groups.iter_mut().find(|it| differences(&it.results, &results).is_empty()) {
                    Some(group) => group.names.push(name.clone()),
                    None => groups.push(Group { names: vec![name.clone()], results }),
                }
            }
        }
    }
    // Between groups of one size, the one that passed is the measure.
    groups.sort_by_key(|group| Reverse((group.names.len(), group.results.has_passed())));

    let total = |is_counted: &dyn Fn(&Group) -> bool| -> usize {
        groups.iter().filter(|group| is_counted(group)).map(|group| group.names.len()).sum()
    };
    let mut lines = Vec::new();
    if total(&|group| group.results.is_simulated) > 0 {
        lines.extend([SIMULATED.into(), "".into()]);
    }
    groups.iter().for_each(|group| lines.extend(describe(group, &groups[0])));
    for (name, error) in &silent {
        lines.push(format!("NO ANSWER: {name}"));
        lines.extend(indented(&[vec![format!("{error:#}")], end_of_log(folder, name)].concat()));
    }
    let failed = total(&|group| !group.results.has_passed());
    let (differing, silent) = (total(&|group| group.names != groups[0].names), silent.len());
    let is_well = failed + differing + silent == 0;
    let (word, all) = (if is_well { "PASSED" } else { "FAILED" }, count(names.len(), "node"));
    lines.push("".into());
    lines.push(format!("{word}: {all}, {failed} failed, {differing} differing, {silent} silent"));
    say(lines);
    Ok(is_well)
}

fn folders_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {folder:?}"))?;
    let folders = entries.flatten().filter(|entry| entry.path().is_dir());
    let names = BTreeSet::from_iter(folders.map(|it| it.file_name().to_string_lossy().into()));
    Ok(Vec::from_iter(names))
}

/// What the Slurm script has kept of the node's output.
fn end_of_log(folder: &Path, name: &str) -> Vec<String> {
    let log = File::open(folder.join(name).join("log.txt")).ok();
    let lines = last_lines(&log.and_then(|file| process::tail(file).ok()).unwrap_or_default());
    lines[lines.len().saturating_sub(3)..].into()
}

fn describe(group: &Group, usual: &Group) -> Vec<String> {
    let Group { names, results } = group;
    let differences = differences(&usual.results, results);
    let verdict = match (results.has_passed(), differences.is_empty()) {
        (true, true) => "passed",
        (true, false) => "DIFFERS",
        (false, true) => "FAILED",
        (false, false) => "FAILED and DIFFERS",
    };
    let gpus = group_by(results.node.gpus().map(|gpu| (gpu.title(), ())));
    let gpus = gpus.iter().map(|(title, all)| format!("{} x {title}", all.len())).collect();
    let failures = results.failures().map(|(line, _)| line).collect();
    let mut lines = vec![format!("{verdict}: {}", names.join(" "))];
    for mut part in [gpus, failures, differences] {
        if part.len() > MOST_LINES {
            let rest = part.drain(MOST_LINES - 1..).count();
            part.push(format!("and {rest} more"));
        }
        lines.extend(indented(&part));
    }
    lines
}

/// How `other` differs from `usual`, besides names, times and small differences in sizes.
fn differences(usual: &Results, other: &Results) -> Vec<String> {
    let machine = seam::compare(&usual.node, &other.node);
    let mut lines = Vec::from_iter(machine.iter().map(|difference| difference.sentence()));
    let [expected, found] = [usual, other].map(outcomes);
    for name in BTreeSet::from_iter(expected.keys().chain(found.keys())) {
        let [old, new] = [&expected, &found].map(|all| all.get(name).copied().unwrap_or("absent"));
        lines.extend((old != new).then(|| format!("{name} is {new}, not {old}")));
    }
    lines
}

fn outcomes(results: &Results) -> BTreeMap<String, &str> {
    let cases =
        results.cases().map(|(suite, it)| (format!("{suite}: {}", it.name), it.outcome.word()));
    let gpus = if results.is_simulated { "simulated" } else { "real" };
    cases
        .chain([("Archive".into(), &*results.archive.source), ("All hardware".into(), gpus)])
        .collect()
}
