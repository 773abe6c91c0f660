//! Text on its way out. Names come from strangers' pastes, so every line is made harmless here.

use std::borrow::Cow;
use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, IsTerminal, Write};

/// The columns of a terminal that the views keep within.
const WIDTH: usize = 100;
/// How many bytes a streamed page gathers before it prints them.
const CHUNK: usize = 64 << 10;

/// A terminal's colour, by its number.
#[derive(Debug, Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
    White = 37,
}

#[derive(Debug, Default)]
pub struct Page {
    text: String,
    coloured: bool,
    is_streamed: bool,
    /// Why some text could not be printed. No later text is printed either.
    failure: Option<io::Error>,
}

impl Page {
    pub fn for_stdout() -> Self {
        let declined = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        Self { coloured: io::stdout().is_terminal() && !declined, ..Self::default() }
    }

    /// From now on the page is printed as it grows, so it can be of any length.
    pub fn stream(&mut self) {
        self.is_streamed = true;
    }

    pub fn line(&mut self, line: impl Display) {
        let start = self.text.len();
        let _ = write!(self.text, "{line}");
        self.end_line(start);
    }

    pub fn line_of(&mut self, pieces: &[&str]) {
        let start = self.text.len();
        self.text.extend(pieces.iter().copied());
        self.end_line(start);
    }

    fn end_line(&mut self, start: usize) {
        if let Cow::Owned(shown) = harmless(&self.text[start..]) {
            self.text.replace_range(start.., &shown);
        }
        self.text.push('\n');
        self.print_full_chunk();
    }

    /// Whole lines in which nothing comes from outside the program.
    pub fn own_text(&mut self, text: &str) {
        self.text += text;
    }

    pub fn coloured_line(&mut self, colour: Colour, line: impl Display) {
        if self.coloured {
            let _ =
                writeln!(self.text, "\x1b[{}m{}\x1b[0m", colour as u8, harmless(&line.to_string()));
        } else {
            self.line(line);
        }
    }

    /// Rows in columns that are as wide as their widest cell.
    pub fn table(&mut self, rows: &[Vec<String>]) {
        /// One long cell must not pad every row to its length.
        const WIDEST: usize = 60;
        let width = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| harmless(cell).chars().count().min(WIDEST)).max().unwrap_or(0)
        };
        let widths: Vec<usize> =
            (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
        for row in rows {
            let cells =
                row.iter().zip(&widths).map(|(cell, width)| format!("{:width$}  ", harmless(cell)));
            self.line(cells.collect::<String>().trim_end());
        }
    }

    /// A table whose first column names the rows. If it is wider than [`WIDTH`], it goes on in
    /// further tables, each of which starts at one of the columns `breaks` or where it must.
    pub fn matrix(&mut self, rows: &[Vec<String>], breaks: &[usize]) {
        let columns = rows.first().map_or(0, Vec::len);
        let widest =
            |column: usize| rows.iter().map(|row| harmless(&row[column]).chars().count()).max();
        let widths = Vec::from_iter((0..columns).filter_map(widest));
        let mut start = 1;
        while start < columns {
            let fits = |end: &usize| {
                widths[0] + widths[start..*end].iter().map(|it| it + 2).sum::<usize>() <= WIDTH
            };
            let most = (start + 2..=columns).take_while(fits).last().unwrap_or(start + 1);
            let natural = breaks.iter().copied().rfind(|at| (start + 1..=most).contains(at));
            let end = natural.filter(|_| most < columns).unwrap_or(most);
            if start > 1 {
                self.line("");
            }
            self.table(&Vec::from_iter(
                rows.iter().map(|row| [&row[..1], &row[start..end]].concat()),
            ));
            start = end;
        }
    }

    /// Indented JSON, in which what a terminal would act on is escaped in JSON's own way.
    pub fn json(&mut self, value: &impl serde::Serialize) {
        let mut writer = BufWriter::new(JsonText(self));
        serde_json::to_writer_pretty(&mut writer, value).expect("every key is a string");
        drop(writer);
        self.text.push('\n');
    }

    /// Prints what is left. A reader that has gone away, as `head` does, is no error.
    pub fn print(mut self) -> io::Result<()> {
        self.print_text();
        self.failure.filter(|error| error.kind() != io::ErrorKind::BrokenPipe).map_or(Ok(()), Err)
    }

    fn print_full_chunk(&mut self) {
        if self.is_streamed && self.text.len() >= CHUNK {
            self.print_text();
        }
    }

    fn print_text(&mut self) {
        if self.failure.is_none() {
            let mut out = io::stdout();
            self.failure = out.write_all(self.text.as_bytes()).and_then(|()| out.flush()).err();
        }
        self.text.clear();
    }

    #[cfg(test)]
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// Adds JSON to a page. Each write must end on a whole character, as those of serde_json do.
struct JsonText<'a>(&'a mut Page);

impl Write for JsonText<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (json, text) = (str::from_utf8(bytes).map_err(io::Error::other)?, &mut self.0.text);
        if json.is_ascii() && !json.contains('\x7f') {
            text.push_str(json);
        } else {
            for character in json.chars() {
                match character {
                    '\x7f'.. if is_control(character) => {
                        let _ = write!(text, "\\u{:04x}", u32::from(character));
                    }
                    _ => text.push(character),
                }
            }
        }
        self.0.print_full_chunk();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Says something on standard error.
pub fn remark(message: impl Display) {
    let _ = writeln!(io::stderr(), "hsa-info: {}", harmless(&message.to_string()));
}

/// The text with escapes for the characters that a terminal would act on.
pub fn harmless(text: &str) -> Cow<'_, str> {
    // Without a branch for each byte, this is vectorised.
    if text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~')) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_control(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown.into()
}

/// Also the characters that break a line, or reverse the text after them.
fn is_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
