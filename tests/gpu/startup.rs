//! Finding, opening and closing the runtime. Each test has a fresh process.

use std::ffi::CString;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

use hsa::error::StartError;
use hsa::{Error, Order, Runtime, Signal, Status};
use tempfile::TempDir;

use crate::child::{Child, is_child};
use crate::harness::{only_on, skip};
use crate::rig::{Rig, one, runtime};

tests! {
    opens_are_counted_and_the_last_close_shuts_down,
    dropping_every_handle_leaves_rocr_running,
    closing_leaves_another_users_reference_alone,
    rocm_path_beats_the_soname,
    the_callers_path_beats_rocm_path,
    a_copy_in_the_process_beats_the_callers_path,
    no_rocr_lists_what_was_tried,
    no_driver_names_the_device,
    no_permission_for_the_driver_names_its_group,
    no_permission_for_a_gpu_names_its_render_node,
    a_broken_device_gives_its_errno,
    an_interrupted_open_of_the_driver_is_ridden_out,
    a_render_node_that_fails_in_passing_is_ridden_out,
    a_driver_that_is_busy_for_a_while_is_ridden_out,
    a_driver_that_stays_busy_is_named,
    a_variable_that_hides_every_gpu_is_named,
    a_malformed_override_is_named,
    an_empty_item_among_the_visible_devices_is_an_error_and_no_abort,
    one_hidden_gpu_leaves_the_others,
    hiding_every_render_node_is_explained,
}

fn is_running(api: &hsa::sys::Api) -> bool {
    let mut version = 0u16;
    // SAFETY: the attribute is a `u16`.
    let status = unsafe {
        api.hsa_system_get_info(hsa::sys::HSA_SYSTEM_INFO_VERSION_MAJOR, (&raw mut version).cast())
    };
    Status::check(status) != Err(Status::NOT_INITIALIZED)
}

fn close(runtime: Runtime) -> bool {
    // SAFETY: these tests keep no raw handles.
    unsafe { runtime.close() }.unwrap()
}

fn opens_are_counted_and_the_last_close_shuts_down() {
    Child::new().run(|| {
        for _ in 0..2 {
            let (first, second) = (runtime(), runtime());
            let api = first.api();
            let signal = Signal::new(&first, 7).unwrap();
            assert!(!close(first));
            assert!(!close(second), "the signal keeps it open");
            assert_eq!(signal.load(Order::Relaxed), 7);
            drop(signal);

            let mut rig = Rig::new();
            let mut out = rig.zeros::<u32>(1);
            rig.launch("store", one(), (&mut out, 0u32, 9u32));
            assert_eq!(out.to_vec().unwrap(), [9]);
            drop((rig, out));
            assert!(close(runtime()));
            assert!(!is_running(api));
        }
    });
}

fn dropping_every_handle_leaves_rocr_running() {
    Child::new().run(|| assert!(is_running(runtime().api())));
}

fn closing_leaves_another_users_reference_alone() {
    Child::new().run(|| {
        let ours = runtime();
        let api = ours.api();
        // SAFETY: `hsa_init` has no conditions.
        Status::check(unsafe { api.hsa_init() }).unwrap();
        assert!(close(ours));
        assert!(is_running(api));
        // SAFETY: this balances the call above.
        Status::check(unsafe { api.hsa_shut_down() }).unwrap();
        assert!(!is_running(api));
    });
}

/// Runs `body` with `ROCM_PATH` set. It gets that folder and another, which both lead to the real
/// ROCr.
fn with_two_installs(body: impl FnOnce(&Path, &Path)) {
    let folder = (!is_child()).then(|| TempDir::new().unwrap());
    let top = folder.as_ref().map_or_else(
        || PathBuf::from(env::var_os("INSTALLS").unwrap()),
        |folder| folder.path().into(),
    );
    let [first, second] = ["first", "second"].map(|name| top.join(name));
    for prefix in [&first, &second].into_iter().filter(|_| !is_child()) {
        fs::create_dir(prefix).unwrap();
        symlink(runtime().library_path().parent().unwrap(), prefix.join("lib")).unwrap();
    }
    Child::new().env("INSTALLS", &top).env("ROCM_PATH", &first).run(|| body(&first, &second));
}

fn open_at(path: impl AsRef<Path>) -> hsa::Result<Runtime> {
    // SAFETY: the paths in these tests lead to ROCr, to the C library or to nothing.
    unsafe { Runtime::open_at(path) }
}

fn rocm_path_beats_the_soname() {
    with_two_installs(|rocm_path, _| assert!(runtime().library_path().starts_with(rocm_path)));
}

fn the_callers_path_beats_rocm_path() {
    with_two_installs(|_, other| {
        assert!(open_at(other).unwrap().library_path().starts_with(other))
    });
}

fn a_copy_in_the_process_beats_the_callers_path() {
    with_two_installs(|_, other| {
        let file = other.join("lib/libhsa-runtime64.so.1");
        let name = CString::new(file.to_str().unwrap()).unwrap();
        // SAFETY: the file is ROCr.
        let handle = unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL) };
        assert!(!handle.is_null());
        assert_eq!(open_at("/no/such/rocm").unwrap().library_path(), file);
    });
}

fn no_rocr_lists_what_was_tried() {
    Child::new().run(|| {
        for (path, complaint) in [
            ("/no/such/\x1b[2J.so", r#""/no/such/\u{1b}[2J.so": cannot open shared object file"#),
            ("/proc", "/proc/lib64/libhsa-runtime64.so.1"),
            ("libc.so.6", "it lacks hsa_"),
            ("a\0b", "NUL"),
        ] {
            assert_error!(open_at(path), Error::Start(StartError::NoRuntime(_)), complaint);
        }
        // A failure leaves nothing behind that stops a later open.
        runtime();
    });
}

fn no_driver_names_the_device() {
    Child::simulated(&["--deny", "/dev/kfd=ENOENT"]).run(|| {
        assert_error!(
            Runtime::open(),
            Error::Start(StartError::NoDriver { .. }),
            "/dev/kfd does not exist"
        );
    });
}

fn no_permission_for_the_driver_names_its_group() {
    Child::simulated(&["--deny", "/dev/kfd=EACCES"]).run(|| {
        let owner = Some(fs::metadata("/dev/kfd").unwrap().gid());
        assert_error!(
            Runtime::open(),
            Error::Start(StartError::Permission { group, .. }) if *group == owner,
            "/dev/kfd: Permission denied",
            "Join its group"
        );
    });
}

fn no_permission_for_a_gpu_names_its_render_node() {
    needs_two_render_nodes();
    Child::simulated(&[
        "--deny",
        "/dev/dri/renderD128=EPERM",
        "--deny",
        "/dev/dri/renderD129=EACCES",
    ])
    .run(|| {
        assert_error!(
            Runtime::open(),
            Error::Start(StartError::Permission { .. }),
            "/dev/dri/renderD129"
        );
    });
}

fn a_broken_device_gives_its_errno() {
    Child::simulated(&["--deny", "/dev/kfd=EIO"]).run(|| {
        assert_error!(
            Runtime::open(),
            Error::Start(StartError::Device { .. }),
            "/dev/kfd: Input/output error"
        );
    });
}

/// Opens the runtime although these attempts to open `file` fail. Every GPU is there once, and works.
fn rides_out(file: &str, errno: &str, attempts: impl IntoIterator<Item = u32>) {
    let denials =
        Vec::from_iter(attempts.into_iter().map(|it| format!("--deny={file}={errno}@{it}")));
    Child::simulated(&Vec::from_iter(denials.iter().map(String::as_str))).run(|| {
        assert_eq!(runtime().gpus().unwrap().len(), render_nodes().len());
        let mut rig = Rig::new();
        let mut out = rig.zeros::<u32>(1);
        rig.launch("store", one(), (&mut out, 0u32, 9u32));
        assert_eq!(out.to_vec().unwrap(), [9]);
    });
}

fn an_interrupted_open_of_the_driver_is_ridden_out() {
    rides_out("/dev/kfd", "EINTR", [1, 2, 5]);
}

fn a_render_node_that_fails_in_passing_is_ridden_out() {
    rides_out("/dev/dri/renderD128", "EINTR", [1]);
}

fn a_driver_that_is_busy_for_a_while_is_ridden_out() {
    rides_out("/dev/kfd", "EAGAIN", 1..=14);
}

fn a_driver_that_stays_busy_is_named() {
    only_on("mi210");
    Child::simulated(&["--deny", "/dev/kfd=EAGAIN"]).run(|| {
        assert_error!(Runtime::open(), Error::Start(StartError::Device { .. }), "resetting a GPU");
    });
}

fn a_variable_that_hides_every_gpu_is_named() {
    Child::new().env("ROCR_VISIBLE_DEVICES", "").run(|| {
        let runtime = Runtime::open().unwrap();
        assert!(runtime.agents().unwrap().iter().all(|agent| !agent.is_gpu()));
        assert_error!(
            runtime.gpus(),
            Error::Start(StartError::NoGpu { .. }),
            r#"ROCR_VISIBLE_DEVICES="""#
        );
        assert_error!(runtime.best_gpu(), Error::Start(StartError::NoGpu { .. }));
    });
}

fn a_malformed_override_is_named() {
    Child::new().env("HSA_OVERRIDE_GFX_VERSION", "gfx90a").run(|| {
        let gpus = Runtime::open().and_then(|runtime| runtime.gpus());
        assert_error!(gpus, Error::Start(_), r#"HSA_OVERRIDE_GFX_VERSION="gfx90a""#);
    });
}

fn an_empty_item_among_the_visible_devices_is_an_error_and_no_abort() {
    Child::new().env("ROCR_VISIBLE_DEVICES", ",0").run(|| {
        assert_error!(
            Runtime::open(),
            Error::Start(StartError::BadVisibleDevices { .. }),
            r#"ROCR_VISIBLE_DEVICES=",0" has an empty item"#
        );
    });
}

fn one_hidden_gpu_leaves_the_others() {
    needs_two_render_nodes();
    Child::simulated(&["--deny", "/dev/dri/renderD128=EPERM"]).run(|| {
        assert_eq!(runtime().gpus().unwrap().len(), render_nodes().len() - 1);
    });
}

fn hiding_every_render_node_is_explained() {
    let denials: Vec<_> =
        render_nodes().iter().map(|node| format!("--deny={}=EPERM", node.display())).collect();
    Child::simulated(&denials.iter().map(String::as_str).collect::<Vec<_>>()).run(|| {
        let gpus = Runtime::open().and_then(|runtime| runtime.gpus());
        assert_error!(
            gpus,
            Error::Start(StartError::Permission { group: None, .. }),
            "renderD128",
            "cgroup"
        );
    });
}

fn needs_two_render_nodes() {
    if render_nodes().len() < 2 {
        skip("it needs two GPUs");
    }
}

fn render_nodes() -> Vec<PathBuf> {
    fs::read_dir("/dev/dri").into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
}
