//! Tests that the relative links in the project's Markdown lead to files and headings that exist.

use std::fs;
use std::path::{Path, PathBuf};

use crate::shell::root;

/// The Markdown files under `folder`, but for those in hidden folders and build folders.
fn pages_in(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().unwrap().is_dir() && !name.starts_with('.') && name != "target" {
            pages.extend(pages_in(&entry.path()));
        } else if name.ends_with(".md") {
            pages.push(entry.path());
        }
    }
    pages
}

/// A page's text outside its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("\n```").step_by(2).collect()
}

/// The anchor that GitHub gives a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
    let file = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    let is_wanted = |line: &str| line.starts_with('#') && anchor(line) == wanted;
    file.exists() && (wanted.is_empty() || prose(&file).lines().any(is_wanted))
}

fn broken_links(page: &Path) -> Vec<String> {
    let text = prose(page);
    let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
    let broken = links.filter(|link| !link.contains("://") && !leads_somewhere(page, link));
    broken.map(str::to_owned).collect()
}

#[test]
fn no_link_is_broken() {
    let pages = pages_in(root());
    assert!(pages.contains(&root().join("docs/guide/start.md")));
    let mut broken = Vec::from_iter(pages.iter().map(|page| (page, broken_links(page))));
    broken.retain(|(_, links)| !links.is_empty());
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn missing_files_and_headings_are_found() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let text = "# AMD's `fork`\n```sh\n# code\n[a](in-code.md)\n```\n\
        [a](#amds-fork) [b](page.md#amds-fork) [c](gone.md) [d](#code)";
    fs::write(&page, text).unwrap();
    assert_eq!(broken_links(&page), ["gone.md", "#code"]);
}
