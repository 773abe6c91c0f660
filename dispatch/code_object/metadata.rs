//! The MessagePack note in which the compiler describes its kernels.

use std::io::ErrorKind;

use rmpv::ValueRef;

use super::{Parsed, limits, malformed, unsupported};
use crate::agents::Target;
use crate::dispatch::CodeObjectError;
use crate::dispatch::printf::Formats;

/// Compilers nest five levels deep, and the decoder counts two for each.
const MAX_DEPTH: usize = 64;

/// The compiler's metadata for a kernel.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The name. A C++ kernel's is mangled.
    pub name: String,
    /// The symbol of its descriptor.
    pub symbol: String,
    /// `normal`, or `init` or `fini` for a module's constructor or destructor.
    pub kind: String,
    /// The explicit arguments, then the hidden ones.
    pub arguments: Vec<ArgumentInfo>,
    /// The bytes that all arguments take.
    pub kernarg_size: u32,
    /// The alignment that they need.
    pub kernarg_alignment: u32,
    /// Bytes of group memory, before any that a launch adds.
    pub group_segment_size: u32,
    /// Bytes of scratch memory for each work-item.
    pub private_segment_size: u32,
    /// Whether it needs a stack beyond `private_segment_size`.
    pub uses_dynamic_stack: bool,
    /// The most work-items in a workgroup.
    pub max_workgroup_size: u32,
    /// The one workgroup size that it runs with, if there is one.
    pub required_workgroup: Option<[u32; 3]>,
    /// Whether the workgroup must divide the grid.
    pub uniform_workgroups: bool,
    /// Work-items in a wavefront.
    pub wavefront_size: u32,
    /// Scalar registers for each wavefront.
    pub scalar_registers: u32,
    /// Vector registers for each work-item. On gfx90a and later CDNA chips, where both kinds share
    /// one file, this includes the accumulation registers; on gfx908 it is the larger count.
    pub vector_registers: u32,
    /// Accumulation registers for each work-item.
    pub accumulation_registers: u32,
    /// Scalar registers that did not fit and are kept elsewhere.
    pub spilled_scalar_registers: u32,
    /// Vector registers that did not fit and are kept elsewhere.
    pub spilled_vector_registers: u32,
    /// Whether a workgroup spreads over a pair of compute units, as it may from gfx10 on. Version 4
    /// does not say.
    pub workgroup_processor_mode: bool,
}

/// The compiler's metadata for a kernel's argument.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArgumentInfo {
    /// The name, if the compiler kept it.
    pub name: Option<String>,
    /// The type in the source language, if the compiler kept it.
    pub type_name: Option<String>,
    /// The metadata's `.value_kind`, such as `by_value`, `global_buffer` or `hidden_grid_dims`.
    pub kind: String,
    /// Where it lies among the arguments.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// For a pointer to group memory, the alignment of what it points to.
    pub pointee_alignment: Option<u32>,
    /// For a pointer, where it points: `global`, `constant`, `local` and so on.
    pub address_space: Option<String>,
    /// `read_only`, `write_only` or `read_write`, where the compiler proved it or the source said.
    pub access: Option<String>,
    /// Whether the source declares that it points to constant data.
    pub is_const: bool,
}

impl KernelInfo {
    /// The arguments that a caller passes.
    pub fn explicit_arguments(&self) -> impl Iterator<Item = &ArgumentInfo> {
        self.arguments.iter().filter(|argument| !argument.is_hidden())
    }

    /// Where the last explicit argument ends: the length of [`RawArguments`](crate::RawArguments).
    pub fn explicit_size(&self) -> usize {
        // Kernels in assembly may give the size of their arguments, and no more.
        if self.arguments.is_empty() {
            return self.kernarg_size as usize;
        }
        let end = |argument: &ArgumentInfo| argument.offset as usize + argument.size as usize;
        self.explicit_arguments().map(end).max().unwrap_or(0)
    }
}

impl ArgumentInfo {
    /// Whether the library fills it, and not the caller.
    pub fn is_hidden(&self) -> bool {
        self.kind.starts_with("hidden_")
    }
}

/// Adds to `kernels` and `formats`. It decodes one record at a time: a library has thousands.
pub(super) fn parse(
    mut note: &[u8],
    kernels: &mut Vec<KernelInfo>,
    formats: &mut Formats,
) -> Parsed<Target> {
    let mut target = None;
    for _ in 0..rmp::decode::read_map_len(&mut note).map_err(|_| not_a_map())? {
        match text(&record(&mut note)?).as_deref() {
            Some("amdhsa.target") => target = text(&record(&mut note)?),
            Some("amdhsa.kernels") => {
                let count = rmp::decode::read_array_len(&mut note);
                for _ in 0..count.map_err(|_| malformed("its metadata has no list of kernels"))? {
                    kernels.push(kernel(&record(&mut note)?)?);
                }
            }
            Some("amdhsa.printf") => {
                let invalid = || malformed("its metadata has an invalid amdhsa.printf");
                for _ in 0..rmp::decode::read_array_len(&mut note).map_err(|_| invalid())? {
                    // A format need not be UTF-8.
                    let ValueRef::String(entry) = record(&mut note)? else { return Err(invalid()) };
                    formats.add(entry.as_bytes());
                }
            }
            _ => drop(record(&mut note)?),
        }
    }
    Ok(Target::parse(&target.ok_or_else(|| malformed("its metadata lacks amdhsa.target"))?))
}

/// Takes one value from the front of `note`.
fn record<'a>(note: &mut &'a [u8]) -> Parsed<ValueRef<'a>> {
    let allowed = note.len().min(limits::RECORD.max as usize);
    let mut rest = &note[..allowed];
    let value = rmpv::decode::read_value_ref_with_max_depth(&mut rest, MAX_DEPTH);
    let value = value.map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof if allowed < note.len() => limits::RECORD.passed(),
        _ => malformed(format_args!("its metadata is not MessagePack ({error})")),
    })?;
    *note = &note[allowed - rest.len()..];
    Ok(value)
}

fn not_a_map() -> CodeObjectError {
    malformed("its metadata has something else where a map belongs")
}

fn kernel(value: &ValueRef<'_>) -> Parsed<KernelInfo> {
    let map = Map::of(value)?;
    let described = map.optional(".args", list)?.unwrap_or_default();
    // `collect` on results would not reserve the length in advance.
    let mut arguments = Vec::with_capacity(described.len());
    for value in described {
        arguments.push(argument(value)?);
    }
    let kernel = KernelInfo {
        name: map.required(".name", text)?,
        symbol: map.required(".symbol", text)?,
        kind: map.optional(".kind", text)?.unwrap_or("normal".into()),
        arguments,
        kernarg_size: map.required(".kernarg_segment_size", number)?,
        kernarg_alignment: map.required(".kernarg_segment_align", alignment)?,
        group_segment_size: map.required(".group_segment_fixed_size", number)?,
        private_segment_size: map.required(".private_segment_fixed_size", number)?,
        uses_dynamic_stack: map.optional(".uses_dynamic_stack", flag)?.unwrap_or(false),
        max_workgroup_size: map.required(".max_flat_workgroup_size", number)?,
        // Hand-written kernels say "any size" with zeros.
        required_workgroup: map
            .optional(".reqd_workgroup_size", triple)?
            .filter(|&size| size != [0; 3]),
        uniform_workgroups: map.optional(".uniform_work_group_size", flag)?.unwrap_or(false),
        wavefront_size: map.required(".wavefront_size", number)?,
        scalar_registers: map.required(".sgpr_count", number)?,
        vector_registers: map.required(".vgpr_count", number)?,
        accumulation_registers: map.optional(".agpr_count", number)?.unwrap_or(0),
        spilled_scalar_registers: map.optional(".sgpr_spill_count", number)?.unwrap_or(0),
        spilled_vector_registers: map.optional(".vgpr_spill_count", number)?.unwrap_or(0),
        workgroup_processor_mode: map.optional(".workgroup_processor_mode", flag)?.unwrap_or(false),
    };
    let end = |argument: &ArgumentInfo| u64::from(argument.offset) + u64::from(argument.size);
    if kernel.arguments.iter().any(|argument| end(argument) > kernel.kernarg_size.into()) {
        return Err(malformed(format_args!("an argument of {:?} is out of bounds", kernel.name)));
    }
    if kernel.kernarg_alignment as usize > crate::pools::Allocation::ALIGNMENT {
        return Err(unsupported(format_args!(
            "{:?} aligns its arguments beyond a page",
            kernel.name
        )));
    }
    Ok(kernel)
}

fn argument(value: &ValueRef<'_>) -> Parsed<ArgumentInfo> {
    let map = Map::of(value)?;
    Ok(ArgumentInfo {
        name: map.optional(".name", text)?,
        type_name: map.optional(".type_name", text)?,
        kind: map.required(".value_kind", text)?,
        offset: map.required(".offset", number)?,
        size: map.required(".size", number)?,
        pointee_alignment: map.optional(".pointee_align", alignment)?,
        address_space: map.optional(".address_space", text)?,
        access: map.optional(".actual_access", text)?.or(map.optional(".access", text)?),
        is_const: map.optional(".is_const", flag)?.unwrap_or(false),
    })
}

struct Map<'a>(&'a [(ValueRef<'a>, ValueRef<'a>)]);

type Reader<'a, T> = fn(&'a ValueRef<'a>) -> Option<T>;

impl<'a> Map<'a> {
    fn of(value: &'a ValueRef<'a>) -> Parsed<Self> {
        match value {
            ValueRef::Map(entries) => Ok(Self(entries)),
            _ => Err(not_a_map()),
        }
    }

    #[inline(always)]
    fn optional<T>(&self, key: &str, read: Reader<'a, T>) -> Parsed<Option<T>> {
        let is_key = |name: &ValueRef<'_>| match name {
            ValueRef::String(name) => name.as_bytes() == key.as_bytes(),
            _ => false,
        };
        let value = self.0.iter().find_map(|(name, value)| is_key(name).then_some(value));
        let invalid = || malformed(format_args!("its metadata has an invalid {key}"));
        value.map(|value| read(value).ok_or_else(invalid)).transpose()
    }

    #[inline(always)]
    fn required<T>(&self, key: &str, read: Reader<'a, T>) -> Parsed<T> {
        self.optional(key, read)?.ok_or_else(|| malformed(format_args!("its metadata lacks {key}")))
    }
}

fn text(value: &ValueRef<'_>) -> Option<String> {
    let ValueRef::String(text) = value else { return None };
    text.as_str().map(str::to_owned)
}

fn number(value: &ValueRef<'_>) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn alignment(value: &ValueRef<'_>) -> Option<u32> {
    number(value).filter(|alignment| alignment.is_power_of_two())
}

fn flag(value: &ValueRef<'_>) -> Option<bool> {
    match value {
        ValueRef::Boolean(flag) => Some(*flag),
        _ => number(value).map(|number| number != 0),
    }
}

fn list<'a>(value: &'a ValueRef<'a>) -> Option<&'a [ValueRef<'a>]> {
    value.as_array().map(Vec::as_slice)
}

fn triple(value: &ValueRef<'_>) -> Option<[u32; 3]> {
    let [x, y, z] = list(value)? else { return None };
    Some([number(x)?, number(y)?, number(z)?])
}
