//! The deadline that stands in for the report of a second fault.

use std::thread;

use hsa::{Condition, Error, Order, Runtime, Signal, Wait};

use super::{launch_a_wild_store, lose_gpu, names};
use crate::child::Child;
use crate::rig::{LONG, Rig, SHORT, runtime, two_gpus};

tests! {
    a_fault_that_goes_unreported_ends_in_a_timeout,
    waits_have_no_deadline_before_a_fault_or_if_they_refuse_it,
}

fn a_fault_that_goes_unreported_ends_in_a_timeout() {
    Child::faulting().run(|| {
        let [mut first, mut second] = two_gpus().map(|gpu| Rig::on(gpu, LONG));
        assert_eq!(runtime().timeout_after_fault(), Some(hsa::Instance::TIMEOUT_AFTER_FAULT));
        runtime().set_timeout_after_fault(Some(SHORT));
        lose_gpu(&mut first);
        launch_a_wild_store(&mut second);
        let executor = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let awaited = executor.block_on(second.queue.completion().into_future());
        for outcome in [second.queue.wait(None), awaited] {
            assert_error!(
                outcome,
                Error::Timeout { in_flight, after_fault: true, .. }
                    if names(in_flight) == ["store"],
                "does not report a second"
            );
        }
        assert!(second.gpu.fault().is_none());

        let runtime: Runtime = runtime();
        drop((first, second));
        // SAFETY: no raw handle is in use.
        assert!(!unsafe { runtime.close() }.unwrap());
    });
}

fn waits_have_no_deadline_before_a_fault_or_if_they_refuse_it() {
    Child::faulting().run(|| {
        let (mut rig, signal) = (Rig::new(), Signal::new(&runtime(), 1).unwrap());
        runtime().set_timeout_after_fault(Some(SHORT / 30));
        thread::scope(|scope| {
            let usual = scope.spawn(|| signal.wait(Condition::Less(1), None));
            let exempt =
                scope.spawn(|| signal.wait(Condition::Less(1), Wait::sleeping().forever()));
            thread::sleep(3 * SHORT);
            assert!(!usual.is_finished());
            lose_gpu(&mut rig);
            assert_error!(usual.join().unwrap(), Error::Timeout { after_fault: true, .. });
            thread::sleep(2 * SHORT);
            signal.store(0, Order::Release);
            assert_eq!(exempt.join().unwrap().unwrap(), 0);
        });
    });
}
