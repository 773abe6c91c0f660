//! Buffers in the caller's own memory.

use std::io::Write;
use std::sync::Arc;
use std::{fs, mem};

use hsa::error::BufferError;
use hsa::{Error, Grid, Placement};

use super::{MIB, noise_bytes};
use crate::rig::{LONG, Rig, SHORT, eventually, gpu, noise_words, one, two_gpus};

tests! {
    kernels_and_copies_use_a_vec_in_place,
    the_owner_lives_until_the_work_has_finished,
    a_stream_of_pins_does_not_pile_up,
    an_owner_that_panics_harms_nothing,
    pins_may_share_a_page,
    a_file_is_read_and_never_written,
    only_what_was_pinned_comes_back,
    a_pin_is_for_the_gpus_of_its_allocator,
}

fn kernels_and_copies_use_a_vec_in_place() {
    let (mut rig, data) = (Rig::new(), noise_words(3000));
    let (blank, pin) = (vec![0u32; 3000], |vec| rig.gpu.allocator().pin(vec).unwrap());
    let address = blank.as_ptr();
    let (from, mut to) = (pin(data.clone()), pin(blank));
    assert_eq!((to.host_slice().unwrap().as_ptr(), to.pool()), (address, None));

    let mut own = rig.gpu.uninit(3000).unwrap().init_from(&from).unwrap();
    to.slice_mut(..1000).unwrap().copy_from_async(&own.slice(..1000).unwrap()).unwrap();
    let (rest, tail) = (to.slice_mut(1000..).unwrap(), own.slice_mut(1000..).unwrap());
    rig.launch("copy", Grid::items(2000), (rest, tail));
    let back: Vec<u32> = to.unpin().unwrap();
    assert_eq!((back.as_ptr(), back), (address, data));
    assert_eq!(rig.gpu.memory_cache().statistics().staging, 0);
}

/// Holds its words inline, so they would move with it, and shows when it is dropped.
struct Owner([u32; 1], #[expect(dead_code)] Arc<()>);

impl AsMut<[u32]> for Owner {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

fn the_owner_lives_until_the_work_has_finished() {
    let (mut rig, alive) = (Rig::on(gpu().with_timeout(SHORT), LONG), Arc::new(()));
    let [mut dropped, mut forgotten, mut unpinned] =
        [(); 3].map(|()| rig.gpu.allocator().pin(Owner([0], alive.clone())).unwrap());
    let gate = rig.gated_store(&mut dropped, 1);
    rig.launch("store", one(), (&mut forgotten, 0u32, 2u32));
    rig.launch("store", one(), (&mut unpinned, 0u32, 3u32));
    drop(dropped);
    mem::forget(forgotten);
    let early = unpinned.unpin::<Owner>().map(drop).unwrap_err();
    assert!(matches!(early.error(), Error::Timeout { .. }) && Arc::strong_count(&alive) == 4);
    gate.open();
    rig.queue.wait(LONG).unwrap();
    assert_eq!(early.into_value().unpin::<Owner>().unwrap().0, [3]);
    // A thread of the library's drops it.
    eventually(|| if Arc::strong_count(&alive) == 2 { Ok(()) } else { Err("it was kept") });
}

fn a_stream_of_pins_does_not_pile_up() {
    let (gpu, alive) = (gpu(), Arc::new(()));
    let mut own = gpu.zeros::<u32>(1).unwrap();
    for value in 0..50 {
        let pinned = gpu.allocator().pin(Owner([value], alive.clone())).unwrap();
        let copy = own.copy_from_async(&pinned).unwrap();
        drop(pinned);
        copy.wait(LONG).unwrap();
    }
    eventually(|| if Arc::strong_count(&alive) == 1 { Ok(()) } else { Err("some were kept") });
    assert_eq!(own.to_vec().unwrap(), [49]);
}

struct Panicking([u32; 1]);

impl AsMut<[u32]> for Panicking {
    fn as_mut(&mut self) -> &mut [u32] {
        &mut self.0
    }
}

impl Drop for Panicking {
    fn drop(&mut self) {
        std::panic::resume_unwind(Box::new(()));
    }
}

fn an_owner_that_panics_harms_nothing() {
    let (mut first, mut second, alive) = (Rig::new(), Rig::new(), Arc::new(()));
    let mut panicking = first.gpu.allocator().pin(Panicking([0])).unwrap();
    let shared = first.gpu.allocator().pin(Owner([7], alive.clone())).unwrap();
    let mut out = second.zeros::<u32>(1);
    let gates = (first.hold(), second.hold());
    first.launch("copy", one(), (&mut panicking, &shared));
    second.launch("copy", one(), (&mut out, &shared));
    drop((panicking, shared, gates.0));
    first.queue.wait(LONG).unwrap();
    assert_eq!(Arc::strong_count(&alive), 2);
    gates.1.open();
    assert_eq!(out.to_vec().unwrap(), [7]);
}

fn pins_may_share_a_page() {
    let mut rig = Rig::new();
    let words = Vec::leak(vec![0u32; 8]).chunks_mut(2);
    let mut pins = Vec::from_iter(words.map(|pair| rig.gpu.allocator().pin(pair).unwrap()));
    while pins.pop().is_some() {
        pins.iter_mut().for_each(|pin| rig.launch("mix", one(), (pin, 1u32)));
        let expected = [1, 32, 993, 0][3 - pins.len()];
        pins.iter().for_each(|pin| assert_eq!(pin.host_slice().unwrap(), [expected, 0]));
    }
}

fn a_file_is_read_and_never_written() {
    let (gpu, data) = (gpu(), noise_bytes(MIB + 3));
    let mut file = tempfile::NamedTempFile::new().unwrap();
    // SAFETY: the file changes only while nothing has it pinned.
    let pin = |path: &std::path::Path| unsafe { gpu.allocator().pin_file(path) };
    assert!(pin(file.path()).unwrap().is_empty());
    file.write_all(&data).unwrap();
    let mut pinned = pin(file.path()).unwrap();
    assert!(gpu.copy_of(&pinned).unwrap().to_vec().unwrap() == data);
    pinned.slice_mut(..2).unwrap().copy_from(&gpu.upload(&[1, 2]).unwrap()).unwrap();
    assert!(pinned.host_slice().unwrap()[..2] == [1, 2] && fs::read(file.path()).unwrap() == data);

    assert_error!(pin("/no/such\nfile".as_ref()), Error::Pin { .. }, r#""/no/such\nfile""#);
    assert_error!(pin("/".as_ref()), Error::Pin { .. }, "not a regular file");
}

fn only_what_was_pinned_comes_back() {
    let gpu = gpu();
    let pinned = gpu.allocator().pin(vec![4u8]).unwrap().unpin::<Box<[u8]>>().unwrap_err();
    assert!(matches!(pinned.error(), Error::Buffer(BufferError::NotPinned { .. })));
    assert_eq!(pinned.into_value().unpin::<Vec<u8>>().unwrap(), [4]);
    assert!(gpu.zeros::<u8>(1).unwrap().unpin::<Vec<u8>>().is_err());
    assert!(gpu.allocator().pin(Vec::<u8>::new()).unwrap().unpin::<Vec<u8>>().unwrap().is_empty());
}

fn a_pin_is_for_the_gpus_of_its_allocator() {
    let [first, second] = two_gpus();
    let mut own = first.allocator().pin(vec![2u32]).unwrap();
    assert_error!(own.grant(&second), Error::Unsupported { .. }, "as a peer");
    assert_eq!(second.copy_of(&own).unwrap().to_vec().unwrap(), [2]);

    let memory = first.memory(Placement::host().granted_to(&second)).unwrap();
    let mut shared = memory.pin(vec![0u32]).unwrap();
    for gpu in [first, second] {
        Rig::on(gpu, LONG).launch("mix", one(), (&mut shared, 1u32));
    }
    assert_eq!(shared.host_slice().unwrap(), [32]);
}
