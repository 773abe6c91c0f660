//! Symbols and relocations: what a code object defines and needs, and where the loader writes.

use std::collections::{BTreeSet, HashSet};

use object::read::elf::{Rela, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};

use super::descriptor::{self, Descriptor};
use super::elf::{Elf, Header};
use super::limits::Budget;
use super::protocol::PHASED_SYMBOL;
use super::{Parsed, damaged, limits, malformed, require, unsupported};

const STT_AMDGPU_HSA_KERNEL: u8 = 10;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;
/// HIP's `__managed__ x` is a pointer `x`, which the runtime sets, and the value `x.managed`.
const MANAGED: &str = ".managed";

/// A variable in global or constant memory that a code object exports.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariableInfo {
    /// The name. A C++ variable's can be mangled.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Whether kernels cannot write it: it is `const`, or since clang 20 `__constant__`.
    pub is_read_only: bool,
    /// Whether it is HIP's `__managed__`. A load puts it where the host reaches it too.
    pub is_managed: bool,
}

impl VariableInfo {
    /// The symbol of its value.
    pub(crate) fn symbol(&self) -> String {
        format!("{}{}", self.name, if self.is_managed { MANAGED } else { "" })
    }
}

pub(super) struct Symbols<'a> {
    pub(super) descriptors: Vec<Descriptor<'a>>,
    pub(super) variables: Vec<VariableInfo>,
    pub(super) externals: Vec<String>,
    pub(super) has_phased_symbol: bool,
}

struct Table<'a> {
    symbols: SymbolTable<'a, Header>,
    descriptors: Vec<Descriptor<'a>>,
    variables: Vec<VariableInfo>,
}

pub(super) fn parse<'a>(elf: &Elf<'a>) -> Parsed<Symbols<'a>> {
    let (full, dynamic) = (Table::read(elf, elf::SHT_SYMTAB)?, Table::read(elf, elf::SHT_DYNSYM)?);
    let externals = check_relocations(elf, [&full.symbols, &dynamic.symbols])?;
    let has_phased_symbol = full.has_private_variable(PHASED_SYMBOL);
    let Table { descriptors, variables, .. } = if full.symbols.is_empty() { dynamic } else { full };
    Ok(Symbols { descriptors, variables: join_managed(variables), externals, has_phased_symbol })
}

impl<'a> Table<'a> {
    fn read(elf: &Elf<'a>, kind: u32) -> Parsed<Self> {
        let count = elf.sections.iter().filter(|section| section.sh_type(LE) == kind).count();
        require(count <= 1, "it has two symbol tables of one kind")?;
        let symbols = elf.sections.symbols(LE, elf.bytes, kind).map_err(damaged)?;
        let mut names = Budget::new(limits::names(elf.bytes.len()));
        let mut table = Self { symbols, descriptors: Vec::new(), variables: Vec::new() };
        for symbol in symbols.iter() {
            let name = symbols.symbol_name(LE, symbol).map_err(damaged)?;
            names.spend(name.len() as u64)?;
            if symbol.st_type() == STT_AMDGPU_HSA_KERNEL {
                return Err(unsupported("it has a kernel in the format of version 2"));
            }
            if symbol.st_type() == elf::STT_OBJECT && !symbol.is_local() {
                table.add_object(elf, symbol, name)?;
            }
        }
        Ok(table)
    }

    /// Checks an exported object, and lists it if it is a descriptor or a variable that is loaded.
    fn add_object(&mut self, elf: &Elf<'a>, symbol: &elf::Sym64<LE>, name: &'a [u8]) -> Parsed<()> {
        let refusal = |problem| {
            malformed(format_args!("the symbol {:?} is {problem}", String::from_utf8_lossy(name)))
        };
        let home = elf.sections.section(SectionIndex(symbol.st_shndx(LE).into()));
        let home = home.map_err(|_| refusal("in no section"))?;
        let (address, start) = (symbol.st_value(LE), home.sh_addr(LE));
        let offset = address.checked_sub(start).ok_or_else(|| refusal("out of bounds"))?;
        // The loader asserts this of a symbol whose section it finds in the loaded range.
        if elf.loads(start, 0) && !elf.loads(address, 0) {
            return Err(refusal("out of bounds"));
        }
        let has_flag = |flag: u32| home.sh_flags(LE) & u64::from(flag) != 0;
        let is_loaded = elf.loads(start, 0) && has_flag(elf::SHF_ALLOC);

        if name.ends_with(descriptor::SUFFIX.as_bytes()) {
            // The loader reads a descriptor from the file.
            let bytes = (home.data(LE, elf.bytes).ok())
                .filter(|_| home.sh_type(LE) == elf::SHT_PROGBITS)
                .and_then(|data| data.get(offset.try_into().ok()?..)?.first_chunk())
                .filter(|_| is_loaded && elf.loads(address, descriptor::SIZE as u64))
                .ok_or_else(|| refusal("out of bounds"))?;
            self.descriptors.extend(str::from_utf8(name).map(|symbol| Descriptor {
                symbol,
                address,
                bytes,
            }));
        } else if let Ok(name) = str::from_utf8(name)
            && is_loaded
            // Clang marks each HIP source file with a byte of its own.
            && !name.starts_with("__hip_cuid_")
        {
            // The host's copies must stay within the section, whatever size the symbol claims.
            let room = home.sh_size(LE).saturating_sub(offset).min(elf.loaded.end - address);
            self.variables.push(VariableInfo {
                name: name.into(),
                size: symbol.st_size(LE).min(room),
                is_read_only: !has_flag(elf::SHF_WRITE),
                is_managed: false,
            });
        }
        Ok(())
    }

    /// A linker may have added a dot and a suffix to the name.
    fn has_private_variable(&self, wanted: &[u8]) -> bool {
        let is_private = |it: &&elf::Sym64<LE>| it.st_type() == elf::STT_OBJECT && it.is_local();
        (self.symbols.iter().filter(is_private))
            .filter_map(|symbol| self.symbols.symbol_name(LE, symbol).ok()?.strip_prefix(wanted))
            .any(|suffix| matches!(suffix, [] | [b'.', ..]))
    }
}

fn text(name: &[u8]) -> Parsed<&str> {
    str::from_utf8(name).map_err(|_| malformed("the name of an undefined symbol is not UTF-8"))
}

/// Merges the pointer and the value of each managed variable into one entry.
fn join_managed(mut variables: Vec<VariableInfo>) -> Vec<VariableInfo> {
    let pointers: HashSet<_> =
        variables.iter().filter(|it| it.size == 8).map(|it| it.name.as_str()).collect();
    let managed: HashSet<_> = (variables.iter())
        .filter_map(|it| it.name.strip_suffix(MANAGED).filter(|name| pointers.contains(name)))
        .map(str::to_owned)
        .collect();
    variables.retain(|variable| !managed.contains(&variable.name));
    for variable in &mut variables {
        if let Some(name) = variable.name.strip_suffix(MANAGED).and_then(|it| managed.get(it)) {
            (variable.name, variable.is_managed) = (name.clone(), true);
        }
    }
    variables
}

/// Returns the names of the undefined symbols that the relocations use.
fn check_relocations(elf: &Elf<'_>, tables: [&SymbolTable<'_, Header>; 2]) -> Parsed<Vec<String>> {
    let mut undefined = BTreeSet::new();
    for section in elf.sections.iter() {
        let Some((relocations, link)) = section.rela(LE, elf.bytes).map_err(damaged)? else {
            continue;
        };
        let target = section.sh_info(LE) as usize;
        require(target < elf.sections.len(), "some relocations are for no section")?;
        let table = tables.iter().position(|table| !table.is_empty() && table.section() == link);
        let table = table.ok_or_else(|| malformed("some relocations have no symbol table"))?;
        // Relocations that target a section are for the linker. `--emit-relocs` leaves them in.
        for relocation in relocations.iter().filter(|_| target == 0) {
            let index = relocation.r_sym(LE, false) as usize;
            let symbol = tables[table].symbols().get(index);
            let symbol = symbol.ok_or_else(|| malformed("a relocation has no symbol"))?;
            check_relocation(elf, relocation, symbol)?;
            if index != 0 && symbol.is_undefined(LE) {
                undefined.insert((table, index));
            }
        }
    }
    let name = |(table, index): (usize, usize)| {
        let symbol = tables[table].symbol(SymbolIndex(index)).map_err(damaged)?;
        text(tables[table].symbol_name(LE, symbol).map_err(damaged)?)
    };
    let names = undefined.into_iter().map(name).collect::<Parsed<BTreeSet<_>>>()?;
    Ok(names.into_iter().map(str::to_owned).collect())
}

fn check_relocation(
    elf: &Elf<'_>,
    relocation: &elf::Rela64<LE>,
    symbol: &elf::Sym64<LE>,
) -> Parsed<()> {
    let kind = relocation.r_type(LE, false);
    let width = if matches!(kind, R_AMDGPU_ABS64 | R_AMDGPU_RELATIVE64) { 8 } else { 4 };
    require(elf.loads(relocation.r_offset(LE), width), "a relocation is out of bounds")?;
    // The loader takes any symbol with a type to be defined here.
    let is_here = !symbol.is_undefined(LE) && elf.loads(symbol.st_value(LE), 0);
    require(is_here || symbol.st_type() == elf::STT_NOTYPE, "a relocation's symbol is not loaded")?;
    let has_base = kind != R_AMDGPU_RELATIVE64 || elf.loaded.start == 0;
    require(has_base, "it has relative addresses, and does not start at 0")
}
