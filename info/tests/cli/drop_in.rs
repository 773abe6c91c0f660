//! `hsa-info` in rocminfo's place.

use std::fs::{self, File};
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::Command;
use std::ptr;

use tempfile::TempDir;

use crate::harness::skip;
use crate::run::{
    Environment, HSA_INFO, SAMPLE_TEXT, extensions_reach, gpus_at_least, rocminfo, run,
};

tests! {
    it_prints_what_rocminfo_prints,
    it_does_so_for_every_state_of_the_driver,
    it_fails_in_rocminfos_words_and_adds_the_cause,
    a_gpu_that_stops_rocm_7_is_named_and_the_others_are_listed,
    it_works_where_sysfs_shows_no_module,
    a_line_that_the_runtime_cannot_fill_is_left_out,
    an_import_that_is_never_called_may_be_missing,
    rocminfos_arguments_are_ignored,
    colour_is_for_terminals,
}

fn assert_same_as_rocminfo(place: &Environment) {
    let theirs = rocminfo(place).succeeded().prints("*** Done ***");
    assert_eq!(place.info(&[]).succeeded().out, theirs.out);
}

fn it_prints_what_rocminfo_prints() {
    assert_same_as_rocminfo(&Environment::gpu());
    assert_same_as_rocminfo(&Environment::gpu().with("ROCR_VISIBLE_DEVICES", ""));
    // The newest ROCr takes an override only within a generation.
    assert_same_as_rocminfo(
        &Environment::on("mi210", "").with("HSA_OVERRIDE_GFX_VERSION", "9.0.8"),
    );
}

fn it_does_so_for_every_state_of_the_driver() {
    for options in ["--module 6.16.13", "--module built-in", "--hide 0", "--add-card future"] {
        assert_same_as_rocminfo(&Environment::simulated(options));
    }
}

fn it_fails_in_rocminfos_words_and_adds_the_cause() {
    for (options, cause) in [
        ("--deny /dev/kfd=EACCES", "Join its group"),
        ("--deny /dev/kfd=ENOENT", "/dev/kfd does not exist, and amdgpu is loaded"),
        ("--deny /dev/kfd=ENOENT --module unlisted", "modprobe amdgpu"),
        ("--deny /dev/dri/renderD128=EACCES", "/dev/dri/renderD128: Permission denied"),
    ] {
        let place = Environment::simulated(options);
        let (theirs, ours) = (rocminfo(&place).out, place.info(&[]).ended(1).remarks(cause));
        // It names a line of its own source, and gives advice on groups whatever the error.
        let is_common = |line: &&str| !line.contains("failure at") && !line.contains("member");
        assert!(
            ours.out.lines().filter(is_common).eq(theirs.lines().filter(is_common)),
            "{ours:?}\n{theirs}"
        );
        assert_eq!(ours.err.contains("Join"), options.contains("EACCES"));
    }
}

fn a_gpu_that_stops_rocm_7_is_named_and_the_others_are_listed() {
    let place = Environment::simulated("--add-card rx580");
    let remedy = format!("hide /dev/dri/renderD{}", 128 + gpus_at_least(1));
    if !extensions_reach(8) {
        skip("this ROCr takes an RX 580");
    }
    if extensions_reach(16) {
        let ran =
            place.with("ROCR_VISIBLE_DEVICES", gpus_at_least(1).to_string()).info(&["--check"]);
        ran.prints("warning [unknown-gpu]: the driver has gfx803").prints("older than Vega");
        return;
    }
    // rocminfo's status here is 0.
    place
        .info(&[])
        .ended(1)
        .prints("Call returned HSA_STATUS_ERROR: ")
        .remarks("gfx803 (1002:67df at 0000:e");
    place.info(&["--summary"]).ended(1).prints("GPU-").remarks("is too old for this ROCr");
    place.info(&["--check"]).ended(1).prints("failure [unsupported-gpu]").prints(&remedy);
}

fn it_works_where_sysfs_shows_no_module() {
    let ran = Environment::simulated("--module unlisted")
        .info(&[])
        .succeeded()
        .prints("Device Type: GPU");
    assert!(ran.out.starts_with("====="));
}

fn a_line_that_the_runtime_cannot_fill_is_left_out() {
    let system = &Environment::gpu().report()["system"];
    let text = Environment::gpu()
        .info(&[])
        .succeeded()
        .prints("Runtime Version:")
        .prints("*** Done ***")
        .out;
    for (field, label) in [("extension_version", "Runtime Ext Version:"), ("vmm", "VMM Support:")] {
        assert_eq!(text.contains(label), !system[field].is_null(), "{label}");
    }
}

fn an_import_that_is_never_called_may_be_missing() {
    // This stands before ROCr, and speaks once it is loaded.
    const SOURCE: &str = r#"#include <stdio.h>
        void missing(void);
        void unused(void) { missing(); }
        __attribute__((constructor)) static void greet(void) { fputs("loaded", stderr); }"#;
    let (rocr, prefix) =
        (&Environment::gpu().report()["machine"]["library"], TempDir::new().unwrap());
    fs::create_dir(prefix.path().join("lib")).unwrap();
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wl,-z,lazy,--no-as-needed", rocr.as_str().unwrap()]);
    compiler.args(["-xc", "-", "-o"]).arg(prefix.path().join("lib/libhsa-runtime64.so.1"));
    run(compiler.env_remove("LD_PRELOAD").env_remove("LD_LIBRARY_PATH"), SOURCE.as_bytes())
        .succeeded();

    let place = Environment::gpu().with("ROCM_PATH", prefix.path());
    assert_eq!(place.info(&[]).succeeded().prints("Device Type: GPU").err, "loaded");
    assert_eq!(place.info(&["--summary"]).err, "");
}

fn rocminfos_arguments_are_ignored() {
    let (place, folder) = (Environment::gpu(), TempDir::new().unwrap());
    let listing = place.info(&[]).succeeded().out;
    assert_eq!(place.info(&["--support"]).succeeded().out, listing);
    let link = folder.path().join("rocminfo");
    std::os::unix::fs::symlink(HSA_INFO, &link).unwrap();
    for arguments in [&["--support"][..], &["-a", "--verbose"], &["all"]] {
        assert_eq!(run(place.command(&link).args(arguments), b"").succeeded().out, listing);
    }
    place.info(&["--verbose"]).ended(2);
}

fn colour_is_for_terminals() {
    let first_line = |place: Environment| {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: the call gives two new descriptors, and needs no name or settings.
        let (mut master, slave) = unsafe {
            assert_eq!(
                libc::openpty(&mut master, &mut slave, ptr::null_mut(), ptr::null(), ptr::null()),
                0
            );
            (File::from_raw_fd(master), OwnedFd::from_raw_fd(slave))
        };
        let mut command = place.command(HSA_INFO);
        let mut child = command.args(["--from", SAMPLE_TEXT]).stdout(slave).spawn().unwrap();
        let mut text = Vec::new();
        while !text.ends_with(b"*** Done ***") {
            let mut byte = [0];
            master.read_exact(&mut byte).unwrap();
            text.extend(byte);
        }
        child.wait().unwrap();
        String::from_utf8(text).unwrap().lines().next().unwrap().to_owned()
    };
    assert_eq!(
        first_line(Environment::here().with("NO_COLOR", "")),
        "\x1b[37mROCk module is loaded\x1b[0m"
    );
    assert_eq!(first_line(Environment::here().with("NO_COLOR", "1")), "ROCk module is loaded");
}
