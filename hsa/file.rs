//! Opening the files that callers name.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Opens `path` to read, if it is a regular file. Opening a pipe would block.
pub fn open_regular_file(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}
