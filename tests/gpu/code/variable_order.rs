//! Whatever uses a variable is on its module's usage record, however it came there.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::panic;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use hsa::error::LaunchError;
use hsa::{ArgumentForm, ArgumentWriter, Arguments, Error, Submit};
use tracing::field::Field;
use tracing::{Event, Metadata, Subscriber, span};

use super::variables::{code, variable};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{LONG, Rig, SHORT, eventually, gpu, one};

tests! {
    a_cooperative_launch_erases_no_launch_that_it_did_not_wait_for,
    a_replayed_write_of_a_variable_is_ordered_with_its_module,
    a_panic_in_a_write_loses_no_work,
    launches_of_a_module_do_not_starve_one_that_takes_its_variable,
}

/// The host's calls on its variables give up soon.
fn impatient_rig() -> Rig {
    // SAFETY: it is clang's output.
    let module = eventually(|| unsafe { gpu().with_timeout(SHORT).load(code()) });
    Rig { module, ..Rig::new() }
}

/// Runs some code when the library first logs that it has allocated a slab.
struct OnSlab(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Subscriber for OnSlab {
    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &Field, text: &dyn Debug| {
            let slabs = ["allocated 262144 bytes", "allocated 4194304 bytes"];
            if slabs.iter().any(|slab| format!("{text:?}").starts_with(slab)) {
                self.0.lock().unwrap().take().into_iter().for_each(|code| code());
            }
        });
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// The other launch must come after the cooperative one has looked for conflicts, and before it is
/// recorded. In between it allocates for its arguments, which is logged.
fn a_cooperative_launch_erases_no_launch_that_it_did_not_wait_for() {
    Child::new().run(|| {
        let (rig, mut other) = (impatient_rig(), Rig::new());
        if !other.gpu.cooperative_queues().unwrap() {
            skip("this GPU has no cooperative queue");
        }
        let (counter, store) = (variable(&rig, "counter"), other.kernel("store"));
        let gated = Arc::new(Mutex::new((rig.gate(), rig, false)));
        let shared = gated.clone();
        let launch = move || {
            let (gate, rig, has_launched) = &mut *shared.lock().unwrap();
            rig.launch("gated_count", one(), (gate.buffer(),));
            *has_launched = true;
        };
        let _logged = tracing::subscriber::set_default(OnSlab(Mutex::new(Some(Box::new(launch)))));

        // SAFETY: it writes one element, which the gated kernel leaves alone until it is let go.
        unsafe { other.queue.launch_cooperative(&store, one(), (&counter, 0u32, 50u32)) }.unwrap();
        assert!(gated.lock().unwrap().2);
        other.queue.wait(LONG).unwrap();
        assert_error!(counter.to_vec(), Error::Timeout { .. });
        drop(gated);
        assert_eq!(eventually(|| counter.to_vec()), [51]);
    });
}

/// It holds a queue that copies wait for.
fn a_replayed_write_of_a_variable_is_ordered_with_its_module() {
    Child::new().run(|| {
        let (mut rig, mut other) = (impatient_rig(), Rig::new());
        let (counter, mut out) = (variable(&rig, "counter"), rig.zeros::<u32>(1));
        let (mut recording, store) = (rig.gpu.recording().unwrap(), other.kernel("store"));
        // SAFETY: it writes one element.
        counter.write(|it| unsafe { recording.launch(&store, one(), (it, 0u32, 30u32)) }).unwrap();

        let gate = other.hold();
        // SAFETY: the recording borrows nothing but the variable.
        unsafe { other.queue.replay(&mut recording) }.unwrap();
        assert_error!(counter.to_vec(), Error::Timeout { .. });
        rig.launch("get_counter", one(), (&mut out,));
        assert_error!(out.wait(SHORT), Error::Timeout { .. });
        gate.open();
        assert_eq!(out.to_vec().unwrap(), [30]);
    });
}

/// It holds a queue that copies wait for.
fn a_panic_in_a_write_loses_no_work() {
    Child::new().run(|| {
        let (mut rig, mut other) = (impatient_rig(), Rig::new());
        let (counter, mut out) = (variable(&rig, "counter"), rig.zeros::<u32>(1));
        let gate = other.hold();
        let fill_and_panic = |elements: &mut hsa::Elements<u32>| -> hsa::Result<()> {
            other.queue.fill(elements, 40).unwrap();
            panic::resume_unwind(Box::new(()))
        };
        panic::catch_unwind(AssertUnwindSafe(|| counter.write(fill_and_panic))).unwrap_err();
        rig.launch("get_counter", one(), (&mut out,));
        assert_error!(out.wait(SHORT), Error::Timeout { .. });
        gate.open();
        assert_eq!(out.to_vec().unwrap(), [40]);
    });
}

/// A list of arguments that runs some code whenever the library starts an attempt to launch.
struct OnAttempt<A, F>(A, F);

// SAFETY: it gives what its arguments give. Its code submits under the queue's lock, but to another
// queue, and no thread takes the two locks in the other order.
unsafe impl<A: Arguments, F: Fn()> Arguments for OnAttempt<A, F> {
    fn form(&self) -> ArgumentForm<'_> {
        self.1();
        self.0.form()
    }

    fn write_to(&self, writer: &mut ArgumentWriter<'_>) -> Result<(), Box<LaunchError>> {
        self.0.write_to(writer)
    }
}

/// Each attempt finds a newer launch of the module, as it can with a busy thread beside it.
fn launches_of_a_module_do_not_starve_one_that_takes_its_variable() {
    Child::new().run(|| {
        let (mut busy, mut writer) = (impatient_rig(), Rig::new());
        let (counter, mut out) = (variable(&busy, "counter"), busy.zeros::<u32>(1));
        let mut gate = busy.gate();
        busy.launch("gated_count", one(), (gate.buffer(),));
        let (busy, attempts) = (RefCell::new((&mut busy, &mut out)), Cell::new(0));
        let launch_another = || {
            assert!(attempts.replace(attempts.get() + 1) < 5, "the launch starves");
            let (busy, out) = &mut *busy.borrow_mut();
            busy.launch("get_counter", one(), (&mut **out,));
        };
        writer.launch("store", one(), OnAttempt((&counter, 0u32, 50u32), launch_another));
        assert_error!(writer.queue.wait(SHORT), Error::Timeout { .. });
        gate.open();
        assert_eq!(eventually(|| counter.to_vec()), [50]);
    });
}
