//! What a launch costs, counted and not timed.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use hsa::{Address, ArgumentList, Arguments, Buffer, Grid, Kernel, Queue, Recording, Submit};

use crate::child::Child;
use crate::harness::skip;
use crate::queues::packets_of;
use crate::rig::{LONG, Rig, SHORT, assert_packets, one};

tests! {
    launches_do_not_allocate,
    a_recycled_list_does_not_allocate,
    streams_and_replays_do_not_allocate,
    launches_make_no_system_call,
    streams_and_replays_make_no_system_call,
    a_models_steps_make_no_allocation_and_no_system_call,
    cached_buffers_do_not_allocate,
    a_live_buffer_takes_at_most_256_bytes_of_the_heap,
    fences_and_signals_are_used_only_where_needed,
    a_launch_that_is_always_awaited_takes_one_packet,
}

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

thread_local!(static HELD_BYTES: Cell<usize> = const { Cell::new(0) });

/// What glibc's `malloc` takes for `layout`, with its header.
fn chunk_size(layout: Layout) -> usize {
    (layout.size() + 8).next_multiple_of(16).max(32)
}

struct Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HELD_BYTES.set(HELD_BYTES.get().wrapping_add(chunk_size(layout)));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        HELD_BYTES.set(HELD_BYTES.get().wrapping_sub(chunk_size(layout)));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How often this thread allocates in `work`.
pub fn allocations_of(work: impl FnOnce()) -> u64 {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

struct Saxpy {
    queue: Queue,
    kernel: Kernel,
    x: Buffer<f32>,
    y: Buffer<f32>,
}

impl Saxpy {
    /// With the default queue, of 4,096 slots.
    fn new() -> Self {
        let rig = Rig::new();
        let (queue, kernel) = (rig.gpu.queue().unwrap(), rig.kernel("saxpy"));
        Self { queue, kernel, x: rig.gpu.upload(&[1.0; 8]).unwrap(), y: rig.zeros(8) }
    }

    /// With a recording of one launch.
    fn on_a_stream() -> (Self, Recording) {
        let gpu = crate::rig::gpu();
        let mut saxpy = Self { queue: gpu.stream().unwrap(), ..Self::new() };
        let mut recording = gpu.recording().unwrap();
        let arguments = (&mut saxpy.y, &saxpy.x, 1.0f32, 8u32);
        // SAFETY: both buffers have eight elements.
        unsafe { recording.launch(&saxpy.kernel, Grid::items(8), arguments) }.unwrap();
        (saxpy, recording)
    }

    fn launch_and_replay(&mut self, recording: &mut Recording) {
        self.launch(1);
        // SAFETY: it is saxpy's, whose buffers nothing borrows.
        unsafe { self.queue.replay(recording) }.unwrap();
    }

    fn launch(&mut self, count: u32) {
        for _ in 0..count {
            // SAFETY: both buffers have eight elements.
            unsafe {
                self.queue.launch(
                    &self.kernel,
                    Grid::items(8),
                    (&mut self.y, &self.x, 1.0f32, 8u32),
                )
            }
            .unwrap();
        }
    }
}

fn launches_do_not_allocate() {
    let mut saxpy = Saxpy::new();
    let before = ALLOCATIONS.get();
    saxpy.launch(10_000);
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(saxpy.y.to_vec().unwrap(), [10_000.0; 8]);
    assert!(ALLOCATIONS.get() > before, "the counter counts");
}

fn a_recycled_list_does_not_allocate() {
    let Saxpy { mut queue, kernel, x, mut y } = Saxpy::new();
    let (mut spare, mut before) = (ArgumentList::new(), None);
    for _ in 0..2000 {
        let mut list = spare.recycle();
        list.push(&mut y).push(Address::from(x.as_ptr())).push(1.0f32).push(8u32);
        // SAFETY: both buffers have eight elements.
        unsafe { queue.launch(&kernel, Grid::items(8), list.using(&x)) }.unwrap();
        spare = list.recycle();
        assert_eq!(ALLOCATIONS.get(), *before.get_or_insert(ALLOCATIONS.get()));
    }
    assert_eq!(y.to_vec().unwrap(), [2000.0; 8]);
}

fn streams_and_replays_do_not_allocate() {
    let (mut saxpy, mut recording) = Saxpy::on_a_stream();
    let mut round = || saxpy.launch_and_replay(&mut recording);
    round();
    let before = ALLOCATIONS.get();
    (1..700).for_each(|_| round());
    assert_eq!(ALLOCATIONS.get(), before);
    assert_eq!(saxpy.y.to_vec().unwrap(), [1400.0; 8]);
}

/// Each launch has a buffer that no other has, which in the first step no queue has used yet.
fn a_models_steps_make_no_allocation_and_no_system_call() {
    let steps = || {
        let (gpu, (saxpy, _)) = (crate::rig::gpu(), Saxpy::on_a_stream());
        let weights = Vec::from_iter((0..320).map(|_| gpu.upload(&[1.0f32; 8]).unwrap()));
        let mut others = [gpu.stream().unwrap(), gpu.stream().unwrap()]
            .map(|it| (it, gpu.zeros::<f32>(8).unwrap()));
        // The first work after a pause wakes the thread that closes streams' epochs.
        for (stream, y) in &mut others {
            stream.fill(y, 0.0).and_then(|()| stream.wait(LONG)).unwrap();
        }
        assert_no_system_call(saxpy, move |Saxpy { queue, kernel, y, .. }| {
            let before = ALLOCATIONS.get();
            let [(second, second_y), (third, third_y)] = &mut others;
            let mut streams = [(queue, y), (second, second_y), (third, third_y)];
            for weight in weights.iter().chain(&weights) {
                for (stream, y) in &mut streams {
                    // SAFETY: both buffers have eight elements.
                    unsafe {
                        stream.launch(kernel, Grid::items(8), (&mut **y, weight, 1.0f32, 8u32))
                    }
                    .unwrap();
                }
            }
            assert_eq!(ALLOCATIONS.get(), before);
            // Freeing them may take a system call.
            std::mem::forget((weights, others));
        });
    };
    // If a busy machine stalls the thread for 10 ms, its streams count as paused. A cost of the
    // launches themselves shows in every run.
    if !(0..2).any(|_| Child::new().output(steps).status.success()) {
        Child::new().run(steps);
    }
}

fn cached_buffers_do_not_allocate() {
    // Another test's failed allocation would trim the cache.
    Child::new().run(|| {
        let gpu = crate::rig::gpu();
        let churn = || drop([4096, 10, 5 << 20].map(|len| gpu.uninit::<u8>(len).unwrap()));
        churn();
        let before = ALLOCATIONS.get();
        (0..1000).for_each(|_| churn());
        assert_eq!((ALLOCATIONS.get(), gpu.memory_cache().statistics().hits), (before, 3000));
    });
}

fn a_live_buffer_takes_at_most_256_bytes_of_the_heap() {
    const BUFFERS: usize = 4096;
    // Blocks that other tests have dropped would leave room that these buffers do not pay for.
    Child::new().run(|| {
        let Saxpy { mut queue, kernel, x, .. } = Saxpy::new();
        let mut buffers = Vec::with_capacity(BUFFERS);
        let before = HELD_BYTES.get();
        for _ in 0..BUFFERS {
            let mut buffer = x.allocator().uninit::<f32>(8).unwrap();
            // SAFETY: the kernel is told of no element.
            unsafe { queue.launch(&kernel, Grid::items(1), (&mut buffer, &x, 1.0f32, 0u32)) }
                .unwrap();
            buffers.push(buffer);
        }
        let each = HELD_BYTES.get().wrapping_sub(before) / BUFFERS;
        assert!((1..=256).contains(&each), "{each} bytes");
    });
}

/// From here on, the kernel ends this thread at its next system call.
fn forbid_system_calls() -> bool {
    let mut filter = libc::sock_filter {
        code: libc::BPF_RET as u16,
        jt: 0,
        jf: 0,
        k: libc::SECCOMP_RET_KILL_THREAD,
    };
    let program = libc::sock_fprog { len: 1, filter: &mut filter };
    // SAFETY: the program is valid, and binds this thread alone.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) == 0
    }
}

fn launches_make_no_system_call() {
    Child::new().run(|| assert_no_system_call(Saxpy::new(), |saxpy| saxpy.launch(1000)));
}

fn streams_and_replays_make_no_system_call() {
    Child::new().run(|| {
        let (mut saxpy, mut recording) = Saxpy::on_a_stream();
        // The first encodes the recording.
        saxpy.launch_and_replay(&mut recording);
        saxpy.queue.wait(LONG).unwrap();
        assert_no_system_call(saxpy, move |saxpy| {
            (0..490).for_each(|_| saxpy.launch_and_replay(&mut recording));
            // Freeing it may take one.
            std::mem::forget(recording);
        });
    });
}

/// The launches of `work` fit the ring, so none waits for room, and they close three epochs.
fn assert_no_system_call(mut saxpy: Saxpy, work: impl FnOnce(&mut Saxpy) + Send + 'static) {
    const UNFILTERED: u32 = 1;
    const LAUNCHED: u32 = 2;
    const SURVIVED_A_CALL: u32 = 3;
    static REACHED: AtomicU32 = AtomicU32::new(0);
    let (sender, thread_id) = std::sync::mpsc::channel();
    thread::spawn(move || {
        // SAFETY: `gettid` has no conditions. glibc 2.28 has no wrapper for it.
        sender.send(unsafe { libc::syscall(libc::SYS_gettid) }).unwrap();
        if !forbid_system_calls() {
            return REACHED.store(UNFILTERED, Ordering::Release);
        }
        work(&mut saxpy);
        REACHED.store(LAUNCHED, Ordering::Release);
        thread::yield_now();
        REACHED.store(SURVIVED_A_CALL, Ordering::Release);
    });
    let task = format!("/proc/self/task/{}", thread_id.recv().unwrap());
    while std::path::Path::new(&task).exists() {
        thread::sleep(SHORT);
    }
    match REACHED.load(Ordering::Acquire) {
        UNFILTERED => skip("this system does not allow seccomp filters"),
        reached => assert_eq!(reached, LAUNCHED),
    }
}

fn fences_and_signals_are_used_only_where_needed() {
    let mut rig = Rig::new();
    let (mut first, mut second) = (rig.zeros::<u32>(1), rig.host_zeros(1));
    rig.launch("mix", one(), (&mut second, 1u32));
    rig.queue.wait(LONG).unwrap();
    second.copy_from(&[5]).unwrap();
    let packets = packets_of(&mut rig, |rig| {
        rig.launch("nothing", one(), ());
        (0..2).for_each(|_| rig.launch("mix", one(), (&mut first, 1u32)));
        (0..20).for_each(|_| rig.launch("mix", one(), (&mut second, 1u32)));
        (0..2).for_each(|_| drop(rig.queue.completion()));
        (0..2).for_each(|_| drop(rig.queue.mark()));
    });

    let mut expected = vec!["launch agent agent"; 23];
    // The first launch of an epoch, or of a buffer that the host has written, acquires at system
    // scope.
    for launch in [0, 1, 3, 16] {
        expected[launch] = "launch system agent";
    }
    expected[15] = "launch agent system signal";
    // The completions and the marks close the epoch once.
    expected.push("barrier(0) none system signal");
    assert_packets(&packets, &expected);
}

fn a_launch_that_is_always_awaited_takes_one_packet() {
    let mut rig = Rig::new();
    let packets = packets_of(&mut rig, |rig| {
        for launches in [1, 1, 1, 1, 3, 1] {
            (0..launches).for_each(|_| rig.launch("nothing", one(), ()));
            // The queue is held, so that its packets can be read.
            rig.queue.wait(Duration::ZERO).unwrap_err();
        }
    });
    let (first, alone) = ("launch system agent", "launch system system signal");
    let close = "barrier(0) none system signal";
    let learning = [first, close, first, close];
    let wrong_guess = [alone, first, "launch agent agent", close];
    assert_packets(
        &packets,
        &[&learning[..], &[alone, alone], &wrong_guess, &[first, close]].concat(),
    );
}
