//! One of each kind of object that has something to give back.

use std::any::Any;
use std::sync::Arc;

use hsa::sharing::{PhysicalMemory, Reservation};
use hsa::{
    Buffer, Completion, Gpu, Kernel, Module, Placement, Queue, RawQueue, Recording, SharedQueue,
    Signal, Submit,
};

use crate::kernels;
use crate::rig::{LONG, gpu, one};

pub struct Everything {
    pub gpu: Gpu,
    pub module: Module,
    pub store: Kernel,
    pub queue: Queue,
    pub stream: Queue,
    pub shared: SharedQueue,
    pub raw: RawQueue,
    pub signal: Arc<Signal>,
    pub device: Buffer<u32>,
    pub coherent: Buffer<u32>,
    pub pinned: Buffer<u32>,
    pub recording: Recording,
    pub copy: Completion,
    /// Where the runtime has VMM.
    pub unmapped: Option<(Reservation, PhysicalMemory)>,
    pub others: Vec<Box<dyn Any + Send>>,
}

impl Everything {
    /// Each has been used, and the queue's epoch is open.
    pub fn new() -> Self {
        let gpu = gpu();
        let (module, allocator) = (kernels::load(&gpu).unwrap(), gpu.allocator());
        let (mut queue, mut stream) = (gpu.queue().unwrap(), gpu.stream().unwrap());
        let (mut device, mut recorded) = (gpu.zeros(4).unwrap(), gpu.zeros::<u32>(4).unwrap());
        let coherent = gpu.memory(Placement::coherent()).unwrap().zeros(4).unwrap();
        let mut pinned = allocator.pin(vec![0u32; 4]).unwrap();
        let copy = pinned.copy_from_async(&device).unwrap();
        let (store, mut recording) = (module.kernel("store").unwrap(), gpu.recording().unwrap());
        let mut large = gpu.zeros::<u32>(2 << 20).unwrap();
        stream.call(drop).unwrap().wait(LONG).unwrap();
        // SAFETY: each index is within its buffer, and nothing borrows `recorded` in the replay.
        unsafe {
            recording.launch(&store, one(), (&mut recorded, 0u32, 1u32)).unwrap();
            stream.replay(&mut recording).unwrap();
            stream.launch(&store, one(), (&mut large, 0u32, 1u32)).unwrap();
            gpu.wait(LONG).unwrap();
            queue.launch(&store, one(), (&mut device, 0u32, 7u32)).unwrap();
        }
        let granule =
            || Some((allocator.reserve(2 << 20).ok()?, allocator.physical_zeros(2 << 20).ok()?));
        let mapped = granule().map(|(range, memory)| range.map::<u8>(0, memory).unwrap());
        let others: Vec<Box<dyn Any + Send>> = vec![
            Box::new(large),
            Box::new(recorded),
            Box::new(mapped),
            Box::new(allocator.svm_zeros::<u8>(4096).ok()),
            Box::new(gpu.with_debug_mode().unwrap().zeros::<u8>(3).unwrap()),
            Box::new(gpu.host_calls().register(|_| [0; 2])),
        ];
        Self {
            shared: gpu.shared_queue().unwrap(),
            raw: RawQueue::new(&gpu, 64).unwrap(),
            signal: Arc::new(Signal::new(gpu.instance(), 1).unwrap()),
            unmapped: granule(),
            gpu,
            module,
            store,
            queue,
            stream,
            device,
            coherent,
            pinned,
            recording,
            copy,
            others,
        }
    }

    /// Boxing them also shows that each is `Send`.
    pub fn into_parts(self) -> Vec<Box<dyn Any + Send>> {
        macro_rules! boxed {
            ($($part:ident),*) => {{
                let Self { $($part,)* mut others } = self;
                $(others.push(Box::new($part));)*
                others
            }};
        }
        boxed!(
            gpu, module, store, queue, stream, shared, raw, signal, device, coherent, pinned,
            recording, copy, unmapped
        )
    }

    pub fn launch(&mut self, value: u32) -> hsa::Result<()> {
        // SAFETY: the buffer has an element 0.
        unsafe { self.queue.launch(&self.store, one(), (&mut self.device, 0u32, value)) }
    }

    pub fn assert_works(&mut self, value: u32) {
        self.launch(value).unwrap();
        assert_eq!(self.device.to_vec().unwrap()[0], value);
    }
}
