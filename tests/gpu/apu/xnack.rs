//! With XNACK a GPU retries after a page fault, and so reaches all of the process's memory. Without
//! it, it reaches only what it is granted. A process has one mode.

use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{fs, ptr, slice};

use hsa::sharing::{Feature, SvmAccess, SvmRange};
use hsa::{Address, Error, FaultKind, Grid};

use super::{apu, atomics, rig};
use crate::child::Child;
use crate::code::toolchain::bundle;
use crate::harness::skip;
use crate::kernels;
use crate::rig::{LONG, Rig, noise_words, one, runtime};

tests! {
    on_a_kernel_reaches_the_heap_the_stack_and_untouched_pages,
    on_no_addition_is_lost_in_ordinary_memory,
    on_only_code_for_that_mode_loads,
    off_a_kernel_reaches_the_pages_that_it_is_granted,
    off_a_page_with_no_grant_faults,
    off_only_code_for_that_mode_loads,
}

/// The words in three pages.
const LEN: usize = 3 * 1024;

fn with_xnack(is_on: bool, child: fn() -> Child, body: impl FnOnce()) {
    // Without an APU there is no need for a process.
    apu();
    child().env("HSA_XNACK", if is_on { "1" } else { "0" }).run(|| {
        if is_on && !runtime().svm_accessible_by_default().unwrap() {
            skip("XNACK cannot be turned on here");
        }
        assert_eq!(apu().target().unwrap().unwrap().xnack() == Some(true), is_on);
        body();
    });
}

/// Pages that nothing has touched, and that are never unmapped.
fn fresh_pages() -> *mut u32 {
    let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    // SAFETY: a new mapping replaces nothing.
    let pages = unsafe { libc::mmap(ptr::null_mut(), LEN * 4, access, kind, -1, 0) };
    assert_ne!(pages, libc::MAP_FAILED);
    pages.cast()
}

/// Has a kernel copy [`LEN`] words, past all tracking.
fn copy(rig: &mut Rig, to: *mut u32, from: *const u32) -> hsa::Result<()> {
    rig.try_launch("copy", Grid::items(LEN), (Address::from(to), Address::from(from)))?;
    rig.queue.wait(LONG)
}

fn on_a_kernel_reaches_the_heap_the_stack_and_untouched_pages() {
    with_xnack(true, Child::new, || {
        let (mut rig, heap, mut stack) = (rig(), noise_words(LEN), [0; LEN]);
        let pages = fresh_pages();
        copy(&mut rig, pages, heap.as_ptr()).unwrap();
        copy(&mut rig, stack.as_mut_ptr(), pages).unwrap();
        // SAFETY: the pages are that long, and the kernels have ended.
        assert!(unsafe { slice::from_raw_parts(pages, LEN) } == heap && stack == *heap);
    });
}

fn on_no_addition_is_lost_in_ordinary_memory() {
    static NARROW: AtomicU32 = AtomicU32::new(0);
    static WIDE: AtomicU64 = AtomicU64::new(atomics::WIDE_START);
    with_xnack(true, Child::new, || {
        atomics::count_together(&mut atomics::rig(), atomics::SYSTEM_SCOPE, &NARROW, &WIDE);
    });
}

fn off_a_kernel_reaches_the_pages_that_it_is_granted() {
    with_xnack(false, Child::new, || {
        let (mut rig, pages) = (rig(), fresh_pages());
        Feature::Svm.require(&rig.gpu).unwrap_or_else(|error| skip(error));
        assert!(!runtime().svm_accessible_by_default().unwrap());
        // SAFETY: the pages hold nothing else, and stay mapped.
        let range = unsafe { SvmRange::new(rig.gpu.instance(), pages.cast(), LEN * 4) }.unwrap();
        assert_eq!(range.attributes().unwrap().access, []);
        range.set_access(&rig.gpu, SvmAccess::IN_PLACE).unwrap();
        let words = rig.gpu.upload(&noise_words(LEN)).unwrap();
        copy(&mut rig, pages, words.as_ptr()).unwrap();
        // SAFETY: the pages are that long, and the kernel has ended.
        assert!(unsafe { slice::from_raw_parts(pages, LEN) } == noise_words(LEN));
    });
}

fn off_a_page_with_no_grant_faults() {
    with_xnack(false, Child::faulting, || {
        let (mut rig, page) = (rig(), fresh_pages());
        rig.launch("store", one(), (Address::from(page), 0u32, 1u32));
        assert_error!(
            rig.queue.wait(LONG),
            Error::Failed { fault, .. }
                if (fault.kind(), fault.address()) == (FaultKind::Memory, Some(page as u64))
        );
        // SAFETY: the page is mapped for the CPU.
        assert_eq!(unsafe { page.read_volatile() }, 0);
    });
}

/// The committed code suits both modes. With one in its header, ROCr refuses it in the other.
fn bundle_for(modes: &[bool]) -> Vec<u8> {
    /// The byte of `e_flags` whose two low bits are 2 for XNACK off, and 3 for on.
    const XNACK_FLAGS: usize = 49;
    let (gpu, mut entries) = (apu(), Vec::new());
    for &is_on in modes {
        let mut code = fs::read(kernels::object(&gpu).unwrap()).unwrap();
        code[XNACK_FLAGS] = code[XNACK_FLAGS] & !3 | 2 | u8::from(is_on);
        let sign = if is_on { '+' } else { '-' };
        entries.push((format!("{}:xnack{sign}", gpu.name().unwrap()), code));
    }
    bundle(&Vec::from_iter(entries.iter().map(|(target, code)| (&**target, &**code))))
}

fn only_code_for_the_mode_loads(is_on: bool) {
    if apu().target().unwrap().unwrap().xnack().is_none() {
        skip("this APU has no XNACK");
    }
    with_xnack(is_on, Child::new, || {
        // SAFETY: it is clang's output, with a narrower claim.
        let load = |modes: &[bool]| unsafe { apu().load(&bundle_for(modes)) };
        assert_error!(load(&[!is_on]), Error::CodeObject(_), "xnack+", "xnack-");
        let mut rig = Rig { module: load(&[!is_on, is_on]).unwrap(), ..rig() };
        let mut state = rig.gpu.upload(&[1u32]).unwrap();
        rig.launch("mix", one(), (&mut state, 2u32));
        assert_eq!(state.to_vec().unwrap(), [33]);
    });
}

fn on_only_code_for_that_mode_loads() {
    only_code_for_the_mode_loads(true);
}

fn off_only_code_for_that_mode_loads() {
    only_code_for_the_mode_loads(false);
}
