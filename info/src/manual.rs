//! The manual page.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::cli::Cli;

pub fn write(out: &mut dyn Write) -> io::Result<()> {
    let man = Man::new(Cli::command());
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_description_section(out)?;
    man.render_options_section(out)?;
    last_sections().to_writer(out)
}

/// clap's own would send the reader to a page for each command, and there is only this one.
fn last_sections() -> Roff {
    let (program, mut page) = (Cli::command(), Roff::new());
    page.control("SH", ["COMMANDS"]);
    for command in program.get_subcommands().filter(|command| !command.is_hide_set()) {
        let names = command.get_positionals().map(|it| format!(" {}", it.get_id()).to_uppercase());
        page.control("TP", []).text([bold(command.get_name()), roman(String::from_iter(names))]);
        let about = command.get_long_about().or(command.get_about());
        let arguments = command.get_positionals().filter_map(|argument| argument.get_help());
        for (place, text) in about.into_iter().chain(arguments).enumerate() {
            if place > 0 {
                page.control("IP", []);
            }
            page.text([roman(text.to_string())]);
        }
    }
    for line in program.get_after_long_help().unwrap_or_default().to_string().lines() {
        match line.strip_suffix(':') {
            Some(heading) => page.control("SH", [&*heading.to_uppercase()]),
            None if line.is_empty() => continue,
            None => page.text([roman(line.trim())]),
        };
    }
    page
}
