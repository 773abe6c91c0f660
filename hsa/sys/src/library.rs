//! Opening ROCr's shared library.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, fmt};

use crate::loader::UNSUPPORTED;
use crate::{Api, HSA_STATUS_SUCCESS, HSA_SYSTEM_INFO_VERSION_MAJOR, loader, search};

/// A copy of ROCr, which stays loaded until the process ends.
#[derive(Debug)]
pub struct Library {
    api: Api,
    path: PathBuf,
}

/// No usable ROCr was found.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub struct LoadError {
    /// Every file that was tried, in order. On a system other than Linux, none is.
    pub attempts: Vec<Attempt>,
}

/// A file that could not be loaded as ROCr.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Attempt {
    /// The path or soname.
    pub path: PathBuf,
    /// What was wrong with it.
    pub reason: String,
}

/// How the names of ROCr's files start.
const STEM: &str = "libhsa-runtime64";

static IS_LAZY: AtomicBool = AtomicBool::new(false);

impl Library {
    /// Makes every later [`load`](Self::load) resolve ROCr's own imports at their first call, as a
    /// linked program does. ROCr then loads even over a libdrm that lacks some of them, but calling
    /// a missing import ends the process. By default a missing import is a [`LoadError`].
    pub fn bind_lazily() {
        IS_LAZY.store(true, Ordering::Relaxed);
    }

    /// Finds ROCr and resolves its symbols. It does not call `hsa_init`.
    ///
    /// A copy that is already in the process always wins, since two copies cannot share a GPU. If
    /// there are several, a running copy is preferred. Next comes `path`, a library file or a
    /// folder; if it fails to load, no other location is tried.
    ///
    /// With no `path` the order is `$ROCM_PATH`, the soname, `/opt/rocm`, `/opt/rocm-*` from the
    /// newest down, `$CONDA_PREFIX`, and Python's wheels. A folder may have ROCr in `lib`, in
    /// `core-VERSION/lib` as from ROCm 7.14, or in a wheel.
    ///
    /// # Safety
    ///
    /// Loading a file runs its constructors, so `path` must lead to ROCr or to a library that is
    /// as harmless to load.
    pub unsafe fn load(path: Option<&Path>) -> Result<Self, LoadError> {
        let mut attempts = Vec::new();
        let mut attempt = |path: PathBuf, is_mapped| {
            // SAFETY: the file is the caller's, or bears ROCr's name.
            match unsafe { loader::open(&path, is_mapped, IS_LAZY.load(Ordering::Relaxed)) } {
                Ok(api) if is_mapped => Some(Self { api, path }),
                // A bare soname does not say which file it was.
                Ok(api) => {
                    Some(Self { api, path: loader::mapped_libraries(STEM).pop().unwrap_or(path) })
                }
                Err(reason) => {
                    attempts.push(Attempt { path, reason });
                    None
                }
            }
        };
        let mapped = mapped_copies();
        let library = match path {
            _ if UNSUPPORTED.is_some() => None,
            _ if !mapped.is_empty() => mapped
                .into_iter()
                .filter_map(|p| attempt(p, true))
                .min_by_key(|it| !it.is_running()),
            Some(path) => search::candidates_at(path).into_iter().find_map(|p| attempt(p, false)),
            None => search::default_candidates().find_map(|p| attempt(p, false)),
        };
        library.ok_or(LoadError { attempts })
    }

    /// Whether any code in the process has started this ROCr.
    pub fn is_running(&self) -> bool {
        // A constant, since another thread may be in the middle of starting it.
        let (attribute, mut major) = (HSA_SYSTEM_INFO_VERSION_MAJOR, 0u16);
        // SAFETY: the attribute is a `u16`, and a ROCr that is not running only says so.
        let status = unsafe { self.api.hsa_system_get_info(attribute, (&raw mut major).cast()) };
        status == HSA_STATUS_SUCCESS
    }

    /// The entry points.
    #[inline]
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// The file that was loaded.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

fn mapped_copies() -> Vec<PathBuf> {
    let mut copies = loader::mapped_libraries(STEM);
    let renamed = loader::mapped_by_soname(search::SONAME).filter(|it| !copies.contains(it));
    copies.extend(renamed);
    copies
}

impl LoadError {
    /// What the user can do about it, on one line. The wording may change.
    pub fn remedy(&self) -> String {
        // The loader's reason starts with another file's name if that file is the missing one.
        let is_there = |it: &&Attempt| !it.reason.starts_with("cannot open shared object file");
        let rocm_path = env::var_os("ROCM_PATH").filter(|path| !path.is_empty());
        match (self.attempts.iter().find(is_there), rocm_path) {
            (Some(Attempt { path, reason }), _) if reason.contains("libstdc++.so.6: version") => {
                format!(
                    "{path:?} needs a newer libstdc++ than this process has loaded: put the folder \
                     of a newer one, often ROCr's own, first in LD_LIBRARY_PATH"
                )
            }
            (Some(Attempt { path, .. }), _) => format!(
                "{path:?} does not load: install what it lacks, or set ROCM_PATH to another ROCm"
            ),
            (None, Some(path)) if self.attempts.iter().any(|it| it.path.starts_with(&path)) => {
                format!(
                    "ROCM_PATH={path:?} has no ROCr: install ROCm there, or correct the variable"
                )
            }
            (None, _) => "Install ROCm, or set ROCM_PATH to where it is".into(),
        }
    }
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.path, self.reason.escape_debug())
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match UNSUPPORTED {
            Some(reason) => f.write_str(reason)?,
            None => write!(f, "cannot load ROCr, the HSA runtime. {}. Tried:", self.remedy())?,
        }
        self.attempts.iter().try_for_each(|attempt| write!(f, "\n  {attempt}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_libstdcxx_is_not_blamed_on_rocm() {
        let reason = "/lib/libstdc++.so.6: version `CXXABI_1.3.15' not found (required by it)";
        let attempts = vec![Attempt { path: "/env/lib/rocr.so".into(), reason: reason.into() }];
        let remedy = LoadError { attempts }.remedy();
        assert!(remedy.contains("LD_LIBRARY_PATH") && !remedy.contains("ROCM_PATH"), "{remedy}");
    }
}
