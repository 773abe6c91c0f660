//! What the report of a memory fault says of buffers.

use hsa::{Address, Fault, PagePosition, Placement, Protection};

use super::{guarded_rig, needs_guard_pages};
use crate::child::Child;
use crate::rig::{LONG, Rig, one, peers};

tests! {
    a_write_of_one_element_too_many_faults,
    a_read_before_the_start_faults,
    a_use_after_free_faults_between_guard_pages,
    a_use_after_free_faults_between_canaries,
    a_buffer_with_no_grant_is_named,
}

#[track_caller]
fn fault_of(outcome: hsa::Result<()>, words: &str) -> Fault {
    let error = outcome.expect_err("it should have faulted");
    assert!(error.to_string().contains(words), "{words:?} is not in: {error}");
    error.fault().unwrap().clone()
}

fn a_write_of_one_element_too_many_faults() {
    Child::faulting().run(|| {
        let mut rig = guarded_rig();
        needs_guard_pages(&rig.gpu);
        let [_before, weights, _after] =
            ["a", "weights", "b"].map(|label| rig.zeros::<u32>(100).labelled(label));
        rig.poke(weights.as_ptr().wrapping_add(99)).unwrap();
        let end = weights.as_ptr().wrapping_add(100);
        let fault = fault_of(rig.poke(end), "the page after `weights`, 400 bytes");
        let buffer = fault.nearby_buffer().unwrap();
        assert_eq!((buffer.label(), buffer.page()), (Some("weights"), PagePosition::After(1)));
        assert_eq!(buffer.address() + buffer.size() as u64, fault.address().unwrap());
    });
}

/// With XNACK, where a GPU reaches whatever the CPU does.
fn a_read_before_the_start_faults() {
    Child::faulting().env("HSA_XNACK", "1").run(|| {
        let mut rig = guarded_rig();
        needs_guard_pages(&rig.gpu);
        let (rows, mut out) = (rig.zeros::<u32>(1024), rig.zeros::<u32>(1));
        let before = Address::from(rows.as_ptr().wrapping_sub(3 * 1024));
        rig.launch("copy", one(), (&mut out, before));
        let words = format!("3 pages before an unlabelled buffer at {:p}", rows.as_ptr());
        fault_of(rig.queue.wait(LONG), &words);
    });
}

fn use_after_free(placement: Placement, protection: Protection) {
    Child::faulting().run(|| {
        let mut rig = guarded_rig();
        if protection == Protection::GuardPages {
            needs_guard_pages(&rig.gpu);
        }
        let memory = rig.gpu.memory(placement).unwrap();
        let buffer = || memory.zeros::<u32>(1024).unwrap();
        let stale = buffer().labelled("tmp").as_ptr();
        rig.gpu.memory_cache().trim();
        let later = [(); 8].map(|()| buffer());
        assert_eq!(later[0].protection(), Some(protection));
        fault_of(rig.poke(stale), "inside `tmp`, 4096 bytes, which was freed");
    });
}

fn a_use_after_free_faults_between_guard_pages() {
    use_after_free(Placement::device(), Protection::GuardPages);
}

fn a_use_after_free_faults_between_canaries() {
    use_after_free(Placement::host(), Protection::Canaries);
}

fn a_buffer_with_no_grant_is_named() {
    Child::faulting().run(|| {
        let [user, owner] = peers();
        let theirs = owner.zeros::<u32>(1024).unwrap().labelled("theirs");
        let outcome = Rig::on(user, LONG).poke(theirs.as_ptr());
        let fault = fault_of(outcome, "inside `theirs`, 4096 bytes");
        assert!(!fault.nearby_buffer().unwrap().was_freed());
    });
}
