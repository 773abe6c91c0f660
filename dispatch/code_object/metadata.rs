//! A kernel's record in the MessagePack note that the compiler writes.
//!
//! ROCr never reads it, and hand-written notes omit fields and contradict themselves. So a kernel's
//! descriptor fills in what is missing, and of two sizes the larger one counts.

use super::descriptor::DescriptorBytes;
use super::msgpack::{self, fields, flag, list, number};

/// What a code object says of a kernel, in its metadata and its descriptor.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The name. A C++ kernel's is mangled.
    pub name: String,
    /// The symbol of its descriptor.
    pub symbol: String,
    /// `normal`, or `init` or `fini` for a module's constructor or destructor.
    pub kind: String,
    /// Whether the metadata describes it. If not, it takes [`RawArguments`](crate::RawArguments),
    /// and its register counts are rounded up to the hardware's unit.
    pub has_metadata: bool,
    /// The explicit arguments, then the hidden ones.
    pub arguments: Vec<ArgumentInfo>,
    /// The bytes that all arguments take. Without metadata, 0 may mean that the size is not given.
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
    /// Whether a workgroup spreads over a pair of compute units, as it may from gfx10 on. Code
    /// objects of version 4 do not record this.
    pub workgroup_processor_mode: bool,
    pub(crate) descriptor: DescriptorBytes,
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
    /// Its offset in bytes among the kernel's arguments.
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

    /// Where the last explicit argument ends: the least length of
    /// [`RawArguments`](crate::RawArguments).
    pub fn explicit_size(&self) -> usize {
        // Kernels in assembly may give the size of their arguments, and no more.
        if self.arguments.is_empty() {
            return self.kernarg_size as usize;
        }
        let end = |argument: &ArgumentInfo| argument.offset as usize + argument.size as usize;
        self.explicit_arguments().map(end).max().unwrap_or(0)
    }

    pub(crate) fn asks_for(&self, hidden_argument: &str) -> bool {
        self.arguments.iter().any(|argument| argument.kind == hidden_argument)
    }
}

impl ArgumentInfo {
    /// Whether the library fills it, and not the caller.
    pub fn is_hidden(&self) -> bool {
        self.kind.starts_with("hidden_")
    }
}

/// Adds a kernel's `record` in the metadata to what its descriptor and its outline tell.
pub(super) fn describe(base: KernelInfo, record: &[u8]) -> KernelInfo {
    let Some(map) = msgpack::map(record).map(Vec::from_iter) else { return base };
    let field = |key: &str| map.iter().find(|it| it.0 == key.as_bytes()).map_or(&[][..], |it| it.1);
    let (mut arguments, mut next, mut end) = (Vec::new(), 0, 0);
    if let Some(described) = list(field(".args")) {
        arguments.reserve_exact(described.len());
        for described in described {
            let Some(argument) = argument(described, next) else { continue };
            next = argument.offset + argument.size;
            end = next.max(end);
            arguments.push(argument);
        }
    }
    let count = |key| number::<u32>(field(key));
    let kernarg_size = match count(".kernarg_segment_size") {
        Some(size) if size > 0 && arguments.is_empty() => size,
        size => size.unwrap_or(0).max(base.kernarg_size).max(end),
    };
    KernelInfo {
        kind: text(field(".kind")).unwrap_or(base.kind),
        has_metadata: true,
        arguments,
        kernarg_size,
        kernarg_alignment: alignment(field(".kernarg_segment_align"))
            .unwrap_or(base.kernarg_alignment),
        scalar_registers: count(".sgpr_count").unwrap_or(base.scalar_registers),
        vector_registers: count(".vgpr_count").unwrap_or(base.vector_registers),
        accumulation_registers: count(".agpr_count").unwrap_or(0),
        spilled_scalar_registers: count(".sgpr_spill_count").unwrap_or(0),
        spilled_vector_registers: count(".vgpr_spill_count").unwrap_or(0),
        workgroup_processor_mode: flag(field(".workgroup_processor_mode")) == Some(true),
        ..base
    }
}

/// An argument with no offset goes where C would put it, after one that ends at `previous_end`.
fn argument(record: &[u8], previous_end: u32) -> Option<ArgumentInfo> {
    let [offset, size, kind, name, type_name, pointee, space, actual_access, access, is_const] =
        fields(
            record,
            [
                ".offset",
                ".size",
                ".value_kind",
                ".name",
                ".type_name",
                ".pointee_align",
                ".address_space",
                ".actual_access",
                ".access",
                ".is_const",
            ],
        )?;
    let kind = text(kind).unwrap_or_else(|| "by_value".into());
    let size: u32 = number(size).unwrap_or(match &*kind {
        "global_buffer" => 8,
        "dynamic_shared_pointer" => 4,
        _ => 0,
    });
    let in_c = || previous_end.checked_next_multiple_of(1 << size.trailing_zeros().min(3));
    let offset = number(offset).or_else(in_c).unwrap_or(u32::MAX);
    Some(ArgumentInfo {
        name: text(name),
        type_name: text(type_name),
        kind,
        offset,
        // No queue takes 4 GiB of arguments, so a launch is refused either way.
        size: size.min(u32::MAX - offset),
        pointee_alignment: alignment(pointee),
        address_space: text(space),
        access: text(actual_access).or_else(|| text(access)),
        is_const: !is_const.is_empty() && flag(is_const) == Some(true),
    })
}

#[inline]
fn text(value: &[u8]) -> Option<String> {
    msgpack::text(value).map(String::from)
}

#[inline]
pub(super) fn alignment(value: &[u8]) -> Option<u32> {
    number::<u32>(value).filter(|&alignment| alignment > 0)?.checked_next_power_of_two()
}
