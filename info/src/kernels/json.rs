//! A file's contents as JSON.

use std::cell::OnceCell;

use anyhow::Result;
use hsa::{ArgumentInfo, CodeFormat, CodeObject, KernelInfo, VariableInfo};
use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};

use super::listing::{Entry, Listing};
use crate::page::Page;

/// Fields may be added without raising it.
const SCHEMA_VERSION: u32 = 1;

pub fn print(listing: &Listing<'_>, page: &mut Page) -> Result<()> {
    let entries = Entries { listing, error: OnceCell::new() };
    page.json(&Json(&entries));
    entries.error.into_inner().map_or(Ok(()), Err)
}

/// A list whose entries are read while it is written.
struct Entries<'a> {
    listing: &'a Listing<'a>,
    /// It is known once the list has been written.
    error: OnceCell<anyhow::Error>,
}

impl Serialize for Entries<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut list, mut written) = (serializer.serialize_seq(None)?, Ok(()));
        let outcome = self.listing.read(|entry| {
            if written.is_ok() {
                written = list.serialize_element(&Json(&entry));
            }
        });
        if let Err(error) = outcome {
            self.error.get_or_init(|| error);
        }
        written.and_then(|()| list.end())
    }
}

fn format_name(format: CodeFormat) -> &'static str {
    match format {
        CodeFormat::CodeObject => "code_object",
        CodeFormat::Bundles => "bundles",
        CodeFormat::Host => "host",
        CodeFormat::Kpack => "kpack",
        _ => "other",
    }
}

/// A value in the shape of the JSON. The library's types know nothing of serde.
struct Json<'a, T: ?Sized>(&'a T);

impl<T> Serialize for Json<'_, [T]>
where
    for<'a> Json<'a, T>: Serialize,
{
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.iter().map(Json))
    }
}

/// A map of these fields of the value, and then these other entries.
macro_rules! map {
    ($ty:ty, |$it:ident| [$($field:ident)*] $(, $key:ident: $value:expr)*) => {
        impl Serialize for Json<'_, $ty> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let ($it, mut map) = (self.0, serializer.serialize_map(None)?);
                $(map.serialize_entry(stringify!($field), &$it.$field)?;)*
                $(map.serialize_entry(stringify!($key), &$value)?;)*
                map.end()
            }
        }
    };
}

map! {
    Entries<'_>, |entries| [],
    schema_version: SCHEMA_VERSION,
    format: format_name(entries.listing.file.format()),
    entries: entries,
    error: entries.error.get().map(ToString::to_string)
}
map! {
    Entry, |entry| [bundle compression id target size_bytes],
    code: entry.code.as_ref().map(Json),
    error: entry.error
}
map! {
    CodeObject, |code| [],
    version: code.version(),
    loaded_bytes: code.loaded_size(),
    kernels: Json(code.kernels()),
    variables: Json(code.variables()),
    externals: code.externals()
}
map! {
    KernelInfo, |kernel| [
        name symbol kind has_metadata uses_dynamic_stack max_workgroup_size required_workgroup
        uniform_workgroups wavefront_size workgroup_processor_mode scalar_registers vector_registers
        accumulation_registers spilled_scalar_registers spilled_vector_registers
    ],
    group_segment_bytes: kernel.group_segment_size,
    private_segment_bytes: kernel.private_segment_size,
    kernarg_bytes: kernel.kernarg_size,
    kernarg_alignment_bytes: kernel.kernarg_alignment,
    arguments: Json(&kernel.arguments[..])
}
map! {
    ArgumentInfo, |argument| [name type_name kind address_space access is_const],
    offset_bytes: argument.offset,
    size_bytes: argument.size,
    pointee_alignment_bytes: argument.pointee_alignment
}
map! { VariableInfo, |variable| [name is_read_only is_managed], size_bytes: variable.size }
