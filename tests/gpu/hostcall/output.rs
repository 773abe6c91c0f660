//! The way from `printf` to the sink, for both kinds.

use std::sync::mpsc;
use std::{fmt, io};

use hsa::error::HostCallError;
use hsa::{Address, Error, Grid, LaunchOptions, StandardStream, Submit};

use super::{BUFFERED, Console, HOSTCALL, rig, said, sorted};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, SHORT, one};

tests! {
    many_wavefronts_print_and_full_rings_keep_the_order,
    batches_and_replays_print,
    streams_print_and_so_does_a_dropped_queue,
    cooperative_launches_print,
    a_launch_finishes_only_when_the_sink_has_its_output,
    standard_output_has_every_line_when_a_launch_has_finished,
    a_full_printf_buffer_is_reported_and_can_be_made_larger,
    a_bad_sink_or_format_loses_only_its_output,
    the_error_of_a_sink_is_contained_and_quoted,
}

/// One work-item prints `number`.
fn say(rig: &Rig, on: &mut impl Submit, number: u32) {
    let options = LaunchOptions::new().independent();
    // SAFETY: with no gate it touches no memory.
    unsafe { on.launch_with(&rig.kernel("say"), one(), (Address::NULL, number), options) }.unwrap();
}

fn say_in_order(rig: &mut Rig, items: usize, number: u32) {
    rig.launch("say", Grid::items(items), (Address::NULL, number));
}

fn many_wavefronts_print_and_full_rings_keep_the_order() {
    for mut rig in [HOSTCALL, BUFFERED].map(rig) {
        let console = Console::new();
        rig.launch("say", Grid::groups(4, 96), (Address::NULL, 7u32));
        rig.queue.wait(LONG).unwrap();
        assert_eq!(sorted(console.lines()), sorted(said(7, 384)));

        (0..30).for_each(|number| say_in_order(&mut rig, 1, number));
        rig.queue.wait(LONG).unwrap();
        assert_eq!(console.lines(), Vec::from_iter((0..30).flat_map(|number| said(number, 1))));
        assert_eq!(console.problems(), []);
    }
}

fn batches_and_replays_print() {
    let (plain, [hostcall, buffered]) = (Rig::new(), [HOSTCALL, BUFFERED].map(rig));
    let (console, mut recording) = (Console::new(), plain.gpu.recording().unwrap());
    for (number, rig) in (0..).zip([&buffered, &buffered, &hostcall, &hostcall, &buffered]) {
        say(rig, &mut recording, number);
        // SAFETY: it touches nothing.
        unsafe { recording.launch(&plain.kernel("nothing"), one(), ()) }.unwrap();
    }
    let expected = Vec::from_iter((0..5).flat_map(|number| said(number, 1)));
    // The first's buffers are gone by the time of the second.
    for mut queue in [(); 2].map(|()| plain.gpu.queue().unwrap()) {
        // SAFETY: the kernels touch no memory.
        (0..2).for_each(|_| unsafe { queue.replay(&mut recording) }.unwrap());
        queue.wait(LONG).unwrap();
        assert_eq!(console.lines(), [&expected[..], &expected].concat());

        let mut batch = queue.batch();
        (0..).zip([&buffered, &hostcall]).for_each(|(number, rig)| say(rig, &mut batch, number));
        drop(batch);
        queue.wait(LONG).unwrap();
        assert_eq!(console.lines(), expected[..2]);
    }
}

fn streams_print_and_so_does_a_dropped_queue() {
    for mut rig in [HOSTCALL, BUFFERED].map(rig) {
        let (console, shared) = (Console::new(), rig.gpu.shared_queue().unwrap());
        std::thread::scope(|scope| {
            for number in 0..3 {
                let (mut stream, kernel) = (shared.stream(), rig.kernel("say"));
                let arguments = (Address::NULL, number as u32);
                // SAFETY: with no gate it touches no memory.
                scope.spawn(move || unsafe { stream.launch(&kernel, one(), arguments) }.unwrap());
            }
        });
        shared.wait(LONG).unwrap();
        assert_eq!(sorted(console.lines()), ["0.0\n", "1.0\n", "2.0\n"]);

        let mut gate = rig.gate();
        rig.launch("say", one(), (gate.buffer(), 9u32));
        let end = rig.queue.completion();
        drop(rig);
        gate.open();
        end.wait(LONG).unwrap();
        assert_eq!(console.lines(), said(9, 1));
    }
}

fn cooperative_launches_print() {
    for mut rig in [HOSTCALL, BUFFERED].map(rig) {
        if !rig.gpu.cooperative_queues().unwrap() {
            skip("this GPU has no cooperative queue");
        }
        let (console, kernel) = (Console::new(), rig.kernel("say"));
        for number in 0..3u32 {
            // SAFETY: with no gate it touches no memory, and it does not trap.
            unsafe { rig.queue.launch_cooperative(&kernel, one(), (Address::NULL, number)) }
                .unwrap();
        }
        rig.queue.wait(LONG).unwrap();
        assert_eq!(console.lines(), ["0.0\n", "1.0\n", "2.0\n"]);
    }
}

fn a_launch_finishes_only_when_the_sink_has_its_output() {
    let mut rig = rig(BUFFERED);
    let (console, (entered, entries), (leave, leaves)) =
        (Console::new(), mpsc::channel(), mpsc::channel::<()>());
    console.calls.set_sink(move |_, bytes| {
        entered.send(bytes.to_vec()).unwrap();
        leaves.recv().map_err(io::Error::other)
    });
    let mut open = rig.gpu.filled(1, 1u32).unwrap();
    rig.launch("say", one(), (&mut open, 5u32));
    assert_eq!(entries.recv_timeout(LONG).unwrap(), b"5.0\n");
    assert_error!(rig.queue.wait(SHORT), Error::Timeout { .. });
    leave.send(()).unwrap();
    assert_eq!(open.to_vec().unwrap(), [1]);
}

fn standard_output_has_every_line_when_a_launch_has_finished() {
    // Their text takes more than one write.
    const ITEMS: usize = 1024;
    let output = Child::new().output(|| {
        for (number, mut rig) in (0..).zip([HOSTCALL, BUFFERED].map(rig)) {
            say_in_order(&mut rig, ITEMS, number);
            rig.queue.wait(LONG).unwrap();
            println!("finished");
        }
    });
    let text = String::from_utf8_lossy(&output.stdout);
    let lines = |text: &str| sorted(text.split_inclusive('\n').map(String::from).collect());
    let expected = [sorted(said(0, ITEMS)), sorted(said(1, ITEMS)), Vec::new()];
    assert_eq!(Vec::from_iter(text.split("finished\n").map(lines)), expected, "{output:?}");
}

fn a_full_printf_buffer_is_reported_and_can_be_made_larger() {
    // A word of control, the format's hash and two arguments.
    const RECORD: usize = 28;
    let mut rig = rig(BUFFERED);
    let console = Console::new();
    let mut print = |size: usize| {
        console.calls.set_printf_buffer_size(size).unwrap();
        say_in_order(&mut rig, 20, 1);
        rig.queue.wait(LONG).unwrap();
        (console.lines().len(), console.problems())
    };
    for bytes in [10 * RECORD, 11 * RECORD - 1] {
        assert_eq!(print(bytes), (10, vec![HostCallError::PrintfBufferFull { bytes }]));
    }
    assert_eq!(print(21 * RECORD), (20, vec![]));
    for bytes in [0, usize::MAX] {
        let refusal = console.calls.set_printf_buffer_size(bytes);
        assert_error!(refusal, Error::PrintfBufferSize { .. }, "from 64 to 1073741824");
    }

    rig.launch("overrun", one(), ());
    say_in_order(&mut rig, 1, 2);
    rig.queue.wait(LONG).unwrap();
    let (used, bytes) = (u32::MAX as usize, 21 * RECORD);
    assert_eq!(console.problems(), [HostCallError::PrintfBufferOverrun { used, bytes }]);
    assert_eq!(console.lines(), said(2, 1));
}

fn a_bad_sink_or_format_loses_only_its_output() {
    let mut rig = rig(HOSTCALL);
    let (console, mut count) = (Console::new(), rig.zeros::<u32>(1));
    rig.launch("print_count", one(), (&mut count,));
    rig.launch("complain", one(), (0u32,));
    assert_eq!(count.to_vec().unwrap(), [0]);
    rig.queue.wait(LONG).unwrap();
    assert_eq!(
        console.take(),
        [(StandardStream::Error, "Assertion `traps == 0' failed.\n".into())]
    );
    assert!(matches!(console.problems()[..], [HostCallError::Printf(_)]));

    let mut is_first = true;
    console.calls.set_sink(move |_, _| match std::mem::take(&mut is_first) {
        true => std::panic::resume_unwind(Box::new("no paper")),
        false => Err(io::ErrorKind::BrokenPipe.into()),
    });
    say_in_order(&mut rig, 70, 1);
    rig.queue.wait(LONG).unwrap();
    let problems = console.problems();
    assert_eq!(problems[0], HostCallError::SinkPanicked { message: "no paper".into() });
    assert!(matches!(
        problems[1],
        HostCallError::SinkFailed { kind: io::ErrorKind::BrokenPipe, .. }
    ));
    assert_eq!(problems[64..], [HostCallError::Omitted { count: 6 }]);
}

fn the_error_of_a_sink_is_contained_and_quoted() {
    #[derive(Debug)]
    struct Unspeakable;
    impl std::error::Error for Unspeakable {}
    impl fmt::Display for Unspeakable {
        fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
            std::panic::resume_unwind(Box::new("no words"))
        }
    }

    let (mut rig, console) = (rig(HOSTCALL), Console::new());
    let mut errors = vec![io::Error::other(Unspeakable), io::Error::other("\x1b[2J")];
    console.calls.set_sink(move |_, _| Err(errors.remove(0)));
    say_in_order(&mut rig, 2, 1);
    rig.queue.wait(LONG).unwrap();
    let problems = console.problems();
    assert_eq!(problems[0], HostCallError::SinkPanicked { message: "no words".into() });
    assert_eq!(problems[1].to_string(), r#"its output could not be written: "\u{1b}[2J""#);
}
