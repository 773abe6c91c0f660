//! How a buffer is named, fetched and run.

use hsa::aql::{Packet, Scope};
use hsa::{Grain, Status};

use super::stream::{Action, halves};
use super::{Rig, assert_refused};
use crate::bench::{barrier, poll, queue, submit, wait};
use crate::child::Child;
use crate::client::{alone, succeeded};
use crate::memory::host_page;
use crate::queue_errors::assert_stops_queue;

tests! {
    every_die_runs_the_buffer_unless_told_not_to,
    a_change_shows_until_its_piece_is_fetched,
    a_cached_buffer_needs_a_system_acquire,
    a_write_stays_in_the_l2_before_gfx12,
    a_chain_does_not_come_back,
    a_malformed_packet_is_refused,
    an_unknown_command_ends_the_process,
    a_buffer_is_one_line_of_the_trace,
    no_buffer_is_read_where_no_kernel_runs,
}

fn every_die_runs_the_buffer_unless_told_not_to() {
    alone(|| {
        let mut rig = Rig::new();
        let [all, one] = [(); 2].map(|()| rig.bench.fine());
        rig.run(rig.stream().on_die(0, |stream| stream.add_1(one)).add_1(all));
        assert_eq!([all.read(), one.read()], [rig.chip.dies, 1]);
    });
}

fn a_change_shows_until_its_piece_is_fetched() {
    alone(|| {
        let mut rig = Rig::new();
        let [arrived, gate, near, far] = [(); 4].map(|()| rig.bench.fine());
        let (page, mut stream) = (host_page(&rig.bench.gpu, Grain::Fine), rig.stream());
        // The wait and the first write share the second piece of 16 words.
        stream.add_1(arrived).command(0x10, &[0; 6]).wait_for(gate, 1);
        let values = [near, far].map(|to| {
            let value = stream.write(to, 1).words.len() - 1;
            stream.command(0x10, &[0; 16]);
            page.plus(4 * value)
        });
        let done = submit(&mut rig.bench.queue, &[stream.packet_at(page)]);
        poll(|| (arrived.read() == rig.chip.dies).then_some(()));
        // The last die to arrive has reached the wait before another queue gets a turn.
        wait(&submit(&mut queue(&rig.bench.gpu), &[barrier()]));
        values.iter().for_each(|value| value.write(2));
        gate.write(1);
        wait(&done);
        assert_eq!([near.read(), far.read()], [1, 2]);
    });
}

fn a_cached_buffer_needs_a_system_acquire() {
    alone(|| {
        let mut rig = Rig::new();
        let (page, out) = (rig.coarse_page(), rig.bench.fine());
        let runs = [(1, Scope::System), (2, Scope::Agent), (3, Scope::System)];
        let written = runs.map(|(value, scope)| {
            rig.bench.run(&[rig.stream().write(out, value).packet_at(page).acquire(scope)]);
            out.read()
        });
        assert_eq!(written, [1, 1, 3]);
    });
}

/// On gfx12 it passes the L2 by, so a kernel finds the old line there.
fn a_write_stays_in_the_l2_before_gfx12() {
    alone(|| {
        let mut rig = Rig::new();
        let (word, out) = (rig.coarse_page(), rig.bench.fine());
        assert_eq!(rig.bench.load(word), 0);
        let packets = [rig.packet(rig.stream().write(word, 1)), rig.bench.copy_packet(out, word)];
        rig.bench.run(&packets.map(|packet| packet.acquire(Scope::Agent).release(Scope::Agent)));
        let in_memory = u32::from(rig.chip.generation() >= 12);
        assert_eq!([word.read(), out.read()], [in_memory, 1 - in_memory]);
        rig.bench.run(&[rig.packet(rig.stream().flush(Action::WriteBackL2)).release(Scope::None)]);
        assert_eq!(word.read(), 1);
    });
}

fn a_chain_does_not_come_back() {
    alone(|| {
        let mut rig = Rig::new();
        let [page, reached, passed_over] = [(); 3].map(|()| rig.bench.fine());
        let size = rig.stream().write(reached, 1).packet_at(page).words()[4];
        let [low, high] = halves(page);
        rig.run(rig.stream().command(0x3f, &[low, high, size | 1 << 20]).write(passed_over, 1));
        assert_eq!([reached.read(), passed_over.read()], [1, 0]);
    });
}

fn a_malformed_packet_is_refused() {
    alone(|| {
        let mut rig = Rig::new();
        let good = rig.packet(rig.stream().drain());
        // The jump's opcode, its bit for validity, and the count of the words after it.
        for (index, bit) in [(1, 8), (4, 23), (5, 1)] {
            let mut words = good.words();
            words[index] ^= 1 << bit;
            let wrong = Packet::from_words(words);
            assert_stops_queue(&mut rig.bench, good, wrong, Status::INVALID_PACKET_FORMAT);
        }
    });
}

fn an_unknown_command_ends_the_process() {
    let output = Child::new().output(|| {
        let mut rig = Rig::new();
        rig.run(rig.stream().command(0x2d, &[3, 2]));
    });
    assert_refused(&output, "PM4 command 0xc0012d00");
}

fn a_buffer_is_one_line_of_the_trace() {
    let output = Child::simulated(&["--trace"]).output(|| {
        let mut rig = Rig::new();
        let launch = rig.launch("count", &[rig.bench.fine()], &[]);
        eprintln!("from here");
        rig.run(rig.stream().launch(&launch).launch(&launch).drain());
        eprintln!("to here");
    });
    let (_, trace) = succeeded(output);
    let lines = trace.lines().skip_while(|&line| line != "from here").skip(1);
    let lines = Vec::from_iter(lines.take_while(|&line| line != "to here"));
    assert!(matches!(lines[..], [line] if line.contains(": pm4 at=")), "{lines:#?}");
}

fn no_buffer_is_read_where_no_kernel_runs() {
    Child::simulated(&["--no-execute"]).run(|| {
        let mut rig = Rig::new();
        let out = rig.bench.fine();
        rig.run(rig.stream().write(out, 1).command(0x2d, &[3, 2]));
        assert_eq!(out.read(), 0);
    });
}
