//! Where ROCr may be installed, in the order in which to look.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Runtime-only installs have this file and no `.so` link.
pub(crate) const SONAME: &str = "libhsa-runtime64.so.1";

/// The files to try when the caller names none.
pub(crate) fn default_candidates() -> impl Iterator<Item = PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    candidates(folder("ROCM_PATH"), Path::new("/opt"), folder("CONDA_PREFIX"))
}

/// Every copy of ROCr in the folders where this library or the dynamic loader looks. The paths are
/// canonical and sorted. Nothing is loaded.
pub fn installed_copies() -> Vec<PathBuf> {
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let system = [&multiarch, "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
    let by_soname = env::split_paths(&search_path).chain(system).map(|folder| folder.join(SONAME));
    let files =
        default_candidates().chain(by_soname).filter(|file| file.parent() != Some("".as_ref()));
    let mut copies: Vec<PathBuf> = files.filter_map(|file| file.canonicalize().ok()).collect();
    copies.sort_unstable();
    copies.dedup();
    copies
}

/// The files that a caller's `path` can mean: itself, or the library under that folder.
pub(crate) fn candidates_at(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        [path.join(SONAME)].into_iter().chain(under_prefix(path.to_owned())).collect()
    } else {
        vec![path.to_owned()]
    }
}

fn candidates(
    rocm_path: Option<PathBuf>,
    opt: &Path,
    conda_prefix: Option<PathBuf>,
) -> impl Iterator<Item = PathBuf> {
    // Lazy, so that a usual start reads no folder.
    let usual = [opt].into_iter().flat_map(rocm_prefixes).chain(conda_prefix);
    let chosen = rocm_path.into_iter().flat_map(under_prefix);
    chosen.chain([PathBuf::from(SONAME)]).chain(usual.flat_map(under_prefix))
}

fn under_prefix(prefix: PathBuf) -> [PathBuf; 2] {
    ["lib", "lib64"].map(|lib| prefix.join(lib).join(SONAME))
}

/// `rocm`, then each `rocm-VERSION` from the newest down.
fn rocm_prefixes(opt: &Path) -> Vec<PathBuf> {
    let mut versioned: Vec<(Vec<u32>, PathBuf)> = (fs::read_dir(opt).into_iter().flatten())
        .filter_map(|entry| {
            let path = entry.ok()?.path();
            let version = path.file_name()?.to_str()?.strip_prefix("rocm-")?;
            Some((version.split('.').map_while(|part| part.parse().ok()).collect(), path))
        })
        .collect();
    versioned.sort_unstable_by(|a, b| b.cmp(a));
    [opt.join("rocm")].into_iter().chain(versioned.into_iter().map(|(_, path)| path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rocm_path_comes_before_the_soname_and_newer_versions_before_older() {
        let opt = tempfile::tempdir().unwrap();
        for name in ["rocm-6.9.1", "rocm-6.10.0", "other"] {
            fs::create_dir(opt.path().join(name)).unwrap();
        }
        let found: Vec<_> = candidates(Some("/mine".into()), opt.path(), Some("/conda".into()))
            .map(|path| path.to_str().unwrap().replace(opt.path().to_str().unwrap(), "/opt"))
            .filter(|path| !path.contains("/lib64/"))
            .collect();
        let folders = [
            "/mine/lib/",
            "",
            "/opt/rocm/lib/",
            "/opt/rocm-6.10.0/lib/",
            "/opt/rocm-6.9.1/lib/",
            "/conda/lib/",
        ];
        assert_eq!(found, folders.map(|folder| format!("{folder}{SONAME}")));
    }
}
