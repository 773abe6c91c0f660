//! How to start another program on the same ROCr.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

/// This program's file and the words before it. Some ROCr builds need a dynamic loader of their
/// own, which children need too.
pub fn invocation() -> Vec<OsString> {
    let line = fs::read("/proc/self/cmdline").unwrap();
    let words: Vec<_> = line[..line.len() - 1].split(|&byte| byte == 0).collect();
    words[..=words.len() - env::args_os().len()]
        .iter()
        .map(|word| OsStr::from_bytes(word).into())
        .collect()
}
