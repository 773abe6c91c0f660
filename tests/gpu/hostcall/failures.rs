//! Calls that a kernel cannot get past, and kernels that cannot be served.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{panic, process, thread};

use hsa::error::{HostCallError, LaunchError};
use hsa::{Address, Arguments, Error, Fault, FaultKind, StandardStream, Submit};

use super::heap::allocate;
use super::{BUFFERED, BUFFERED_LIFETIME, Console, HOSTCALL, rig, said};
use crate::child::Child;
use crate::harness::{only_on, skip};
use crate::rig::{LONG, Rig, SHORT, gpu, one};

tests! {
    a_bad_call_or_a_trap_fails_its_queue_alone,
    a_bad_call_fails_a_cooperative_launch_and_spares_that_queue,
    an_exit_right_after_a_trap_loses_no_output,
    without_link_atomics_only_buffered_printf_works,
}

/// Runs a kernel that must fail its queue, and gives the rig a new one.
#[track_caller]
pub fn fault_of(rig: &mut Rig, kernel: &str, arguments: impl Arguments) -> Fault {
    let outcome = rig.try_launch(kernel, one(), arguments).and_then(|()| rig.queue.wait(LONG));
    let Err(Error::Failed { fault, .. }) = outcome else { panic!("{outcome:?}") };
    assert_eq!(fault.in_flight()[0].kernel, kernel);
    rig.queue = rig.gpu.queue().unwrap();
    fault
}

fn a_bad_call_or_a_trap_fails_its_queue_alone() {
    Child::faulting().run(|| {
        let ([mut rig, mut buffered], console) = ([HOSTCALL, BUFFERED].map(rig), Console::new());
        let expect = |fault: Fault, problem: HostCallError| {
            assert_eq!(
                (fault.kind(), fault.reason()),
                (FaultKind::HostCall, &*problem.to_string())
            );
            assert_eq!(console.problems(), [problem]);
        };
        let mut request =
            |service: u32, first: u64| fault_of(&mut rig, "request", (service, first));

        let withdrawn = console.calls.register(|_| unreachable!()).token();
        let address = libc::abort as unsafe extern "C" fn() -> ! as usize as u64;
        for token in [withdrawn, address] {
            expect(request(1, token), HostCallError::UnknownFunction { token });
        }
        let function = console.calls.register(|_| panic::resume_unwind(Box::new("no")));
        let (token, message) = (function.token(), "no".into());
        expect(request(1, token), HostCallError::FunctionPanicked { token, message });
        expect(request(4, 0), HostCallError::UnknownService { service: 4 });

        let size = rig.gpu.upload(&[4096]).unwrap();
        let address = allocate(&mut rig, &size).to_vec().unwrap()[0];
        rig.launch("request", one(), (3u32, address));
        expect(fault_of(&mut rig, "request", (3u32, address)), HostCallError::BadFree { address });
        expect(fault_of(&mut rig, "forge", (1u64,)), HostCallError::EndlessList);
        expect(fault_of(&mut rig, "forge", (2u64,)), HostCallError::IdlePacket { index: 2 });

        let text = "Assertion `traps == 0' failed.\n";
        let fault = fault_of(&mut rig, "complain", (1u32,));
        assert_eq!((fault.kind(), fault.device_message()), (FaultKind::Trap, Some(text)));
        assert_eq!(console.take(), [(StandardStream::Error, text.into())]);

        for rig in [&mut rig, &mut buffered] {
            rig.launch("say", one(), (Address::NULL, 1u32));
            rig.queue.wait(LONG).unwrap();
            rig.launch("say_and_trap", one(), ());
            assert_error!(rig.queue.wait(LONG), Error::Failed { .. });
            assert_eq!(console.lines(), ["1.0\n", "last words\n"]);
        }

        // A sink that blocks is given a second, but not past the wait's own deadline.
        let (_leave, leaves) = mpsc::channel::<()>();
        console.calls.set_sink(move |_, _| leaves.recv().map_err(io::Error::other));
        let mut stuck = Rig { queue: buffered.gpu.queue().unwrap(), ..buffered };
        stuck.launch("say_and_trap", one(), ());
        assert_error!(stuck.queue.completion().wait(LONG), Error::Failed { .. });
        let start = Instant::now();
        assert_error!(stuck.queue.wait(Duration::ZERO), Error::Failed { .. });
        assert!(start.elapsed() < Duration::from_secs(1));
    });
}

fn a_bad_call_fails_a_cooperative_launch_and_spares_that_queue() {
    Child::faulting().run(|| {
        let (mut rig, console) = (rig(HOSTCALL), Console::new());
        if !rig.gpu.cooperative_queues().unwrap() {
            skip("this GPU has no cooperative queue");
        }
        let ([request, say], mut other) =
            (["request", "say"].map(|name| rig.kernel(name)), rig.gpu.queue().unwrap());
        let mut gate = rig.gate();
        // SAFETY: they touch only the gate, and do not trap.
        let bad = unsafe {
            rig.queue.launch(&say, one(), (gate.buffer(), 0u32)).unwrap();
            rig.queue.launch_cooperative(&request, one(), (4u32, 0u64)).unwrap();
            let bad = rig.queue.completion();
            rig.queue.launch(&say, one(), (Address::NULL, 1u32)).unwrap();
            bad
        };
        gate.open();
        for outcome in [bad.wait(LONG), rig.queue.wait(LONG)] {
            assert_error!(
                outcome,
                Error::Failed { fault, .. } if fault.kind() == FaultKind::HostCall,
                "service 4"
            );
        }
        // SAFETY: likewise.
        unsafe { other.launch_cooperative(&say, one(), (Address::NULL, 2u32)) }.unwrap();
        other.wait(LONG).unwrap();
        assert_eq!(console.lines(), ["0.0\n", "2.0\n"]);
    });
}

fn an_exit_right_after_a_trap_loses_no_output() {
    let output = Child::faulting().output(|| {
        let mut rig = rig(BUFFERED);
        // Without the wait at exit, the process would be gone by then.
        rig.gpu.host_calls().set_sink(|_, bytes| {
            thread::sleep(SHORT);
            io::stdout().write_all(bytes)
        });
        rig.launch("say_and_trap", one(), ());
        while rig.queue.completion().poll().is_ok() {
            thread::yield_now();
        }
        process::exit(0);
    });
    assert_eq!(String::from_utf8_lossy(&output.stdout), "last words\n", "{output:?}");
}

fn without_link_atomics_only_buffered_printf_works() {
    const REPORT: &str = r#"{"schema_version": 1, "agents": [
        {"number": 1, "kind": "cpu", "name": "AMD EPYC 7763"},
        {"number": 2, "kind": "gpu", "name": "gfx90a", "chip_id": 29711, "compute_units": 104,
         "links": [{"to": 1, "kind": "pcie", "atomics": false}]}
    ]}"#;
    only_on("mi210");
    Child::on_reported_machine(REPORT).run(|| {
        let ([mut rig, mut buffered], console) = ([HOSTCALL, BUFFERED].map(rig), Console::new());
        let (say, arguments) = (rig.kernel("say"), (Address::NULL, 0u32));
        // SAFETY: a recording runs nothing.
        let recorded = unsafe { rig.gpu.recording().unwrap().launch(&say, one(), arguments) };
        for refusal in [rig.try_launch("say", one(), arguments), recorded] {
            assert_error!(
                refusal,
                Error::Launch { problem, .. } if **problem == LaunchError::NoLinkAtomics,
                "\"say\"",
                "-mprintf-kind=buffered"
            );
        }
        (0..3u32).for_each(|number| buffered.launch("say", one(), (Address::NULL, number)));
        buffered.queue.wait(LONG).unwrap();
        assert_eq!(console.lines(), [0, 1, 2].map(|number| said(number, 1)).concat());

        let module = BUFFERED_LIFETIME.load(&gpu());
        assert_eq!(console.lines(), ["constructed\n"]);
        drop(module);
    });
}
