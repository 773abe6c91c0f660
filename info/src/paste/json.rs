//! Finds our JSON among other text.

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::error::Category;

use super::{Candidate, Choice, MOST_AGENTS, MOST_LINES};
use crate::report::{Report, SCHEMA_VERSION};

const KEY: &str = "\"schema_version\"";

/// Where a report that has lost its start can be taken up, with what must come before that key.
const RESUMPTIONS: [(&str, &str); 4] = [
    ("\"agents\":", ""),
    ("\"number\":", "\"agents\":[{"),
    ("\"unreadable_nodes\":", "\"agents\":[],"),
    ("\"check\":", "\"agents\":[],"),
];

/// Parsed first, since a later version's other fields may not fit.
#[derive(Deserialize)]
struct Header {
    schema_version: serde_json::Number,
    agents: Option<Vec<IgnoredAny>>,
}

/// Offers each report in `text`. The error is that of the first one that cannot be read.
pub fn read(text: &str, choice: &mut Choice) -> Result<()> {
    let mut outcome = Ok(());
    let (mut rest, mut line) = (text, 1);
    while let Some(key) = rest.find(KEY) {
        let mut end = key + KEY.len();
        if let Some(start) = enclosing_brace(&rest[..key]) {
            let part = whole_part(&rest[start..]);
            end = end.max(start + part.length);
            match candidate(part, line + lines_in(&rest[..start])) {
                Ok(Some(found)) => choice.offer(found),
                Ok(None) => {}
                Err(error) => outcome = outcome.and(Err(error)),
            }
        }
        line += lines_in(&rest[..end]);
        rest = &rest[end..];
    }
    outcome?;
    if choice.reports == 0
        && let Some(found) = without_start(text)?
    {
        choice.offer(found);
    }
    Ok(())
}

/// Terminals keep only the end of a long output.
fn without_start(text: &str) -> Result<Option<Candidate>> {
    if !text.contains("\"gpu_index\":") {
        return Ok(None);
    }
    let resumption = RESUMPTIONS.iter().find_map(|(key, before)| Some((text.find(key)?, before)));
    let Some((start, before)) = resumption else { return Ok(None) };
    let json = format!("{{{KEY}:{SCHEMA_VERSION},{before}{}", &text[start..]);
    let mut found = candidate(whole_part(&json), 1 + lines_in(&text[..start]))?;
    if let Some(found) = &mut found {
        found.report.cut_off = true;
    }
    Ok(found)
}

fn lines_in(text: &str) -> usize {
    text.bytes().filter(|&byte| byte == b'\n').count()
}

/// `None` for another program's JSON, which may have a `schema_version` too.
fn candidate(Part { json, breakage, .. }: Part, line: usize) -> Result<Option<Candidate>> {
    let json = with_integers(&json);
    let Ok(Header { schema_version, agents }) = serde_json::from_str(&json) else {
        return Ok(None);
    };
    let Some(agents) = agents.or(breakage.is_some().then(Vec::new)) else { return Ok(None) };
    ensure!(
        schema_version.as_u64().is_some_and(|version| (1..=SCHEMA_VERSION).contains(&version)),
        "its schema_version is {schema_version}, and this hsa-info reads up to {SCHEMA_VERSION}"
    );
    for (sign, most, what) in [('{', MOST_LINES / 4, "objects"), (',', 4 * MOST_LINES, "values")] {
        ensure!(json.matches(sign).count() <= most, "its JSON has more than {most} {what}");
    }
    ensure!(agents.len() <= MOST_AGENTS, "it lists more than {MOST_AGENTS} agents");

    // The parser counts lines from the opening brace.
    let locate = |error: serde_json::Error| {
        let text = error.to_string();
        let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
        format!("{cause} at line {}", line + error.line() - 1)
    };
    let mut report: Report = serde_json::from_str(&json)
        .map_err(|error| anyhow!("its JSON does not fit the schema: {}", locate(error)))?;
    let has_gap = (1..).zip(&report.whole().agents).any(|(at, agent)| agent.number > at);
    report.cut_off |= breakage.is_some() || has_gap && report.failure.is_none();
    let damage = breakage.filter(|error| !error.is_eof()).map(locate);
    Ok(Some(Candidate { report, line, size: json.len(), damage }))
}

/// Writes whole numbers as integers again. Tools such as jq hold every number as a float, and print
/// the largest 64-bit integer as 18446744073709552000 or as 1.8446744073709552e+19.
fn with_integers(json: &str) -> String {
    let (mut exact, mut copied) = (String::with_capacity(json.len()), 0);
    for (start, byte) in structure(json) {
        if start < copied || !byte.is_ascii_digit() {
            continue;
        }
        let rest =
            json[start..].trim_start_matches(|c: char| c.is_ascii_digit() || ".eE+-".contains(c));
        let (number, end) = (&json[start..json.len() - rest.len()], json.len() - rest.len());
        exact += &json[copied..start];
        let rounded = number.parse::<f64>().ok().filter(|_| number.parse::<u64>().is_err());
        match rounded.filter(|value| value.fract() == 0.0 && *value <= u64::MAX as f64) {
            Some(value) => exact += &(value as u64).to_string(),
            None => exact += number,
        }
        copied = end;
    }
    exact + &json[copied..]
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

struct Part {
    json: String,
    /// How far the text was JSON.
    length: usize,
    breakage: Option<serde_json::Error>,
}

/// The object at the start of `text`. If it breaks off, this closes it after its last whole value.
fn whole_part(text: &str) -> Part {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let error = match values.next() {
        Some(Err(error)) => error,
        _ => {
            let length = values.byte_offset();
            return Part { json: text[..length].into(), length, breakage: None };
        }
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
    Part { json, length: end, breakage: Some(error) }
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
