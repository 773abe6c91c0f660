//! Chrome's JSON trace format.
//!
//! The GPU is a process, and each track a thread. Viewers take the spans of a thread for nested
//! calls, and drop or misplace those that overlap otherwise. So a track gets as many threads, or
//! *rows*, as it has spans at one time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::fmt::Write as _;
use std::io::Write;
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::{SpanKind, Timings};
use crate::hsa::format_as;

/// The rows of one track, by their thread id.
#[derive(Default)]
struct Rows {
    free: BinaryHeap<Reverse<usize>>,
    /// The rows in use, each with the end of its last span.
    taken: BinaryHeap<Reverse<(Instant, usize)>>,
}

impl Rows {
    /// The first row that is free at `start`. Spans come in the order that they began.
    fn take_free(&mut self, start: Instant) -> Option<usize> {
        while let Some(&Reverse((end, row))) = self.taken.peek()
            && end <= start
        {
            self.taken.pop();
            self.free.push(Reverse(row));
        }
        self.free.pop().map(|Reverse(row)| row)
    }
}

pub(super) fn write(timings: &Timings, out: &mut impl Write) -> io::Result<()> {
    let (gpu, missed) = (Quoted(&timings.gpu), timings.missed);
    writeln!(out, r#"{{"displayTimeUnit":"ns","otherData":{{"missed":{missed}}},"traceEvents":["#)?;
    write!(out, r#"{{"ph":"M","pid":1,"name":"process_name","args":{{"name":{gpu}}}}}"#)?;

    // Thread 1 would be taken for the process's main thread.
    let (mut tracks, mut last_row) = (HashMap::<_, Rows>::new(), 1);
    for span in &timings.spans {
        let rows = tracks.entry(span.track()).or_default();
        let row = match rows.take_free(span.start) {
            Some(row) => row,
            None => {
                last_row += 1;
                name_row(out, last_row, span.track(), rows.taken.len())?;
                last_row
            }
        };
        rows.taken.push(Reverse((span.end, row)));

        let (name, start) = (Quoted(span.name()), Micros(span.start - timings.start));
        let category = match span.kind() {
            SpanKind::Dispatch => "dispatch",
            SpanKind::Copy => "copy",
        };
        writeln!(out, ",")?;
        write!(out, r#"{{"ph":"X","pid":1,"tid":{row},"cat":"{category}","name":{name},"#)?;
        write!(out, r#""ts":{start},"dur":{}"#, Micros(span.duration()))?;
        match span.bytes() {
            Some(bytes) => write!(out, r#","args":{{"bytes":{bytes}}}}}"#)?,
            None => write!(out, "}}")?,
        }
    }
    writeln!(out, "\n]}}")
}

fn name_row(out: &mut impl Write, row: usize, track: &str, earlier_rows: usize) -> io::Result<()> {
    let name = match earlier_rows {
        0 => track.to_owned(),
        _ => format!("{track}, row {}", earlier_rows + 1),
    };
    writeln!(out, ",")?;
    write!(out, r#"{{"ph":"M","pid":1,"tid":{row},"name":"thread_name","#)?;
    write!(out, r#""args":{{"name":{}}}}}"#, Quoted(&name))
}

/// The format's unit, exact to the nanosecond.
struct Micros(Duration);

format_as!(Display for Micros, |time| "{}.{:03}", time.0.as_micros(), time.0.subsec_nanos() % 1000);

/// A JSON string of printable ASCII, which is as harmless in a terminal as in a viewer.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for unit in self.0.encode_utf16() {
            match u8::try_from(unit).map(char::from) {
                Ok(special @ ('"' | '\\')) => write!(f, "\\{special}")?,
                Ok(plain @ ' '..='~') => f.write_char(plain)?,
                _ => write!(f, "\\u{unit:04x}")?,
            }
        }
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::super::Span;
    use super::super::span::Label;
    use super::*;

    /// The events for spans of these names, tracks and nanoseconds.
    fn events(spans: &[(&str, &str, u64, u64)]) -> (String, Vec<Value>) {
        let origin = Instant::now();
        let span = |&(name, track, start, end): &(&str, &str, u64, u64)| Span {
            label: Label {
                kind: SpanKind::Dispatch,
                name: name.into(),
                track: track.into(),
                bytes: 0,
            },
            start: origin + Duration::from_nanos(start),
            end: origin + Duration::from_nanos(end),
        };
        let (spans, mut text) = (spans.iter().map(span).collect(), Vec::new());
        write(&Timings { gpu: "a \"GPU\"".into(), start: origin, spans, missed: 0 }, &mut text)
            .unwrap();
        let file: Value = serde_json::from_slice(&text).unwrap();
        (String::from_utf8(text).unwrap(), file["traceEvents"].as_array().unwrap().clone())
    }

    #[test]
    fn any_name_comes_back_as_it_was() {
        let mut name: String = ('\0'..='\u{200}').collect();
        name += "\"},{\\u0041\\\u{2028}\u{202e}\u{ffff}\u{1f980}\\";
        let (text, events) = events(&[(&name, &name, 1_002, 5_000_003)]);
        assert!(text.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)));
        let [gpu, row, span] = &events[..] else { panic!("{text}") };
        assert_eq!(gpu["args"]["name"], "a \"GPU\"");
        assert!(row["args"]["name"] == *name && span["name"] == *name);
        assert!(span["ts"] == 1.002 && span["dur"] == 4999.001, "{span}");
    }

    #[test]
    fn spans_that_overlap_get_rows_of_their_own() {
        let spans =
            [("q", 0, 10), ("q", 2, 4), ("r", 2, 3), ("q", 3, 12), ("q", 4, 5), ("q", 12, 13)];
        let (_, events) = events(&spans.map(|(track, start, end)| ("k", track, start, end)));
        let row_of = |span: &Value| {
            let is_its_row = |event: &&Value| event["ph"] == "M" && event["tid"] == span["tid"];
            events.iter().find(is_its_row).unwrap()["args"]["name"].as_str().unwrap()
        };
        let rows: Vec<_> = events.iter().filter(|event| event["ph"] == "X").map(row_of).collect();
        assert_eq!(rows, ["q", "q, row 2", "r", "q, row 3", "q, row 2", "q"]);
    }

    #[test]
    fn an_empty_trace_is_valid() {
        assert_eq!(events(&[]).1.len(), 1);
    }

    #[test]
    fn a_span_has_the_size_that_the_manual_gives() {
        assert_eq!(size_of::<Span>(), 80);
    }
}
