//! A load decodes no kernel's metadata, and a lookup decodes as little as it can.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::rewrite::with_kernels;
use super::{load, own_object};
use crate::child::Child;
use crate::rig::{LONG, Rig};
use crate::steady_state::allocations_of;

tests! {
    names_are_listed_with_no_decoding,
    a_forked_child_does_not_wait_for_a_thread_that_was_decoding,
}

fn names_are_listed_with_no_decoding() {
    let Rig { module, .. } = Rig::new();
    let (code, mut names) = (&module.code()[0], Vec::with_capacity(100));
    assert_eq!(allocations_of(|| names.extend(code.kernel_names())), 0);
    assert_eq!(names, Vec::from_iter(code.kernels().iter().map(|kernel| &kernel.name)));
    assert!(names.contains(&"store"));
}

fn a_forked_child_does_not_wait_for_a_thread_that_was_decoding() {
    Child::new().run(|| {
        let record = json!({".name": "store", ".args": vec![json!({".size": 4}); 200]});
        let module = load(&with_kernels(&own_object(), vec![record; 500].into())).unwrap();
        let decode = || module.code()[0].kernels()[499].arguments.len();
        thread::scope(|scope| {
            scope.spawn(decode);
            thread::sleep(Duration::from_millis(5));
            let mut status = 0;
            // SAFETY: the child only decodes, and glibc keeps `malloc` usable in it.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(LONG.as_secs() as u32);
                    libc::_exit((decode() != 200).into());
                }
                assert_eq!(libc::waitpid(child, &mut status, 0), child);
            }
            assert_eq!(status, 0, "the child's status is {status:#x}");
        });
    });
}
