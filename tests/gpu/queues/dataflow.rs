//! The barriers and fences that dataflow order leaves.

use hsa::{Address, Arguments, Buffer, Queue, QueueOptions, RawArguments, Recording, Submit};

use super::{packets_of, run};
use crate::rig::{Rig, assert_packets, one};

tests! {
    a_layer_of_ten_launches_keeps_seven_barriers,
    a_recording_moves_independent_launches_together,
    what_is_untracked_stays_in_order,
    copies_and_fills_overlap_too,
    a_capture_takes_on_its_queues_order,
}

fn rig() -> Rig {
    let mut rig = Rig::new();
    // SAFETY: the launches here touch only what they are passed.
    rig.queue = rig.gpu.queue_with(&unsafe { QueueOptions::new().slots(64).dataflow() }).unwrap();
    rig
}

fn recording(rig: &Rig) -> Recording {
    let mut recording = rig.gpu.recording().unwrap();
    recording.set_form(hsa::ReplayForm::Aql);
    // SAFETY: as above.
    unsafe { recording.set_dataflow(true) };
    recording
}

fn replayed(rig: &mut Rig, recording: &mut Recording) -> Vec<String> {
    // SAFETY: nothing borrows the buffers.
    packets_of(rig, |rig| unsafe { rig.queue.replay(recording) }.unwrap())
}

fn kinds(packets: &[String]) -> String {
    packets.iter().map(|packet| if packet.starts_with("launch") { '|' } else { '.' }).collect()
}

/// Copies each cell `from` to the cell `to`.
fn copies(
    kernels: &Rig,
    target: &mut impl Submit,
    cells: &mut [Buffer<u32>],
    steps: &[[usize; 2]],
) {
    for &ends in steps {
        let [from, to] = cells.get_disjoint_mut(ends).unwrap();
        run(target, &kernels.kernel("copy"), (to, &*from));
    }
}

fn cells(rig: &Rig) -> [Buffer<u32>; 11] {
    let cells = std::array::from_fn(|_| rig.zeros(1));
    cells.iter().for_each(|cell| cell.wait(None).unwrap());
    cells
}

fn a_layer_of_ten_launches_keeps_seven_barriers() {
    const LAYER: [[usize; 2]; 10] =
        [[0, 1], [1, 2], [1, 3], [1, 4], [4, 5], [5, 6], [6, 7], [7, 8], [7, 9], [9, 10]];
    let (mut rig, kernels) = (rig(), Rig::new());
    let (mut cells, mut recording) = (cells(&rig), recording(&rig));
    copies(&kernels, &mut recording, &mut cells, &LAYER);
    // A buffer's first use on a queue acquires at system scope.
    replayed(&mut rig, &mut recording);
    let live = packets_of(&mut rig, |rig| copies(&kernels, &mut rig.queue, &mut cells, &LAYER));
    let [waits, overlaps] = ["launch agent agent", "overlap none agent"];
    let first = "launch system agent";
    assert_packets(
        &live,
        &[first, waits, overlaps, overlaps, waits, waits, waits, waits, overlaps, waits],
    );
    assert_eq!(replayed(&mut rig, &mut recording), live);
}

fn a_recording_moves_independent_launches_together() {
    const TWO_CHAINS: [[usize; 2]; 6] = [[0, 1], [1, 2], [2, 3], [4, 5], [5, 6], [6, 7]];
    let (mut rig, kernels) = (rig(), Rig::new());
    let (mut cells, mut recording) = (cells(&rig), recording(&rig));
    copies(&kernels, &mut recording, &mut cells, &TWO_CHAINS);
    let live =
        packets_of(&mut rig, |rig| copies(&kernels, &mut rig.queue, &mut cells, &TWO_CHAINS));
    assert_eq!([kinds(&live), kinds(&replayed(&mut rig, &mut recording))], ["|||.||", "|.|.|."]);

    // The second chain now starts from the end of the first.
    recording.set_argument(3, 1, &cells[3]).unwrap();
    assert_eq!(kinds(&replayed(&mut rig, &mut recording)), "||||||");
    recording.set_argument(3, 1, &cells[4]).unwrap();
    recording.set_argument(5, 1, Address::from(cells[6].as_ptr())).unwrap();
    assert_eq!(kinds(&replayed(&mut rig, &mut recording)), "|.|.||");
}

fn what_is_untracked_stays_in_order() {
    fn calls(kernels: &Rig, target: &mut impl Submit, cells: &mut [Buffer<u32>; 11]) {
        let (store, nothing) = (kernels.kernel("store"), kernels.kernel("nothing"));
        let packed = |cell: &Buffer<u32>| [cell.as_ptr() as u64, 0].map(u64::to_le_bytes).concat();
        let [a, b, c, d, e, ..] = cells;
        run(target, &store, (a, 0u32, 1u32));
        run(target, &store, (Address::from(b.as_ptr()), 0u32, 1u32));
        run(target, &nothing, ().using(&*c));
        run(target, &store, RawArguments(&packed(d)).using(d));
        run(target, &store, RawArguments(&packed(e)));
        run(target, &nothing, ());
    }
    let (mut rig, kernels) = (rig(), Rig::new());
    let (mut cells, mut recording) = (cells(&rig), recording(&rig));
    calls(&kernels, &mut recording, &mut cells);
    let first = replayed(&mut rig, &mut recording);
    let live = packets_of(&mut rig, |rig| calls(&kernels, &mut rig.queue, &mut cells));
    assert_eq!((kinds(&live), &live), ("|||.||".into(), &first));
    assert!(live[2].ends_with(" none"), "a launch that writes nothing has released: {live:?}");

    // SAFETY: this asks for no promise.
    unsafe { rig.queue.set_dataflow(false) };
    let ordered = packets_of(&mut rig, |rig| calls(&kernels, &mut rig.queue, &mut cells));
    assert_eq!(kinds(&ordered), "||||||");
}

fn copies_and_fills_overlap_too() {
    let mut rig = rig();
    let [mut a, mut b, mut c, ..] = cells(&rig);
    let packets = packets_of(&mut rig, |Rig { queue, .. }| {
        queue.fill(&mut a, 1).unwrap();
        queue.copy(&mut b, &[2]).unwrap();
        queue.copy(&mut c, &a).unwrap();
    });
    assert_eq!((kinds(&packets), super::value(&c)), ("|.|".into(), 1));
}

fn a_capture_takes_on_its_queues_order() {
    let mut rig = rig();
    let (nothing, mut recording) = (rig.kernel("nothing"), rig.gpu.recording().unwrap());
    recording.set_form(hsa::ReplayForm::Aql);
    let queue: &mut Queue = &mut rig.queue;
    queue.begin_capture(recording).unwrap();
    // SAFETY: the kernel touches nothing.
    (0..3).for_each(|_| unsafe { queue.launch(&nothing, one(), ()) }.unwrap());
    let mut recording = queue.end_capture().unwrap();
    assert_eq!(kinds(&replayed(&mut rig, &mut recording)), "|..");
}
