//! Joining the copy of ROCr that a host has loaded, however it did that.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::child::{Child, is_child};
use crate::everything::Everything;
use crate::host::{self, Loaded};
use crate::rig::runtime;

tests! {
    a_private_copy_in_a_wheel_is_joined,
    a_copy_under_another_name_is_joined,
    a_copy_whose_file_is_gone_is_joined,
    of_two_copies_the_running_one_is_joined,
}

/// Runs `body` in a child, with the paths of the usual ROCr and of a copy that has this name.
fn with_copy(name: &str, body: impl FnOnce(&Path, &Path)) {
    const NAMES: [&str; 2] = ["HSA_TEST_USUAL", "HSA_TEST_COPY"];
    let folder = (!is_child()).then(|| tempfile::tempdir().unwrap());
    let mut child = Child::new();
    if let Some(folder) = &folder {
        let (usual, copy) = (runtime().library_path(), folder.path().join(name));
        fs::copy(usual, &copy).unwrap();
        // Releases after ROCm 7.2 keep what they need beside them.
        let needed = usual.with_file_name("rocm_sysdeps");
        if needed.exists() {
            std::os::unix::fs::symlink(needed, copy.with_file_name("rocm_sysdeps")).unwrap();
        }
        child = child.env(NAMES[0], usual).env(NAMES[1], copy);
    }
    child.run(|| {
        let [usual, copy] = NAMES.map(|name| PathBuf::from(env::var_os(name).unwrap()));
        body(&usual, &copy);
    });
}

/// Starts the copy as a host would, and expects us to add one reference to that very one.
fn assert_joined(copy: Loaded, path: &Path) {
    let api = copy.into_api();
    host::start(api);
    let mut all = Everything::new();
    all.assert_works(1);
    assert_eq!(runtime().library_path(), path);
    std::mem::forget(all);
    assert_eq!(host::drain_references(api), 2);
}

fn a_private_copy_in_a_wheel_is_joined() {
    with_copy("libhsa-runtime64-3f2a9c1d.so.1", |_, copy| assert_joined(Loaded::new(copy), copy));
}

fn a_copy_under_another_name_is_joined() {
    with_copy("libvendor-gpu.so", |_, copy| assert_joined(Loaded::new(copy), copy));
}

fn a_copy_whose_file_is_gone_is_joined() {
    with_copy("libhsa-runtime64.so", |_, copy| {
        let loaded = Loaded::new(copy);
        fs::remove_file(copy).unwrap();
        assert_joined(loaded, copy);
    });
}

fn of_two_copies_the_running_one_is_joined() {
    with_copy("libhsa-runtime64-3f2a9c1d.so.1", |usual, copy| {
        let _idle = Loaded::new(usual);
        assert_joined(Loaded::new(copy), copy);
    });
}
