//! glibc 2.28, which RHEL 8 has: linking against it, and checking that a program needs no newer one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use object::Endianness;
use object::read::elf::ElfFile64;

use crate::rocr::{self, conda};

const VERSION: [u32; 2] = [2, 28];

pub struct OldGlibc {
    pub sysroot: PathBuf,
}

impl OldGlibc {
    /// From conda-forge, in `.rocm/`.
    pub fn obtain() -> Result<Self> {
        ensure!(cfg!(target_arch = "x86_64"), "the archive is for x86-64, and is made there");
        let version = format!("{}.{}", VERSION[0], VERSION[1]);
        let (name, package) = (format!("glibc-{version}"), format!("sysroot_linux-64={version}"));
        let sysroot = rocr::keep_part(&name, "x86_64-conda-linux-gnu/sysroot", |folder| {
            conda::create(folder, ["--no-deps", &package])
        })?;
        Ok(Self { sysroot })
    }

    /// For a C compiler that links.
    pub fn flags(&self) -> [String; 3] {
        let sysroot = self.sysroot.display();
        [
            format!("--sysroot={sysroot}"),
            // Without it, Debian's finds the system's libraries first.
            format!("-B{sysroot}/usr/lib64"),
            // This system's libgcc_s needs this system's glibc, but a node has its own.
            "-Wl,--allow-shlib-undefined".into(),
        ]
    }
}

/// Fails if the program or library would not load with the old glibc.
pub fn check(file: &Path) -> Result<()> {
    let needs = needed_versions(file).with_context(|| format!("cannot read {file:?}"))?;
    match needs.iter().find(|name| is_too_new(name)) {
        Some(name) => bail!("{file:?} needs {name}"),
        None => Ok(()),
    }
}

fn needed_versions(file: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(file)?;
    let elf = ElfFile64::<Endianness>::parse(&*bytes)?;
    let (endian, sections) = (elf.endian(), elf.elf_section_table());
    let (mut libraries, link) =
        sections.gnu_verneed(endian, &*bytes)?.context("it has no symbol versions")?;
    let (strings, mut names) = (sections.strings(endian, &*bytes, link)?, Vec::new());
    while let Some((_, mut versions)) = libraries.next()? {
        while let Some(version) = versions.next()? {
            names.push(String::from_utf8_lossy(version.name(endian, strings)?).into());
        }
    }
    Ok(names)
}

/// A name with no number, such as `GLIBC_ABI_DT_RELR`, is of a newer one too.
fn is_too_new(name: &str) -> bool {
    name.strip_prefix("GLIBC_").is_some_and(|version| {
        let numbers: Result<Vec<u32>, _> = version.split('.').map(str::parse).collect();
        !numbers.is_ok_and(|numbers| numbers[..] <= VERSION[..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        let fit = ["GLIBC_2.2.5", "GLIBC_2.3", "GLIBC_2.28", "GCC_4.2.0", "ROCR_1"];
        assert_eq!(fit.map(is_too_new), [false; 5]);
        assert_eq!(["GLIBC_2.29", "GLIBC_3.0", "GLIBC_ABI_DT_RELR"].map(is_too_new), [true; 3]);
    }

    #[test]
    fn a_programs_needs_are_read() {
        let needs = needed_versions(&std::env::current_exe().unwrap()).unwrap();
        assert!(needs.iter().any(|name| name.starts_with("GLIBC_2.")), "{needs:?}");
        assert!(check(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"))).is_err());
    }
}
