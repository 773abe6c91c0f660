//! The ELF container. ROCr's loader trusts it and ignores the length that it is given, so every
//! table and segment is checked against the real length here first.

use std::ops::Range;

use object::elf::FileHeader64;
use object::read::elf::{FileHeader, NoteIterator, ProgramHeader, SectionHeader, SectionTable};
use object::{LittleEndian as LE, elf};

use super::limits::Budget;
use super::{CodeFormat, Parsed, damaged, limits, malformed, processor, require, unsupported};
use crate::agents::Target;

pub(super) type Header = FileHeader64<LE>;

pub(crate) const ELFOSABI_AMDGPU_HSA: u8 = 64;
pub(crate) const NT_AMDGPU_METADATA: u32 = 32;
const NOTE_HEADER: usize = size_of::<elf::NoteHeader32<LE>>();

pub(super) struct Elf<'a> {
    /// As much of the file as ROCr takes it to have.
    pub(super) bytes: &'a [u8],
    pub(super) version: u8,
    pub(super) target: Target,
    /// The addresses that the loader makes one allocation for.
    pub(super) loaded: Range<u64>,
    pub(super) sections: SectionTable<'a, Header>,
}

pub(super) fn parse(bytes: &[u8]) -> Parsed<Elf<'_>> {
    match CodeFormat::of(bytes)? {
        CodeFormat::CodeObject => {}
        CodeFormat::Bundles => return Err(malformed("it is an offload bundle")),
        CodeFormat::Kpack => return Err(malformed("it is a kpack archive")),
        CodeFormat::Host => {
            return Err(malformed("it is an ELF file for another kind of processor"));
        }
    }
    let header = Header::parse(bytes).map_err(damaged)?;
    header.endian().map_err(damaged)?;
    let version = version(header)?;
    let bytes = as_measured_by_rocr(header, bytes)?;
    let (loaded, sections) = (check_segments(header, bytes)?, check_sections(header, bytes)?);
    let target = processor::target(version, header.e_flags(LE));
    Ok(Elf { bytes, version, target, loaded, sections })
}

/// The target in the header of a code object, if `bytes` start with one.
pub(super) fn target(bytes: &[u8]) -> Option<Target> {
    let header = gpu_header(bytes)?;
    Some(processor::target(version(header).ok()?, header.e_flags(LE)))
}

/// The version in the header of a code object, if `bytes` start with one.
pub(super) fn version_of(bytes: &[u8]) -> Option<u8> {
    version(gpu_header(bytes)?).ok()
}

fn gpu_header(bytes: &[u8]) -> Option<&Header> {
    Header::parse(bytes).ok().filter(|header| header.e_machine(LE) == elf::EM_AMDGPU)
}

fn version(header: &Header) -> Parsed<u8> {
    let ident = header.e_ident();
    require(ident.os_abi == ELFOSABI_AMDGPU_HSA, "it was not compiled for amdgcn-amd-amdhsa")?;
    require(header.e_type(LE) != elf::ET_REL, "it is not linked; link it with ld.lld -shared")?;
    require(header.e_version(LE) == u32::from(elf::EV_CURRENT), "its ELF version is not 1")?;
    match u16::from(ident.abi_version) + 2 {
        version @ 3..=6 => Ok(version as u8),
        version => Err(unsupported(format_args!("its version is {version}, not 3 to 6"))),
    }
}

/// ROCr takes the file to end with whichever starts last: the section table, or a section.
fn as_measured_by_rocr<'a>(header: &Header, bytes: &'a [u8]) -> Parsed<&'a [u8]> {
    // The loader knows nothing of the numbering that ELF has for larger tables.
    let count = header.e_shnum(LE);
    let is_plain = count < elf::SHN_LORESERVE && (1..count).contains(&header.e_shstrndx(LE));
    require(is_plain && header.e_shoff(LE) != 0, "it has no usable table of sections")?;
    let sections = header.section_headers(LE, bytes).map_err(damaged)?;
    let mut last = (header.e_shoff(LE), size_of_val(sections) as u64);
    for section in sections {
        if section.sh_offset(LE) > last.0 {
            last = (section.sh_offset(LE), section.file_range(LE).map_or(0, |(_, size)| size));
        }
    }
    let end = last.0.checked_add(last.1).and_then(|end| usize::try_from(end).ok());
    end.and_then(|end| bytes.get(..end)).ok_or_else(|| malformed("it is cut short, in a section"))
}

/// The loader allocates from the first segment's start to the last one's end, and copies each there.
fn check_segments(header: &Header, bytes: &[u8]) -> Parsed<Range<u64>> {
    limits::SEGMENTS.check(header.e_phnum(LE).into())?;
    let segments = header.program_headers(LE, bytes).map_err(damaged)?;
    let segments = || segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD);
    let loaded = (segments().next().zip(segments().next_back()))
        .map(|(first, last)| first.p_vaddr(LE)..last.p_vaddr(LE).saturating_add(last.p_memsz(LE)))
        .filter(|loaded| !loaded.is_empty())
        .ok_or_else(|| malformed("it has nothing to load"))?;
    limits::LOADED.check(loaded.end)?;
    for segment in segments() {
        segment.data(LE, bytes).map_err(|()| malformed("it is cut short, inside a segment"))?;
        let (start, size) = (segment.p_vaddr(LE), segment.p_memsz(LE).max(segment.p_filesz(LE)));
        let fits = loaded.start <= start && start.saturating_add(size) <= loaded.end;
        require(fits || size == 0, "its segments are out of order, or overflow")?;
    }
    Ok(loaded)
}

fn check_sections<'a>(header: &Header, bytes: &'a [u8]) -> Parsed<SectionTable<'a, Header>> {
    let sections = header.sections(LE, bytes).map_err(damaged)?;
    let (mut names, mut total) = (Budget::new(limits::names(bytes.len())), 0);
    for (index, section) in sections.iter().enumerate() {
        let kind = section.sh_type(LE);
        require((kind == elf::SHT_NULL) == (index == 0), "a null section is out of place")?;
        let has_names = index == usize::from(header.e_shstrndx(LE));
        require(!has_names || kind == elf::SHT_STRTAB, "its sections have no table of names")?;
        let alignment = section.sh_addralign(LE).max(1);
        require(alignment.is_power_of_two(), "a section's alignment is no power of two")?;
        let name = sections.section_name(LE, section).map_err(damaged)?;
        names.spend(name.len() as u64)?;
        // ROCr 5.2 casts these by their names.
        let named = match name {
            b".symtab" => elf::SHT_SYMTAB,
            b".strtab" => elf::SHT_STRTAB,
            b".note" => elf::SHT_NOTE,
            _ => kind,
        };
        require(kind == named, "a section is not of the type that its name says")?;
        // Bound the sum, or one table could be read once for each of 65,000 sections.
        total += section.data(LE, bytes).map_err(damaged)?.len();
        require(total <= bytes.len(), "its sections overlap")?;
    }
    Ok(sections)
}

impl<'a> Elf<'a> {
    /// Whether the `size` bytes at `address` are loaded. `address` must be, even if `size` is 0.
    pub(super) fn loads(&self, address: u64, size: u64) -> bool {
        self.loaded.contains(&address) && size <= self.loaded.end - address
    }

    pub(super) fn stripped(&self) -> Option<Stripped> {
        let table = |kind| self.sections.iter().find(|section| section.sh_type(LE) == kind);
        let dynamic = table(elf::SHT_DYNSYM).filter(|_| table(elf::SHT_SYMTAB).is_none())?;
        let name = self.sections.section_name(LE, dynamic).ok().filter(|it| *it == b".dynsym")?;
        let place = |address: usize| address - self.bytes.as_ptr().addr();
        let kind = place((&raw const dynamic.sh_type).addr());
        Some(Stripped { kind, name: place(name.as_ptr().addr()) })
    }

    /// The contents of the sections that hold instructions.
    pub(super) fn machine_code(&self) -> impl Iterator<Item = &'a [u8]> {
        (self.sections.iter())
            .filter(|section| section.sh_flags(LE) & u64::from(elf::SHF_EXECINSTR) != 0)
            .filter_map(|section| section.data(LE, self.bytes).ok())
    }

    /// The contents of the metadata notes. It checks the other notes too.
    pub(super) fn metadata_notes(&self) -> Parsed<Vec<&'a [u8]>> {
        let mut metadata = Vec::new();
        for section in self.sections.iter().filter(|it| it.sh_type(LE) == elf::SHT_NOTE) {
            let data = section.data(LE, self.bytes).map_err(damaged)?;
            // ROCr steps by 4 bytes, whatever the section's alignment.
            let mut notes = NoteIterator::<Header>::new(LE, 4, data).map_err(damaged)?;
            let mut end = 0usize;
            loop {
                let note = match notes.next() {
                    Ok(Some(note)) => note,
                    // Zeros that pad the section may be too few to make an empty note.
                    Err(error) if data.iter().skip(end).any(|&byte| byte != 0) => {
                        return Err(damaged(error));
                    }
                    _ => break,
                };
                let padded = |size: u32| (size as usize).next_multiple_of(4);
                end += NOTE_HEADER + padded(note.n_namesz(LE)) + padded(note.n_descsz(LE));
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    metadata.push(note.desc());
                }
            }
        }
        Ok(metadata)
    }
}

/// The offsets of the type and the name of `.dynsym`, in a file that has no other symbol table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stripped {
    kind: usize,
    name: usize,
}

impl Stripped {
    /// Relabels `.dynsym` as `.symtab`, the only table in which ROCr looks for kernels. ROCr 5.2
    /// finds that table by name, and later releases by type.
    pub(super) fn disguise(self, bytes: &mut [u8]) {
        bytes[self.kind..][..4].copy_from_slice(&elf::SHT_SYMTAB.to_le_bytes());
        bytes[self.name..][..7].copy_from_slice(b".symtab");
    }
}
