//! Catches what the process writes to its standard output and error.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::Path;

use anyhow::{Result, ensure};

/// Sorted lines with their ends, each behind the name of its stream.
pub type Lines = Vec<String>;

/// Runs `work` with both streams in files of `folder`, where they stay if the process dies.
pub fn capture<T>(folder: &Path, work: impl FnOnce() -> Result<T>) -> Result<(T, Lines)> {
    let paths = ["stdout", "stderr"].map(|name| (name, folder.join(name)));
    let saved =
        [io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?];
    redirect([File::create(&paths[0].1)?, File::create(&paths[1].1)?])?;
    let outcome = work();
    redirect(saved)?;

    let mut lines = Lines::new();
    for (name, path) in paths {
        let text = fs::read(path)?;
        let each = text.split_inclusive(|&byte| byte == b'\n');
        lines.extend(each.map(|line| format!("{name}: {}", line.escape_ascii())));
    }
    lines.sort();
    Ok((outcome?, lines))
}

fn redirect(files: [impl AsRawFd; 2]) -> Result<()> {
    io::stdout().flush()?;
    // SAFETY: a null stream means all of C's, through which HIP prints.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    for (file, stream) in files.iter().zip([libc::STDOUT_FILENO, libc::STDERR_FILENO]) {
        // SAFETY: both are open, and a standard stream may be replaced.
        ensure!(unsafe { libc::dup2(file.as_raw_fd(), stream) } >= 0, io::Error::last_os_error());
    }
    Ok(())
}
