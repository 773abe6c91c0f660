//! What must stand between dispatches that depend on each other. Nothing here is left to chance,
//! so each omission is caught at its first try.

use hsa::aql::Scope;

use super::stream::Action::{self, *};
use super::stream::Launch;
use super::{Rig, fill, words};
use crate::bench::barrier;
use crate::child::Child;
use crate::client::alone;
use crate::harness::skip;
use crate::memory::Address;

tests! {
    a_right_chain_passes,
    a_dropped_wait_is_caught,
    each_cache_needs_its_own_bit,
    dies_need_their_l2_flushed_and_a_meeting,
    a_buffer_ends_without_its_dispatches,
    a_later_buffer_can_wait_for_them,
    a_buffer_can_wait_for_a_dispatch_packet,
    a_release_holds_up_no_command,
    the_l2_has_a_bit_for_each_direction,
    a_kind_machine_forgives_each_omission,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Part {
    Wait,
    Flush(Action),
    Meeting,
    LastWait,
}

const PARTS: [Part; 7] = [
    Part::Wait,
    Part::Flush(WriteBackL2),
    Part::Meeting,
    Part::Flush(InvalidateL2),
    Part::Flush(InvalidateArray),
    Part::Flush(InvalidateVector),
    Part::Flush(InvalidateScalar),
];

fn over_a_page(rig: &mut Rig, kernel: &str, to: Address, from: Address) -> Launch {
    Launch { threads: [64, 1, 1], dimensions: [16, 1, 1], ..rig.launch(kernel, &[to, from], &[]) }
}

fn is_all(page: Address, value: u32) -> bool {
    words(page, 1024) == [value; 1024]
}

/// Whether three dispatches of `kernel`, there and back and there again, give the right result.
fn chain(rig: &mut Rig, kernel: &str, omitted: &[Part]) -> bool {
    let (here, there, mut stream) = (rig.coarse_page(), rig.coarse_page(), rig.stream());
    for (to, from) in [(there, here), (here, there)] {
        stream.launch(&over_a_page(rig, kernel, to, from));
        for part in PARTS.iter().filter(|part| !omitted.contains(part)) {
            match *part {
                Part::Flush(action) => stream.flush(action),
                Part::Meeting => stream.meet(rig.bench.fine()),
                _ => stream.drain(),
            };
        }
    }
    stream.launch(&over_a_page(rig, kernel, there, here));
    if !omitted.contains(&Part::LastWait) {
        stream.drain();
    }
    rig.run(&stream);
    is_all(there, 3)
}

fn a_right_chain_passes() {
    alone(|| {
        let mut rig = Rig::new();
        let for_dies = [Part::Flush(WriteBackL2), Part::Meeting, Part::Flush(InvalidateL2)];
        let needless = if rig.chip.dies == 1 { &for_dies[..] } else { &[] };
        for kernel in ["mirror", "spread"].repeat(5) {
            assert!(chain(&mut rig, kernel, needless), "{kernel}");
        }
    });
}

fn a_dropped_wait_is_caught() {
    alone(|| assert!(!chain(&mut Rig::new(), "mirror", &[Part::Wait])));
}

fn each_cache_needs_its_own_bit() {
    alone(|| {
        let mut rig = Rig::new();
        let lacks_arrays = !matches!(rig.chip.generation(), 10 | 11);
        let mut passes_without =
            |action| ["mirror", "spread"].map(|it| chain(&mut rig, it, &[Part::Flush(action)]));
        assert_eq!(passes_without(InvalidateVector), [false, true]);
        assert_eq!(passes_without(InvalidateScalar), [true, false]);
        assert_eq!(passes_without(InvalidateArray), [lacks_arrays; 2]);
    });
}

fn dies_need_their_l2_flushed_and_a_meeting() {
    alone(|| {
        let mut rig = Rig::new();
        if rig.chip.dies == 1 {
            skip("it needs a GPU of several dies");
        }
        for part in [Part::Flush(WriteBackL2), Part::Meeting, Part::Flush(InvalidateL2)] {
            assert!(!chain(&mut rig, "mirror", &[part]), "{part:?}");
        }
    });
}

fn a_buffer_ends_without_its_dispatches() {
    alone(|| assert!(!chain(&mut Rig::new(), "mirror", &[Part::LastWait])));
}

fn a_later_buffer_can_wait_for_them() {
    alone(|| {
        let mut rig = Rig::new();
        let (to, from) = (rig.coarse_page(), rig.coarse_page());
        let launch = over_a_page(&mut rig, "mirror", to, from);
        rig.bench
            .run(&[rig.packet(rig.stream().launch(&launch)), rig.packet(rig.stream().drain())]);
        assert!(is_all(to, 1));
    });
}

fn a_buffer_can_wait_for_a_dispatch_packet() {
    alone(|| {
        let mut rig = Rig::new();
        let word = rig.bench.fine();
        let store = rig.bench.store_packet(word, 1);
        let overwrite = rig.packet(rig.stream().drain().write(word, 2)).barrier(false);
        rig.bench.run(&[store, overwrite, barrier()]);
        assert_eq!(word.read(), 2);
    });
}

fn a_release_holds_up_no_command() {
    alone(|| {
        let mut rig = Rig::new();
        let seen = [false, true].map(|waits| {
            let [count, flags, copy] = [(); 3].map(|()| rig.bench.fine());
            let mut stream = rig.stream();
            stream.launch(&rig.launch("count", &[count], &[]));
            let flag = |die| flags.plus(4 * die as usize);
            for die in 0..rig.chip.dies {
                stream.on_die(die, |stream| stream.release(flag(die), 1));
            }
            for die in (0..rig.chip.dies).filter(|_| waits) {
                stream.wait_for(flag(die), 1);
            }
            rig.run(stream.copy(copy, count));
            copy.read()
        });
        assert_eq!(seen, [0, 1]);
    });
}

fn the_l2_has_a_bit_for_each_direction() {
    alone(|| {
        let mut rig = Rig::new();
        let mut result = |before: Action, after: Action| {
            let (to, from) = (rig.coarse_page(), rig.coarse_page());
            let launch = over_a_page(&mut rig, "mirror", to, from);
            rig.run(rig.stream().launch(&launch).drain());
            fill(from, &[1; 1024]);
            let packet =
                rig.packet(rig.stream().flush(before).launch(&launch).drain().flush(after));
            rig.bench.run(&[packet.acquire(Scope::Agent).release(Scope::None)]);
            to.read()
        };
        assert_eq!(result(InvalidateL2, WriteBackL2), 2);
        assert_eq!(result(WriteBackL2, WriteBackL2), 1);
        assert_eq!(result(InvalidateL2, InvalidateL2), 1);
    });
}

fn a_kind_machine_forgives_each_omission() {
    Child::simulated(&["--kind"]).run(|| {
        assert!(chain(&mut Rig::new(), "mirror", &[&PARTS[..], &[Part::LastWait]].concat()));
    });
}
