//! Whole reports, however they are pasted.

use super::*;
use crate::report::Kind;
use crate::rocminfo;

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
        ("backticks", format!("`{}` Thanks!", text.trim_end())),
        (
            "tags on its lines",
            format!(
                "<details><summary>Mine</summary><pre><code class=\"x\">{}</code></pre></details>",
                text.trim_end()
            ),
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

#[test]
fn json_reads_after_a_tool_has_rounded_its_numbers() {
    let largest = u64::MAX.to_string();
    assert!(SCHEMA_1.contains(&largest));
    for rounded in ["18446744073709552000", "1.8446744073709552e+19", "18446744073709551616.0"] {
        let text = SCHEMA_1
            .replace(&largest, rounded)
            .replace(":1000000000,", ":1e+09,")
            .replace(":1,", ":1.0,");
        assert_eq!(report(text), report(SCHEMA_1), "{rounded}");
    }
    for wrong in ["1.5", "-1", "1e20"] {
        assert!(refusal(SCHEMA_1.replace(&largest, wrong)).contains("expected u64"), "{wrong}");
    }
}

#[test]
fn a_sign_in_a_legacy_encoding_costs_only_itself() {
    let text = TEXT.replace("AMD Instinct", "AMD~ Instinct").replace("  ", "~~");
    let bytes = Vec::from_iter(text.bytes().map(|byte| if byte == b'~' { 0xa0 } else { byte }));
    let gpu = &report(bytes).agents[1];
    assert_eq!(gpu.product_name.as_deref(), Some("AMD\u{fffd} Instinct MI210"));
    assert_eq!(gpu.pools, report(TEXT).agents[1].pools);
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
fn an_npu_is_told_from_other_dsps() {
    let kind =
        |name: &str| report(format!("Agent 1\nName: {name}\nDevice Type: DSP\n")).agents[0].kind;
    assert_eq!([kind("aie2p"), kind("other")], [Some(Kind::Npu), Some(Kind::Dsp)]);
}
