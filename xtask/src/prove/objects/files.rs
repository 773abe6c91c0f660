//! Finds the files of GPU code, without asking the reader that is on trial.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::LittleEndian as LE;
use object::elf::{EM_AMDGPU, FileHeader64};
use object::read::elf::FileHeader;

/// Those at or under `path`, sorted. Links inside a folder are left out.
pub fn under(path: &Path) -> Result<Vec<PathBuf>> {
    let context = || format!("cannot read {path:?}");
    if !path.is_dir() {
        return Ok(Vec::from_iter(has_gpu_code(path).with_context(context)?.then(|| path.into())));
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path).with_context(context)? {
        let entry = entry?;
        if entry.file_type().is_ok_and(|kind| kind.is_dir() || kind.is_file()) {
            files.extend(under(&entry.path())?);
        }
    }
    files.sort();
    Ok(files)
}

fn has_gpu_code(path: &Path) -> Result<bool> {
    // SAFETY: nothing writes to the libraries during a proof.
    let bytes = &unsafe { memmap2::Mmap::map(&File::open(path)?) }?[..];
    let Ok(header) = FileHeader64::<LE>::parse(bytes) else {
        let magics = ["__CLANG_OFFLOAD_BUNDLE__", "CCOB", "KPAK"];
        return Ok(magics.iter().any(|magic| bytes.starts_with(magic.as_bytes())));
    };
    let has_fatbin =
        header.sections(LE, bytes).is_ok_and(|it| it.section_by_name(LE, b".hip_fatbin").is_some());
    Ok(header.e_machine(LE) == EM_AMDGPU || has_fatbin)
}
