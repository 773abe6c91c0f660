//! Takes off what terminals, mail programs, browsers and logs put on a paste.

/// How a colour code's escape character survives a paste, if it does.
const ESCAPES: [&str; 8] = ["\x1b", "\u{241b}", "\u{fffd}", "^[", "\\x1b", "\\033", "\\e", "ESC"];

/// The tags that may share a line with a report.
const TAGS: [&str; 7] = ["pre", "code", "details", "blockquote", "div", "p", "br"];

/// The same lines, each ended by a line feed, with no colour, quotes or indentation.
pub fn lines(text: &str) -> String {
    let mut cleaned = String::with_capacity(text.len());
    for line in text.split_terminator('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'))
    {
        let is_plain =
            line.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"[&".contains(&byte));
        if is_plain {
            cleaned += line;
        } else {
            cleaned += &with_lost_spaces(without_colour(&plain_characters(line)));
        }
        cleaned.push('\n');
    }
    let margin = log_margin(&cleaned);
    let mut bare = String::with_capacity(cleaned.len());
    for line in cleaned.lines() {
        let line = line.char_indices().nth(margin).map_or("", |(start, _)| &line[start..]);
        bare += without_markup(line.trim_start_matches(['>', ' ']).trim_end());
        bare.push('\n');
    }
    bare
}

fn plain_characters(line: &str) -> String {
    let visible = line.chars().filter(|c| !matches!(c, '\u{feff}' | '\u{200b}' | '\u{2060}'));
    let line: String = visible.map(|c| if c.is_whitespace() { ' ' } else { c }).collect();
    let line = line.replace("&nbsp;", " ");
    // Among real quotes, this is somebody's text.
    if line.contains('"') { line } else { line.replace("&quot;", "\"") }
}

/// A non-breaking space from a legacy encoding arrives as U+FFFD. So does a sign such as the ® of
/// a name, which stays, and is told by the letter before it and the line's real spaces.
fn with_lost_spaces(line: String) -> String {
    const LOST: char = char::REPLACEMENT_CHARACTER;
    if !line.contains(LOST) {
        return line;
    }
    let (characters, has_spaces) = (Vec::from_iter(line.chars()), line.contains(' '));
    let is_sign = |at: usize| {
        has_spaces
            && at > 0
            && characters[at - 1].is_alphanumeric()
            && characters.get(at + 1) != Some(&LOST)
    };
    characters
        .iter()
        .enumerate()
        .map(|(at, &c)| if c == LOST && !is_sign(at) { ' ' } else { c })
        .collect()
}

/// A line that has nothing but markup keeps it, since that ends a block.
fn without_markup(line: &str) -> &str {
    let is_tag =
        |tag: &str| TAGS.contains(&tag.trim_matches('/').split(' ').next().unwrap_or_default());
    let summary = line.strip_prefix("<details>").and_then(|line| line.split_once("</summary>"));
    let mut line = summary.map_or(line, |(_, after)| after);
    while let Some((before, tag)) = line.strip_suffix('>').and_then(|line| line.rsplit_once('<')) {
        if !is_tag(tag) || before.is_empty() && !tag.starts_with("br") {
            break;
        }
        line = before.trim_end();
    }
    while let Some((tag, after)) = line.strip_prefix('<').and_then(|line| line.split_once('>')) {
        if !is_tag(tag) || after.is_empty() {
            break;
        }
        line = after.trim_start();
    }
    // One word after a fence names a language.
    Some(line.trim_matches('`').trim()).filter(|rest| rest.contains(' ')).unwrap_or(line)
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
fn log_margin(text: &str) -> usize {
    /// The starts of lines that follow each other, which prose hardly has both of.
    const PAIRS: [[&str; 2]; 3] = [
        ["System Timestamp Freq.:", "Sig. Max Wait Duration:"],
        ["Queue Min Size:", "Queue Max Size:"],
        ["\"schema_version\":", "\"host_name\":"],
    ];
    let width = |start: &str| {
        // After a quote it is an unknown line in our JSON.
        let before =
            text[..text.find(start)?].rsplit('\n').next().filter(|it| !it.ends_with('"'))?;
        let margin = before.trim_end_matches(['>', ' ']);
        // One space more allows for a counter that gains a digit.
        Some(margin.chars().count() + usize::from(!margin.is_empty() && margin != before))
    };
    let widths = PAIRS.iter().find_map(|&[first, second]| width(first).zip(width(second)));
    widths.filter(|(first, second)| first == second).map_or(0, |(first, _)| first)
}
