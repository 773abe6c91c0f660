//! Reports that lack a part.

use super::*;

#[test]
fn text_that_is_cut_anywhere_gives_no_wrong_value() {
    let whole = serde_json::to_value(report(TEXT)).unwrap();
    let first = TEXT.find("Runtime Ext").unwrap() + "Runtime Ext Version:".len();
    for end in (first..TEXT.find("Done").unwrap()).step_by(37) {
        let mut part = report(&TEXT[..end]);
        assert!(part.cut_off, "{end}");
        part.cut_off = false;
        // These two are refined by later lines.
        part.agents.iter_mut().for_each(|agent| (agent.target, agent.apu) = (None, None));
        assert_no_wrong_value(&serde_json::to_value(part).unwrap(), &whole, end);
    }
}

#[test]
fn json_that_is_cut_anywhere_gives_no_wrong_value() {
    let (text, whole) = (json(&report(SCHEMA_1)), serde_json::to_value(report(SCHEMA_1)).unwrap());
    for end in (30..text.len() - 2).step_by(211) {
        let mut part = report(format!("```\n{}\n```\nHelp?", &text[..end]));
        assert!(part.cut_off, "{end}");
        (part.cut_off, part.check) = (false, None);
        assert_no_wrong_value(&serde_json::to_value(part).unwrap(), &whole, end);
    }
}

#[test]
fn faults_in_json_are_named_by_the_line_of_the_paste() {
    let paste = |agents: &str| format!("Hi,\n\n{{\"schema_version\": 1,\n\"agents\": {agents}}}\n");
    let damaged = read(paste("[{\"name\": \"a\",\n\"node\": NaN}]").as_bytes()).unwrap();
    assert!(damaged.warnings[0].contains("cut off (expected value at line 5)"));
    assert_eq!(damaged.report.agents[0].name, "a");
    assert!(refusal(paste("[{\"node\": \"n/a\"}]")).contains("expected u64 at line 4"));
}

fn assert_no_wrong_value(part: &serde_json::Value, whole: &serde_json::Value, end: usize) {
    use serde_json::Value::{Array, Object};
    match part {
        Object(fields) => {
            for (key, part) in fields.iter().filter(|(key, _)| *key != "unknown_lines") {
                assert_no_wrong_value(part, &whole[key], end);
            }
        }
        Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, part)| assert_no_wrong_value(part, &whole[at], end)),
        _ if part.is_null() || part == "" || *part == false || *part == 0 => {}
        _ => assert_eq!(part, whole, "cut at {end}"),
    }
}

#[test]
fn gpus_after_a_gap_have_no_index() {
    let start = |agent: &str| TEXT.find(agent).unwrap();
    let gapped = report(format!("{}...\n{}", &TEXT[..start("Agent 2")], &TEXT[start("Agent 3")..]));
    assert!(gapped.cut_off);
    assert_eq!(
        gapped.gpus().map(|gpu| (gpu.number, gpu.gpu_index)).collect::<Vec<_>>(),
        [(3, None)]
    );

    let headless = report(&TEXT[start("  Name:                    gfx90a")..]);
    assert!(headless.cut_off);
    assert_eq!(headless.gpus().map(|gpu| gpu.gpu_index).collect::<Vec<_>>(), [None, None]);
}

#[test]
fn a_report_in_two_blocks_is_one() {
    let lines = Vec::from_iter(TEXT.lines());
    // The x, y and z of a size say too little to go on from.
    let can_start = |line: &&str| !line.trim_start().starts_with(['x', 'y', 'z']);
    for at in (6..lines.len()).filter(|&at| can_start(&lines[at])) {
        let [first, second] = [&lines[..at], &lines[at..]].map(|part| part.join("\n"));
        let split = format!("```\n{first}\n```\nIt was too long.\nNode: 9\n```\n{second}\n```\n");
        assert!(report(split) == report(TEXT), "before line {at}: {}", lines[at]);
    }
}

/// Each agent has only its own values. Pools and ISAs may have moved up.
fn assert_agents_are_not_mixed(mut part: Report, case: &str) {
    let whole = report(TEXT);
    assert!(part.cut_off, "{case}");
    for agent in
        part.agents.iter_mut().filter(|agent| agent.gpu_index.is_some() || agent.number == 1)
    {
        let own = whole.agent(agent.number).unwrap();
        let value = |agent: &crate::report::Agent| serde_json::to_value(agent).unwrap();
        assert!(
            agent
                .pools
                .iter()
                .flat_map(|it| it.size_bytes)
                .all(|size| own.pools.iter().any(|it| it.size_bytes == Some(size))),
            "{case}"
        );
        assert!(agent.isas.len() <= own.isas.len(), "{case}");
        for field in ["name", "uuid", "kind", "node", "pci_bdf", "chip_id", "compute_units"] {
            let found = &value(agent)[field];
            assert!(
                found.is_null() || found == "" || *found == value(own)[field],
                "{case}: {field}"
            );
        }
    }
}

#[test]
fn lines_left_out_anywhere_mix_no_agents() {
    let lines = Vec::from_iter(TEXT.lines());
    let marks = ["...", "[snip]", "[... 6 more GPUs ...]", "…", "--- output truncated ---"];
    for start in (20..lines.len() - 1).step_by(7) {
        for (end, mark) in (start + 1..lines.len()).step_by(11).zip(marks.iter().cycle()) {
            let text = [&lines[..start], &[mark], &lines[end..]].concat().join("\n");
            assert_agents_are_not_mixed(report(text), &format!("{start}..{end}"));
        }
    }
}

#[test]
fn a_cut_without_a_mark_shows_by_what_follows_it() {
    let at = |agent: &str, label: &str| {
        let agent = TEXT.find(agent).unwrap();
        agent + TEXT[agent..].find(label).unwrap()
    };
    for (start, end) in [
        (at("Agent 1", "Pool 2"), at("Agent 2", "Chip ID")),
        (at("Agent 1", "BDFID"), at("Agent 2", "Pool 1")),
        (at("Agent 2", "Pool Info"), at("Agent 3", "Node:")),
        (at("Agent 3", "Pool 2"), at("Agent 3", "Pool 3")),
        (at("Agent 3", "Profiles"), at("Agent 3", "*** Done")),
    ] {
        let part = report([&TEXT[..start], &TEXT[end..]].concat());
        assert_agents_are_not_mixed(part, &format!("{start}..{end}"));
    }
}

#[test]
fn lines_after_a_mark_are_the_agents_if_the_next_agent_follows() {
    let start = TEXT.find("  Feature:                 KERNEL").unwrap();
    let end = start + TEXT[start..].find("  Chip ID").unwrap();
    let part = report([&TEXT[..start], "...\n", &TEXT[end..]].concat());
    assert!(part.cut_off && part.agents[1].pools == report(TEXT).agents[1].pools);
    assert_eq!(part.gpus().map(|gpu| gpu.gpu_index).collect::<Vec<_>>(), [Some(0), Some(1)]);
}

#[test]
fn json_without_its_start_gives_the_agents_and_the_check_that_are_left() {
    let (whole, text) = (report(SCHEMA_1), json(&report(SCHEMA_1)));
    for (start, lost) in [("mwaitx", 0), ("EPYC", 1), ("GPU-b210", 3), ("other_libraries", 3)] {
        let part = report(&text[text.find(start).unwrap()..]);
        assert!(
            part.cut_off && part.agents == whole.agents[lost..] && part.check == whole.check,
            "{start}"
        );
    }
}
