//! Files of several bundles, most of which go to the GPU only when they are needed.

use std::ffi::c_void;
use std::{fs, thread};

use hsa::Compression::Zlib;
use hsa::error::CodeObjectError;
use hsa::sys::*;
use hsa::{Error, Module};

use super::bundles::renamed;
use super::compress::compress;
use super::toolchain::{self, bundle};
use super::{load, load_file};
use crate::child::Child;
use crate::harness::skip;
use crate::rig::{Rig, gpu, one};
use crate::steady_state::allocations_of;

tests! {
    a_lookup_loads_only_its_own_bundle,
    threads_that_look_up_at_once_get_the_same_code,
    a_later_bundles_undefined_symbols_are_refused_at_the_load,
    a_damaged_bundle_never_reaches_the_gpu,
    a_lookup_does_not_read_the_bundles_before_its_own,
}

/// Where the digest is in a header of version 3.
const DIGEST: usize = 24;

/// Its kernel `store` is called `k0000` and so on.
fn unit(number: usize) -> Vec<u8> {
    let name = format!("k{number:04}");
    bundle(&[(&gpu().name().unwrap(), &renamed(name.as_bytes().try_into().unwrap()))])
}

fn from_file(bytes: &[u8]) -> hsa::Result<Module> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    load_file(&file)
}

/// How many executables ROCr has.
fn executables() -> usize {
    unsafe extern "C" fn add(_: hsa_executable_t, count: *mut c_void) -> hsa_status_t {
        // SAFETY: it is the count below.
        unsafe { *count.cast::<usize>() += 1 };
        HSA_STATUS_SUCCESS
    }
    let (mut table, mut count) = (hsa_ven_amd_loader_1_03_pfn_t::default(), 0usize);
    let (id, size) = (HSA_EXTENSION_AMD_LOADER.0 as u16, size_of_val(&table));
    // SAFETY: the table has that size, and ROCr calls back before it returns.
    unsafe {
        gpu().instance().api().hsa_system_get_major_extension_table(
            id,
            1,
            size,
            (&raw mut table).cast(),
        );
        table.hsa_ven_amd_loader_iterate_executables.unwrap()(Some(add), (&raw mut count).cast());
    }
    count
}

fn a_lookup_loads_only_its_own_bundle() {
    Child::new().run(|| {
        let (mut rig, library) = (Rig::new(), Vec::from_iter((0..40).flat_map(unit)));
        let mut out = rig.zeros::<u32>(1);
        out.wait(None).unwrap();
        let (before, _kept) = (executables(), rig.module.clone());
        rig.module = load(&library).unwrap();
        drop(library);
        // The first shows that this ROCr takes the code's version.
        assert_eq!((rig.module.code().len(), executables() - before), (40, 1));
        rig.launch("k0031", one(), (&mut out, 0u32, 7u32));
        rig.kernel("k0031");
        assert_eq!(executables() - before, 2);
        rig.module.raw_in(12).unwrap();
        assert_eq!(executables() - before, 3);
        assert!(rig.module.raw().all(|raw| raw.handle != 0));
        assert_eq!(executables() - before, 40);
        assert_eq!(out.to_vec().unwrap(), [7]);
    });
}

fn threads_that_look_up_at_once_get_the_same_code() {
    let module = load(&[unit(0), unit(1)].concat()).unwrap();
    let look_up = || module.kernel("k0001").unwrap().raw();
    let found = thread::scope(|scope| [(); 4].map(|()| scope.spawn(look_up)).map(|it| it.join()));
    assert!(found.into_iter().all(|raw| raw.unwrap() == look_up()));
}

fn a_later_bundles_undefined_symbols_are_refused_at_the_load() {
    let name = gpu().name().unwrap();
    let later = bundle(&[(&name, &toolchain::lifetime(&name))]);
    assert_error!(
        load(&[unit(0), unit(1), later].concat()),
        Error::CodeObject(CodeObjectError::Undefined { .. })
    );
}

fn a_damaged_bundle_never_reaches_the_gpu() {
    if !cfg!(feature = "compression") {
        skip("it needs the compression feature");
    }
    let mut units = [0, 1, 2].map(|number| compress(&unit(number), 3, Zlib));
    units[1][DIGEST] ^= 1;
    assert_error!(load(&units.concat()), Error::CodeObject(_), "its digest");

    let module = from_file(&units.concat()).unwrap();
    assert_error!(module.kernel("k0001"), Error::CodeObject(_), "its digest");
    module.kernel("k0002").unwrap();
    assert_eq!(Vec::from_iter(module.raw().map(|raw| raw.handle != 0)), [true, false, true]);

    units.swap(0, 1);
    assert_error!(from_file(&units.concat()), Error::CodeObject(_), "its digest");
}

/// Reading a bundle's table allocates, so the allocations count the bundles that are read.
fn a_lookup_does_not_read_the_bundles_before_its_own() {
    if !cfg!(feature = "compression") {
        skip("it needs the compression feature");
    }
    let [early, late] = [1, 2].map(|number| compress(&unit(number), 3, Zlib));
    let between = bundle(&[("gfx600", b"x")]).repeat(1000);
    let module = from_file(&[unit(0), early, between, late].concat()).unwrap();
    let [early, late] =
        ["k0001", "k0002"].map(|name| allocations_of(|| drop(module.kernel(name).unwrap())));
    assert!(late < early + 1000, "{late} allocations, against {early}");
}
