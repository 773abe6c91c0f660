//! The arguments that the compiler adds. ROCr fills none of them.

mod values;

use std::hint::black_box;
use std::sync::Arc;

use hsa_aql::stores::write_pair;

use self::values::Hidden;
pub(crate) use self::values::QueueValues;
use crate::dispatch::ArgumentInfo;
use crate::dispatch::code_object::Protocol;
use crate::dispatch::grid::Geometry;
use crate::dispatch::hostcall::Needs;

/// A hidden argument, with its offset and its size, which is at most 8.
type Field = (Hidden, u32, u32);

/// The first hidden arguments as compilers lay them out from code object version 5 on. A launch
/// writes them as one block.
const USUAL_HEAD: [Field; 13] = [
    (Hidden::BlockCount(0), 0, 4),
    (Hidden::BlockCount(1), 4, 4),
    (Hidden::BlockCount(2), 8, 4),
    (Hidden::GroupSize(0), 12, 2),
    (Hidden::GroupSize(1), 14, 2),
    (Hidden::GroupSize(2), 16, 2),
    (Hidden::Remainder(0), 18, 2),
    (Hidden::Remainder(1), 20, 2),
    (Hidden::Remainder(2), 22, 2),
    (Hidden::Zero, 40, 8),
    (Hidden::Zero, 48, 8),
    (Hidden::Zero, 56, 8),
    (Hidden::GridDimensions, 64, 2),
];
const HEAD_SIZE: u32 = 72;

/// Where a kernel's metadata puts its hidden arguments.
#[derive(Debug, Clone, Default)]
pub(super) struct HiddenLayout {
    usual_head: Option<u32>,
    others: Arc<[Field]>,
}

impl HiddenLayout {
    /// Also returns the first argument that this library cannot fill, if there is one.
    pub(super) fn new<'a>(
        arguments: &[&'a ArgumentInfo],
        kernarg_size: u32,
        heap: u64,
        protocol: Protocol,
    ) -> (Self, Option<&'a ArgumentInfo>) {
        let mut others = Vec::new();
        for &argument in arguments {
            match Hidden::named(&argument.kind, heap, protocol) {
                // Only padding is wider than its value.
                Some(hidden) => others.push((hidden, argument.offset, argument.size.min(8))),
                None => return (Self::default(), Some(argument)),
            }
        }
        let usual_head = others.first().map(|&(_, start, _)| start).filter(|&start| {
            kernarg_size - start >= HEAD_SIZE
                && others.starts_with(
                    &USUAL_HEAD.map(|(hidden, offset, size)| (hidden, start + offset, size)),
                )
        });
        if usual_head.is_some() {
            others.drain(..USUAL_HEAD.len());
        }
        (Self { usual_head, others: others.into() }, None)
    }

    /// # Safety
    ///
    /// `block` has the kernarg size that the layout was made for.
    #[inline(always)]
    pub(super) unsafe fn write(
        &self,
        block: *mut u8,
        geometry: &Geometry,
        queue: impl FnOnce() -> QueueValues,
    ) {
        if let Some(start) = self.usual_head {
            let Geometry { whole_groups: count, workgroup: size, remainder, .. } = *geometry;
            let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
            let halves = |low: u32, high: u32| low | high << 16;
            let counts = pair(count[0], count[1]);
            let sizes = pair(count[2], halves(size[0], size[1]));
            let remainders =
                pair(halves(size[2], remainder[0]), halves(remainder[1], remainder[2]));
            // SAFETY: `new` saw that the head ends inside the block.
            unsafe {
                let head = block.add(start as usize).cast::<u64>();
                write_pair(head, counts, sizes);
                head.add(2).write_unaligned(remainders);
                write_pair(head.add(5), 0, 0);
                write_pair(head.add(7), 0, geometry.dimensions.into());
            }
        }
        if !self.others.is_empty() {
            // Copied here, or every launch would store the geometry for this call.
            // SAFETY: the caller's promise.
            unsafe { self.write_others(block, &black_box(*geometry), &queue()) };
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn write_others(&self, block: *mut u8, geometry: &Geometry, queue: &QueueValues) {
        for &(hidden, offset, size) in &*self.others {
            // SAFETY: the caller's promise.
            unsafe { write_field(block, offset, size, hidden.value(geometry, queue)) };
        }
    }

    /// Gives null in place of each of the queue's services that is not in `needs`.
    pub(super) fn keep_only(&mut self, needs: Needs) {
        for (hidden, ..) in Arc::make_mut(&mut self.others) {
            match hidden {
                Hidden::HostcallBuffer(_) if !needs.hostcall_buffer() => {}
                Hidden::PrintfBuffer if !needs.printf_buffer => {}
                _ => continue,
            }
            *hidden = Hidden::Zero;
        }
    }

    pub(super) fn needs_queue_values(&self) -> bool {
        self.others.iter().any(|(hidden, ..)| hidden.queue_value(&QueueValues::default()).is_some())
    }

    /// # Safety
    ///
    /// As for [`write`](Self::write).
    pub(super) unsafe fn write_queue_values(&self, block: *mut u8, queue: &QueueValues) {
        for &(hidden, offset, size) in &*self.others {
            if let Some(value) = hidden.queue_value(queue) {
                // SAFETY: the caller's promise.
                unsafe { write_field(block, offset, size, value) };
            }
        }
    }
}

/// # Safety
///
/// The offset and the size are a [`Field`]'s, of the layout that `block` has.
#[inline(always)]
unsafe fn write_field(block: *mut u8, offset: u32, size: u32, value: u64) {
    // SAFETY: parsing put the argument inside the block, and it has at most 8 bytes.
    unsafe { block.add(offset as usize).copy_from(value.to_le_bytes().as_ptr(), size as usize) };
}

#[cfg(test)]
mod tests {
    use super::*;

    const GEOMETRY: Geometry = Geometry {
        dimensions: 3,
        grid: [0; 3],
        workgroup: [4, 5, 6],
        whole_groups: [1, 2, 3],
        remainder: [7, 8, 9],
        group_memory: 10,
    };
    const QUEUE: QueueValues = QueueValues {
        address: 11,
        private_base: 12,
        shared_base: 13,
        multigrid_sync: 14,
        stacked_buffer: 15,
        phased_buffer: 18,
        printf_buffer: 16,
    };

    fn filled(arguments: &[(&str, u32, u32)]) -> [u16; 16] {
        let describe = |&(kind, offset, size): &(&str, u32, u32)| ArgumentInfo {
            name: None,
            type_name: None,
            kind: format!("hidden_{kind}"),
            offset,
            size,
            pointee_alignment: None,
            address_space: None,
            access: None,
            is_const: false,
        };
        let arguments: Vec<_> = arguments.iter().map(describe).collect();
        let (layout, unknown) =
            HiddenLayout::new(&arguments.iter().collect::<Vec<_>>(), 32, 17, Protocol::Stacked);
        assert_eq!(unknown, None);
        let mut block = [99; 16];
        // SAFETY: the block has 32 bytes.
        unsafe { layout.write(block.as_mut_ptr().cast(), &GEOMETRY, || QUEUE) };
        block
    }

    #[test]
    fn any_layout_is_filled_at_the_metadatas_offsets() {
        let version_4 = [("global_offset_x", 8, 8), ("none", 16, 8)];
        assert_eq!(filled(&version_4), [99, 99, 99, 99, 0, 0, 0, 0, 0, 0, 0, 0, 99, 99, 99, 99]);
        let services = [("printf_buffer", 0, 8), ("hostcall_buffer", 8, 8), ("heap_v1", 24, 8)];
        assert_eq!(filled(&services), [16, 0, 0, 0, 15, 0, 0, 0, 99, 99, 99, 99, 17, 0, 0, 0]);
        let shuffled = [
            ("queue_ptr", 0, 8),
            ("remainder_y", 8, 2),
            ("group_size_z", 10, 2),
            ("block_count_x", 12, 4),
            ("dynamic_lds_size", 16, 4),
            ("shared_base", 20, 4),
            ("private_base", 24, 4),
            ("grid_dims", 30, 2),
        ];
        assert_eq!(filled(&shuffled), [11, 0, 0, 0, 8, 6, 1, 0, 10, 0, 13, 0, 12, 0, 99, 3]);
    }
}
