//! A label belongs to its buffer, wherever that goes, and to no other.

use hsa::Submit;
use hsa::sharing::Feature;

use crate::harness::skip;
use crate::rig::{Rig, gpu, peers};

tests! {
    a_label_is_shown_and_can_be_changed,
    the_next_buffer_of_a_block_has_no_label,
    a_label_stays_through_changes_of_type,
    a_label_moves_with_a_grant,
    a_label_moves_with_an_export,
    a_recorded_buffer_can_be_labelled,
}

fn a_label_is_shown_and_can_be_changed() {
    let buffer = gpu().zeros::<f32>(3).unwrap().labelled("two\nlines");
    assert_eq!(buffer.slice(1..).unwrap().label().as_deref(), Some("two\nlines"));
    assert!(format!("{buffer:?}").starts_with(r#"Buffer { label: "two\nlines", len: 3,"#));
    assert_eq!(buffer.try_clone().unwrap().label(), None);
    buffer.set_label("");
    assert!(buffer.label().is_none() && format!("{buffer:?}").starts_with("Buffer { len: 3,"));
}

fn the_next_buffer_of_a_block_has_no_label() {
    let gpu = gpu();
    let address = gpu.uninit::<u8>(100).unwrap().labelled("first").as_ptr();
    let next = gpu.uninit::<u8>(100).unwrap();
    assert_eq!((next.as_ptr(), next.label()), (address, None));
}

fn a_label_stays_through_changes_of_type() {
    let words = gpu().uninit::<u32>(4).unwrap().labelled("weights").init_zeroed().unwrap();
    assert_eq!(words.into_cast::<u8>().unwrap().label().as_deref(), Some("weights"));
}

fn a_label_moves_with_a_grant() {
    let [peer, owner] = peers();
    let mut buffer = owner.zeros::<u32>(4).unwrap().labelled("weights");
    let address = buffer.as_ptr();
    buffer.grant(&peer).unwrap();
    assert_ne!(buffer.as_ptr(), address);
    assert_eq!(buffer.label().as_deref(), Some("weights"));
}

fn a_label_moves_with_an_export() {
    let gpu = gpu();
    Feature::DmaBufExport.require(&gpu).unwrap_or_else(|error| skip(error));
    let mut buffer = gpu.zeros::<u32>(4).unwrap().labelled("weights");
    let address = buffer.as_ptr();
    // SAFETY: nobody imports it.
    unsafe { buffer.export_dma_buf() }.unwrap();
    assert_ne!(buffer.as_ptr(), address);
    assert_eq!(buffer.label().as_deref(), Some("weights"));
}

fn a_recorded_buffer_can_be_labelled() {
    let rig = Rig::new();
    let (mut buffer, mut recording) = (rig.zeros::<u32>(1), rig.gpu.recording().unwrap());
    recording.fill(&mut buffer, 1).unwrap();
    buffer.set_label("late");
    assert_eq!(buffer.label().as_deref(), Some("late"));
}
