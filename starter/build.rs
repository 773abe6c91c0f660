//! Compiles `kernels/kernels.cl` for each target, and lists the code objects for `src/lib.rs`.

#[path = "build/clang.rs"]
mod clang;
#[path = "build/targets.rs"]
mod targets;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::clang::Clang;

fn main() {
    if let Err(error) = build() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

fn build() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=kernels");
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("Cargo must run this")?);
    let targets = targets::choose()?;
    let clang = Clang::find(&targets)?;
    let mut list = String::new();
    for (index, target) in targets.iter().enumerate() {
        let object = folder.join(format!("{index}.hsaco"));
        clang.compile(Path::new("kernels/kernels.cl"), target, &object)?;
        list += &format!("({target:?}, include_bytes!({object:?})),\n");
    }
    Ok(fs::write(folder.join("objects.rs"), format!("&[\n{list}]"))?)
}

/// A variable that is set and not empty. Cargo builds again when it changes.
fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok().filter(|value| !value.is_empty())
}
