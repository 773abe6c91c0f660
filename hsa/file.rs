//! Opening the files that callers name.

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
