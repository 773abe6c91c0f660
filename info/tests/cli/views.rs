//! The views of a machine with GPUs.

use std::fs;

use tempfile::TempDir;

use crate::harness::{built_in_machine, only_on, skip, skip_unless_gpu_is_promised};
use crate::run::{
    Environment, SAMPLE_JSON, SAMPLE_TEXT, agents, gpus_at_least, info, info_reading, squeezed,
};

tests! {
    the_summary_has_a_row_for_each_agent_and_counts_memory_once,
    the_summary_names_the_release_and_what_is_not_as_it_seems,
    the_topology_has_links_hops_access_and_cpus,
    the_json_is_in_true_units,
    every_view_of_the_json_is_that_of_the_machine,
    indices_and_nodes_stay_apart_when_a_gpu_is_hidden,
    sysfs_is_read_without_the_runtime,
    a_saved_tree_may_be_partial_but_not_absent,
    one_machine_does_not_differ_from_itself_in_any_format,
    a_diff_ignores_identity_and_small_sizes,
}

/// What the views say of a machine's second GPU.
struct Expected {
    summary_row: &'static str,
    total_memory: &'static str,
    topology_row: &'static str,
    nearest_cpus: &'static str,
    memory_kib: u64,
    cpu_cache_kib: u64,
}

fn expected() -> Expected {
    skip_unless_gpu_is_promised();
    let mi210 = Expected {
        summary_row: "1 2 0000:43:00.0 GPU-b210000000000002 gfx90a discrete 64.0 GiB ",
        total_memory: "448.0",
        topology_row: "PCIe 1 PCIe 2 self PCIe 2\n",
        nearest_cpus: "CPU 0 0-63",
        memory_kib: 67_092_480,
        cpu_cache_kib: 32,
    };
    match &*built_in_machine() {
        "mi210" => mi210,
        "small-bar" => {
            Expected { total_memory: "384.0", topology_row: "PCIe 1 never self\n", ..mi210 }
        }
        "mi250x" => Expected {
            summary_row: "1 5 0000:c6:00.0 GPU-b250000000000002 gfx90a discrete 64.0 GiB ",
            total_memory: "1015.0",
            topology_row: "XGMI 2 XGMI 2 XGMI 2 XGMI 1\n",
            nearest_cpus: "CPU 3 96-127",
            ..mi210
        },
        "mi300a" => Expected {
            summary_row: "1 5 0000:41:00.0 GPU-90e78dceed5cdbab gfx942 APU 62.8 GiB* 62.8 GiB renderD129",
            total_memory: "502.2",
            topology_row: "XGMI 2 XGMI 1 XGMI 2 XGMI 2 XGMI 1 self",
            nearest_cpus: "CPU 1 48-95",
            memory_kib: 65_829_720,
            cpu_cache_kib: 32,
        },
        "mi300x" => Expected {
            summary_row: "1 3 0000:3e:00.0 GPU-b300000000000002 gfx942 discrete 192.0 GiB ",
            total_memory: "2039.2",
            topology_row: "PCIe 1 PCIe 2 XGMI 1 self XGMI 1",
            nearest_cpus: "CPU 0 0-51",
            memory_kib: 201_310_208,
            cpu_cache_kib: 48,
        },
        "desktop" => Expected {
            summary_row: "1 2 0000:0e:00.0 - gfx1036 APU 15.2 GiB* ",
            total_memory: "50.5",
            topology_row: "PCIe 1 PCIe 2 self\n",
            nearest_cpus: "CPU 0 0-15",
            memory_kib: 15_989_052,
            cpu_cache_kib: 32,
        },
        "mi355x" => Expected {
            summary_row: "1 2 0000:06:00.0 GPU-b355000000000002 gfx950 discrete 287.7 GiB ",
            total_memory: "1015.8",
            topology_row: "PCIe 1 XGMI 1 self\n",
            nearest_cpus: "CPU 0 0-25",
            memory_kib: 301_662_208,
            cpu_cache_kib: 32,
        },
        "rx9070" => Expected {
            summary_row: "1 2 0000:7c:00.0 - gfx1036 APU 30.2 GiB* ",
            total_memory: "76.4",
            topology_row: "PCIe 1 PCIe 2 self\n",
            nearest_cpus: "CPU 0 0-15",
            memory_kib: 31_691_336,
            cpu_cache_kib: 48,
        },
        "strix-halo" => skip("it needs two GPUs"),
        other => panic!("no figures for {other}"),
    }
}

fn the_summary_has_a_row_for_each_agent_and_counts_memory_once() {
    let Expected { summary_row: row, total_memory: memory, .. } = expected();
    let place = Environment::gpu().with("HSA_ENABLE_SDMA", "1").with("HSA_SECRET", "mine");
    let ran = place
        .info(&["--summary"])
        .succeeded()
        .prints(row)
        .prints(&format!("Memory: {memory} GiB in all"));
    let ran = ran.prints("libhsa-runtime64.so").prints("HSA_ENABLE_SDMA=\"1\"");
    assert!(ran.out.lines().count() <= 24 && !ran.out.contains("SECRET"));
}

fn the_summary_names_the_release_and_what_is_not_as_it_seems() {
    only_on("mi210");
    let report = Environment::gpu().report();
    let release = match report["system"]["extension_version"].as_str() {
        None if report["system"]["vmm"].is_null() => "5.",
        None => "6.0",
        Some("1.6") => "6.3",
        Some("1.15") => "7.2",
        Some("1.34") => "later than 7.2",
        Some(other) => skip(format!("the test knows no release with extensions {other}")),
    };
    let place = Environment::simulated("--deny /dev/dri/renderD128=ENOENT")
        .with("ROCR_VISIBLE_DEVICES", "1")
        .with("HSA_OVERRIDE_GFX_VERSION", "9.0.8");
    let ran = (place.info(&["--summary"]).succeeded())
        .prints("0000:83:00.0 GPU-c210000000000003 gfx90a discrete")
        .prints("renderD130\n")
        .prints("Override: GPU 0 is gfx90a, and passes for gfx908\n")
        .prints("Hidden: a container or a cgroup hides gfx90a at 0000:03:00.0\n")
        .prints("Hidden: ROCR_VISIBLE_DEVICES leaves out gfx90a at 0000:43:00.0\n");
    ran.prints(&format!("ROCm: {release}"));
}

fn the_topology_has_links_hops_access_and_cpus() {
    let Expected { topology_row, nearest_cpus, .. } = expected();
    let ran = Environment::gpu()
        .info(&["--topology"])
        .succeeded()
        .prints(&format!("GPU 1 {topology_row}"));
    assert!(ran.out.lines().all(|line| line.len() <= 100), "{}", ran.out);
    // Each agent has one cell for itself, even where the table is cut in two.
    let agents = Environment::gpu().report()["agents"].as_array().unwrap().len();
    assert_eq!(ran.out.matches("self").count(), agents);
    for word in ["XGMI", "HT", "QPI", "never"] {
        let has_legend = ran.out.contains(&format!("\n  {word} "));
        assert_eq!(ran.out.contains(word), has_legend, "{word}");
    }
    let is_row = |line: &String| line.starts_with("GPU 1 0000:") && line.ends_with(nearest_cpus);
    assert!(squeezed(&ran.out).iter().any(is_row), "{}", ran.out);
}

fn the_json_is_in_true_units() {
    let Expected { summary_row, memory_kib, cpu_cache_kib, .. } = expected();
    let (memory, is_apu) = (memory_kib << 10, summary_row.contains("APU"));
    let report = Environment::gpu().report();
    assert_eq!(report["schema_version"], 1);
    assert_eq!(
        report["host_name"],
        fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim()
    );
    assert_eq!(agents(&report, "cpu")[0]["caches"][0]["size_bytes"], cpu_cache_kib << 10);
    let gpu = agents(&report, "gpu")[1];
    assert_eq!((&gpu["memory_bytes"], &gpu["apu"]), (&memory.into(), &is_apu.into()));
    assert_eq!(gpu["render_node"], "/dev/dri/renderD129");
    assert!(gpu["name"].as_str().unwrap().starts_with("gfx"));
}

fn every_view_of_the_json_is_that_of_the_machine() {
    let place = Environment::simulated("");
    let json = place.info(&["--json"]).out;
    for view in [&[][..], &["--summary"], &["--topology"], &["--json"], &["targets", "-name"]] {
        let saved = info_reading(&json, &[&["--from", "-"], view].concat()).succeeded();
        assert_eq!((saved.out, saved.err), (place.info(view).out, String::new()), "{view:?}");
    }
}

fn indices_and_nodes_stay_apart_when_a_gpu_is_hidden() {
    gpus_at_least(2);
    let place = Environment::simulated("--hide 0");
    for report in [place.report(), place.info(&["--no-runtime", "--json"]).json()] {
        let (first, cpus) = (agents(&report, "gpu")[0], agents(&report, "cpu").len());
        assert_eq!((&first["gpu_index"], &first["kfd_node"]), (&0.into(), &(cpus + 1).into()));
        assert_eq!(first["render_node"], "/dev/dri/renderD129");
        assert_eq!(report["unreadable_nodes"][0]["kfd_node"], cpus);
    }
}

fn sysfs_is_read_without_the_runtime() {
    let by_runtime = Environment::simulated("").report();
    // The loader says what it loads.
    let place = Environment::simulated("--deny /dev/kfd=EACCES").with("LD_DEBUG", "files");
    let ran = place.info(&["--no-runtime", "--json"]).succeeded().remarks("libc.so");
    assert!(!ran.err.contains("libhsa-runtime64"));
    let identities = |report| {
        let fields = [
            "name",
            "uuid",
            "pci_address",
            "gpu_index",
            "apu",
            "memory_bytes",
            "compute_units",
            "cpu_list",
        ];
        Vec::from_iter(
            agents(report, "gpu").iter().map(|gpu| fields.map(|field| gpu[field].clone())),
        )
    };
    assert_eq!(identities(&ran.json()), identities(&by_runtime));
}

fn a_saved_tree_may_be_partial_but_not_absent() {
    let top = TempDir::new().unwrap();
    let path = top.path().to_str().unwrap();
    info(&["--sysfs", path]).ended(1).remarks("holds no nodes");
    info(&["--sysfs", "/no/such/tree"]).ended(1).remarks("/no/such/tree");
    info(&["--sysfs", SAMPLE_TEXT]).ended(1).remarks("unpack it first");
    for (file, text) in [
        ("class/kfd/kfd/topology/nodes/0/properties", "cpu_cores_count 8\nsimd_count 0\n"),
        ("class/kfd/kfd/topology/nodes/2/properties", "\0\u{1}"),
        (
            "class/kfd/kfd/topology/nodes/9/properties",
            "simd_count 4\r\nsimd_per_cu 0\r\ngfx_target_version 90402\r\n",
        ),
        ("class/kfd/kfd/topology/nodes/10/properties", "simd_count 4\ngfx_target_version 90010\n"),
        ("class/kfd/kfd/topology/nodes/10/io_links/0/properties", "type 2\nnode_to 0\nweight 20\n"),
        ("devices/system/node/node0/cpulist", "0-3,8-11\n"),
    ] {
        let file = top.path().join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    info(&["--sysfs", path])
        .succeeded()
        .prints("0 9 - - gfx942")
        .prints("1 10 - - gfx90a")
        .prints("node 2");
    info(&["--sysfs", path, "--topology"]).prints("GPU 1 - CPU 0 0-3,8-11");
    info(&["--sysfs", path, "--check"]).succeeded().prints("warning [unreadable-node]");
}

fn one_machine_does_not_differ_from_itself_in_any_format() {
    let folder = TempDir::new().unwrap();
    let json = folder.path().join("report.json");
    fs::write(&json, Environment::gpu().info(&["--json"]).out).unwrap();
    for view in [&[][..], &["--json"], &["--no-runtime", "--json"]] {
        let ran = info_reading(
            Environment::gpu().info(view).out,
            &["--diff", json.to_str().unwrap(), "-"],
        );
        ran.succeeded().prints("No differences");
    }
}

fn a_diff_ignores_identity_and_small_sizes() {
    let text = fs::read_to_string(SAMPLE_TEXT).unwrap();
    let with_memory = |kib: u32| text.replace("67092480(0x3ffc000)", &format!("{kib}({kib:#x})"));
    let diff = |other: String| info_reading(other, &["--diff", SAMPLE_TEXT, "-"]);
    diff(with_memory(66_000_000).replace("GPU-a", "GPU-f")).succeeded();

    let other = with_memory(32 << 20).replace("VMM Support:             NO", "VMM Support: YES");
    let rows =
        ["WHERE WHAT A B", "machine system.vmm no yes", "GPU 0-1 memory_bytes 64.0 GiB 32.0 GiB"];
    assert_eq!(squeezed(&diff(other).ended(1).out)[3..], rows);

    let one_gpu = format!("{}*** Done ***\n", &text[..text.find("Agent 3").unwrap()]);
    diff(one_gpu)
        .ended(1)
        .prints("machine gpu_count 2 1")
        .prints("GPU 1 agent AMD Instinct MI210 -");
    diff("Unable to open /dev/kfd read-write: Permission denied\n".into())
        .ended(1)
        .prints("Permission denied");

    info(&["--diff", SAMPLE_TEXT, SAMPLE_JSON])
        .ended(1)
        .prints("GPU 1 findings.gpu-hang - failure");

    let json = fs::read_to_string(SAMPLE_JSON).unwrap();
    let other = json
        .replace("node1", "node2")
        .replace("\"variables\":{", "\"variables\":{\"HSA_XNACK\":\"1\",");
    let ran = info_reading(other, &["--diff", SAMPLE_JSON, "-", "--json"]).ended(1);
    let only = serde_json::json!([{"subject": "machine", "field": "machine.variables.HSA_XNACK", "a": null, "b": "1"}]);
    assert_eq!(ran.json()["differences"], only);
    info(&["--diff", SAMPLE_TEXT, "/no/such/file"]).ended(2).remarks("/no/such/file");
}
