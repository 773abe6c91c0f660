//! How this program was started, and how it ends.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const EXECUTABLE: &str = "/proc/self/exe";

/// Runs this program again, even if its file has been replaced since.
pub fn command() -> Command {
    let mut command = Command::new(EXECUTABLE);
    command.args(loader_arguments());
    command
}

/// This program's file, with no symbolic link left.
pub fn path() -> Option<PathBuf> {
    fs::canonicalize(loader_arguments().pop().unwrap_or(EXECUTABLE.into())).ok()
}

/// Ends the process without the libraries' destructors. They take time, and ROCr's could wait for
/// a GPU that has failed.
pub fn exit(status: i32) -> ! {
    // SAFETY: a null stream stands for all of C's, which ROCr may have written to.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

/// In `ld.so --library-path DIR hsa-info` the executable is the loader. This gives its arguments,
/// which end with this program, and nothing after an ordinary start.
fn loader_arguments() -> Vec<OsString> {
    let line = fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = Vec::from_iter(line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0));
    let count = words.len().saturating_sub(env::args_os().len());
    words.into_iter().skip(1).take(count).map(|word| OsStr::from_bytes(word).into()).collect()
}
