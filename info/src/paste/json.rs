//! Finds our JSON among other text.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::error::Category;

use super::{MOST_AGENTS, MOST_LINES, Reading};
use crate::report::{Report, SCHEMA_VERSION};

const KEY: &str = "\"schema_version\"";

/// Parsed first, since a later version's other fields may not fit.
#[derive(Deserialize)]
struct Header {
    schema_version: u64,
    agents: Option<Vec<serde::de::IgnoredAny>>,
}

pub fn read(text: &str) -> Result<Option<Reading>> {
    let Some(start) = text.find(KEY).and_then(|key| enclosing_brace(&text[..key])) else {
        return Ok(None);
    };
    // The parser's errors then have the input's line numbers.
    let text = "\n".repeat(text[..start].matches('\n').count()) + &text[start..];
    let (json, breakage) = whole_part(&text);
    let cut_off = breakage.is_some();
    let objects = json.matches('{').count();
    ensure!(objects <= MOST_LINES / 4, "its JSON has more than {} objects", MOST_LINES / 4);
    ensure!(
        json.matches(',').count() <= 4 * MOST_LINES,
        "its JSON has more than {} values",
        4 * MOST_LINES
    );

    let Header { schema_version, agents } =
        serde_json::from_str(&json).context("its JSON is not hsa-info's")?;
    ensure!(agents.is_some() || cut_off, "its JSON has no \"agents\", so it is not a report");
    ensure!(
        (1..=SCHEMA_VERSION).contains(&schema_version),
        "its schema_version is {schema_version}, and this hsa-info reads up to {SCHEMA_VERSION}"
    );
    ensure!(
        agents.map_or(0, |agents| agents.len()) <= MOST_AGENTS,
        "it lists more than {MOST_AGENTS} agents"
    );
    let mut report: Report =
        serde_json::from_str(&json).context("its JSON does not fit the schema")?;
    report.cut_off |= cut_off;
    let damage = breakage.filter(|error| !error.is_eof()).map(|error| error.to_string());
    Ok(Some(Reading { report, reports: text.matches(KEY).count(), damage }))
}

/// Where the object starts that is open at the end of `text`. Tools that sort keys put the version
/// after the agents, so this walks back over them.
fn enclosing_brace(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let (mut depth, mut in_string) = (0usize, false);
    for (at, &byte) in bytes.iter().enumerate().rev() {
        let is_escaped =
            || bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
        match byte {
            b'"' if !is_escaped() => in_string = !in_string,
            _ if in_string => {}
            b'{' if depth == 0 => return Some(at),
            b'{' => depth -= 1,
            b'}' => depth += 1,
            _ => {}
        }
    }
    None
}

/// The object at the start of `text`. If it breaks off, this closes it after its last whole value,
/// and says why.
fn whole_part(text: &str) -> (String, Option<serde_json::Error>) {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let error = match values.next() {
        Some(Err(error)) => error,
        _ => return (text[..values.byte_offset()].into(), None),
    };
    let end = match error.classify() {
        Category::Eof => text.len(),
        _ => {
            let line_start: usize =
                text.split_inclusive('\n').take(error.line() - 1).map(str::len).sum();
            text.floor_char_boundary(line_start + error.column().saturating_sub(1))
        }
    };
    let comma = structure(&text[..end]).filter(|&(_, byte)| byte == b',').last();
    let mut json = text[..comma.map_or(end, |(at, _)| at)].to_owned();
    let mut closers = String::new();
    for (_, byte) in structure(&json) {
        match byte {
            b'{' => closers.push('}'),
            b'[' => closers.push(']'),
            b'}' | b']' => _ = closers.pop(),
            _ => {}
        }
    }
    json.extend(closers.chars().rev());
    (json, Some(error))
}

/// The bytes outside strings, with their places.
fn structure(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut in_string, mut is_escaped) = (false, false);
    text.bytes().enumerate().filter(move |&(_, byte)| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        !in_string
    })
}
