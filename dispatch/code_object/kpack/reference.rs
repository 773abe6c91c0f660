//! Finds the archives that a library's `.rocm_kpack_ref` section names, as HIP does.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{Member, members};
use crate::agents::Target;
use crate::dispatch::CodeObjectError;
use crate::dispatch::code_object::file::Bytes;
use crate::dispatch::code_object::msgpack::{self, fields, list, text};
use crate::dispatch::code_object::{Parsed, limits, malformed, unsupported};

/// Stands for a target in the path of an archive.
const PLACEHOLDER: &str = "@GFXARCH@";

/// The library's code objects, or those that `gpu` runs, and the size of their archives. `library`
/// is its file, with no symbolic link.
///
/// # Safety
///
/// If there is a `library`, nothing writes to its archives while the result lives.
pub(in crate::dispatch::code_object) unsafe fn follow(
    mut section: &[u8],
    library: Option<&Path>,
    gpu: Option<&Target>,
) -> Parsed<(Vec<Member<'static>>, usize)> {
    let reference = msgpack::take(&mut section, limits::REFERENCE, "its .rocm_kpack_ref")?;
    let read = |[name, paths]: [&[u8]; 2]| {
        let paths = list(paths)?.filter_map(text).map(String::from);
        Some((text(name)?.into_owned(), Vec::from_iter(paths)))
    };
    let (name, paths) =
        (fields(reference, ["kernel_name", "kpack_search_paths"]).and_then(read))
            .ok_or_else(|| malformed("its .rocm_kpack_ref names no library or no archive"))?;
    let Some(folder) = library.and_then(Path::parent) else {
        return Err(unsupported(format_args!(
            "its GPU code is in the kpack archives {paths:?}, which are found from the library's \
             folder; open the library by its path"
        )));
    };

    let patterns = search_path(folder, &paths);
    let mut archives = Vec::from_iter(patterns.iter().flat_map(|it| expand(it, gpu)));
    // Several paths may lead to one archive.
    let mut seen = HashSet::new();
    archives.retain(|path| fs::canonicalize(path).is_ok_and(|real| seen.insert(real)));

    let (mut found, mut size, mut failure) = (Vec::new(), 0, None);
    let is_wanted =
        |it: &Member<'_>| it.unit().0 == name && gpu.is_none_or(|gpu| gpu.runs(&it.target));
    for path in archives {
        // SAFETY: the caller's promise.
        let archive = unsafe { Bytes::map(&path) };
        size += archive.as_ref().map_or(0, |archive| archive.len());
        match archive.and_then(|archive| members(archive).map_err(|error| locate(error, &path))) {
            Ok(members) => found.extend(members.into_iter().filter(is_wanted)),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    match failure {
        // As in HIP, a damaged archive does not keep a GPU from the code that another one has.
        Some(error) if gpu.is_none() || found.is_empty() => Err(error),
        _ if found.is_empty() => {
            let processor = gpu.map_or("*", Target::processor);
            let shown = |it: &PathBuf| it.to_string_lossy().replace(PLACEHOLDER, processor);
            let searched = patterns.iter().map(shown).collect();
            Err(CodeObjectError::NoArchive { library: name, searched })
        }
        _ => Ok((found, size)),
    }
}

/// `ROCM_KPACK_PATH` replaces the library's own paths, and `ROCM_KPACK_PATH_PREFIX` precedes them.
fn search_path(folder: &Path, own: &[String]) -> Vec<PathBuf> {
    let listed = |variable| {
        let paths = env::var_os(variable).unwrap_or_default();
        Vec::from_iter(env::split_paths(&paths).filter(|path| !path.as_os_str().is_empty()))
    };
    let replacement = listed("ROCM_KPACK_PATH");
    if !replacement.is_empty() {
        return replacement;
    }
    let own = own.iter().map(|path| folder.join(path));
    listed("ROCM_KPACK_PATH_PREFIX").into_iter().chain(own).collect()
}

/// The paths that `pattern` stands for: with any target in place of the placeholder, or with those
/// that `gpu` runs.
fn expand(pattern: &Path, gpu: Option<&Target>) -> Vec<PathBuf> {
    let (mut parts, mut folder) = (pattern.iter(), PathBuf::from("."));
    let (before, after) = loop {
        let Some(part) = parts.next() else { return vec![pattern.into()] };
        match part.to_str().and_then(|part| part.split_once(PLACEHOLDER)) {
            Some(around) => break around,
            None => folder.push(part),
        }
    };
    let suits = |name: &str| {
        let target = name.strip_prefix(before).and_then(|rest| rest.strip_suffix(after));
        target.is_some_and(|it| {
            it.starts_with("gfx") && gpu.is_none_or(|gpu| gpu.runs(&Target::parse(it)))
        })
    };
    let mut paths: Vec<_> = (fs::read_dir(&folder).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_str().is_some_and(suits))
        .map(|entry| entry.path().iter().chain(parts.clone()).collect())
        .collect();
    paths.sort();
    paths
}

/// Adds the archive's path, since the caller named only the library.
fn locate(mut error: CodeObjectError, archive: &Path) -> CodeObjectError {
    if let CodeObjectError::Malformed { reason } | CodeObjectError::Unsupported { reason } =
        &mut error
    {
        *reason = format!("{archive:?}: {reason}");
    }
    error
}
