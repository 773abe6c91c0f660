//! Writes beside a buffer that are too near to fault.

use hsa::error::BufferError;
use hsa::sharing::Feature;
use hsa::{Buffer, Elements, Error, Grid, Protection};

use super::{both_memories, guarded_rig};
use crate::child::Child;
use crate::rig::{LONG, Rig, gpu};

tests! {
    a_write_on_either_side_is_found_once,
    a_copy_between_two_ends_is_found,
    a_buffer_with_no_protection_has_none_to_check,
    canaries_stand_in_where_vmm_is_missing,
}

fn check<T>(buffer: &Elements<T>) -> hsa::Result<()> {
    buffer.check_canaries()
}

/// Has a kernel write at `index`, and returns what the canaries say, which they then forget.
fn stray_write(rig: &mut Rig, buffer: &mut Buffer<u32>, index: isize) -> hsa::Result<()> {
    check(buffer).unwrap();
    rig.poke(buffer.as_ptr().wrapping_offset(index)).unwrap();
    let outcome = check(buffer);
    check(buffer).unwrap();
    outcome
}

fn a_write_on_either_side_is_found_once() {
    let mut rig = guarded_rig();
    for memory in both_memories(&rig.gpu) {
        let mut buffer = memory.zeros::<u32>(5).unwrap().labelled("bias");
        stray_write(&mut rig, &mut buffer, 4).unwrap();
        assert_error!(
            stray_write(&mut rig, &mut buffer, 5),
            Error::Buffer(BufferError::Canary { label: Some(label), size: 20, offset: 20, .. })
                if label == "bias",
            "a canary shows a write past the end of `bias`, 20 bytes, at byte offset 20"
        );
        buffer.set_label("");
        assert_error!(
            stray_write(&mut rig, &mut buffer, -3),
            Error::Buffer(BufferError::Canary { label: None, offset: -12, .. }),
            format!("before the start of an unlabelled buffer at {:p}", buffer.as_ptr())
        );
        assert_eq!(buffer.to_vec().unwrap(), [0, 0, 0, 0, 1]);
    }
}

/// Two buffers of one size must not have the same canaries.
fn a_copy_between_two_ends_is_found() {
    let mut rig = guarded_rig();
    let [mut to, from] = [(); 2].map(|()| rig.zeros::<u32>(5));
    rig.launch("copy", Grid::items(8), (&mut to, &from));
    rig.queue.wait(LONG).unwrap();
    assert_error!(check(&to), Error::Buffer(BufferError::Canary { offset: 20..32, .. }));
    check(&from).unwrap();
}

fn a_buffer_with_no_protection_has_none_to_check() {
    let mut rig = Rig::on(gpu(), LONG);
    let mut buffer = rig.zeros::<u32>(5);
    assert_eq!((buffer.protection(), rig.gpu.allocator().protection().unwrap()), (None, None));
    // Its block has 256 bytes.
    stray_write(&mut rig, &mut buffer, 5).unwrap();
}

fn canaries_stand_in_where_vmm_is_missing() {
    Child::simulated(&["--no-vmm"]).run(|| {
        let mut rig = guarded_rig();
        assert!(Feature::Vmm.require(&rig.gpu).is_err());
        let protection = rig.gpu.allocator().protection().unwrap().unwrap();
        assert_eq!((protection, &*protection.to_string()), (Protection::Canaries, "canaries"));
        let mut buffer = rig.zeros::<u32>(1024);
        for index in [-64, -1, 1024, 1087] {
            assert_error!(
                stray_write(&mut rig, &mut buffer, index),
                Error::Buffer(BufferError::Canary { offset, .. }) if *offset == 4 * index
            );
        }
    });
}
