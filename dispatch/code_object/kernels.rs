//! The list of a code object's kernels.
//!
//! A library has thousands of kernels, and a program launches few. So a load only finds each
//! kernel's name and its record in the metadata, and a record is decoded when it is first needed.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::descriptor::{self, Descriptor};
use super::elf::Elf;
use super::msgpack::{self, string, text};
use super::once::OnceBox;
use super::{Image, KernelInfo, Parsed, is_unknown, limits, malformed, metadata};
use crate::agents::Target;
use crate::dispatch::printf::Formats;

/// The kernels of the metadata in its order, and then any that have only a descriptor.
pub(super) struct Kernels {
    pub(super) target: Target,
    pub(super) entries: Vec<KernelEntry>,
    pub(super) services: AskedServices,
    pub(super) formats: Formats,
    /// The code object, unless `all` has been set from the start.
    image: Option<Image>,
    all: OnceBox<Vec<KernelInfo>>,
}

/// What is known of a kernel before its record is decoded.
pub(crate) struct KernelEntry {
    pub(crate) name: Arc<str>,
    pub(crate) symbol: Box<str>,
    pub(crate) role: KernelRole,
    descriptor: [u8; descriptor::SIZE],
    /// Where its record is in the code object. It is empty if the kernel has none.
    record: Range<usize>,
    info: OnceBox<KernelInfo>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum KernelRole {
    Normal,
    Constructor,
    Destructor,
}

/// The host's services for which some kernel has a hidden argument.
#[derive(Clone, Copy, Default)]
pub(crate) struct AskedServices {
    pub(crate) hostcall_buffer: bool,
    pub(crate) printf_buffer: bool,
    pub(crate) heap: bool,
}

impl AskedServices {
    /// Notes a string of a kernel's record. To take a name for a kind of argument does no harm.
    #[inline(always)]
    fn note(&mut self, text: &[u8]) {
        match text {
            // Most strings are keys, which begin with a dot and need no comparison.
            [b'.', ..] => {}
            _ if text == b"hidden_hostcall_buffer" => self.hostcall_buffer = true,
            _ if text == b"hidden_printf_buffer" => self.printf_buffer = true,
            _ if text == b"hidden_heap_v1" => self.heap = true,
            _ => {}
        }
    }
}

/// Each descriptor by its symbol, with whether the metadata has described it.
type Descriptors<'a> = HashMap<&'a str, (Descriptor<'a>, bool)>;

impl Kernels {
    /// With no `image` to keep the bytes of `elf`, this decodes every record now.
    pub(super) fn read(
        elf: &Elf<'_>,
        descriptors: &[Descriptor<'_>],
        image: Option<Image>,
    ) -> Parsed<Self> {
        let (services, formats) = Default::default();
        let (target, entries) = (elf.target.clone(), Vec::with_capacity(descriptors.len()));
        let mut this = Self { target, entries, services, formats, image, all: OnceBox::new() };
        let mut by_symbol = descriptors.iter().map(|&it| (it.symbol, (it, false))).collect();
        // The linker keeps a note from each source file.
        for note in elf.metadata_notes()? {
            this.add_note(elf.bytes, note, &mut by_symbol)?;
        }
        if by_symbol.values().any(|(_, is_described)| !is_described) {
            let others = descriptors.iter().filter(|it| !by_symbol[it.symbol].1);
            this.entries.extend(others.map(|&it| KernelEntry::new(it, None)));
        }
        if this.image.is_none() {
            this.all.get_or_make(|| this.decode_all(elf.bytes));
        }
        Ok(this)
    }

    fn add_note(
        &mut self,
        file: &[u8],
        mut note: &[u8],
        descriptors: &mut Descriptors<'_>,
    ) -> Parsed<()> {
        let count = rmp::decode::read_map_len(&mut note);
        for _ in 0..count.map_err(|_| malformed("its metadata is not a MessagePack map"))? {
            match string(value(&mut note)?) {
                Some(b"amdhsa.target") if is_unknown(&self.target) => {
                    if let Some(id) = text(value(&mut note)?) {
                        self.target = Target::parse(&id);
                    }
                }
                Some(b"amdhsa.kernels") => {
                    for _ in 0..list_length(&mut note)? {
                        self.add_kernel(file, &mut note, descriptors)?;
                    }
                }
                Some(b"amdhsa.printf") => {
                    for _ in 0..list_length(&mut note)? {
                        // A format need not be UTF-8.
                        string(value(&mut note)?).inspect(|entry| self.formats.add(entry));
                    }
                }
                _ => drop(value(&mut note)?),
            }
        }
        Ok(())
    }

    /// Takes one record from `note`. One that leads to no descriptor could not run, and is left out.
    fn add_kernel(
        &mut self,
        file: &[u8],
        note: &mut &[u8],
        descriptors: &mut Descriptors<'_>,
    ) -> Parsed<()> {
        let (start, mut fields) = (note.as_ptr().addr() - file.as_ptr().addr(), *note);
        let Ok(count) = rmp::decode::read_map_len(&mut fields) else {
            return msgpack::take(note, limits::RECORD, "its metadata").map(drop);
        };
        let [mut name, mut symbol, mut kind] = [None; 3];
        for _ in 0..count {
            let key = value(&mut fields)?;
            let value = msgpack::skip(&mut fields, |text| self.services.note(text));
            let value = value.ok_or_else(cut_short)?;
            match string(key) {
                Some(b".name") => name = name.or(Some(value)),
                Some(b".symbol") => symbol = symbol.or(Some(value)),
                Some(b".kind") => kind = kind.or(Some(value)),
                _ => {}
            }
        }
        let size = note.len() - fields.len();
        limits::RECORD.check(size as u64)?;
        *note = fields;

        let [name, symbol] = [name, symbol].map(|it| it.and_then(text));
        let mut claim = |symbol: &str| {
            let (descriptor, is_described) = descriptors.get_mut(symbol)?;
            *is_described = true;
            Some(*descriptor)
        };
        let found = symbol.iter().chain(&name).find_map(|symbol| {
            claim(symbol).or_else(|| claim(&format!("{symbol}{}", descriptor::SUFFIX)))
        });
        let role = match kind.and_then(string) {
            Some(b"init") => KernelRole::Constructor,
            Some(b"fini") => KernelRole::Destructor,
            _ => KernelRole::Normal,
        };
        self.entries.extend(found.map(|descriptor| KernelEntry {
            role,
            record: start..start + size,
            ..KernelEntry::new(descriptor, name.as_deref())
        }));
        Ok(())
    }

    pub(super) fn all(&self) -> &[KernelInfo] {
        self.all.get_or_make(|| self.decode_all(self.image()))
    }

    pub(super) fn one(&self, index: usize) -> &KernelInfo {
        let entry = &self.entries[index];
        match self.all.get() {
            Some(all) => &all[index],
            None => entry.info.get_or_make(|| entry.decode(self.image(), &self.target)),
        }
    }

    fn image(&self) -> &[u8] {
        self.image.as_ref().expect("without an image, every record was decoded at once")
    }

    fn decode_all(&self, file: &[u8]) -> Vec<KernelInfo> {
        self.entries.iter().map(|entry| entry.decode(file, &self.target)).collect()
    }
}

impl KernelEntry {
    fn new(descriptor: Descriptor<'_>, name: Option<&str>) -> Self {
        let symbol = descriptor.symbol;
        Self {
            name: name.or(symbol.strip_suffix(descriptor::SUFFIX)).unwrap_or(symbol).into(),
            symbol: symbol.into(),
            role: KernelRole::Normal,
            descriptor: *descriptor.bytes,
            record: 0..0,
            info: OnceBox::new(),
        }
    }

    fn decode(&self, file: &[u8], target: &Target) -> KernelInfo {
        let descriptor = Descriptor { symbol: &self.symbol, bytes: &self.descriptor };
        metadata::describe(descriptor.kernel(&self.name, target), &file[self.record.clone()])
    }
}

impl PartialEq for Kernels {
    fn eq(&self, other: &Self) -> bool {
        (&self.target, self.all(), &self.formats) == (&other.target, other.all(), &other.formats)
    }
}

impl Eq for Kernels {}

impl fmt::Debug for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernels").field(&self.target).field(&self.all()).finish()
    }
}

#[inline(always)]
fn value<'a>(note: &mut &'a [u8]) -> Parsed<&'a [u8]> {
    msgpack::skip(note, |_| {}).ok_or_else(cut_short)
}

fn cut_short() -> super::CodeObjectError {
    msgpack::cut_short("its metadata")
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
