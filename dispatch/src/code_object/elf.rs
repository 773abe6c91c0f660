//! The ELF container. ROCr's loader trusts it and ignores the length that it is given, so every
//! table and segment is checked against the real length here first.

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, read};

use super::{Parsed, malformed, unsupported};

type Header = FileHeader64<LE>;

const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;

pub(super) struct Elf<'a> {
    pub(super) version: u8,
    pub(super) metadata_notes: Vec<&'a [u8]>,
}

pub(super) fn parse(bytes: &[u8]) -> Parsed<Elf<'_>> {
    if bytes.starts_with(b"__CLANG_OFFLOAD_BUNDLE__") || bytes.starts_with(b"CCOB") {
        return Err(unsupported("it is an offload bundle; unpack it with clang-offload-bundler"));
    }
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(malformed(if bytes.is_empty() {
            "it is empty"
        } else {
            "it is not an ELF file"
        }));
    }
    let header = Header::parse(bytes).map_err(malformed)?;
    header.endian().map_err(malformed)?;
    let version = version(header)?;
    check_segments(header, bytes)?;
    Ok(Elf { version, metadata_notes: check_sections(header, bytes).map_err(damaged)? })
}

fn damaged(error: read::Error) -> hsa_core::error::CodeObjectError {
    malformed(format_args!("it is cut short or damaged ({error})"))
}

fn version(header: &Header) -> Parsed<u8> {
    let ident = header.e_ident();
    if header.e_machine(LE) != elf::EM_AMDGPU {
        return Err(malformed("it is an ELF file for another kind of processor"));
    }
    if ident.os_abi != ELFOSABI_AMDGPU_HSA {
        return Err(malformed("it was not compiled for amdgcn-amd-amdhsa"));
    }
    if header.e_type(LE) != elf::ET_DYN {
        return Err(malformed("it is not linked; link it with ld.lld -shared"));
    }
    match u16::from(ident.abi_version) + 2 {
        version @ 4..=6 => Ok(version as u8),
        version => Err(unsupported(format_args!("its version is {version}, not 4, 5 or 6"))),
    }
}

/// The loader makes one allocation, from the first segment's address to the last one's end.
fn check_segments(header: &Header, bytes: &[u8]) -> Parsed<()> {
    let mut loaded_end = None;
    for segment in header.program_headers(LE, bytes).map_err(damaged)? {
        segment.data(LE, bytes).map_err(|()| malformed("it is cut short, inside a segment"))?;
        if segment.p_type(LE) == elf::PT_LOAD {
            let (start, size) = (segment.p_vaddr(LE), segment.p_memsz(LE));
            let fits = segment.p_filesz(LE) <= size && loaded_end <= Some(start);
            let end = start.checked_add(size).filter(|_| fits);
            loaded_end = Some(end.ok_or_else(|| malformed("its segments overlap or overflow"))?);
        }
    }
    loaded_end.map(drop).ok_or_else(|| malformed("it has nothing to load"))
}

/// Returns the metadata notes, which it finds on the way.
fn check_sections<'a>(header: &Header, bytes: &'a [u8]) -> read::Result<Vec<&'a [u8]>> {
    let sections = header.sections(LE, bytes)?;
    let mut metadata = Vec::new();
    for (index, section) in sections.enumerate() {
        section.data(LE, bytes)?;
        sections.section_name(LE, section)?;
        if let Some(symbols) = section.symbols(LE, bytes, &sections, index)? {
            for (index, symbol) in symbols.enumerate() {
                symbols.symbol_name(LE, symbol)?;
                if let Some(home) = symbols.symbol_section(LE, symbol, index)? {
                    sections.section(home)?;
                }
            }
        }
        if let Some(mut notes) = section.notes(LE, bytes)? {
            while let Some(note) = notes.next()? {
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    metadata.push(note.desc());
                }
            }
        }
    }
    Ok(metadata)
}
