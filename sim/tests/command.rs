//! `hsa-sim` as a wrapper around an ordinary command.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

fn simulator(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hsa-sim"));
    command.args(arguments).env_remove("LD_PRELOAD");
    command
}

fn shell(script: &str) -> Command {
    simulator(&["--machine", "mi210", "--", "sh", "-c", script])
}

#[test]
fn the_exit_status_is_the_commands() {
    assert_eq!(shell("exit 7").status().unwrap().code(), Some(7));
    assert_eq!(shell("kill -9 $$").status().unwrap().code(), Some(137));
    let missing = simulator(&["--machine", "mi210", "--", "/no/such/program"]).output().unwrap();
    assert_eq!(missing.status.code(), Some(127));
}

#[test]
fn ordinary_programs_see_the_machine() {
    let output =
        shell("ls /dev/dri; grep gfx_target /sys/class/kfd/kfd/topology/nodes/3/properties")
            .output()
            .unwrap();
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "renderD128\nrenderD129\nrenderD130\ngfx_target_version 90010\n"
    );
}

#[test]
fn termination_reaches_the_command_and_leaves_no_files() {
    let temporary = tempfile::tempdir().unwrap();
    let mut child = shell("echo ready; exec sleep 60")
        .env("TMPDIR", temporary.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 1);
    // SAFETY: the process is our own child, which has not been waited for.
    unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
    assert_eq!(child.wait().unwrap().code(), Some(128 + libc::SIGTERM));
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
}

#[test]
fn bad_options_say_what_is_allowed() {
    for (options, hint) in [
        (&["--machine", "mi999"][..], "mi300a, mi210"),
        (&["--machine", "mi210", "--deny", "/dev/kfd"], "FILE=ERRNO"),
        (&["--machine", "mi210", "--deny", "/dev/kfd=13"], "EACCES"),
        (&["--machine", "mi210", "--deny", "/dev/dri/renderD131=EPERM"], "renderD130"),
        (&["--machine", "mi210", "--hide", "3"], "this machine has 3"),
        (&["--machine", "mi210", "--inject", "3=hang"], "this machine has 3"),
        (&["--machine", "mi210", "--inject", "0=melt"], "no-queue"),
        (&["--machine", "mi210", "--inject", "0=corrupt@saxpy"], "[:N][@KERNEL]: hang, fault"),
        (&["--machine", "mi210", "--inject", "0=fault:soon"], "a count"),
        (&["--machine", "mi210", "--inject", "0=fault@"], "a kernel's name"),
    ] {
        let output = simulator(options).args(["--", "true"]).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(hint), "{message}");
    }
}

#[test]
fn a_run_inside_another_has_one_driver_and_keeps_other_preloads() {
    let inner = [env!("CARGO_BIN_EXE_hsa-sim"), "--machine", "desktop", "--", "sh", "-c"];
    let mut outer = simulator(&["--machine", "mi210", "--"]);
    outer.args(inner).arg("ls /dev/dri; echo ${LD_PRELOAD#$HSA_SIM_ROOT}");
    let output = outer.env("LD_PRELOAD", "libm.so.6").output().unwrap();
    assert_eq!(
        String::from_utf8(output.stdout).unwrap(),
        "renderD128\nrenderD129\n/libhsa_sim_driver.so:libm.so.6\n"
    );
}
