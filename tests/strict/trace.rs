//! `--trace` prints each packet.

use hsa::aql::{BarrierOr, KernelDispatch, Packet, Scope};

use crate::bench::{Bench, barrier, signal};
use crate::child::Child;
use crate::client::succeeded;
use crate::memory::{device_page, download};

tests! {
    it_has_a_line_for_each_packet,
    there_is_none_unless_asked_for,
}

/// What the simulator prints while a client sends one packet of each kind.
fn lines(options: &[&str]) -> Vec<String> {
    let output = Child::simulated(options).output(|| {
        let (mut bench, open) = (Bench::new(), signal());
        open.store(0, hsa::Order::Release);
        let one = bench.dispatch("nothing", &[], &[]);
        let dispatch =
            KernelDispatch { dimensions: 2, workgroup: [17, 3, 1], grid: [85, 9, 1], ..one };
        bench.run(&[
            Packet::from(dispatch).barrier(false).acquire(Scope::Agent).release(Scope::None),
            barrier(),
            BarrierOr::new([open.raw().handle]).into(),
        ]);
        download(&bench.gpu, device_page(&bench.gpu));
    });
    succeeded(output)
        .1
        .lines()
        .filter(|line| line.starts_with("hsa-sim: "))
        .map(String::from)
        .collect()
}

fn it_has_a_line_for_each_packet() {
    let lines = lines(&["--trace"]);
    let fenced = "barrier=1 acquire=system release=system";
    let expected: [&[&str]; 4] = [
        &[
            "packet 0: dispatch grid=85x9x1 workgroup=17x3x1",
            "barrier=0 acquire=agent release=none",
            "kernarg_memory=uncached",
        ],
        &["packet 1: barrier-and", fenced],
        &["packet 2: barrier-or", fenced],
        &["copy"],
    ];
    let mut rest = lines.iter().filter(|line| line.contains("GPU 0") && line.contains("queue"));
    for pieces in expected {
        let is_next = rest.any(|line| pieces.iter().all(|piece| line.contains(piece)));
        assert!(is_next, "{pieces:?} is missing or out of order in {lines:#?}");
    }
}

fn there_is_none_unless_asked_for() {
    assert_eq!(lines(&[]), [""; 0]);
}
