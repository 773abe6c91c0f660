mod choice;
mod cuts;
mod forms;
mod harm;

use super::read;
use crate::page::Page;
use crate::report::Report;

/// One CPU node and two GPUs of the simulated mi210.
const TEXT: &str = include_str!("../../../tests/data/mi210.txt");
/// As the first release wrote it. It must stay as it is, and read whole.
const SCHEMA_1: &str = include_str!("../../../tests/data/schema-1.json");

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
