//! Opening ROCr's shared library.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering};

use crate::{Api, search};

/// A copy of ROCr, which stays loaded until the process ends.
#[derive(Debug)]
pub struct Library {
    api: Api,
    path: PathBuf,
}

/// No usable ROCr was found.
#[derive(Debug, Clone, thiserror::Error)]
#[error(
    "cannot load ROCr, the HSA runtime: install ROCm or set ROCM_PATH. Tried:{}",
    list(.attempts)
)]
#[non_exhaustive]
pub struct LoadError {
    /// Every file that was tried, in order.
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

static BINDING: AtomicI32 = AtomicI32::new(libc::RTLD_NOW);

impl Library {
    /// Makes later loads leave ROCr's own imports until their first call, as a linked program does.
    /// One that is missing then ends the process, where it would have been a [`LoadError`].
    #[doc(hidden)]
    pub fn bind_lazily() {
        BINDING.store(libc::RTLD_LAZY, Ordering::Relaxed);
    }

    /// Finds ROCr and resolves its symbols. It does not call `hsa_init`.
    ///
    /// A copy that is already in the process always wins, since two copies cannot share a GPU. Next
    /// comes `path`, a library file or a folder; if that fails, no other copy stands in for it.
    /// With no `path` the order is `$ROCM_PATH`, the soname, `/opt/rocm`, `/opt/rocm-*` from the
    /// newest down, and `$CONDA_PREFIX`.
    ///
    /// # Safety
    ///
    /// Loading a file runs its constructors, so `path` must lead to ROCr or to a library that is
    /// as harmless to load.
    pub unsafe fn load(path: Option<&Path>) -> Result<Self, LoadError> {
        let mut attempts = Vec::new();
        let mut attempt = |path: PathBuf, flags| {
            // SAFETY: the file is the caller's, or bears ROCr's name.
            let opened = unsafe { Self::open(&path, flags) };
            opened.map_err(|reason| attempts.push(Attempt { path, reason })).ok()
        };
        let library = match (mapped_copy(), path) {
            (Some(mapped), _) => attempt(mapped, libc::RTLD_NOLOAD),
            (None, Some(path)) => {
                search::candidates_at(path).into_iter().find_map(|p| attempt(p, 0))
            }
            (None, None) => search::default_candidates().find_map(|p| attempt(p, 0)),
        };
        library.ok_or(LoadError { attempts })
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

    unsafe fn open(path: &Path, flags: c_int) -> Result<Self, String> {
        let name = CString::new(path.as_os_str().as_bytes()).map_err(|_| "the path holds a NUL")?;
        // SAFETY: `name` is a C string, and the caller vouches for the file's constructors.
        let handle =
            unsafe { libc::dlopen(name.as_ptr(), BINDING.load(Ordering::Relaxed) | flags) };
        if handle.is_null() {
            let error = last_loader_error();
            let repeated_path = format!("{}: ", path.display());
            return Err(error.strip_prefix(&repeated_path).unwrap_or(&error).to_owned());
        }
        // SAFETY: the handle is never closed, and the `hsa_` names belong to ROCr.
        let api = unsafe { Api::resolve(|symbol| libc::dlsym(handle, symbol.as_ptr())) };
        // ROCr reads `dlerror` after its own look-ups, and would take our misses for its own.
        last_loader_error();
        let api = api.map_err(|symbol| format!("not ROCr 5.2 or newer: it lacks {symbol}"))?;
        Ok(Self { api, path: mapped_copy().unwrap_or_else(|| path.to_owned()) })
    }
}

/// Takes and clears this thread's `dlerror`.
fn last_loader_error() -> String {
    // SAFETY: `dlerror` gives null, or a C string that lasts until this thread's next `dl` call.
    unsafe { c_string(libc::dlerror()) }.to_string_lossy().into_owned()
}

/// Reads null as the empty string. Any other `text` must be a C string that lasts for `'a`.
unsafe fn c_string<'a>(text: *const c_char) -> &'a CStr {
    // SAFETY: the caller's promise.
    if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } }
}

fn mapped_copy() -> Option<PathBuf> {
    mapped_library("libhsa-runtime64")
}

/// The first library in the process whose name starts with `stem`. Python wheels add a hash to it.
pub fn mapped_library(stem: &str) -> Option<PathBuf> {
    type Search<'a> = (&'a str, Option<PathBuf>);
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, whose name is null or a C string. `out` is
        // `search` below, which nothing else touches during the walk.
        let (name, (stem, found)) =
            unsafe { (c_string((*info).dlpi_name), &mut *out.cast::<Search<'_>>()) };
        let path = Path::new(OsStr::from_bytes(name.to_bytes()));
        if path.file_name().is_some_and(|name| name.as_bytes().starts_with(stem.as_bytes())) {
            *found = Some(path.to_owned());
        }
        found.is_some().into()
    }
    let mut search: Search<'_> = (stem, None);
    // SAFETY: `visit` expects exactly this pointer, and is not called after the walk.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.path, self.reason.escape_debug())
    }
}

fn list(attempts: &[Attempt]) -> String {
    attempts.iter().map(|attempt| format!("\n  {attempt}")).collect()
}
