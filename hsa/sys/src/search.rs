//! Where ROCr may be installed, in the order in which to look.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// Runtime-only installs have this file and no `.so` link.
pub(crate) const SONAME: &str = "libhsa-runtime64.so.1";

/// Where Python's wheels keep ROCr, under `site-packages`: AMD's own, and then PyTorch's copy.
const IN_WHEELS: [&str; 2] =
    ["_rocm_sdk_core/lib/libhsa-runtime64.so.1", "torch/lib/libhsa-runtime64.so"];

/// The files to try when the caller names none.
pub(crate) fn default_candidates() -> impl Iterator<Item = PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let user = folder("HOME").map(|home| home.join(".local"));
    let pythons = [folder("VIRTUAL_ENV"), folder("CONDA_PREFIX"), user, Some("/usr/local".into())];
    candidates(folder("ROCM_PATH"), Path::new("/opt"), folder("CONDA_PREFIX"))
        .chain(pythons.into_iter().flatten().flat_map(|prefix| in_wheels(&prefix)))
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

/// The library in `prefix` itself, in its `core` folders as from ROCm 7.14, or in its wheels.
fn under_prefix(prefix: PathBuf) -> impl Iterator<Item = PathBuf> {
    let flat = ["lib", "lib64"].map(|lib| prefix.join(lib).join(SONAME));
    let nested = [prefix].into_iter().flat_map(|prefix| {
        let cores = [prefix.join("core")].into_iter().chain(newest_first(&prefix, "core-"));
        let in_cores = cores.map(|core| core.join("lib").join(SONAME));
        let in_site_packages = IN_WHEELS.map(|file| prefix.join(file));
        in_cores.chain(in_site_packages).filter(|file| file.exists()).chain(in_wheels(&prefix))
    });
    flat.into_iter().chain(nested)
}

/// The copies in the wheels of a Python that is installed in `prefix`, such as a virtual environment.
fn in_wheels(prefix: &Path) -> Vec<PathBuf> {
    let pythons = newest_first(&prefix.join("lib"), "python").into_iter();
    let packages =
        pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    let files = packages.flat_map(|packages| IN_WHEELS.map(|file| packages.join(file)));
    files.filter(|file| file.exists()).collect()
}

/// `rocm`, then each `rocm-VERSION` from the newest down.
fn rocm_prefixes(opt: &Path) -> impl Iterator<Item = PathBuf> {
    [opt.join("rocm")].into_iter().chain(newest_first(opt, "rocm-"))
}

/// The entries of `folder` whose names are `stem` and a version.
fn newest_first(folder: &Path, stem: &str) -> Vec<PathBuf> {
    let mut versioned: Vec<(Vec<u32>, PathBuf)> = (fs::read_dir(folder).into_iter().flatten())
        .filter_map(|entry| {
            let path = entry.ok()?.path();
            let version = path.file_name()?.to_str()?.strip_prefix(stem)?;
            let numbers = version.split(|c: char| !c.is_ascii_digit());
            Some((numbers.map_while(|number| number.parse().ok()).collect(), path))
        })
        .collect();
    versioned.sort_unstable_by(|a, b| b.cmp(a));
    versioned.into_iter().map(|(_, path)| path).collect()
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

    #[test]
    fn core_folders_and_wheels_are_found_from_the_newest_down() {
        let top = tempfile::tempdir().unwrap();
        let files = [
            "rocm/core-10.0/lib/libhsa-runtime64.so.1",
            "rocm/core-7.14/lib/libhsa-runtime64.so.1",
            "rocm/core-7.9/lib/libhsa-runtime64.so.1",
            "rocm-7.2.4/lib/libhsa-runtime64.so.1",
            "env/lib/python3.13t/site-packages/_rocm_sdk_core/lib/libhsa-runtime64.so.1",
            "env/lib/python3.13t/site-packages/torch/lib/libhsa-runtime64.so",
            "env/lib/python3.9/dist-packages/_rocm_sdk_core/lib/libhsa-runtime64.so.1",
        ]
        .map(|file| top.path().join(file));
        for file in &files {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        let existing = |all: Vec<PathBuf>| Vec::from_iter(all.into_iter().filter(|it| it.exists()));
        let found = candidates(None, top.path(), Some(top.path().join("env")));
        assert_eq!(existing(found.collect()), files);
        for (path, expected) in [
            ("rocm", &files[..3]),
            ("rocm/core-7.14", &files[1..2]),
            ("env/lib/python3.13t/site-packages", &files[4..6]),
            ("env/lib/python3.13t/site-packages/_rocm_sdk_core", &files[4..5]),
        ] {
            assert_eq!(existing(candidates_at(&top.path().join(path))), expected, "{path}");
        }
    }
}
