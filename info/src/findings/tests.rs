use super::find;
use crate::report::{Finding, PciGpu, Report, Severity};

/// The simulated mi210 on ROCr 7.2: the driver has three GPUs, and the runtime lists the first two.
fn node() -> Report {
    serde_json::from_str(include_str!("../../tests/data/schema-1.json")).unwrap()
}

fn with_variables(variables: &[(&str, &str)]) -> Report {
    let mut report = node();
    let set = &mut report.machine.as_mut().unwrap().variables;
    set.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
    report
}

fn found(report: &Report, code: &str) -> Option<Finding> {
    find(report).into_iter().find(|finding| finding.code == code)
}

#[track_caller]
fn assert_found(report: &Report, code: &str, severity: Severity, piece: &str) {
    let finding = found(report, code).unwrap_or_else(|| panic!("no {code}: {:?}", find(report)));
    let text = format!("{} {}", finding.evidence, finding.remedy);
    assert!(finding.severity == severity && text.contains(piece), "{finding:?}");
}

#[test]
fn a_sound_node_has_only_the_findings_that_it_should() {
    let codes: Vec<String> = find(&node()).into_iter().map(|finding| finding.code).collect();
    assert_eq!(codes, ["visible-devices", "no-vmm"]);
}

#[test]
fn no_vmm_matters_from_rocm_7_whoever_built_it() {
    for (runtime, extensions, vmm, warns) in [
        ("1.18", "1.15", false, true),
        ("1.1", "1.15", false, true),
        ("1.18", "1.15", true, false),
        ("1.15", "1.7", false, false),
        ("1.1", "1.6", false, false),
    ] {
        let mut report = node();
        let system = &mut report.system;
        (system.runtime_version, system.extension_version) =
            (Some(runtime.into()), Some(extensions.into()));
        system.vmm = Some(vmm);
        assert_eq!(found(&report, "no-vmm").is_some(), warns, "{runtime} {extensions}");
    }
}

#[test]
fn a_uuid_that_partitions_share_chooses_none() {
    let mut report = with_variables(&[("ROCR_VISIBLE_DEVICES", "GPU-a210000000000001")]);
    let gpus = &mut report.machine.as_mut().unwrap().driver_gpus;
    gpus[1].uuid = gpus[0].uuid.clone();
    assert_found(&report, "visible-devices", Severity::Warning, "matches several GPUs");
}

#[test]
fn hips_variables_count_the_gpus_that_rocr_leaves() {
    for (variables, severity, piece) in [
        (&[("HIP_VISIBLE_DEVICES", "1,0")][..], Severity::Note, "ROCr ignores it"),
        (
            &[("HIP_VISIBLE_DEVICES", "2")],
            Severity::Warning,
            "has \"2\", and the runtime lists 2 GPUs",
        ),
        (&[("CUDA_VISIBLE_DEVICES", "-1")], Severity::Warning, "has \"-1\""),
        (&[("GPU_DEVICE_ORDINAL", "")], Severity::Warning, "has \"\""),
    ] {
        assert_found(&with_variables(variables), "hip-visible-devices", severity, piece);
    }
    let both = with_variables(&[("HIP_VISIBLE_DEVICES", "0"), ("CUDA_VISIBLE_DEVICES", "1")]);
    assert!(find(&both).iter().any(|finding| finding.evidence.contains("disagrees")));
}

#[test]
fn a_gpu_on_the_bus_alone_is_named() {
    let mut report = node();
    let card = PciGpu { pci_address: "0000:ff:00.0".into(), chip_id: 0x744c };
    report.machine.as_mut().unwrap().pci_gpus.push(card);
    assert_found(&report, "unclaimed-gpu", Severity::Warning, "1002:744c at 0000:ff:00.0");
}

#[test]
fn an_apu_is_pointed_out_until_it_may_use_nearly_all_its_memory() {
    for (gib, is_limited) in [(63, true), (94, true), (128, false)] {
        let mut report = node();
        report.agents.truncate(2);
        report.agents[0].memory_bytes = Some(125 << 30);
        let gpu = &mut report.agents[1];
        (gpu.apu, gpu.coherent_host_access, gpu.memory_bytes) =
            (Some(true), Some(true), Some(gib << 30));
        gpu.pools.clear();
        report.agents[0].pools.clear();
        let report = report.derive();
        assert_eq!(report.agents[1].shares_host_memory, Some(true));
        assert_eq!(found(&report, "apu-memory").is_some(), is_limited, "{gib}");
    }
}

#[test]
fn an_integrated_gpu_is_left_out_by_uuid() {
    let mut report = node();
    report.agents[1].apu = Some(true);
    assert_found(
        &report,
        "integrated-gpu",
        Severity::Warning,
        "ROCR_VISIBLE_DEVICES=GPU-b210000000000002,",
    );
    // The remedy is pasted into a shell.
    report.agents[2].uuid = Some("$(reboot)".into());
    assert!(!found(&report, "integrated-gpu").unwrap().remedy.contains('$'));
}
