//! Memory that is shared by IPC, as a dma-buf, through VMM or as SVM.

pub mod dmabuf;
pub mod ipc;
pub mod support;
pub mod svm;
pub mod vmm;

use hsa::sharing::Feature;
use hsa::{Buffer, Elements, Error, Gpu, Grid, PointerInfo, PointerKind};

use crate::harness::skip;
use crate::rig::{Rig, gpu, noise_words, one};

const PAGE: usize = 4096;
/// The `u32`s in a page.
const WORDS: usize = PAGE / 4;

/// Skips the test where `feature` is unsupported. `support` checks where that may be.
fn needs(feature: Feature) -> Gpu {
    let gpu = gpu();
    match feature.require(&gpu) {
        Err(error @ Error::Unsupported { .. }) => skip(error),
        outcome => outcome.map(|()| gpu).unwrap(),
    }
}

impl Rig {
    /// The elements as a kernel sees them.
    fn seen(&mut self, elements: &Elements<u32>) -> Vec<u32> {
        let mut out = self.host_zeros(elements.len());
        self.launch("copy", Grid::items(elements.len()), (&mut out, elements));
        out.to_vec().unwrap()
    }

    fn store(&mut self, buffer: &mut Buffer<u32>, index: usize, value: u32) {
        self.launch("store", one(), (buffer, index as u32, value));
    }
}

fn pointer_info<T>(gpu: &Gpu, pointer: *const T) -> Option<PointerInfo> {
    PointerInfo::of(gpu.instance(), pointer).unwrap()
}

/// Checks that raw copies reach `buffer`, from and to both the heap and the device.
fn assert_raw_copies_work(gpu: &Gpu, buffer: &mut Buffer<u32>) {
    let (words, device) = (noise_words(buffer.len()), gpu.zeros::<u32>(buffer.len()).unwrap());
    let mut back = vec![0u32; buffer.len()];
    buffer.fill(0).unwrap();
    let copy = |to: *mut u32, from: *const u32| {
        // SAFETY: all are as long as the buffer, and nothing else uses them.
        let copy = unsafe { gpu.allocator().copy_raw(to.cast(), from.cast(), buffer.size(), &[]) };
        copy.unwrap().wait(crate::rig::LONG).unwrap();
    };
    copy(buffer.as_ptr(), words.as_ptr());
    copy(device.as_ptr(), buffer.as_ptr());
    assert_eq!(device.to_vec().unwrap(), words);
    let blank = gpu.filled(buffer.len(), 3u32).unwrap();
    copy(buffer.as_ptr(), blank.as_ptr());
    copy(back.as_mut_ptr(), buffer.as_ptr());
    assert_eq!(back, vec![3; buffer.len()]);
}

/// Checks pointer queries, raw copies and borrowing on a buffer that ROCr knows as one of `kinds`.
fn assert_raw_calls_work(rig: &mut Rig, buffer: &mut Buffer<u32>, kinds: &[PointerKind]) {
    let last = buffer.len() - 1;
    for pointer in [buffer.as_ptr(), buffer.as_ptr().wrapping_add(last)] {
        let info = pointer_info(&rig.gpu, pointer).expect("ROCr should know it");
        assert!(kinds.contains(&info.kind), "{info:?}");
        assert_eq!(info.gpus, buffer.gpus(), "{info:?}");
    }
    assert_raw_copies_work(&rig.gpu, buffer);
    // SAFETY: the buffer outlives the borrow, and is not used meanwhile.
    let mut tail = unsafe { rig.gpu.allocator().borrow_raw(buffer.as_ptr().add(1), last) }.unwrap();
    rig.store(&mut tail, last - 1, 77);
    tail.hand_over().unwrap();
    drop(tail);
    assert_eq!(buffer.to_vec().unwrap()[last], 77);
}
