//! What a load reads of each kernel's record in the metadata: enough to find and launch the kernel.
//!
//! Most of a record is its list of arguments, and the instances of a template have equal lists. So
//! each distinct list is walked once, and is from then on recognised by a comparison.

use std::collections::BTreeSet;

use super::metadata::alignment;
use super::msgpack::{self, flag, list, number, string};

/// What a launch must know of a kernel, apart from its arguments. The fields are those of
/// [`KernelInfo`](super::KernelInfo).
#[derive(Clone, Copy)]
pub(crate) struct LaunchFacts {
    pub(crate) group_segment_size: u32,
    pub(crate) private_segment_size: u32,
    pub(crate) uses_dynamic_stack: bool,
    pub(crate) max_workgroup_size: u32,
    pub(crate) required_workgroup: Option<[u32; 3]>,
    pub(crate) uniform_workgroups: bool,
    pub(crate) wavefront_size: u32,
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
    /// Notes a string of a list of arguments. To take a name for a kind of argument does no harm.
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

/// The distinct lists of arguments in a code object's metadata so far.
#[derive(Default)]
pub(super) struct ArgumentLists<'a> {
    seen: BTreeSet<&'a [u8]>,
    pub(super) services: AskedServices,
}

impl<'a> ArgumentLists<'a> {
    /// Takes a list from the front of `bytes`, and returns the first list that had the same bytes.
    fn take(&mut self, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
        // No MessagePack value starts with another. So a list that `bytes` start with is the last
        // of those that sort before `bytes`.
        if let Some(&list) = self.seen.range(..=*bytes).next_back()
            && let Some(rest) = bytes.strip_prefix(list)
        {
            *bytes = rest;
            return Some(list);
        }
        let list = msgpack::skip(bytes, |text| self.services.note(text))?;
        self.seen.insert(list);
        Some(list)
    }
}

/// All that a record says of its kernel's arguments.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ArgumentsKey {
    /// Where the first list with the same bytes is.
    list: usize,
    size: Option<u32>,
    alignment: Option<u32>,
}

/// Some values of one record, still encoded.
pub(super) struct Outline<'a> {
    pub(super) name: &'a [u8],
    pub(super) symbol: &'a [u8],
    kind: &'a [u8],
    arguments: [&'a [u8]; 3],
    facts: [&'a [u8]; 6],
}

impl<'a> Outline<'a> {
    /// Takes one record from the front of `note`. `None` if that is no whole map.
    pub(super) fn take(note: &mut &'a [u8], lists: &mut ArgumentLists<'a>) -> Option<Self> {
        let keys = [
            ".name",
            ".symbol",
            ".kind",
            ".args",
            ".kernarg_segment_size",
            ".kernarg_segment_align",
            ".group_segment_fixed_size",
            ".private_segment_fixed_size",
            ".uses_dynamic_stack",
            ".max_flat_workgroup_size",
            ".reqd_workgroup_size",
            ".uniform_work_group_size",
        ];
        let [name, symbol, kind, list, size, alignment, facts @ ..] =
            msgpack::take_fields(note, keys, |key, rest| match key {
                b".args" => lists.take(rest),
                _ => msgpack::skip(rest, |_| {}),
            })?;
        Some(Self { name, symbol, kind, arguments: [list, size, alignment], facts })
    }

    pub(super) fn role(&self) -> KernelRole {
        match string(self.kind) {
            Some(b"init") => KernelRole::Constructor,
            Some(b"fini") => KernelRole::Destructor,
            _ => KernelRole::Normal,
        }
    }

    pub(super) fn arguments_key(&self) -> ArgumentsKey {
        let [list, size, aligned_to] = self.arguments;
        let list = list.as_ptr().addr();
        ArgumentsKey { list, size: number(size), alignment: alignment(aligned_to) }
    }

    /// Adds the record to what the kernel's descriptor tells. Of two sizes the larger one counts.
    pub(super) fn launch_facts(&self, base: LaunchFacts) -> LaunchFacts {
        let [group, private, dynamic_stack, max_workgroup, required, uniform] = self.facts;
        LaunchFacts {
            group_segment_size: number(group).unwrap_or(0).max(base.group_segment_size),
            private_segment_size: number(private).unwrap_or(0).max(base.private_segment_size),
            uses_dynamic_stack: base.uses_dynamic_stack || flag(dynamic_stack) == Some(true),
            max_workgroup_size: (number(max_workgroup).filter(|&size| size > 0))
                .unwrap_or(base.max_workgroup_size),
            required_workgroup: workgroup(required),
            uniform_workgroups: flag(uniform) == Some(true),
            ..base
        }
    }
}

/// Hand-written kernels say "any size" with zeros. As in HIP, the first one decides.
fn workgroup(value: &[u8]) -> Option<[u32; 3]> {
    let mut sizes = list(value).filter(|sizes| sizes.len() == 3)?.map(number::<u32>);
    let [x, y, z] = [sizes.next()??, sizes.next()??, sizes.next()??];
    (x > 0).then_some([x, y.max(1), z.max(1)])
}
