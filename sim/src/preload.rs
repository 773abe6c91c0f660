//! The preloaded driver, which this program carries, and how it reaches the command.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, ptr};

use anyhow::{Context, Result, ensure};

const DRIVER: &[u8] = hsa_sim_embed::shared_library!(hsa_sim_driver);
const DRIVER_FILE: &str = "libhsa_sim_driver.so";

/// The loader splits `LD_PRELOAD` at these.
fn is_separator(byte: &u8) -> bool {
    b" :".contains(byte)
}

/// The driver in a run's folder. Programs can load it for as long as this lives.
pub struct Preload {
    path: PathBuf,
    _memory: Option<File>,
}

impl Preload {
    pub fn unpack(root: &Path) -> Result<Self> {
        ensure!(!DRIVER.is_empty(), "this program was built without its driver: use Cargo");
        let path = root.join(DRIVER_FILE);
        ensure!(
            !path.as_os_str().as_bytes().iter().any(is_separator),
            "TMPDIR must hold no space or colon"
        );
        fs::write(&path, DRIVER).with_context(|| format!("cannot write to {root:?}"))?;
        // A plain file is best: it also serves another user, and another namespace of processes.
        if can_run(&File::open(&path)?) {
            return Ok(Self { path, _memory: None });
        }
        fs::remove_file(&path)?;
        let memory = link_to_memory(&path).with_context(|| {
            format!("code can run neither in {root:?} nor from memory, so set TMPDIR elsewhere")
        })?;
        Ok(Self { path, _memory: Some(memory) })
    }

    /// The value of `LD_PRELOAD`: our driver ahead of the caller's own preloads.
    pub fn list(&self) -> OsString {
        let inherited = env::var_os("LD_PRELOAD").unwrap_or_default();
        // Inside another run, ours takes the place of that run's driver.
        let others = (inherited.as_bytes().split(is_separator))
            .filter(|file| !file.is_empty())
            .filter(|file| !Path::new(OsStr::from_bytes(file)).ends_with(DRIVER_FILE));
        let files = Vec::from_iter([self.path.as_os_str().as_bytes()].into_iter().chain(others));
        OsString::from_vec(files.join(&b':'))
    }
}

/// Whether the loader could map the file. If not, it would only warn and use the real machine.
fn can_run(file: &File) -> bool {
    let access = libc::PROT_READ | libc::PROT_EXEC;
    // SAFETY: the mapping is new, and is removed untouched.
    unsafe {
        let page = libc::mmap(ptr::null_mut(), 1, access, libc::MAP_PRIVATE, file.as_raw_fd(), 0);
        page != libc::MAP_FAILED && libc::munmap(page, 1) == 0
    }
}

/// Makes `path` a link to a memory file with the driver, to which no `noexec` mount applies.
fn link_to_memory(path: &Path) -> Result<File> {
    // SAFETY: the name is a C string.
    let mut memory = match unsafe { libc::memfd_create(c"driver".as_ptr(), libc::MFD_CLOEXEC) } {
        -1 => return Err(io::Error::last_os_error().into()),
        // SAFETY: nothing else owns the new descriptor.
        descriptor => unsafe { File::from_raw_fd(descriptor) },
    };
    memory.write_all(DRIVER)?;
    // It names our descriptor and not an inherited one, which Python and ssh would close.
    let descriptors = fs::canonicalize("/proc/self/fd").context("there is no /proc")?;
    std::os::unix::fs::symlink(descriptors.join(memory.as_raw_fd().to_string()), path)?;
    ensure!(can_run(&File::open(path)?), "a memory file cannot be mapped as code");
    Ok(memory)
}
