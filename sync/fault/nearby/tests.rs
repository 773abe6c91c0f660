use std::sync::{Mutex, MutexGuard};

use super::*;
use crate::hsa::lock;

/// Addresses that no other test uses. The tests run one at a time, since they share the directory.
fn region() -> (u64, MutexGuard<'static, u64>) {
    static LAST: Mutex<u64> = Mutex::new(0);
    let mut last = lock(&LAST);
    *last += 1 << 32;
    (*last, last)
}

fn buffer(label: &str, address: u64, size: usize) -> Registration {
    let registration = Registration::new(address, size, Visibility::Owned);
    registration.occupy(size);
    registration.set_label(label);
    registration
}

fn locate(address: u64) -> Option<NearbyBuffer> {
    NearbyBuffer::locate(address)
}

fn text(address: u64) -> String {
    locate(address).map_or("nothing".into(), |nearby| nearby.to_string())
}

#[test]
fn pages_are_counted_from_the_nearer_end() {
    let (base, _turn) = region();
    let _weights = buffer("weights", base + 96, 8096);
    assert_eq!(text(base - 3 * PAGE), "3 pages before `weights`, 8096 bytes");
    assert_eq!(text(base - 1), "the page before `weights`, 8096 bytes");
    assert_eq!([text(base), text(base + PAGE)], ["inside `weights`, 8096 bytes"; 2]);
    assert_eq!(text(base + 2 * PAGE), "the page after `weights`, 8096 bytes");
    let far = locate(base + 9 * PAGE).unwrap();
    assert_eq!((far.label(), far.address(), far.size()), (Some("weights"), base + 96, 8096));
    assert_eq!((far.page(), far.was_freed()), (PagePosition::After(8), false));
}

#[test]
fn nothing_is_near_beyond_the_reach() {
    let (base, _turn) = region();
    let (_only, reach) = (buffer("", base, 4096), NearbyBuffer::REACH as u64);
    let name = format!("an unlabelled buffer at {base:#x}, 4096 bytes");
    assert_eq!(text(base + reach), format!("16384 pages after {name}"));
    assert_eq!(text(base - reach), format!("16384 pages before {name}"));
    for address in [base + reach + PAGE, base - reach - PAGE, u64::MAX] {
        assert_eq!(locate(address), None);
    }
}

#[test]
fn a_null_pointer_blames_no_buffer_at_a_low_address() {
    let _turn = region();
    let _low = buffer("low", 0x40_0000, 1);
    assert_eq!([0, 0x1_0000].map(locate), [None, None]);
    assert_eq!(text(0x3f_f000), "the page before `low`, 1 byte");
}

#[test]
fn a_page_between_two_buffers_is_after_the_one_that_ends_there() {
    let (base, _turn) = region();
    let _all = [("first", 0), ("last", 3840), ("next", 2 * PAGE)]
        .map(|(label, offset)| buffer(label, base + offset, 256));
    assert_eq!(text(base + PAGE), "the page after `last`, 256 bytes");
    assert_eq!(text(base), "inside `last`, 256 bytes, or another buffer in that page");
}

#[test]
fn a_freed_buffer_is_named_until_its_place_is_taken() {
    let (base, _turn) = region();
    let block = buffer("tmp", base, 4096);
    block.vacate();
    assert_eq!(text(base), "inside `tmp`, 4096 bytes, which was freed");
    block.occupy(4000);
    assert_eq!(text(base), format!("inside an unlabelled buffer at {base:#x}, 4000 bytes"));
    drop((block, buffer("wide", base + 16 * PAGE, 40960)));
    assert_eq!(text(base + 25 * PAGE), "inside `wide`, 40960 bytes, which was freed");

    let _below = buffer("below", base + 15 * PAGE, 4096);
    assert_eq!(text(base + 16 * PAGE), "the page after `below`, 4096 bytes");
    assert_eq!(text(base + 17 * PAGE), "inside `wide`, 40960 bytes, which was freed");
    let _heir = buffer("heir", base + 20 * PAGE, 4096);
    assert_eq!(text(base + 25 * PAGE), "5 pages after `heir`, 4096 bytes");
}

#[test]
fn only_the_last_freed_buffers_are_remembered() {
    let (base, _turn) = region();
    drop(buffer("old", base, 4096));
    let free_another = |n: usize| drop(buffer("", base + (1 << 30) + n as u64, 1));
    (1..REMEMBERED_BUFFERS).for_each(free_another);
    assert_eq!(text(base), "inside `old`, 4096 bytes, which was freed");
    free_another(0);
    assert_eq!(locate(base), None);
}

#[test]
fn borrowed_memory_is_never_called_freed_and_hidden_memory_is_never_named() {
    let (base, _turn) = region();
    let [hidden, borrowed] =
        [Visibility::Hidden, Visibility::Borrowed].map(|kind| Registration::new(base, 8, kind));
    hidden.occupy(8);
    assert_eq!(locate(base), None);
    borrowed.occupy(8);
    assert_eq!(locate(base).unwrap().page(), PagePosition::Inside);
    borrowed.vacate();
    assert_eq!(locate(base), None);
    drop((hidden, borrowed));
    assert_eq!(locate(base), None);
}

#[test]
fn a_label_stays_text() {
    let (base, _turn) = region();
    let _buffer = buffer("a`\n\x1b[2J", base, 2);
    assert_eq!(text(base), r"inside `a\`\n\u{1b}[2J`, 2 bytes");
}
