//! Choosing a GPU.

use hsa::error::ChoiceError;
use hsa::{Error, Gpu, GpuChoice, PciPattern, Runtime};
use serde_json::{Value, json};

use crate::child::Child;
use crate::harness::{built_in_machine, only_on, skip};
use crate::rig::{gpus, runtime};

tests! {
    each_gpu_is_found_by_each_of_its_names,
    a_name_that_no_gpu_has_lists_those_there_are,
    the_nearest_is_the_runtimes_nearest_too,
    indices_follow_the_visible_devices_and_names_do_not,
    a_gpu_that_a_cgroup_hides_shifts_the_indices,
    a_gpu_that_the_runtime_passes_over_is_hidden,
    a_card_is_preferred_to_a_gpu_without_a_uuid,
    partitions_are_never_confused,
    an_address_without_a_domain_is_not_in_domain_0,
    the_nearest_follows_the_calling_thread,
}

fn choose(text: &str) -> hsa::Result<Gpu> {
    Runtime::open()?.gpu(text.parse::<GpuChoice>()?)
}

fn address(gpu: &Gpu) -> String {
    gpu.pci_address().unwrap().to_string()
}

fn chosen(text: &str) -> String {
    address(&choose(text).unwrap())
}

fn matching(text: &str) -> Vec<String> {
    let gpus = runtime().gpus_matching(text.parse::<GpuChoice>().unwrap()).unwrap();
    gpus.iter().map(address).collect()
}

/// A machine of MI210s, each with a PCI domain, a BDF, a UUID and a NUMA node. Every NUMA node has
/// one CPU but the last, which has the rest. These are the same under any machine, so one runs them.
fn machine_of(numa_nodes: u32, gpus: &[(u32, u16, u64, u32)]) -> Child {
    only_on("mi210");
    let cpus = (1..=numa_nodes).map(|number| {
        let threads = if number == numa_nodes { 4096 } else { 1 };
        json!({"number": number, "kind": "cpu", "name": "AMD EPYC", "compute_units": threads})
    });
    let gpus = (numa_nodes + 1..).zip(gpus).map(|(number, &(domain, bdf, uuid, numa_node))| {
        json!({
            "number": number, "kind": "gpu", "name": "gfx90a", "nearest_cpu": numa_node + 1,
            "pci_bdf": bdf, "pci_address": hsa::PciAddress::new(domain, bdf).to_string(),
            "uuid": format!("GPU-{uuid:016x}"),
        })
    });
    let agents: Vec<Value> = cpus.chain(gpus).collect();
    Child::on_reported_machine(&json!({"schema_version": 1, "agents": agents}).to_string())
}

/// Runs `body` on a thread that has this CPU alone.
fn on_cpu<T: Send>(cpu: usize, body: impl FnOnce() -> T + Send) -> T {
    let pinned = || {
        // SAFETY: zeros are an empty set, which has the stated size.
        let refused = unsafe {
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            libc::CPU_SET(cpu, &mut set);
            libc::sched_setaffinity(0, size_of_val(&set), &set) != 0
        };
        (!refused).then(body)
    };
    let outcome = std::thread::scope(|scope| scope.spawn(pinned).join().unwrap());
    outcome.unwrap_or_else(|| skip(format!("it may not run on CPU {cpu}")))
}

fn each_gpu_is_found_by_each_of_its_names() {
    let (runtime, gpus) = (runtime(), gpus());
    let has = |choice: GpuChoice, gpu: &Gpu| {
        runtime.gpus_matching(choice).unwrap().iter().any(|it| it.agent() == gpu.agent())
    };
    for (index, gpu) in gpus.iter().enumerate() {
        assert_eq!(runtime.gpu(index).unwrap().agent(), gpu.agent());
        let place = gpu.pci_address().unwrap();
        assert!(has(GpuChoice::Pci(PciPattern::card(place)), gpu));
        let names: [fn(&Gpu) -> String; 2] = [address, |gpu| gpu.uuid().unwrap()];
        for name in names.into_iter().filter(|name| name(gpu) != "GPU-XX") {
            assert!(has(name(gpu).parse().unwrap(), gpu));
            match gpus.iter().filter(|other| name(other) == name(gpu)).count() {
                1 => assert_eq!(choose(&name(gpu)).unwrap().agent(), gpu.agent()),
                _ => {
                    assert_error!(choose(&name(gpu)), Error::Choice(ChoiceError::Ambiguous { .. }))
                }
            }
        }
    }
}

fn a_name_that_no_gpu_has_lists_those_there_are() {
    let gpus = gpus();
    let last = gpus.last().unwrap();
    for name in ["4096", "GPU-0000000000000000", "ffff:ff:1f.7"] {
        assert_error!(
            choose(name),
            Error::Choice(ChoiceError::NotFound { visible, .. }) if visible.len() == gpus.len(),
            format!("there is no GPU {name}"),
            format!("{}: {} at {}", gpus.len() - 1, last.name().unwrap(), address(last)),
        );
    }
    assert_error!(runtime().gpus_matching(gpus.len()), Error::Choice(_));
}

fn the_nearest_is_the_runtimes_nearest_too() {
    let (gpus, first_node) = (gpus(), crate::rig::cpu());
    let list = hsa::Topology::read().unwrap().nodes().first().and_then(hsa::Node::cpu_list);
    if !list.is_some_and(|list| list.starts_with('0')) {
        skip("CPU 0 is not in the first NUMA node");
    }
    let home = |gpu: &Gpu| gpu.nearest_cpu().unwrap_or_else(|_| skip("it needs ROCm 6.0"));
    let local = Vec::from_iter(gpus.iter().filter(|gpu| home(gpu).as_ref() == Some(&first_node)));
    if local.is_empty() {
        skip("the first NUMA node has no GPU");
    }
    let nearest = on_cpu(0, || matching("nearest"));
    assert!(nearest.iter().all(|it| local.iter().any(|gpu| address(gpu) == *it)), "{nearest:?}");
}

/// The built-in machines have 1, 2 and 4 CPU nodes, which come before the GPUs' nodes.
fn indices_follow_the_visible_devices_and_names_do_not() {
    built_in_machine();
    let all = hsa::list_gpus().unwrap();
    if all.len() < 3 {
        skip("it needs three GPUs");
    }
    let place = |index: usize| all[index].pci_address().unwrap().to_string();
    Child::simulated(&[]).env("ROCR_VISIBLE_DEVICES", "2,0").run(|| {
        assert_eq!([chosen("0"), chosen("1")], [place(2), place(0)]);
        assert_eq!(chosen(&place(0)), place(0));
        assert_eq!(chosen(&all[2].uuid().unwrap()), place(2));
        for (name, count) in
            [(place(1), 1), (all[1].uuid().unwrap(), 1), ("2".into(), all.len() - 2)]
        {
            assert_error!(
                choose(&name),
                Error::Choice(ChoiceError::Hidden { hidden, .. }) if hidden.len() == count,
                r#"ROCR_VISIBLE_DEVICES="2,0""#,
                format!("Hidden from it:\n  {} at {}", all[1].target().unwrap(), place(1)),
            );
        }
        assert_error!(runtime().gpu(all.len()), Error::Choice(ChoiceError::NotFound { .. }));
    });
}

fn a_gpu_that_a_cgroup_hides_shifts_the_indices() {
    only_on("mi300a");
    Child::simulated(&["--hide", "0"]).run(|| {
        assert_eq!(chosen("0"), "0000:41:00.0");
        assert_eq!(on_cpu(0, || matching("nearest")).len(), 3);
        assert_error!(
            choose("0000:02:00.0"),
            Error::Choice(ChoiceError::NotFound { denied: 1, .. }),
            "cgroup"
        );
    });
}

fn a_gpu_that_the_runtime_passes_over_is_hidden() {
    only_on("mi210");
    Child::simulated(&["--deny", "/dev/dri/renderD128=ENOENT"]).run(|| {
        assert_error!(
            runtime().gpu(hsa::list_gpus().unwrap()[0].pci_address().unwrap()),
            Error::Choice(ChoiceError::Hidden { variable: None, .. }),
            "hsa-info --check"
        );
    });
}

fn a_card_is_preferred_to_a_gpu_without_a_uuid() {
    only_on("desktop");
    Child::new().env("ROCR_VISIBLE_DEVICES", "1,0").run(|| {
        let (integrated, card) = (chosen("0"), chosen("1"));
        assert_eq!(matching("best"), [&*card]);
        assert_eq!(matching("nearest"), [&*card, &*integrated]);
        assert_error!(choose("2"), Error::Choice(_), format!("gfx1036 at {integrated}, no UUID"));
        let uuid = choose("0").unwrap().uuid().unwrap();
        assert_error!(
            choose(&uuid),
            Error::Choice(ChoiceError::Malformed { .. }),
            "without a UUID"
        );
    });
}

fn partitions_are_never_confused() {
    let gpus = [(0, 0xa00, 0xa, 0), (0, 0xa01, 0xa, 0), (0, 0xb00, 0xb, 0), (0, 0xb01, 0xb, 0)];
    machine_of(1, &gpus).env("ROCR_VISIBLE_DEVICES", "3,1,0").run(|| {
        for name in ["GPU-000000000000000a", "0000:0a:00"] {
            assert_eq!(matching(name), ["0000:0a:00.1", "0000:0a:00.0"]);
            assert_error!(
                choose(name),
                Error::Choice(ChoiceError::Ambiguous { candidates, .. }) if candidates.len() == 2,
                "by its index or its whole PCI address",
                "1: gfx90a at 0000:0a:00.1",
                "2: gfx90a at 0000:0a:00.0",
            );
        }
        assert_eq!(chosen("0000:0a:00.0"), "0000:0a:00.0");
        // Of the other card the process was given one partition, and not the first.
        assert_eq!(chosen("GPU-000000000000000b"), "0000:0b:00.1");
        assert_error!(choose("0000:0b:00.0"), Error::Choice(ChoiceError::Hidden { .. }));
    });
}

fn an_address_without_a_domain_is_not_in_domain_0() {
    let gpus = [(0, 0x100, 1, 0), (1, 0x100, 2, 0), (0x1_0000, 0x200, 3, 0), (2, 0, 4, 0)];
    machine_of(1, &gpus).env("ROCR_VISIBLE_DEVICES", "0,1,2").run(|| {
        assert_error!(choose("01:00.0"), Error::Choice(ChoiceError::Ambiguous { .. }));
        assert_eq!(chosen("0001:01:00.0"), "0001:01:00.0");
        assert_eq!(chosen("02:00.0"), "10000:02:00.0");
        assert_error!(choose("0000:02:00.0"), Error::Choice(ChoiceError::NotFound { .. }));
        assert_error!(choose("0002:00:00.0"), Error::Choice(ChoiceError::Hidden { .. }));
    });
}

fn the_nearest_follows_the_calling_thread() {
    let gpus = [(0, 0x100, 1, 1), (0, 0x200, 2, 0), (0, 0x300, 3, 1), (0, 0x400, 4, 0)];
    machine_of(2, &gpus).env("ROCR_VISIBLE_DEVICES", "2,3,0").run(|| {
        assert_eq!(on_cpu(0, || matching("nearest")), ["0000:04:00.0"]);
        assert_eq!(on_cpu(1, || matching("nearest")), ["0000:03:00.0", "0000:01:00.0"]);
        assert_eq!(on_cpu(0, || chosen("nearest")), "0000:04:00.0");
    });
}
