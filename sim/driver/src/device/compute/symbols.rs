//! Kernels' names, from the symbols of the loaded code object.

use crate::device::bus::Bus;
use crate::memory::PAGE;

const PT_DYNAMIC: u32 = 2;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;

const PROGRAM_HEADER_SIZE: u64 = 56;
const DYNAMIC_ENTRY_SIZE: u64 = 16;
const SYMBOL_SIZE: u64 = 24;
const LONGEST_NAME: usize = 1024;
/// A kernel that is given preloaded arguments starts this far into its code.
const FALLBACK_PROLOGUE: u64 = 256;

/// The name of the kernel whose descriptor or code starts here. ROCr's own kernels have none.
pub fn kernel_name(bus: &mut Bus<'_>, address: u64) -> Option<String> {
    symbol_at(bus, address).or_else(|| symbol_at(bus, address.checked_sub(FALLBACK_PROLOGUE)?))
}

fn symbol_at(bus: &mut Bus<'_>, address: u64) -> Option<String> {
    let pages = (0..=address / PAGE).rev().map(|page| page * PAGE);
    let base = pages
        .map_while(|page| Some((page, bus.load::<[u8; 4]>(page).ok()?)))
        .find_map(|(page, magic)| (magic == *b"\x7fELF").then_some(page))?;
    let mut word = |offset: u64| bus.load::<u64>(base.wrapping_add(offset)).ok();

    let (headers, count) = (word(32)?, word(56)? as u16);
    let mut headers =
        (0..count.into()).map(|index| headers.wrapping_add(index * PROGRAM_HEADER_SIZE));
    let header = headers.find(|&at| word(at).is_some_and(|kind| kind as u32 == PT_DYNAMIC))?;
    let dynamic = word(header.wrapping_add(16))?;
    let mut table = |tag: u64| {
        (0..)
            .map(|index| dynamic.wrapping_add(index * DYNAMIC_ENTRY_SIZE))
            .map_while(|at| Some((word(at).filter(|&tag| tag != 0)?, word(at.wrapping_add(8))?)))
            .find_map(|(other, offset)| (other == tag).then_some(offset))
    };
    let (symbols, strings) = (table(DT_SYMTAB)?, table(DT_STRTAB)?);

    // Linkers put the strings after the symbols.
    let name = (symbols..strings)
        .step_by(SYMBOL_SIZE as usize)
        .map_while(|at| Some((word(at)? as u32, word(at.wrapping_add(8))?)))
        .find_map(|(name, value)| (value == address - base).then_some(name))?;
    let bytes: Vec<u8> = (strings.wrapping_add(name.into())..)
        .map_while(|at| Some(word(at)? as u8).filter(|&byte| byte != 0))
        .take(LONGEST_NAME)
        .collect();
    Some(bytes.strip_suffix(b".kd").unwrap_or(&bytes).escape_ascii().to_string())
}
