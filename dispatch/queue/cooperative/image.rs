//! Wraps a few words of machine code in a code object, since only ROCr's loader makes memory
//! executable on every version, and flushes the instruction caches.

use object::elf::{FileHeader64, Ident, ProgramHeader64, SectionHeader64, Sym64};
use object::{LittleEndian as LE, U16, U32, U64, bytes_of, bytes_of_slice, elf};
use rmpv::Value;

use crate::dispatch::code_object::{ELFOSABI_AMDGPU_HSA, NT_AMDGPU_METADATA};

pub(super) const KERNEL: &str = "arm_grid_barrier";

/// Code object version 4, which every supported ROCr loads.
const VERSION_4: u8 = 2;

/// Offsets in the file, which are also the addresses of the loaded part.
const DESCRIPTOR: usize = 192;
const ENTRY: usize = 256;
/// A GPU fetches up to 1 KiB past the last instruction.
const LOADED: usize = 2048;

/// A kernel that takes one `u32`, and runs as one work-item.
pub(super) struct Image<'a> {
    pub(super) processor: &'a str,
    pub(super) machine: u32,
    pub(super) wavefront_size: u32,
    /// Bytes 48 to 59 of its descriptor.
    pub(super) settings: [u32; 3],
    pub(super) code: Vec<u32>,
}

impl Image<'_> {
    /// One segment with the headers, the descriptor and the code, and then the tables.
    pub(super) fn to_elf(&self) -> Vec<u8> {
        let mut text = [0; (LOADED - DESCRIPTOR) / 4];
        (text[2], text[4]) = (4, (ENTRY - DESCRIPTOR) as u32);
        text[12..15].copy_from_slice(&self.settings);
        text[16..][..self.code.len()].copy_from_slice(&self.code);

        let names = format!("\0.text\0.note\0.symtab\0.strtab\0{KERNEL}.kd\0");
        let name = |name: &str| U32::new(LE, names.find(name).unwrap_or(0) as u32);
        let symbol = Sym64 {
            st_name: name(KERNEL),
            st_info: elf::STB_GLOBAL << 4 | elf::STT_OBJECT,
            st_other: elf::STV_PROTECTED,
            st_shndx: U16::new(LE, 1),
            st_value: wide(DESCRIPTOR),
            st_size: wide(ENTRY - DESCRIPTOR),
        };
        let mut file = vec![0; DESCRIPTOR];
        let mut section = |title: &str, kind: u32, contents: &[u8]| {
            let (start, is_text, is_table) =
                (file.len(), kind == elf::SHT_PROGBITS, kind == elf::SHT_SYMTAB);
            file.extend(contents);
            file.resize(file.len().next_multiple_of(8), 0);
            let flags = if is_text { elf::SHF_ALLOC | elf::SHF_EXECINSTR } else { 0 };
            SectionHeader64 {
                sh_name: name(title),
                sh_type: U32::new(LE, kind),
                sh_flags: U64::new(LE, flags.into()),
                sh_addr: wide(if is_text { start } else { 0 }),
                sh_offset: wide(if contents.is_empty() { 0 } else { start }),
                sh_size: wide(contents.len()),
                // The symbols' names are in section 4, and symbol 1 is the first global one.
                sh_link: U32::new(LE, if is_table { 4 } else { 0 }),
                sh_info: U32::new(LE, is_table.into()),
                sh_addralign: wide(if contents.is_empty() { 0 } else { 4 }),
                sh_entsize: wide(if is_table { size_of_val(&symbol) } else { 0 }),
            }
        };
        let sections = [
            section("", elf::SHT_NULL, &[]),
            section(".text", elf::SHT_PROGBITS, bytemuck::cast_slice(&text)),
            section(".note", elf::SHT_NOTE, &self.note()),
            section(".symtab", elf::SHT_SYMTAB, bytes_of_slice(&[Sym64::default(), symbol])),
            section(".strtab", elf::SHT_STRTAB, names.as_bytes()),
        ];
        let header = self.header(file.len(), sections.len() as u16);
        let headers = [bytes_of(&header), bytes_of(&segment())].concat();
        file[..headers.len()].copy_from_slice(&headers);
        file.extend(bytes_of_slice(&sections));
        file
    }

    /// The last section holds the section names.
    fn header(&self, section_table: usize, sections: u16) -> FileHeader64<LE> {
        let size = |bytes: usize| U16::new(LE, bytes as u16);
        FileHeader64 {
            e_ident: Ident {
                magic: elf::ELFMAG,
                class: elf::ELFCLASS64,
                data: elf::ELFDATA2LSB,
                version: elf::EV_CURRENT,
                os_abi: ELFOSABI_AMDGPU_HSA,
                abi_version: VERSION_4,
                padding: [0; 7],
            },
            e_type: U16::new(LE, elf::ET_DYN),
            e_machine: U16::new(LE, elf::EM_AMDGPU),
            e_version: U32::new(LE, elf::EV_CURRENT.into()),
            e_entry: wide(0),
            e_phoff: wide(size_of::<FileHeader64<LE>>()),
            e_shoff: wide(section_table),
            e_flags: U32::new(LE, self.machine),
            e_ehsize: size(size_of::<FileHeader64<LE>>()),
            e_phentsize: size(size_of::<ProgramHeader64<LE>>()),
            e_phnum: U16::new(LE, 1),
            e_shentsize: size(size_of::<SectionHeader64<LE>>()),
            e_shnum: U16::new(LE, sections),
            e_shstrndx: U16::new(LE, sections - 1),
        }
    }

    fn note(&self) -> Vec<u8> {
        let argument =
            map([(".offset", 0.into()), (".size", 4.into()), (".value_kind", "by_value".into())]);
        let kernel = map([
            (".name", KERNEL.into()),
            (".symbol", format!("{KERNEL}.kd").into()),
            (".args", vec![argument].into()),
            (".kernarg_segment_size", 4.into()),
            (".kernarg_segment_align", 4.into()),
            (".group_segment_fixed_size", 0.into()),
            (".private_segment_fixed_size", 0.into()),
            (".max_flat_workgroup_size", 1.into()),
            (".wavefront_size", self.wavefront_size.into()),
            (".sgpr_count", 10.into()),
            (".vgpr_count", 1.into()),
        ]);
        let metadata = map([
            ("amdhsa.version", vec![Value::from(1), 1.into()].into()),
            ("amdhsa.target", format!("amdgcn-amd-amdhsa--{}", self.processor).into()),
            ("amdhsa.kernels", vec![kernel].into()),
        ]);
        let mut encoded = Vec::new();
        // Writing to a vector cannot fail.
        let _ = rmpv::encode::write_value(&mut encoded, &metadata);
        let header = [7, encoded.len() as u32, NT_AMDGPU_METADATA];
        encoded.resize(encoded.len().next_multiple_of(4), 0);
        [bytemuck::cast_slice(&header), b"AMDGPU\0\0".as_slice(), &encoded].concat()
    }
}

fn segment() -> ProgramHeader64<LE> {
    ProgramHeader64 {
        p_type: U32::new(LE, elf::PT_LOAD),
        p_flags: U32::new(LE, elf::PF_R | elf::PF_X),
        p_offset: wide(0),
        p_vaddr: wide(0),
        p_paddr: wide(0),
        p_filesz: wide(LOADED),
        p_memsz: wide(LOADED),
        p_align: wide(4096),
    }
}

fn wide(value: usize) -> U64<LE> {
    U64::new(LE, value as u64)
}

fn map<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Map(entries.map(|(key, value)| (key.into(), value)).into())
}
