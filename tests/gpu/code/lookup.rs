//! A load decodes no kernel's metadata, and a lookup decodes as little as it can.

use std::ffi::CString;
use std::thread;
use std::time::Duration;

use hsa::sys::*;
use hsa::{Address, Arguments, Error, Grid, RawArguments};
use serde_json::json;

use super::rewrite::with_kernels;
use super::toolchain::bundle;
use super::{load, own_object};
use crate::child::Child;
use crate::rig::{LONG, Rig, one};
use crate::steady_state::allocations_of;

tests! {
    names_are_listed_with_no_decoding,
    a_forked_child_does_not_wait_for_a_thread_that_was_decoding,
    every_descriptor_is_where_rocr_says,
    a_kernel_with_known_arguments_is_found_and_launched_with_no_decoding,
    kernels_with_the_same_list_of_arguments_keep_their_differences,
    a_large_object_is_decoded_from_its_copy,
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

fn every_descriptor_is_where_rocr_says() {
    let gpu = crate::rig::gpu();
    let module = load(&bundle(&[(&gpu.name().unwrap(), &own_object())]).repeat(2)).unwrap();
    let api = gpu.instance().api();
    for (object, executable) in module.raw().enumerate() {
        for info in module.code()[object].kernels().iter().rev() {
            let name = CString::new(&*info.symbol).unwrap();
            let (mut symbol, mut address) = (Default::default(), 0u64);
            // SAFETY: the module keeps the executable, and the attribute has 64 bits.
            unsafe {
                let (name, attribute) = (name.as_ptr(), HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
                api.hsa_executable_get_symbol_by_name(executable, name, &gpu.raw(), &mut symbol);
                api.hsa_executable_symbol_get_info(symbol, attribute, (&raw mut address).cast());
            }
            assert_eq!(module.kernel_in(object, &info.name).unwrap().raw(), address, "{info:?}");
        }
    }
}

fn a_kernel_with_known_arguments_is_found_and_launched_with_no_decoding() {
    let arguments = json!([{".value_kind": "global_buffer"}, {".size": 4}, {".size": 4}]);
    let record = |name| json!({".name": name, ".symbol": "store.kd", ".args": arguments});
    let between = json!({".name": "mix", ".args": [{".size": 8}, {".size": 4}]});
    let records = json!([record("first"), between, record("second")]);
    let mut rig =
        Rig { module: load(&with_kernels(&own_object(), records)).unwrap(), ..Rig::new() };
    let mut out = rig.zeros::<u32>(2);
    rig.launch("first", one(), (&mut out, 0u32, 5u32));
    // The one allocation is the `Kernel`.
    assert_eq!(allocations_of(|| rig.launch("second", one(), (&mut out, 1u32, 7u32))), 1);
    assert_eq!(out.to_vec().unwrap(), [5, 7]);
    assert_eq!(rig.kernel("second").info().name, "second");
}

fn kernels_with_the_same_list_of_arguments_keep_their_differences() {
    let list = json!([{".size": 8}, {".size": 4}, {".size": 4}]);
    let records = json!([
        {".name": "plain", ".symbol": "store.kd", ".args": list},
        {".name": "narrow", ".symbol": "store.kd", ".args": list, ".max_flat_workgroup_size": 2},
        {".name": "aligned", ".symbol": "store.kd", ".args": list, ".kernarg_segment_align": 1 << 20},
        {".name": "large", ".symbol": "store.kd", ".args": list, ".kernarg_segment_size": 1 << 30},
        {".name": "longer", ".symbol": "store.kd", ".args": [list[0], list[1], {".size": 8}]},
        // Only their descriptors give the sizes of their arguments.
        {".name": "nothing"},
        {".name": "wide_sum"},
    ]);
    let mut rig =
        Rig { module: load(&with_kernels(&own_object(), records)).unwrap(), ..Rig::new() };
    let mut out = rig.zeros::<u32>(1);
    let words = [Address::from(out.as_ptr()).0, 7 << 32];
    let mut launch = |name| {
        let arguments = RawArguments(bytemuck::bytes_of(&words)).using(&mut out);
        rig.try_launch(name, Grid::groups(1, 4), arguments)
    };
    launch("plain").unwrap();
    assert_error!(launch("narrow"), Error::Launch { .. }, "workgroup");
    assert_error!(launch("aligned"), Error::Launch { .. }, "aligned to 1048576 bytes");
    assert_error!(launch("large"), Error::Launch { .. }, "1073741824");
    assert_error!(launch("longer"), Error::Launch { .. }, "24 bytes");
    rig.launch("nothing", one(), ());
    assert_error!(rig.try_launch("wide_sum", one(), ()), Error::Launch { .. }, "not 0");
    assert_eq!(out.to_vec().unwrap(), [7]);
}

/// The load copies an object of this size on another thread, while it reads the caller's bytes.
fn a_large_object_is_decoded_from_its_copy() {
    let arguments = json!([{".value_kind": "global_buffer"}, {".size": 4}, {".size": 4}]);
    let record = json!({".name": "store", ".args": arguments, ".padding": " ".repeat(5 << 20)});
    let mut bytes = with_kernels(&own_object(), json!([record]));
    let mut rig = Rig { module: load(&bytes).unwrap(), ..Rig::new() };
    bytes.fill(0);
    let mut out = rig.zeros::<u32>(1);
    rig.launch("store", one(), (&mut out, 0u32, 7u32));
    assert_eq!(out.to_vec().unwrap(), [7]);
}
