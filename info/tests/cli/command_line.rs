//! The program as a citizen of the shell.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::{env, io};

use tempfile::NamedTempFile;

use crate::harness::skip;
use crate::run::{Environment, HSA_INFO, SAMPLE_TEXT, info, info_reading, run};

tests! {
    it_has_help_a_version_a_manual_and_completions,
    wrong_options_are_refused,
    a_closed_pipe_ends_it_quietly_with_its_verdict,
    a_full_disk_is_a_failure,
    input_over_the_limit_is_refused,
    input_that_is_cut_off_or_doubled_gets_a_warning,
    a_machine_without_the_driver_has_an_empty_list,
}

fn it_has_help_a_version_a_manual_and_completions() {
    info(&["--help"]).succeeded().prints("--expect-gpus <N>").prints("Exit status");
    info(&["targets", "--help"]).succeeded().prints("ROCM_TARGET_LST");
    assert_eq!(info(&["--version"]).out, concat!("hsa-info ", env!("CARGO_PKG_VERSION"), "\n"));
    info(&["man"])
        .succeeded()
        .prints(".TH hsa-info 1")
        .prints("expect\\-gpus")
        .prints("target.lst")
        .prints("\\fBkernels\\fR FILE")
        .prints(".SH ENVIRONMENT");
    for shell in ["bash", "zsh", "fish"] {
        info(&["completions", shell]).succeeded().prints("no-runtime").prints("kernels");
    }
    let script = info(&["completions", "bash"]).out
        + "COMP_WORDS=(hsa-info --sum); COMP_CWORD=1\n_hsa__info hsa-info --sum hsa-info\necho $COMPREPLY";
    assert_eq!(run(&mut Command::new("bash"), script.as_bytes()).out, "--summary\n");
}

fn wrong_options_are_refused() {
    for arguments in [
        &["--summary", "--check"][..],
        &["--summary", "--json"],
        &["--strict"],
        &["--gpu", "0,1"],
        &["--size", "1"],
        &["--bandwidth", "--size", "0"],
        &["--bandwidth", "--no-runtime"],
        &["--check", "--timeout", "0"],
        &["--check", "--timeout", "nan"],
        &["--check", "--expect-gpus", "many"],
        &["--from", "a", "--sysfs", "b"],
        &["--from", "a", "--no-runtime"],
        &["--diff", "a"],
        &["--diff", "-", "-"],
        &["--check", "targets"],
        &["targets", "--from"],
    ] {
        let ran = info(arguments).ended(2);
        assert!(ran.out.is_empty() && !ran.err.is_empty(), "{arguments:?}");
    }
}

fn a_closed_pipe_ends_it_quietly_with_its_verdict() {
    for (arguments, status) in [
        (&[][..], 0),
        (&["--json"], 0),
        (&["--check", "--strict"], 1),
        (&["man"], 0),
        (&["--help"], 0),
    ] {
        let (_, writer) = io::pipe().unwrap();
        let mut command = Environment::here().command(HSA_INFO);
        let output =
            command.args(["--from", SAMPLE_TEXT]).args(arguments).stdout(writer).output().unwrap();
        assert_eq!(
            (output.status.code(), &*output.stderr),
            (Some(status), &b""[..]),
            "{arguments:?}"
        );
    }
}

fn a_full_disk_is_a_failure() {
    let mut command = Environment::here().command(HSA_INFO);
    let output = command
        .args(["--from", SAMPLE_TEXT])
        .stdout(File::create("/dev/full").unwrap())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("No space left"));
}

fn input_over_the_limit_is_refused() {
    let file = NamedTempFile::new().unwrap();
    file.as_file().set_len((64 << 20) + 1).unwrap();
    for path in [file.path().to_str().unwrap(), "/dev/zero"] {
        info(&["--from", path]).ended(1).remarks("larger than the limit of 64 MiB");
    }
    info_reading("Dear all,\n", &["--from", "-"])
        .ended(1)
        .remarks("standard input: it holds no report");
    info(&["--from", "/"]).ended(1).remarks("Is a directory");
    assert!(!info(&["--from", "/no/\x1b[2J"]).ended(1).err.contains('\x1b'));
}

fn input_that_is_cut_off_or_doubled_gets_a_warning() {
    let text = fs::read_to_string(SAMPLE_TEXT).unwrap();
    let half = &text[..text.len() / 2];
    info_reading(half, &["--from", "-", "--summary"])
        .succeeded()
        .prints("GPU-a210")
        .remarks("is cut off");
    info_reading(text.repeat(2), &["--from", "-"]).succeeded().remarks("holds 2 reports");
}

fn a_machine_without_the_driver_has_an_empty_list() {
    let bare = |arguments: &[&str]| {
        run(Command::new(HSA_INFO).args(arguments).env_remove("LD_PRELOAD"), b"")
    };
    let has_driver =
        run(Command::new("test").args(["-e", "/sys/class/kfd"]).env_remove("LD_PRELOAD"), b"")
            .status
            == 0;
    if has_driver || Path::new("/dev/dxg").exists() || env::var_os("ROCM_TARGET_LST").is_some() {
        skip("this machine has a GPU driver");
    }
    assert_eq!(
        bare(&["--no-runtime", "--json"]).succeeded().json()["agents"],
        serde_json::json!([])
    );
    assert_eq!(bare(&["--no-runtime"]).succeeded().out, "");
    assert_eq!(bare(&["targets", "-name"]).succeeded().out, "");
    assert_eq!(bare(&[]).ended(1).out, "ROCk module is NOT loaded, possibly no GPU devices\n");
    bare(&["--check"]).ended(1).prints("failure [no-driver]");
}
