//! Takes off what terminals, mail programs, browsers and logs put on a paste.

/// How a colour code's escape character survives a paste, if it does.
const ESCAPES: [&str; 8] = ["\x1b", "\u{241b}", "\u{fffd}", "^[", "\\x1b", "\\033", "\\e", "ESC"];

/// The same lines, each ended by a line feed, with no colour, quotes or indentation.
pub fn lines(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for line in text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r')) {
        let line = without_colour(&plain_spaces(line));
        cleaned += line.trim_end().trim_end_matches("<br>").trim_end();
        cleaned.push('\n');
    }
    // What `split` gives after the last line feed is no line.
    if text.ends_with('\n') {
        cleaned.pop();
    }
    let margin = log_margin(&cleaned).unwrap_or(0);
    let mut bare = String::with_capacity(cleaned.len());
    for line in cleaned.lines() {
        let line = line.char_indices().nth(margin).map_or("", |(start, _)| &line[start..]);
        let line = line.trim_start_matches(['>', ' ']);
        // A fence or a tag may share the first line or the last with the report.
        let opened = ["```", "<pre>", "<code>"].iter().fold(line, |line, tag| {
            line.strip_prefix(tag).filter(|rest| rest.contains(' ')).unwrap_or(line)
        });
        let closed = ["```", "</pre>", "</code>"].iter().fold(opened, |line, tag| {
            line.strip_suffix(tag).filter(|rest| rest.contains(' ')).unwrap_or(line)
        });
        bare += closed.trim_end();
        bare.push('\n');
    }
    bare
}

fn plain_spaces(line: &str) -> String {
    let visible = line.chars().filter(|c| !matches!(c, '\u{feff}' | '\u{200b}' | '\u{2060}'));
    let line: String = visible.map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
    if line.contains("&nbsp;") { line.replace("&nbsp;", " ") } else { line }
}

fn without_colour(line: &str) -> String {
    let mut plain = String::with_capacity(line.len());
    let mut rest = line;
    while let Some((before, after)) = rest.split_once('[') {
        plain += before;
        let is_escape = |escape: &&&str| plain.ends_with(**escape);
        let escape = ESCAPES.iter().find(is_escape);
        let end = after.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';');
        // Without an escape, only rocminfo's own codes are surely codes. `grep` adds the K.
        let is_code = match escape {
            Some(_) => end.starts_with(['m', 'K']),
            None => ["37m", "31m", "0m"].iter().any(|code| after.starts_with(code)),
        };
        if is_code {
            plain.truncate(plain.len() - escape.map_or(0, |escape| escape.len()));
            rest = &end[1..];
        } else {
            plain.push('[');
            rest = after;
        }
    }
    plain + rest
}

/// The width of what a log puts before every line, such as a time or a task's number.
fn log_margin(text: &str) -> Option<usize> {
    let column = |anchor: &str| {
        let before = &text[..text.find(anchor)?];
        let margin = before.rsplit('\n').next()?;
        margin.contains(|c| !matches!(c, '>' | ' ')).then(|| margin.chars().count())
    };
    let margin = column("HSA System Attributes")?;
    (column("System Timestamp Freq.:") == Some(margin)).then_some(margin)
}
