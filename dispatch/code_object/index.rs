//! Finds a code object's kernels, by pairing the records in its metadata with its descriptors.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::descriptor::{self, Descriptor};
use super::elf::Elf;
use super::msgpack::{self, string, text};
use super::outline::{ArgumentLists, ArgumentsKey, Outline};
use super::{AskedServices, KernelEntry, Parsed, is_unknown, limits, malformed};
use crate::agents::Target;
use crate::dispatch::printf::Formats;

/// What one pass over the metadata finds.
pub(super) struct Index {
    pub(super) target: Target,
    /// The kernels of the metadata in its order, and then any that have only a descriptor.
    pub(super) entries: Vec<KernelEntry>,
    pub(super) services: AskedServices,
    pub(super) formats: Formats,
}

struct Reader<'a> {
    file: &'a [u8],
    index: Index,
    descriptors: Descriptors<'a>,
    lists: ArgumentLists<'a>,
    /// The first kernel with these arguments by its record, and this size of them by its descriptor.
    first_alike: BTreeMap<(ArgumentsKey, u32), usize>,
}

impl Index {
    pub(super) fn read<'a>(elf: &Elf<'a>, descriptors: &'a [Descriptor<'a>]) -> Parsed<Self> {
        let (services, formats, lists, first_alike) = Default::default();
        let entries = Vec::with_capacity(descriptors.len());
        let index = Self { target: elf.target.clone(), entries, services, formats };
        let descriptors = Descriptors::new(descriptors);
        let mut reader = Reader { file: elf.bytes, index, descriptors, lists, first_alike };
        // The linker keeps a note from each source file.
        for note in elf.metadata_notes()? {
            reader.add_note(note)?;
        }
        let mut index = Self { services: reader.lists.services, ..reader.index };
        for descriptor in reader.descriptors.unclaimed() {
            index.entries.push(KernelEntry::new(descriptor, None, index.entries.len()));
        }
        Ok(index)
    }
}

impl<'a> Reader<'a> {
    fn add_note(&mut self, mut note: &'a [u8]) -> Parsed<()> {
        let count = rmp::decode::read_map_len(&mut note);
        for _ in 0..count.map_err(|_| malformed("its metadata is not a MessagePack map"))? {
            match string(value(&mut note)?) {
                Some(b"amdhsa.target") if is_unknown(&self.index.target) => {
                    if let Some(id) = text(value(&mut note)?) {
                        self.index.target = Target::parse(&id);
                    }
                }
                Some(b"amdhsa.kernels") => {
                    for _ in 0..list_length(&mut note)? {
                        self.add_kernel(&mut note)?;
                    }
                }
                Some(b"amdhsa.printf") => {
                    for _ in 0..list_length(&mut note)? {
                        // A format need not be UTF-8.
                        string(value(&mut note)?).inspect(|entry| self.index.formats.add(entry));
                    }
                }
                _ => drop(value(&mut note)?),
            }
        }
        Ok(())
    }

    /// Takes one record from `note`. One that leads to no descriptor could not run, and is left out.
    fn add_kernel(&mut self, note: &mut &'a [u8]) -> Parsed<()> {
        let place = |rest: &[u8]| rest.as_ptr().addr() - self.file.as_ptr().addr();
        let start = place(note);
        let Some(outline) = Outline::take(note, &mut self.lists) else {
            return msgpack::take(note, limits::RECORD, "its metadata").map(drop);
        };
        let record = start..place(note);
        limits::RECORD.check(record.len() as u64)?;

        let Outline { name, symbol, .. } = outline;
        let found = [symbol, name].into_iter().filter_map(string).find_map(|symbol| {
            (self.descriptors.claim(symbol)).or_else(|| {
                self.descriptors.claim(&[symbol, descriptor::SUFFIX.as_bytes()].concat())
            })
        });
        let Some(descriptor) = found else { return Ok(()) };
        let arguments = (outline.arguments_key(), descriptor.kernarg_size());
        let first_alike = *self.first_alike.entry(arguments).or_insert(self.index.entries.len());
        let entry = KernelEntry::new(descriptor, text(name).as_deref(), first_alike);
        self.index.entries.push(entry.described_by(&outline, record));
        Ok(())
    }
}

/// Finds descriptors by their symbols, and knows which of them a record has claimed.
struct Descriptors<'a> {
    all: &'a [Descriptor<'a>],
    is_claimed: Vec<bool>,
    /// Compilers write records in the order of their symbols, so this one is tried first.
    next: usize,
    /// It is made only if that order does not hold.
    by_symbol: Option<HashMap<&'a [u8], usize>>,
}

impl<'a> Descriptors<'a> {
    fn new(all: &'a [Descriptor<'a>]) -> Self {
        Self { all, is_claimed: vec![false; all.len()], next: 0, by_symbol: None }
    }

    fn claim(&mut self, symbol: &[u8]) -> Option<Descriptor<'a>> {
        let by_symbol = || self.all.iter().map(|it| it.symbol.as_bytes()).zip(0..).collect();
        let index = match self.all.get(self.next) {
            Some(next) if next.symbol.as_bytes() == symbol => self.next,
            _ => *self.by_symbol.get_or_insert_with(by_symbol).get(symbol)?,
        };
        (self.is_claimed[index], self.next) = (true, index + 1);
        Some(self.all[index])
    }

    /// The descriptors whose symbols no record names.
    fn unclaimed(&self) -> Vec<Descriptor<'a>> {
        let all = || self.all.iter().zip(&self.is_claimed);
        let mut unclaimed = Vec::from_iter(all().filter(|it| !it.1).map(|it| *it.0));
        if !unclaimed.is_empty() {
            let claimed: HashSet<_> = all().filter(|it| *it.1).map(|it| it.0.symbol).collect();
            unclaimed.retain(|descriptor| !claimed.contains(descriptor.symbol));
        }
        unclaimed
    }
}

fn value<'a>(note: &mut &'a [u8]) -> Parsed<&'a [u8]> {
    msgpack::skip(note, |_| {}).ok_or_else(|| msgpack::cut_short("its metadata"))
}

/// Takes the header of a list. Any other value is taken whole, as a list of nothing.
fn list_length(note: &mut &[u8]) -> Parsed<u32> {
    let mut items = *note;
    match rmp::decode::read_array_len(&mut items) {
        Ok(length) => {
            *note = items;
            Ok(length)
        }
        Err(_) => value(note).map(|_| 0),
    }
}
