//! Puts `hsa-sim`'s preloaded library inside the program, since `cargo install` copies nothing else.
//!
//! Stable Cargo cannot hand one crate another's shared library. A second Cargo in a build script
//! would resolve and compile every dependency again, without the first one's lock file, sources or
//! profile. So the driver is an ordinary dependency, which Cargo compiles once, and this macro only
//! links it, with the options that the program's own compiler was given.

mod compilation;

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use proc_macro::{Literal, TokenStream};

use crate::compilation::Compilation;

/// The bytes of a shared library that exports the C functions of the named dependency.
///
/// They are empty where no program is made, as in `cargo check`. Name the dependency nowhere else,
/// or those functions are linked into the program too.
#[proc_macro]
pub fn shared_library(dependency: TokenStream) -> TokenStream {
    let dependency = dependency.to_string();
    let quoted = |text: &str| Literal::string(text).to_string();
    let expansion = match link(&dependency) {
        Ok(Some(library)) => format!("include_bytes!({})", quoted(&library.to_string_lossy())),
        Ok(None) => "&[]".into(),
        Err(error) => {
            format!("compile_error!({})", quoted(&format!("cannot link {dependency}: {error}")))
        }
    };
    expansion.parse().expect("each is an expression")
}

fn link(dependency: &str) -> io::Result<Option<PathBuf>> {
    let compilation = Compilation::current()?;
    if !compilation.links() {
        return Ok(None);
    }
    let compiled = compilation.dependency(dependency)?;
    let source = std::path::absolute(compilation.side_file(dependency, "rs")?)?;
    let library = source.with_extension("so");
    fs::write(&source, format!("extern crate {dependency};"))?;

    // A macro runs inside the compiler, so this is the same one.
    let output = Command::new(env::current_exe()?)
        .args(compilation.code_options())
        .args(["--crate-type=cdylib", "--crate-name=embedded", "--extern"])
        .arg(format!("{dependency}={compiled}"))
        .arg(&source)
        .arg("-o")
        .arg(&library)
        .stdin(Stdio::null())
        .output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    // Cargo rebuilds a program whose included file is newer than the start of its compilation.
    File::open(&library)?.set_modified(fs::metadata(compiled)?.modified()?)?;
    Ok(Some(library))
}
