//! Blocks of arguments that the host writes once, in the GPU's own memory where it can.

use std::iter;
use std::ops::Range;

use hsa_aql::stores::{LINE, read_back, write_lines};

use super::place::{MappedMemory, host_pool, is_shortage};
use crate::Result;
use crate::pools::{Allocation, Allocator, Buffer, Placement};

/// Makes the blocks. They are buffers, so a launch that records its use of one sees what the host
/// wrote, and the memory is not reused before the launch has ended.
pub(crate) struct KernargUploader {
    device: Option<Allocator>,
    host: Allocator,
}

impl KernargUploader {
    /// The cache of `allocator` will hold the blocks.
    pub(crate) fn new(allocator: &Allocator) -> Result<Self> {
        Self::placed(allocator, |place| place)
    }

    /// For blocks that also hold PM4 commands.
    pub(crate) fn for_commands(allocator: &Allocator) -> Result<Self> {
        Self::placed(allocator, Placement::executable)
    }

    fn placed(allocator: &Allocator, adjust: fn(Placement) -> Placement) -> Result<Self> {
        let gpu = allocator.agent();
        let placed = |place| allocator.placed(adjust(place).aligned(Allocation::ALIGNMENT));
        let device = MappedMemory::of(gpu)?.map(|it| placed(Placement::mapped(it.pool, it.cpu)));
        Ok(Self { device: device.transpose()?, host: placed(host_pool(gpu)?.into())? })
    }

    pub(crate) fn allocator(&self) -> &Allocator {
        &self.host
    }

    /// A page-aligned block of at least `size` bytes, which holds junk until it is
    /// [written](Self::write). The host must not read it: over PCIe each load is a round trip.
    pub(crate) fn allocate(&self, size: usize) -> Result<Buffer<u8>> {
        let size = size.next_multiple_of(LINE);
        let block = match self.device.as_ref().map(|device| device.uninit::<u8>(size)) {
            Some(Err(error)) if !is_shortage(&error) => return Err(error),
            Some(Ok(block)) => block,
            _ => self.host.uninit(size)?,
        };
        // SAFETY: ROCr's memory always holds some bytes, and the host does not read these.
        Ok(unsafe { block.assume_init() })
    }

    /// Fills `block` with `bytes`, which are as long. They have reached it when this returns.
    pub(crate) fn write(block: &mut Buffer<u8>, bytes: &[u8]) -> Result<()> {
        Self::write_parts(block, bytes, iter::once(0..bytes.len()))
    }

    /// Like [`write`](Self::write), for only the lines that these `ranges` touch.
    pub(crate) fn write_parts(
        block: &mut Buffer<u8>,
        bytes: &[u8],
        ranges: impl IntoIterator<Item = Range<usize>>,
    ) -> Result<()> {
        let (block, mut last) = (block.host_slice_mut()?, None);
        assert!(block.len() == bytes.len() && block.as_ptr().addr().is_multiple_of(LINE));
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            let lines = range.start / LINE * LINE..range.end.next_multiple_of(LINE);
            let (to, from) = (&mut block[lines.clone()], &bytes[lines.clone()]);
            // SAFETY: both are the same count of whole lines, and `to` is aligned.
            unsafe { write_lines(to.as_mut_ptr(), from.as_ptr(), lines.len() / LINE) };
            last = Some(lines.end - 1);
        }
        if let Some(last) = last {
            // SAFETY: the byte is the block's, and the last that was written.
            unsafe { read_back(&raw mut block[last], bytes[last]) };
        }
        Ok(())
    }
}
