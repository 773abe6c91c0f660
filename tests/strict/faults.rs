//! Each GPU reaches only what is mapped to it, and so does the CPU. Each test does the right thing
//! first, since a fault is the end of a GPU.

use std::{mem, ptr};

use hsa::sys::HSA_AMD_MEMORY_FAULT_PAGE_NOT_PRESENT as NOT_PRESENT;
use hsa::{Grain, Pool};

use crate::bench::{Bench, assert_pending, barrier, queue, submit, wait};
use crate::child::Child;
use crate::client::{alone, printed};
use crate::events::assert_store_faults;
use crate::harness::{machine, only_on, skip};
use crate::memory::*;
use crate::rig::{cpu, gpu, gpus, has_small_bar, peers};

tests! {
    host_pool_memory_needs_a_grant,
    a_peers_memory_needs_a_grant,
    heap_memory_needs_a_lock,
    freed_memory_is_gone,
    unmapped_memory_is_gone_however_it_was_locked,
    unmapped_memory_is_gone_although_a_second_lock_has_ended,
    xnack_reaches_the_heap_and_no_further,
    a_fault_stops_every_queue_of_that_gpu_alone,
    a_small_bar_closes_device_memory_to_the_cpu,
    a_large_bar_opens_device_memory_to_the_cpu,
    fresh_device_memory_is_not_zero,
}

/// So that the fault's address differs from the access's.
const INSIDE: usize = 0x124;
/// Far below where anything is loaded or allocated.
const NOWHERE: Address = Address(0x2_0124);

/// ROCr carves device memory from large blocks, which share their grants and outlive a free.
fn with_whole_allocations(body: impl FnOnce()) {
    Child::simulated(&[]).env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1").run(body);
}

fn host_pool_memory_needs_a_grant() {
    alone(|| {
        let mut bench = Bench::new();
        let pool = Pool::on_host(&bench.gpu, Grain::Fine).unwrap();
        bench.assert_reaches(allocate(&pool, PAGE).granted_to(&bench.gpu).plus(INSIDE));
        assert_store_faults(bench, allocate(&pool, PAGE).plus(INSIDE), NOT_PRESENT);
    });
}

fn a_peers_memory_needs_a_grant() {
    with_whole_allocations(|| {
        let [peer, owner] = peers();
        let mut bench = Bench::on(peer);
        bench.assert_reaches(device_page(&owner).granted_to(&bench.gpu).plus(INSIDE));
        assert_store_faults(bench, device_page(&owner).plus(INSIDE), NOT_PRESENT);
    });
}

fn heap_memory_needs_a_lock() {
    Child::simulated(&[]).env("HSA_XNACK", "0").run(|| {
        let (mut bench, page) = (Bench::new(), heap_page());
        bench.store(page.locked_for(&bench.gpu).plus(INSIDE), 7);
        assert_eq!(page.plus(INSIDE).read(), 7);
        assert_store_faults(bench, heap_page().plus(INSIDE), NOT_PRESENT);
    });
}

fn freed_memory_is_gone() {
    with_whole_allocations(|| {
        let mut bench = Bench::new();
        let page = device_page(&bench.gpu);
        bench.assert_reaches(page.plus(INSIDE));
        page.free();
        assert_store_faults(bench, page.plus(INSIDE), NOT_PRESENT);
    });
}

fn fresh_page() -> *mut libc::c_void {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel chooses the address, so nothing is replaced.
    unsafe {
        libc::mmap(ptr::null_mut(), PAGE, access, libc::MAP_ANONYMOUS | libc::MAP_PRIVATE, -1, 0)
    }
}

fn unmapped_memory_is_gone_although_a_second_lock_has_ended() {
    Child::simulated(&[]).env("HSA_USE_SVM", "0").run(|| {
        let (bench, page) = (Bench::new(), fresh_page());
        let alias = Address::of(page).locked_for(&bench.gpu);
        let (api, mut gpu, mut second) = (bench.gpu.api(), bench.gpu.raw(), ptr::null_mut());
        // SAFETY: the page is this test's own, and no reference to it exists.
        unsafe {
            must!(api.hsa_amd_memory_lock(page.add(64), 64, &mut gpu, 1, &mut second));
            must!(api.hsa_amd_memory_unlock(page.add(64)));
            libc::munmap(page, PAGE);
        }
        assert_store_faults(bench, alias.plus(INSIDE), NOT_PRESENT);
    });
}

fn unmapped_memory_is_gone_however_it_was_locked() {
    for uses_svm in ["0", "1"] {
        Child::simulated(&[]).env("HSA_USE_SVM", uses_svm).run(|| {
            let mut bench = Bench::new();
            let page = fresh_page();
            let alias = Address::of(page).locked_for(&bench.gpu);
            bench.assert_reaches(alias);
            // SAFETY: the page is this test's own, and no reference to it exists.
            unsafe { libc::munmap(page, PAGE) };
            assert_store_faults(bench, alias.plus(INSIDE), NOT_PRESENT);
        });
    }
}

fn xnack_reaches_the_heap_and_no_further() {
    Child::simulated(&[]).env("HSA_XNACK", "1").run(|| {
        if !["gfx90a", "gfx942"].contains(&&*gpu().name().unwrap()) {
            skip("this GPU has no XNACK");
        }
        assert!(gpu().target().unwrap().unwrap().to_string().ends_with("xnack+"));
        let (mut bench, word) = (Bench::new(), heap_page().plus(INSIDE));
        bench.store(word, 7);
        assert_eq!(word.read(), 7);
        assert_store_faults(bench, NOWHERE, NOT_PRESENT);
    });
}

fn a_fault_stops_every_queue_of_that_gpu_alone() {
    alone(|| {
        let bench = Bench::new();
        let mut bystander = queue(&bench.gpu);
        wait(&submit(&mut bystander, &[barrier()]));
        let other = gpus().into_iter().find(|gpu| gpu.agent() != bench.gpu.agent()).map(Bench::on);

        assert_store_faults(bench, NOWHERE, NOT_PRESENT);
        let never = submit(&mut bystander, &[barrier()]);
        if let Some(mut other) = other {
            other.assert_reaches(device_page(&other.gpu));
        }
        assert_pending(&never);
        let status = bystander.fault().and_then(|fault| fault.status());
        assert_eq!(status, None, "a memory fault is not a queue error");
        mem::forget(bystander);
    });
}

fn a_small_bar_closes_device_memory_to_the_cpu() {
    only_on("small-bar");
    let output = Child::simulated(&[]).output(|| {
        let mut bench = Bench::new();
        assert!(has_small_bar(&bench.gpu));
        let word = device_page(&bench.gpu);
        bench.store(word, 7);
        println!("copied {}", download(&bench.gpu, word));
        println!("read {}", word.read());
    });
    let (stdout, stderr) = printed(&output);
    assert_eq!(
        (&*stdout, output.status.code()),
        ("copied 7\n", Some(128 + libc::SIGSEGV)),
        "{stderr}"
    );
}

fn a_large_bar_opens_device_memory_to_the_cpu() {
    if machine() == "small-bar" {
        skip("it needs a large BAR");
    }
    alone(|| {
        let mut bench = Bench::new();
        let word = device_page(&bench.gpu).granted_to(&cpu());
        word.write(7);
        assert_eq!(bench.load(word), 7);
        bench.store(word, 8);
        assert_eq!(word.read(), 8);
    });
}

fn fresh_device_memory_is_not_zero() {
    alone(|| {
        let mut bench = Bench::new();
        for bytes in [PAGE, 8 << 20] {
            let memory = allocate(&device_pool(&bench.gpu), bytes);
            for counter in [memory, memory.plus(bytes - 4)] {
                let counts_to_one = |bench: &mut Bench| {
                    bench.run(&[bench.dispatch("mix", &[counter], &[1]).into()]);
                    bench.load(counter) == 1
                };
                assert!(!counts_to_one(&mut bench), "{counter:x?} of {memory:x?} was zero");
                bench.store(counter, 0);
                assert!(counts_to_one(&mut bench));
            }
        }
    });
}
