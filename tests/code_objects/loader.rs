//! What ROCr's loader would follow out of bounds.

use std::mem::offset_of;

use object::LittleEndian as LE;
use object::elf::{FileHeader64, ProgramHeader64, Rela64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, SectionHeader};

use crate::support::{assert_refused, find, object, read};
use crate::toolchain;

tests! {
    headers_and_sections,
    symbols,
    relocations,
    a_name_that_all_symbols_share_is_not_read_for_each,
    a_kernels_metadata_has_a_limit,
}

/// The place and size of a field in a structure that starts at `$start`.
macro_rules! field {
    ($start:expr, $ty:ident.$name:ident) => {
        ($start + offset_of!($ty<LE>, $name), size_of_field(|it: &$ty<LE>| &it.$name))
    };
}

fn size_of_field<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

struct Sample(Vec<u8>);

impl Sample {
    /// Where a section's header is, and its contents.
    fn section(&self, name: &str) -> (usize, &[u8]) {
        let bytes = &self.0[..];
        let sections = FileHeader64::<LE>::parse(bytes).unwrap().sections(LE, bytes).unwrap();
        let (_, header) = sections.section_by_name(LE, name.as_bytes()).unwrap();
        (self.place(header), header.data(LE, bytes).unwrap())
    }

    fn place<T: ?Sized>(&self, part: &T) -> usize {
        std::ptr::from_ref(part).addr() - self.0.as_ptr().addr()
    }

    fn symbol(&self, name: &str) -> usize {
        let offset = find(self.section(".strtab").1, format!("\0{name}\0").as_bytes()) as u32 + 1;
        let mut symbols = self.section(".symtab").1.chunks(size_of::<Sym64<LE>>());
        self.place(symbols.find(|symbol| symbol.starts_with(&offset.to_le_bytes())).unwrap())
    }

    fn set(&mut self, (at, size): (usize, usize), value: u64) {
        self.0[at..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    #[track_caller]
    fn refuses(&self, field: (usize, usize), value: u64, reason: &str) {
        let mut copy = Self(self.0.clone());
        copy.set(field, value);
        assert_refused(&copy.0, reason);
    }
}

fn headers_and_sections() {
    let it = Sample(object("gfx942"));
    it.refuses(field!(0, FileHeader64.e_version), 0, "ELF version");
    it.refuses(field!(0, FileHeader64.e_shnum), 0, "no usable table");
    it.refuses(field!(0, FileHeader64.e_shstrndx), 0xffff, "no usable table");
    it.refuses(field!(0, FileHeader64.e_phnum), 0xffff, "256 segments");
    let last_load = (64..).step_by(56).take(8).filter(|&at| it.0[at..][..4] == [1, 0, 0, 0]).last();
    it.refuses(field!(last_load.unwrap(), ProgramHeader64.p_memsz), 1 << 40, "bytes of memory");
    let (comment, names) = (it.section(".comment").0, it.section(".shstrtab").0);
    it.refuses(field!(comment, SectionHeader64.sh_type), 0, "null section");
    it.refuses(field!(comment, SectionHeader64.sh_type), 2, "two symbol tables");
    it.refuses(field!(comment, SectionHeader64.sh_offset), 1 << 40, "cut short");
    it.refuses(field!(comment, SectionHeader64.sh_addralign), 3, "alignment");
    it.refuses(field!(names, SectionHeader64.sh_type), 1, "table of names");
    for name in [".symtab", ".strtab", ".note"] {
        it.refuses(field!(it.section(name).0, SectionHeader64.sh_type), 1, "that its name says");
    }
    it.refuses(field!(it.section(".symtab").0, SectionHeader64.sh_link), 1, "damaged");

    let mut it = it;
    it.set(field!(comment, SectionHeader64.sh_offset), 0);
    it.refuses(field!(comment, SectionHeader64.sh_size), it.0.len() as u64, "sections overlap");
    // The loader takes the file to reach as far as even an empty section starts.
    it.set(field!(comment, SectionHeader64.sh_type), 8);
    it.refuses(field!(comment, SectionHeader64.sh_offset), 1 << 20, "cut short");
}

fn symbols() {
    let it = Sample(object("gfx942"));
    let symbol = it.symbol("sum.kd");
    it.refuses(field!(symbol, Sym64.st_shndx), 0xfff1, "\"sum.kd\" is in no section");
    it.refuses(field!(symbol, Sym64.st_shndx), 0, "\"sum.kd\" is in no section");
    it.refuses(field!(symbol, Sym64.st_value), 0, "\"sum.kd\" is out of bounds");
    it.refuses(field!(symbol, Sym64.st_value), u64::MAX, "\"sum.kd\" is out of bounds");
    it.refuses(field!(symbol, Sym64.st_name), 1 << 30, "damaged");
    it.refuses(field!(symbol, Sym64.st_info), 10, "version 2");
    it.refuses(field!(it.section(".rodata").0, SectionHeader64.sh_type), 8, "out of bounds");

    // Without its suffix it is a variable, through which safe code writes.
    let mut it = it;
    let (names, name) = (it.section(".strtab").1, b"\0sum.kd\0");
    it.set((it.place(names) + find(names, name) + 4, 1), b'_'.into());
    assert!(read(&it.0).unwrap()[0][0].variables().iter().any(|it| it.name == "sum_kd"));
    it.set(field!(symbol, Sym64.st_size), 1 << 20);
    let size = read(&it.0).unwrap()[0][0].variables()[0].size;
    assert!((64..=it.section(".rodata").1.len() as u64).contains(&size), "{size}");
}

fn relocations() {
    let it = Sample(toolchain::lifetime("gfx942"));
    let code = read(&it.0).unwrap().remove(0).remove(0);
    assert_eq!(code.externals(), ["digits", "history"]);
    let (header, table) = it.section(".rela.dyn");
    let first = it.place(table);
    it.refuses(field!(first, Rela64.r_offset), code.loaded_size() - 7, "relocation is out of");
    it.refuses(field!(first, Rela64.r_info), 999 << 32 | 3, "a relocation has no symbol");
    it.refuses(field!(header, SectionHeader64.sh_link), 1, "no symbol table");
    it.refuses(field!(header, SectionHeader64.sh_info), 999, "for no section");
    let undefined = it.place(it.section(".dynsym").1) + size_of::<Sym64<LE>>();
    it.refuses(field!(undefined, Sym64.st_info), 0x12, "symbol is not loaded");
    it.refuses(field!(64 + 56, ProgramHeader64.p_vaddr), 8, "does not start at 0");
}

impl Sample {
    /// Gives a section new contents, at the end of the file.
    fn replace(&mut self, name: &str, contents: &[u8]) {
        let header = self.section(name).0;
        self.set(field!(header, SectionHeader64.sh_offset), self.0.len() as u64);
        self.set(field!(header, SectionHeader64.sh_size), contents.len() as u64);
        self.0.extend(contents);
    }
}

fn a_name_that_all_symbols_share_is_not_read_for_each() {
    let mut it = Sample(object("gfx942"));
    it.replace(".symtab", &vec![0; 24 << 16]);
    it.replace(".strtab", &[vec![b'x'; 1 << 20], vec![0]].concat());
    assert_refused(&it.0, "bytes of names");
}

fn a_kernels_metadata_has_a_limit() {
    let mut it = Sample(object("gfx942"));
    let size = 8u32 << 20;
    let text = [&b"\xdb"[..], &size.to_be_bytes(), &vec![b'x'; size as usize + 2]].concat();
    let metadata = [&b"\x81\xaeamdhsa.kernels\x91"[..], &text].concat();
    let header = [7, metadata.len() as u32, 32].map(u32::to_le_bytes).concat();
    it.replace(".note", &[&header[..], b"AMDGPU\0\0", &metadata].concat());
    assert_refused(&it.0, "8388608 bytes of metadata for a kernel");
}
