//! The sweep's calls through the Rust API.

use std::hint::black_box;
use std::path::Path;
use std::ptr::NonNull;

use anyhow::{Context, Result};
use hsa::{Buffer, Gpu, Grid, Kernel, Placement, Stream, Submit, Wait};

use super::{Allocating, Call, Caller, LIVE_BUFFERS, PRINTER, PRINTER_WORKGROUP};

pub struct RustCaller {
    call: Call,
    gpu: Gpu,
    stream: Stream,
    buffer: Buffer<u8>,
    /// The other end of a copy between buffers.
    other: Buffer<u8>,
    printer: Option<Kernel>,
}

/// Memory that the benchmark keeps for longer than it is pinned.
struct Lent(NonNull<[u8]>);

// SAFETY: it stands for a `&mut [u8]`.
unsafe impl Send for Lent {}

impl AsMut<[u8]> for Lent {
    fn as_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { self.0.as_mut() }
    }
}

impl RustCaller {
    pub fn open(gpu: &Gpu, call: Call, bytes: usize) -> Result<Self> {
        let gpu = Gpu::new(gpu)?;
        let other = match call {
            _ if call.is_with_pinned() => gpu.memory(Placement::host())?.zeros(bytes)?,
            Call::Copy => gpu.zeros(bytes)?,
            _ => gpu.zeros(0)?,
        };
        let buffer = if call.is_on_mapping() {
            let memory = gpu.allocator().physical_zeros(bytes)?;
            gpu.allocator().reserve(bytes)?.map(0, memory).map_err(hsa::Error::from)?
        } else {
            gpu.zeros(bytes)?
        };
        Ok(Self { call, stream: gpu.stream()?, buffer, other, printer: None, gpu })
    }
}

impl Caller for RustCaller {
    unsafe fn load_printer(&mut self, object: &Path) -> Result<()> {
        // SAFETY: the caller's promise.
        self.printer = Some(unsafe { self.gpu.load_file(object) }?.kernel(PRINTER.to_str()?)?);
        Ok(())
    }

    fn call(&mut self, count: u32, heap: &mut [u8]) -> Result<()> {
        let Self { call, gpu, stream, buffer, other, printer } = self;
        let bytes = heap.len();
        for _ in 0..count {
            match call {
                Call::Upload => buffer.copy_from(&*heap)?,
                Call::Download => buffer.copy_to(heap)?,
                Call::Write => stream.copy(buffer, &*heap)?,
                Call::FromPinned | Call::Copy => stream.copy(buffer, &*other)?,
                Call::ToPinned => stream.copy(other, &*buffer)?,
                Call::Feed => {
                    stream.copy(buffer, &*other)?;
                    stream.fill(buffer, 1)?;
                }
                Call::Fetch => {
                    stream.fill(buffer, 1)?;
                    stream.copy(other, &*buffer)?;
                    stream.wait(Wait::sleeping())?;
                }
                Call::FetchToHeap => {
                    stream.fill(buffer, 1)?;
                    // SAFETY: both have `bytes`, and stay borrowed until the wait has ended.
                    unsafe { stream.copy_raw(heap.as_mut_ptr(), buffer.as_ptr(), bytes) }?;
                    stream.wait(Wait::sleeping())?;
                }
                Call::Fill => stream.fill(buffer, 1)?,
                Call::Pin => {
                    let pinned = gpu.allocator().pin(Lent(NonNull::from_mut(heap)));
                    drop(pinned.map_err(hsa::Error::from)?);
                }
                // SAFETY: no process imports it.
                Call::Export => _ = black_box(unsafe { buffer.export_ipc() }?),
                Call::Callback => drop(stream.call(drop)?),
                Call::FillAndCallback => {
                    stream.fill(buffer, 1)?;
                    drop(stream.call(drop)?);
                }
                Call::Elapsed => {
                    let start = stream.mark();
                    stream.fill(buffer, 1)?;
                    let end = stream.mark();
                    end.wait(Wait::sleeping())?;
                    black_box(end.time_since(&start)?);
                }
                Call::NewStream => {
                    let mut new = gpu.stream()?;
                    new.fill(buffer, 1)?;
                    new.wait(Wait::sleeping())?;
                }
                // SAFETY: nothing imports it.
                Call::DmaBuf => drop(unsafe { buffer.export_dma_buf() }?),
                Call::Reserve => drop(gpu.allocator().reserve(bytes)?),
                // SAFETY: nothing reads it.
                Call::Physical => drop(unsafe { gpu.allocator().physical_uninit(bytes) }?),
                // SAFETY: nothing writes the buffer.
                Call::Grant => unsafe {
                    buffer.set_read_only(gpu, true)?;
                    buffer.set_read_only(gpu, false)?;
                },
                Call::Remap => {
                    let memory = buffer.shrink()?.context("the buffer has no memory")?;
                    buffer.grow(memory).map_err(hsa::Error::from)?;
                }
                Call::Print => {
                    let printer = printer.as_ref().context("no printer is loaded")?;
                    let grid = Grid::items(bytes).workgroup(bytes.min(PRINTER_WORKGROUP));
                    // SAFETY: the kernel only prints.
                    unsafe { stream.launch(printer, grid, ()) }?;
                    stream.wait(Wait::sleeping())?;
                }
            }
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.stream.wait(Wait::sleeping())?)
    }
}

impl Allocating for Gpu {
    fn churn(&self, sizes: &[usize]) -> Result<()> {
        let mut live = [const { None }; LIVE_BUFFERS];
        for (index, &size) in sizes.iter().enumerate() {
            live[index % LIVE_BUFFERS] = Some(self.uninit::<u8>(size)?);
        }
        Ok(())
    }
}
