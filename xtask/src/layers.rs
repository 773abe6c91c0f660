//! Checks that the library's imports point one way, and that it hides no item from its docs.

use std::fs;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

use crate::shell::root;

/// The library's folders, lowest first.
const LAYERS: [&str; 5] = ["hsa", "agents", "sync", "pools", "dispatch"];

/// What any layer may take from the crate's root.
const FROM_ROOT: [&str; 2] = ["Error", "Result"];

pub fn check() -> Result<()> {
    let mut problems = Vec::new();
    for folder in LAYERS.into_iter().chain(["src"]) {
        check_folder(&root().join(folder), &mut problems)?;
    }
    problems.sort();
    ensure!(problems.is_empty(), "the library breaks its layers:\n{}", problems.join("\n"));
    println!("Imports point one way: {}", LAYERS.join(" < "));
    Ok(())
}

fn check_folder(folder: &Path, problems: &mut Vec<String>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        // A folder with a manifest is another package.
        if path.is_dir() && !path.join("Cargo.toml").exists() {
            check_folder(&path, problems)?;
        } else if path.extension() == Some("rs".as_ref()) {
            problems.extend(check_file(path.strip_prefix(root())?, &fs::read_to_string(&path)?)?);
        }
    }
    Ok(())
}

/// Returns a line for each problem in `text`. Its `path` is relative to the checkout.
fn check_file(path: &Path, text: &str) -> Result<Vec<String>> {
    let tokens = text.parse().map_err(|error| anyhow!("{}: {error}", path.display()))?;
    let layer = LAYERS.iter().position(|layer| path.starts_with(layer));
    let mut file = File { path, layer, problems: Vec::new() };
    file.scan(tokens, path.iter().count() - 1 - usize::from(path.ends_with("mod.rs")));
    Ok(file.problems)
}

struct File<'a> {
    path: &'a Path,
    /// An index into `LAYERS`, or `None` for `src/`, which may import anything.
    layer: Option<usize>,
    problems: Vec<String>,
}

impl File<'_> {
    /// Tokens cover macros as well as items, and leave out comments and the insides of strings.
    /// `depth` counts the modules between these tokens and their layer's `mod.rs`.
    fn scan(&mut self, tokens: TokenStream, depth: usize) {
        let tokens = Vec::from_iter(tokens);
        for (at, token) in tokens.iter().enumerate() {
            let rest = &tokens[at..];
            if let TokenTree::Group(group) = token {
                let is_module = at >= 2 && is(&tokens[at - 2], "mod");
                self.scan(group.stream(), depth + usize::from(is_module));
            } else if let [doc, TokenTree::Group(list), ..] = rest
                && is(doc, "doc")
                && list.stream().into_iter().any(|word| is(&word, "hidden"))
            {
                self.report(token, "#[doc(hidden)]: make the item public API or pub(crate)");
            } else if let Some([first, ..]) = strip_segment(rest, "crate") {
                self.check_import(first);
            } else if self.layer.is_some()
                && (0..=depth).try_fold(rest, |path, _| strip_segment(path, "super")).is_some()
            {
                self.report(token, "super:: leaves the folder");
            }
        }
    }

    /// Checks what follows `crate::`, which is a name, a `*` or a list in braces.
    fn check_import(&mut self, first: &TokenTree) {
        let Some(layer) = self.layer else { return };
        if let TokenTree::Group(list) = first
            && list.delimiter() == Delimiter::Brace
        {
            let list = Vec::from_iter(list.stream());
            let paths = list.split(|token| is(token, ","));
            return paths.filter_map(<[_]>::first).for_each(|first| self.check_import(first));
        }
        let name = first.to_string();
        match LAYERS.iter().position(|&layer| layer == name) {
            Some(other) if other > layer => {
                self.report(first, &format!("crate::{name} is above {}", LAYERS[layer]));
            }
            None if !FROM_ROOT.contains(&&*name) => {
                self.report(first, &format!("crate::{name} is not a layer: name the item's own"));
            }
            _ => {}
        }
    }

    fn report(&mut self, token: &TokenTree, problem: &str) {
        let (path, line) = (self.path.display(), token.span().start().line);
        self.problems.push(format!("{path}:{line}: {problem}"));
    }
}

fn is(token: &TokenTree, text: &str) -> bool {
    !matches!(token, TokenTree::Group(_)) && token.to_string() == text
}

/// The tokens after `name::`, if they start with that.
fn strip_segment<'a>(tokens: &'a [TokenTree], name: &str) -> Option<&'a [TokenTree]> {
    let ([first, colon, second_colon], rest) = tokens.split_first_chunk()?;
    (is(first, name) && is(colon, ":") && is(second_colon, ":")).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_points_up_or_is_hidden_is_refused() {
        for (path, text, problem) in [
            ("hsa/a.rs", "\nuse crate::agents::Agent;", "hsa/a.rs:2: crate::agents is above hsa"),
            ("sync/a.rs", "use crate::{hsa::{A, B}, pools::C};", "crate::pools is above sync"),
            ("sync/a.rs", "fn f() { crate::dispatch::g() }", "crate::dispatch is above sync"),
            ("hsa/a.rs", "macro_rules! m { () => { $crate::sync::f() } }", "above hsa"),
            ("dispatch/a.rs", "use crate::{Error, Queue};", "crate::Queue is not a layer"),
            ("dispatch/a.rs", "use crate::error::LaunchError;", "crate::error is not a layer"),
            ("pools/a.rs", "use crate::*;", "crate::* is not a layer"),
            ("pools/mod.rs", "use super::Queue;", "super:: leaves"),
            ("pools/a/mod.rs", "use super::super::Queue;", "super:: leaves"),
            ("pools/a.rs", "mod b { use super::super::super::Queue; }", "super:: leaves"),
            ("pools/a.rs", "#[doc(hidden)] pub fn f() {}", "#[doc(hidden)]"),
            ("src/a.rs", "#[cfg_attr(unix, doc(hidden))] pub fn f() {}", "#[doc(hidden)]"),
        ] {
            let problems = check_file(path.as_ref(), text).unwrap();
            assert!(matches!(&problems[..], [only] if only.contains(problem)), "{problems:?}");
        }
    }

    #[test]
    fn what_points_down_or_is_only_text_passes() {
        for (path, text) in [
            ("sync/a.rs", "use crate::{Error, Result, hsa::{Queue, lock}, sync::b,};"),
            ("hsa/a.rs", "/// [`Queue`](crate::Queue)\n// crate::pools\npub(crate) fn f() {}"),
            ("hsa/a.rs", "const TEXT: &str = \"crate::pools #[doc(hidden)]\";"),
            ("pools/a/b.rs", "use super::super::Pool;"),
            ("pools/mod.rs", "mod tests { use super::*; }"),
            ("src/gpu.rs", "use crate::{Queue, dispatch::Module}; use super::Runtime;"),
        ] {
            assert_eq!(check_file(path.as_ref(), text).unwrap(), [""; 0], "{text}");
        }
    }
}
