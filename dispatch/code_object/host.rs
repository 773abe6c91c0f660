//! The GPU code inside a host's executable, shared library or object file.

use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as LE, SectionIndex, elf};

use super::elf::Header;
use super::{Parsed, bundle, damaged, malformed, unsupported};

/// What a host's file has of its GPU code.
pub(super) enum Code<'a> {
    /// The bundles, which the linker has put one after the other.
    Bundles(&'a [u8]),
    /// The section that names the kpack archives to which the code was moved.
    KpackReference(&'a [u8]),
}

pub(super) fn code(bytes: &[u8]) -> Parsed<Code<'_>> {
    let none = || {
        malformed("it is an ELF file for another kind of processor, with no .hip_fatbin section")
    };
    if bytes.get(4..6) != Some(&[elf::ELFCLASS64, elf::ELFDATA2LSB]) {
        return Err(none());
    }
    let header = Header::parse(bytes).map_err(damaged)?;
    let sections = header.sections(LE, bytes).map_err(damaged)?;
    if sections.is_empty() {
        return Err(none());
    }
    let names = SectionIndex(header.shstrndx(LE, bytes).map_err(damaged)? as usize);
    let names = sections.section(names).and_then(|it| it.data(LE, bytes)).map_err(damaged)?;
    // Only the start of each name is read, since every section could share one very long name.
    let find = |start: &[u8]| {
        let name = |section: &elf::SectionHeader64<LE>| names.get(section.sh_name(LE) as usize..);
        sections.iter().find(|section| name(section).is_some_and(|name| name.starts_with(start)))
    };
    if let Some(section) = find(b".rocm_kpack_ref\0") {
        return section.data(LE, bytes).map(Code::KpackReference).map_err(damaged);
    }
    match find(b".hip_fatbin\0") {
        Some(section) => match section.data(LE, bytes).map_err(damaged)? {
            [] => Err(malformed("its .hip_fatbin section has been emptied")),
            bundles => Ok(Code::Bundles(bundles)),
        },
        None if find(bundle::MAGIC).is_some() => {
            Err(unsupported("its GPU code is not linked yet; link it with -fgpu-rdc --hip-link"))
        }
        None if find(b".llvm.offloading\0").is_some() => {
            Err(unsupported("its GPU code is in .llvm.offloading: it is OpenMP's, or not linked"))
        }
        None => Err(none()),
    }
}
