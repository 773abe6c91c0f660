//! Opening the files that callers name, and calls on files that a signal can interrupt.

use std::fs::File;
use std::path::Path;
use std::{fs, io};

/// Opens `path` to read, if it is a regular file. Opening a pipe would block.
pub(crate) fn open_regular_file(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

/// Makes `call`, and makes it again for as long as a signal interrupts it.
pub(crate) fn retry_if_interrupted(mut call: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    loop {
        match call() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}
