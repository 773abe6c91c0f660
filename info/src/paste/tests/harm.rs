//! Input that could upset a view or a terminal.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::view::{diff, summary, topology};
use crate::{findings, rocminfo};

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
