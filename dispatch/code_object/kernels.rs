//! The list of a code object's kernels.
//!
//! A library has thousands of kernels, and a program launches few. So a load only outlines each
//! kernel's record in the metadata, and a record is decoded when it is first needed.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::descriptor::{self, Descriptor};
use super::elf::Elf;
use super::index::Index;
use super::once::OnceBox;
use super::outline::Outline;
use super::{Image, KernelInfo, KernelRole, LaunchFacts, Parsed, metadata};
use crate::agents::Target;

pub(super) struct Kernels {
    pub(super) index: Index,
    /// The code object, unless `all` has been set from the start.
    image: OnceBox<Image>,
    all: OnceBox<Vec<KernelInfo>>,
}

/// What is known of a kernel before its record is decoded.
pub(crate) struct KernelEntry {
    pub(crate) name: Arc<str>,
    /// `None` if it is the name with the usual suffix.
    symbol: Option<Box<str>>,
    pub(crate) role: KernelRole,
    pub(crate) facts: LaunchFacts,
    /// The index of this kernel, or of an earlier one whose [`KernelInfo`] has the same
    /// `has_metadata`, `arguments`, `kernarg_size` and `kernarg_alignment`.
    pub(crate) first_alike: usize,
    /// The address of its descriptor in the code object.
    pub(crate) address: u64,
    descriptor: [u8; descriptor::SIZE],
    /// Where its record is in the code object. It is empty if the kernel has none.
    record: Range<usize>,
    info: OnceBox<KernelInfo>,
}

impl Kernels {
    pub(super) fn read(elf: &Elf<'_>, descriptors: &[Descriptor<'_>]) -> Parsed<Self> {
        Ok(Self {
            index: Index::read(elf, descriptors)?,
            image: OnceBox::new(),
            all: OnceBox::new(),
        })
    }

    pub(super) fn decode_now_from(&self, object: &[u8]) {
        self.all.get_or_make(|| self.decode_all(object));
    }

    pub(super) fn decode_later_from(&self, image: Image) {
        self.image.get_or_make(|| image);
    }

    pub(super) fn all(&self) -> &[KernelInfo] {
        self.all.get_or_make(|| self.decode_all(self.image()))
    }

    pub(super) fn one(&self, index: usize) -> &KernelInfo {
        let entry = &self.index.entries[index];
        match self.all.get() {
            Some(all) => &all[index],
            None => entry.info.get_or_make(|| entry.decode(self.image(), &self.index.target)),
        }
    }

    fn image(&self) -> &[u8] {
        self.image.get().expect("without an image, every record was decoded at once")
    }

    fn decode_all(&self, file: &[u8]) -> Vec<KernelInfo> {
        self.index.entries.iter().map(|entry| entry.decode(file, &self.index.target)).collect()
    }
}

impl KernelEntry {
    /// A kernel with no record.
    pub(super) fn new(descriptor: Descriptor<'_>, name: Option<&str>, first_alike: usize) -> Self {
        let Descriptor { symbol, address, bytes } = descriptor;
        let stem = symbol.strip_suffix(descriptor::SUFFIX);
        let name = name.or(stem).unwrap_or(symbol);
        Self {
            name: name.into(),
            symbol: (stem != Some(name)).then(|| symbol.into()),
            role: KernelRole::Normal,
            facts: descriptor.launch_facts(),
            first_alike,
            address,
            descriptor: *bytes,
            record: 0..0,
            info: OnceBox::new(),
        }
    }

    pub(super) fn described_by(self, outline: &Outline<'_>, record: Range<usize>) -> Self {
        Self { role: outline.role(), facts: outline.launch_facts(self.facts), record, ..self }
    }

    /// The symbol of its descriptor.
    pub(crate) fn symbol(&self) -> String {
        self.symbol.as_deref().map_or_else(|| [&self.name, descriptor::SUFFIX].concat(), Into::into)
    }

    fn decode(&self, file: &[u8], target: &Target) -> KernelInfo {
        let (symbol, address, bytes) = (&self.symbol(), self.address, &self.descriptor);
        let base = Descriptor { symbol, address, bytes }.kernel(&self.name, &self.facts, target);
        metadata::describe(base, &file[self.record.clone()])
    }
}

impl PartialEq for Kernels {
    fn eq(&self, other: &Self) -> bool {
        let (own, others) = (&self.index, &other.index);
        (&own.target, self.all(), &own.formats) == (&others.target, other.all(), &others.formats)
    }
}

impl Eq for Kernels {}

impl fmt::Debug for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernels").field(&self.index.target).field(&self.all()).finish()
    }
}
