//! The sweep's calls through the Rust API.

use std::hint::black_box;
use std::path::Path;
use std::ptr::{self, NonNull};

use anyhow::{Context, Result};
use hsa::{
    Agent, Allocator, Buffer, Completion, Gpu, Grid, Kernel, Module, Placement, PointerInfo,
    Recording, Rect, Runtime, Stream, Submit, Wait,
};

use super::{Allocating, Call, Caller, KERNEL, LIVE_BUFFERS, ROWS, SETTER, VARIABLE, WORKGROUP};

pub struct RustCaller {
    call: Call,
    gpu: Gpu,
    stream: Stream,
    buffer: Buffer<u8>,
    /// The other end of a copy between buffers.
    other: Buffer<u8>,
    raw: Option<NonNull<u8>>,
    event: Completion,
    code: Option<(Module, Kernel)>,
    recording: Recording,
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

/// An allocator of the last GPU's memory, which `gpu` reaches too.
pub fn peer_memory(gpu: &Gpu) -> Result<Allocator> {
    let last = Runtime::open()?.agents()?.into_iter().rfind(Agent::is_gpu);
    let peer = last.filter(|last| last != gpu.agent()).context("the last GPU is this one")?;
    Ok(Allocator::new(&peer)?.placed(Placement::device().granted_to(gpu))?)
}

impl RustCaller {
    pub fn open(gpu: &Gpu, call: Call, bytes: usize) -> Result<Self> {
        let gpu = Gpu::new(gpu)?;
        let other = match call {
            _ if call.is_with_pinned() => gpu.memory(Placement::host())?.zeros(bytes)?,
            Call::CopyFromPeer => peer_memory(&gpu)?.zeros(bytes)?,
            _ if call.is_within_gpu() => gpu.zeros(bytes)?,
            _ => gpu.zeros(0)?,
        };
        let buffer = if call.is_on_mapping() {
            let memory = gpu.allocator().physical_zeros(bytes)?;
            gpu.allocator().reserve(bytes)?.map(0, memory).map_err(hsa::Error::from)?
        } else if call == Call::Prefetch {
            gpu.allocator().svm_zeros(bytes)?
        } else {
            gpu.zeros(bytes)?
        };
        let raw = call.is_on_raw().then(|| gpu.allocator().allocate_raw(2 * bytes)).transpose()?;
        let (mut stream, mut word) = (gpu.stream()?, gpu.zeros::<u32>(1)?);
        stream.fill(&mut word, 1)?;
        let event = stream.mark();
        event.wait(Wait::sleeping())?;
        Ok(Self {
            call,
            stream,
            buffer,
            other,
            raw,
            event,
            code: None,
            recording: gpu.recording()?,
            gpu,
        })
    }
}

impl Drop for RustCaller {
    fn drop(&mut self) {
        // SAFETY: only the stream has used it.
        self.raw.inspect(|&raw| _ = unsafe { self.stream.free_raw(raw) });
    }
}

impl Caller for RustCaller {
    unsafe fn load(&mut self, object: &Path) -> Result<()> {
        // SAFETY: the caller's promise.
        let module = unsafe { self.gpu.load_file(object) }?;
        let kernel = module.kernel(KERNEL.to_str()?)?;
        if self.call == Call::Update {
            let (setter, grid) = (module.kernel(SETTER.to_str()?)?, Grid::groups(1, WORKGROUP));
            for _ in 0..self.buffer.len() {
                // SAFETY: the caller's promise.
                unsafe { self.recording.launch(&setter, grid, (0i32,)) }?;
            }
        }
        self.code = Some((module, kernel));
        Ok(())
    }

    fn call(&mut self, count: u32, heap: &mut [u8]) -> Result<()> {
        let Self { call, gpu, stream, buffer, other, raw, event, code, recording } = self;
        let (bytes, raw) = (heap.len(), raw.map_or(ptr::null_mut(), NonNull::as_ptr));
        let (kernel_name, variable_name) = (KERNEL.to_str()?, VARIABLE.to_str()?);
        let code = || code.as_ref().context("no module is loaded");
        let array = [bytes / ROWS, ROWS];
        for turn in 0..count {
            match call {
                Call::Upload => buffer.copy_from(&*heap)?,
                Call::Download => buffer.copy_to(heap)?,
                Call::Write => stream.copy(buffer, &*heap)?,
                Call::FromPinned | Call::Copy | Call::CopyFromPeer => {
                    stream.copy(buffer, &*other)?
                }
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
                Call::CopyRect => {
                    let rect = Rect::new([array[0] / 2, ROWS]);
                    let rect = rect.source([0; 2], array).destination([0; 2], array);
                    stream.copy_rect(buffer, &*other, rect)?;
                }
                // SAFETY: these are the halves of one allocation.
                Call::CopyRaw => unsafe { stream.copy_raw(raw, raw.add(bytes), bytes) }?,
                Call::AllocateRaw => {
                    let pointer = gpu.allocator().allocate_raw(bytes)?;
                    // SAFETY: nothing uses it.
                    unsafe { gpu.allocator().free_raw_after_all(pointer) }?;
                }
                Call::AllocatePinned => drop(other.allocator().uninit::<u8>(bytes)?),
                Call::AllocateSvm => drop(gpu.allocator().svm_zeros::<u8>(bytes)?),
                Call::Prefetch => buffer.prefetch(gpu)?.wait(Wait::sleeping())?,
                Call::Poll => _ = black_box(event.poll()?),
                Call::IdleWait => stream.wait(Wait::sleeping())?,
                Call::GpuWait => {
                    stream.fill(buffer, 1)?;
                    gpu.wait(Wait::sleeping())?;
                }
                Call::PointerInfo => _ = black_box(PointerInfo::of(gpu.instance(), raw)?),
                Call::FreeMemory => _ = black_box(gpu.free_memory()?),
                Call::Attribute => _ = black_box(gpu.compute_units()?),
                Call::FindKernel => drop(code()?.0.kernel(kernel_name)?),
                Call::FindVariable => drop(code()?.0.variable::<i32>(variable_name)?),
                Call::Occupancy => _ = black_box(code()?.1.occupancy(WORKGROUP, 0)?),
                Call::SuggestWorkgroup => _ = black_box(code()?.1.suggest_workgroup(|_| 0)?),
                Call::Update => {
                    recording.set_argument(bytes / 2, 0, turn)?;
                    // SAFETY: the promise of `load`.
                    unsafe { stream.replay(recording) }?;
                }
                Call::Cooperative | Call::CooperativeAndWait => {
                    // SAFETY: the promise of `load`.
                    unsafe {
                        stream.launch_cooperative(&code()?.1, Grid::groups(1, WORKGROUP), ())
                    }?;
                    if *call == Call::CooperativeAndWait {
                        stream.wait(Wait::sleeping())?;
                    }
                }
                Call::Print => {
                    let grid = Grid::items(bytes).workgroup(bytes.min(WORKGROUP));
                    // SAFETY: the promise of `load`.
                    unsafe { stream.launch(&code()?.1, grid, ()) }?;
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
