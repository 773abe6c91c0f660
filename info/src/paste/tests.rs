use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::read;
use crate::page::Page;
use crate::report::{Kind, Report};
use crate::view::{diff, summary, topology};
use crate::{findings, rocminfo};

/// One CPU node and two GPUs of the simulated mi210.
const TEXT: &str = include_str!("../../tests/data/mi210.txt");
/// As the first release wrote it. It must stay as it is, and read whole.
const SCHEMA_1: &str = include_str!("../../tests/data/schema-1.json");

fn report(text: impl AsRef<[u8]>) -> Report {
    read(text.as_ref()).unwrap().report
}

fn refusal(text: impl AsRef<[u8]>) -> String {
    format!("{:#}", read(text.as_ref()).err().unwrap())
}

fn printed(report: &Report, view: fn(&Report, &mut Page)) -> String {
    let mut page = Page::default();
    view(report, &mut page);
    page.text().into()
}

fn json(report: &Report) -> String {
    printed(report, |report, page| page.json(report))
}

fn each_line(text: &str, change: impl Fn(&str) -> String) -> String {
    text.lines().map(|line| change(line) + "\n").collect()
}

/// The ways in which either format gets pasted.
fn pastes(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let crlf = text.replace('\n', "\r\n");
    let texts = [
        (
            "bug report",
            format!(
                "### GPU\nName: mine\n\n```console\n$ rocminfo\n{text}```\n\nNode: 7\nThanks {{"
            ),
        ),
        ("fence on its lines", format!("```{}```", text.trim_end())),
        ("details", format!("<details><pre>\n{text}</pre></details>")),
        ("backticks", format!("`{}`", text.trim_end())),
        (
            "tags on its lines",
            format!("<pre><code class=\"x\">{}</code></pre></details>", text.trim_end()),
        ),
        ("HTML", text.replace('"', "&quot;").replace('\n', "<br />\n")),
        (
            "prose on its headings",
            format!("The HSA System Attributes and \"schema_version\":\n{text}"),
        ),
        ("after other JSON", format!("{{\"schema_version\": 7, \"a\": []}}\n{text}")),
        ("after a stub", format!("{{\"schema_version\": 1, ...}}\n{text}")),
        ("srun", each_line(text, |line| format!("0: {line}"))),
        ("log", each_line(text, |line| format!("2026-01-02T03:04:05.678Z {line}"))),
        ("comment", each_line(text, |line| format!("# {line}"))),
        ("quoted", each_line(text, |line| format!("> {line}"))),
        ("quoted twice", each_line(text, |line| format!(">> > {line}"))),
        (
            "unindented",
            each_line(text, |line| line.split_whitespace().collect::<Vec<_>>().join(" ")),
        ),
        ("double-spaced", text.replace('\n', "\n\n")),
        ("tabs", text.replace("  ", "\t")),
        ("colour", each_line(text, |line| format!("\x1b[1;37m{line}\x1b[0m"))),
        ("colour without its escape", each_line(text, |line| format!("[37m{line}\u{fffd}[0m"))),
        ("CRLF", crlf.clone()),
        ("CR", text.replace('\n', "\r")),
        ("BOM", format!("\u{feff}{text}")),
        ("non-breaking spaces", text.replace(' ', "\u{a0}")),
        ("no last line feed", text.trim_end().into()),
    ];
    let encoded = [
        ("UTF-16LE", utf16(&format!("\u{feff}{crlf}"), u16::to_le_bytes)),
        ("UTF-16BE", utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("UTF-16 without a mark", utf16(text, u16::to_le_bytes)),
        ("Latin-1", text.bytes().map(|byte| if byte == b' ' { 0xa0 } else { byte }).collect()),
    ];
    texts.into_iter().map(|(name, text)| (name, text.into())).chain(encoded).collect()
}

#[test]
fn text_is_read_in_true_units_and_printed_as_it_was() {
    let report = report(TEXT);
    let [cpu, gpu, _] = &report.agents[..] else { panic!() };
    assert_eq!((cpu.caches[0].size_bytes, gpu.caches[0].size_bytes), (32 << 10, 16 << 10));
    assert_eq!(
        (gpu.gpu_index, gpu.node, gpu.memory_bytes),
        (Some(0), Some(1), Some(67_092_480 << 10))
    );
    assert_eq!((&*gpu.name, gpu.target.as_deref()), ("gfx90a", Some("gfx90a:sramecc+:xnack-")));
    assert_eq!(report.system.timestamp_frequency_hz, Some(1_000_000_000));
    assert_eq!(printed(&report, rocminfo::print), TEXT);
}

#[test]
fn every_way_of_pasting_gives_the_same_report() {
    for original in [TEXT.to_owned(), json(&report(SCHEMA_1))] {
        for (name, paste) in pastes(&original) {
            let reading = read(&paste).unwrap_or_else(|error| panic!("{name}: {error:#}"));
            assert!(reading.report == report(&original) && reading.warnings.is_empty(), "{name}");
        }
    }
}

#[test]
fn json_of_schema_1_reads_whole_with_its_keys_in_any_order() {
    let stored: serde_json::Value = serde_json::from_str(SCHEMA_1).unwrap();
    assert_holds(&serde_json::to_value(report(SCHEMA_1)).unwrap(), &stored);
    assert_eq!(report(format!("{stored:#}")), report(SCHEMA_1));
}

/// Later releases may add fields.
fn assert_holds(new: &serde_json::Value, old: &serde_json::Value) {
    match (old.as_object(), old.as_array()) {
        (Some(fields), _) => fields.iter().for_each(|(key, old)| assert_holds(&new[key], old)),
        (_, Some(items)) => {
            items.iter().enumerate().for_each(|(at, old)| assert_holds(&new[at], old))
        }
        _ => assert_eq!(new, old),
    }
}

#[test]
fn unknown_lines_keep_their_places() {
    let mut text = TEXT.to_owned();
    for (before, line) in [
        ("=====================", "Able to open /dev/kfd read-write"),
        ("VMM Support:", "Warp Drive: YES"),
        ("  Chip ID:", "  Name: a second one"),
        ("  BDFID:", "  Max Queue Number: many"),
        ("      Allocatable:", "      Colour: blue"),
        ("      Fast f16:", "      x 7"),
        ("*** Done ***", "      Last Words: none"),
    ] {
        text = text.replacen(before, &format!("{line}\n{before}"), 1);
    }
    let through_json = report(json(&report(&text)));
    assert_eq!(printed(&through_json, rocminfo::print), text);
}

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

#[test]
fn of_several_reports_the_fullest_is_taken_and_excerpts_do_not_count() {
    let excerpt = "Name: gfx1100\nMarketing Name: Radeon\nName: amdgcn-amd-amdhsa--gfx1100\n\n";
    let failed = "Unable to open /dev/kfd read-write: Permission denied\n\nAs root:\n";
    let (half, failed_json) = (&TEXT[..TEXT.find("Pool 2").unwrap()], json(&report(failed)));
    for (first, second, fullest, warning) in [
        (excerpt, TEXT, TEXT, None),
        (excerpt, failed, failed, None),
        (failed, TEXT, TEXT, Some("2 reports; this is the fullest, from line 4")),
        (TEXT, TEXT, TEXT, Some("2 reports; this is the fullest, from line 1")),
        (half, failed, half, Some("2 reports")),
        (&failed_json, TEXT, TEXT, Some("2 reports")),
        (TEXT, SCHEMA_1, SCHEMA_1, Some("2 reports")),
        (TEXT, r#"{"schema_version": 2, "agents": []}"#, TEXT, Some("schema_version is 2")),
    ] {
        let reading = read(format!("{first}{second}").as_bytes()).unwrap();
        let (case, said) = (format!("{first:.30} and {second:.30}"), reading.warnings.join("\n"));
        assert!(reading.report == report(fullest), "{case}");
        assert!(
            warning.map_or(said.is_empty(), |warning| said.contains(warning)),
            "{case}: {said}"
        );
    }
}

#[test]
fn rocminfos_failures_are_reports() {
    for (text, code, advice) in [
        ("ROCk module is NOT loaded, possibly no GPU devices", "no-driver", "modprobe"),
        ("Unable to open /dev/kfd read-write: Permission denied\n", "permission", "group"),
        (
            "Unable to open /dev/kfd read-write: No such file or directory\n\
             Failed to get user name to check for video group membership\n",
            "no-driver",
            "container",
        ),
        (
            "hsa api call failure at: x.cc:1\nCall returned HSA_STATUS_ERROR: A generic error\n",
            "init",
            "RX 580",
        ),
        (
            "hsa api call failure at: x.cc:1\nCall returned HSA_STATUS_ERROR_OUT_OF_RESOURCES: \n",
            "init",
            "renderD",
        ),
    ] {
        let report = report(text);
        let finding = &report.failure.as_ref().unwrap().finding;
        assert!(
            finding.code == code && finding.remedy.contains(advice) && !report.cut_off,
            "{finding:?}"
        );
        assert_eq!(finding.remedy.contains("Join"), code == "permission");
    }
}

#[test]
fn an_npu_is_told_from_other_dsps() {
    let kind =
        |name: &str| report(format!("Agent 1\nName: {name}\nDevice Type: DSP\n")).agents[0].kind;
    assert_eq!([kind("aie2p"), kind("other")], [Some(Kind::Npu), Some(Kind::Dsp)]);
}

#[test]
fn what_is_no_report_is_refused_with_the_reason() {
    let agents: String = (1..=1025).map(|number| format!("Agent {number}\nName: x\n")).collect();
    for (input, reason) in [
        (&b" \n"[..], "empty"),
        (
            b"Agent 1 reports that my Name: field is wrong\nROCk module is loaded\n",
            "holds no report",
        ),
        (b"\x1f\x8b\x08", "gzip"),
        (
            br#"{"schema_version": 2, "agents": [{"name": 7}]}"#,
            "is 2, and this hsa-info reads up to 1",
        ),
        (br#"{"schema_version": 1, "agents": [{"name": 7}]}"#, "expected a string"),
        (br#"{"schema_version": 1, "differences": []}"#, "holds no report"),
        (agents.as_bytes(), "more than 1024 agents"),
    ] {
        assert!(refusal(input).contains(reason), "{reason}: {}", refusal(input));
    }
    let objects = format!(r#"{{"schema_version": 1, "agents": [{}{{}}]}}"#, "{},".repeat(200_000));
    assert!(refusal(objects).contains("objects"));
}

fn every_view(report: &Report) -> String {
    let mut page = Page::default();
    for view in [rocminfo::print, summary::print, topology::print] {
        view(report, &mut page);
    }
    page.json(report);
    let other = self::report(SCHEMA_1);
    diff::print(&diff::compare(report, &other), ["a".into(), "b".into()], &mut page);
    let checked = crate::check::record(report.clone(), &Default::default());
    crate::check::print(&checked, checked.check.as_ref().unwrap(), &mut page);
    page.text().into()
}

fn assert_harmless(output: &str) {
    assert_eq!(output.chars().find(|&c| c != '\n' && c.is_control() || c == '\u{202e}'), None);
    assert!(!output.contains("\nforged"));
}

#[test]
fn control_characters_are_shown_and_never_sent() {
    let name = "gfx90a\x1b]0;title\x07\u{9b}2J\u{202e}\x7f";
    let from_text = report(TEXT.replace("gfx90a", name).replace("AMD", name));
    assert_eq!(from_text.agents[1].name, name);
    assert_eq!(report(json(&from_text)), from_text);
    assert!(every_view(&from_text).contains(r"gfx90a\u{1b}]0;title\u{7}"));
    assert_harmless(&every_view(&from_text));

    let escaped = r"\u001b[2J\nforged";
    let every_string =
        SCHEMA_1.replace("gfx90a", escaped).replace("node1", escaped).replace("0,1", escaped);
    assert_harmless(&every_view(&report(every_string)));
}

/// Damage of the kinds that break arithmetic and indexing.
fn damaged(original: String) -> impl Strategy<Value = String> {
    let lines: Vec<String> = original.lines().map(String::from).collect();
    let numbers = prop::sample::select(vec!["0", "1", "4294967295", "18446744073709551615"]);
    let edits =
        prop::collection::vec((0..lines.len(), 0..lines.len(), 0..4, numbers, "\\PC{0,8}"), 1..30);
    edits.prop_map(move |edits| {
        let mut lines = lines.clone();
        for (at, other, kind, number, noise) in edits {
            match kind {
                0 => lines[at].clear(),
                1 => lines[at] = lines[other].clone(),
                2 if !original.starts_with('{') => lines[at] += &noise,
                _ => {
                    if let Some(start) = lines[at].rfind(": ").filter(|&start| {
                        lines[at][start + 2..].trim_start().starts_with(char::is_numeric)
                    }) {
                        let comma = if lines[at].ends_with(',') { "," } else { "" };
                        lines[at] = format!("{}: {number}{comma}", &lines[at][..start]);
                    }
                }
            }
        }
        lines.join("\n")
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_text_is_still_shown_and_survives_json(text in damaged(TEXT.into())) {
        let report = report(text);
        assert_harmless(&every_view(&report));
        prop_assert_eq!(self::report(json(&report)), report);
    }

    #[test]
    fn damaged_json_is_shown_or_refused(text in damaged(json(&report(SCHEMA_1)))) {
        match read(text.as_bytes()) {
            Ok(reading) => assert_harmless(&every_view(&reading.report)),
            Err(error) => prop_assert!(error.to_string().starts_with("it")),
        }
    }
}

#[test]
fn the_largest_numbers_overflow_nothing() {
    fn inflate(value: &mut serde_json::Value) {
        match value {
            serde_json::Value::Number(_) => *value = u64::MAX.into(),
            serde_json::Value::Array(items) => items.iter_mut().for_each(inflate),
            serde_json::Value::Object(fields) => fields.values_mut().for_each(inflate),
            _ => {}
        }
    }
    let mut value: serde_json::Value =
        serde_json::from_str(&SCHEMA_1.replace("\"apu\":false", "\"apu\":true")).unwrap();
    inflate(&mut value);
    value["schema_version"] = 1.into();
    let report = report(value.to_string());
    assert!(every_view(&report).contains("17179869184.0 GiB"));
    assert!(!findings::find(&report).is_empty());
}
