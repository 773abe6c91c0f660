//! Blocks of arguments that the host writes once, in the GPU's own memory where it can.

use hsa_aql::stores::{LINE, read_back, write_lines};

use super::place::{MappedMemory, host_pool, is_shortage};
use crate::Result;
use crate::agents::Agent;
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
        let gpu = allocator.agent();
        let placed = |place: Placement| allocator.placed(place.aligned(Allocation::ALIGNMENT));
        let device = MappedMemory::of(gpu)?.map(|it| placed(Placement::mapped(it.pool, it.cpu)));
        Ok(Self { device: device.transpose()?, host: placed(host_pool(gpu)?.into())? })
    }

    pub(crate) fn gpu(&self) -> &Agent {
        self.host.agent()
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
        let block = block.host_slice_mut()?;
        if let Some(&last) = bytes.last() {
            assert!(block.len() == bytes.len() && block.as_ptr().addr().is_multiple_of(LINE));
            // SAFETY: `allocate` gave the block whole lines, and `bytes` has as many.
            unsafe {
                write_lines(block.as_mut_ptr(), bytes.as_ptr(), bytes.len() / LINE);
                read_back(block.as_mut_ptr().add(bytes.len() - 1), last);
            }
        }
        Ok(())
    }
}
