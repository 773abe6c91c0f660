//! Symbols and relocations: what a code object defines and needs, and where the loader writes.

use std::collections::{BTreeSet, HashSet};

use object::read::elf::{Rela, SectionHeader, Sym, SymbolTable};
use object::{LittleEndian as LE, SectionIndex, SymbolIndex, elf};

use super::elf::{Elf, Header};
use super::limits::Budget;
use super::{Parsed, damaged, limits, malformed, require, unsupported};

const STT_AMDGPU_HSA_KERNEL: u8 = 10;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;
pub(crate) const DESCRIPTOR_SIZE: u64 = 64;
/// HIP's `__managed__ x` is a pointer `x`, which the runtime sets, and the value `x.managed`.
const MANAGED: &str = ".managed";
/// A private variable that only the phased protocol of AMD's device libraries has.
const PHASED_HOSTCALLS: &[u8] = b"last_signal_time";

/// A variable in global or constant memory that a code object exports.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct VariableInfo {
    /// The name. A C++ variable's can be mangled.
    pub name: String,
    /// Its size in bytes.
    pub size: u64,
    /// Whether the source declares it `const`, so that the code may hold copies of its value.
    pub is_read_only: bool,
    /// Whether it is HIP's `__managed__`. It lives in the GPU's memory like the others.
    pub is_managed: bool,
}

impl VariableInfo {
    /// The symbol of its value.
    pub(crate) fn symbol(&self) -> String {
        format!("{}{}", self.name, if self.is_managed { MANAGED } else { "" })
    }
}

pub(super) struct Symbols {
    pub(super) variables: Vec<VariableInfo>,
    pub(super) externals: Vec<String>,
    pub(super) has_phased_hostcalls: bool,
}

struct Table<'a> {
    symbols: SymbolTable<'a, Header>,
    variables: Vec<VariableInfo>,
}

pub(super) fn parse(elf: &Elf<'_>) -> Parsed<Symbols> {
    let (full, dynamic) = (Table::read(elf, elf::SHT_SYMTAB)?, Table::read(elf, elf::SHT_DYNSYM)?);
    let externals = check_relocations(elf, [&full.symbols, &dynamic.symbols])?;
    let has_phased_hostcalls = full.has_private_variable(PHASED_HOSTCALLS);
    let variables = if full.symbols.is_empty() { dynamic.variables } else { full.variables };
    Ok(Symbols { variables: join_managed(variables), externals, has_phased_hostcalls })
}

impl<'a> Table<'a> {
    fn read(elf: &Elf<'a>, kind: u32) -> Parsed<Self> {
        let count = elf.sections.iter().filter(|section| section.sh_type(LE) == kind).count();
        require(count <= 1, "it has two symbol tables of one kind")?;
        let symbols = elf.sections.symbols(LE, elf.bytes, kind).map_err(damaged)?;
        let (mut names, mut variables) = (Budget::new(limits::names(elf.bytes.len())), Vec::new());
        for symbol in symbols.iter() {
            let name = symbols.symbol_name(LE, symbol).map_err(damaged)?;
            names.spend(name.len() as u64)?;
            if symbol.st_type() == STT_AMDGPU_HSA_KERNEL {
                return Err(unsupported("it has a kernel in the format of version 2"));
            }
            if symbol.st_type() == elf::STT_OBJECT && !symbol.is_local() {
                variables.extend(check_object(elf, symbol, text(name)?)?);
            }
        }
        Ok(Self { symbols, variables })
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
    str::from_utf8(name).map_err(|_| malformed("the name of a symbol is not UTF-8"))
}

/// Returns `None` for a symbol that is not one of the program's variables.
fn check_object(
    elf: &Elf<'_>,
    symbol: &elf::Sym64<LE>,
    name: &str,
) -> Parsed<Option<VariableInfo>> {
    let Ok(home) = elf.sections.section(SectionIndex(symbol.st_shndx(LE).into())) else {
        return Err(malformed(format_args!("the variable {name:?} is in no section")));
    };
    let is_descriptor = name.ends_with(".kd");
    let size = if is_descriptor { DESCRIPTOR_SIZE } else { symbol.st_size(LE) };
    let (address, start) = (symbol.st_value(LE), home.sh_addr(LE));
    let end_in_home = address.checked_sub(start).and_then(|offset| offset.checked_add(size));
    let is_in_bounds = end_in_home.is_some_and(|end| end <= home.sh_size(LE))
        && elf.loads(start, 0)
        && elf.loads(address, size)
        // The loader reads a descriptor from the file.
        && !(is_descriptor && home.sh_type(LE) != elf::SHT_PROGBITS);
    if !is_in_bounds {
        return Err(malformed(format_args!("the symbol {name:?} is out of bounds")));
    }
    let is_read_only = home.sh_flags(LE) & u64::from(elf::SHF_WRITE) == 0;
    // Clang marks each HIP source file with a byte of its own.
    let is_variable = !is_descriptor && !name.starts_with("__hip_cuid_");
    Ok(is_variable.then(|| VariableInfo {
        name: name.into(),
        size,
        is_read_only,
        is_managed: false,
    }))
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
