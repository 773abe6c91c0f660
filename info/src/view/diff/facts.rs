//! A report as flat lists of named facts, without those that differ between any two machines.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::check::is_of_hardware;
use crate::report::{Agent, Finding, Kind, Pool, Report, Source};
use crate::words;

/// They name one machine or one moment, follow from other fields, or are listed in another form.
const LEFT_OUT: [&str; 22] = [
    "agents",
    "bandwidth",
    "caches_inflated",
    "check",
    "driver_gpus",
    "driver_id",
    "free_memory_bytes",
    "hive_id",
    "host_name",
    "isas",
    "links",
    "nearest_cpu",
    "number",
    "other_gpus",
    "pci_address",
    "pci_gpus",
    "pools",
    "rocminfo_lines",
    "schema_version",
    "source",
    "to",
    "uuid",
];

pub type Facts = BTreeMap<String, Value>;

pub fn of_machine(report: &Report) -> Facts {
    let mut facts = Facts::new();
    add(&mut facts, "", report);
    add(&mut facts, "gpu_count", &report.gpus().count());
    add(&mut facts, "cpu_count", &report.cpus().count());
    if let Some(machine) = &report.machine {
        add(&mut facts, "machine.driver_gpu_count", &machine.driver_gpus.len());
        add(&mut facts, "machine.pci_gpu_count", &machine.pci_gpus.len());
    }
    add_findings(&mut facts, report, |finding| !is_of_hardware(finding));
    facts
}

fn add_findings(facts: &mut Facts, report: &Report, is_wanted: impl Fn(&Finding) -> bool) {
    for finding in report.check.iter().flat_map(|check| &check.findings).filter(|it| is_wanted(it))
    {
        add(facts, &format!("findings.{}", finding.code), &finding.severity);
    }
}

/// `is_shared` says whether the other report has an agent too. Links to the rest say nothing new.
pub fn of_agent(agent: &Agent, report: &Report, is_shared: impl Fn(&Agent) -> bool) -> Facts {
    let mut facts = Facts::new();
    add(&mut facts, "", agent);
    add_findings(&mut facts, report, |finding| {
        is_of_hardware(finding) && agent.gpu_index.is_some_and(|it| finding.gpus.contains(&it))
    });
    // sysfs names no CPU, and has a target without its features.
    if report.source == Source::Sysfs {
        facts.remove(if agent.is(Kind::Cpu) { "name" } else { "target" });
    }
    facts.remove("caches");
    for cache in &agent.caches {
        add(&mut facts, &format!("caches.l{}_bytes", cache.level), &cache.size_bytes);
    }
    // The order of pools varies with the runtime.
    let pools = words::group_by(agent.pools.iter().map(|pool| (pool_name(pool), pool)));
    add(&mut facts, "pools", &sorted(pools.iter().map(|(name, _)| name)));
    for (name, pools) in &pools {
        for (index, pool) in pools.iter().enumerate() {
            let repeat = if index == 0 { String::new() } else { format!("_{}", index + 1) };
            add(&mut facts, &format!("pools.{name}{repeat}"), pool);
        }
    }
    add(&mut facts, "isas", &sorted(agent.isas.iter().flat_map(|isa| &isa.name)));
    for (number, isa) in (1..).zip(&agent.isas) {
        // The text has 32 bits of it.
        let grid_max_size = isa.grid_max_size.map(|size| u64::from(size as u32));
        add(
            &mut facts,
            &format!("isas.{number}"),
            &crate::report::Isa { grid_max_size, name: None, ..isa.clone() },
        );
    }
    for link in &agent.links {
        if let Some(other) = report.agent(link.to).filter(|other| is_shared(other)) {
            add(&mut facts, &format!("links.{}", words::agents([other])), link);
        }
    }
    facts
}

fn sorted<'a>(names: impl Iterator<Item = &'a String>) -> Vec<&'a String> {
    let mut names: Vec<&String> = names.collect();
    names.sort_unstable();
    names
}

fn pool_name(pool: &Pool) -> String {
    let grain = pool.grain.map(|grain| grain.word());
    let name = if pool.kernarg { Some("kernarg") } else { grain.or(pool.segment.as_deref()) };
    name.unwrap_or("unknown").into()
}

fn add(facts: &mut Facts, name: &str, value: &impl Serialize) {
    flatten(facts, name.into(), serde_json::to_value(value).expect("every key is a string"));
}

fn flatten(facts: &mut Facts, name: String, value: Value) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            for (key, value) in
                fields.into_iter().filter(|(key, _)| !LEFT_OUT.contains(&key.as_str()))
            {
                flatten(facts, if name.is_empty() { key } else { format!("{name}.{key}") }, value);
            }
        }
        // Where a line stands means nothing.
        Value::Array(lines) if name.ends_with("unknown_lines") => {
            let texts = Vec::from_iter(lines.iter().map(|line| line["text"].clone()));
            facts.extend((!texts.is_empty()).then(|| (name, texts.into())));
        }
        _ => _ = facts.insert(name, value),
    }
}
