use super::find;
use crate::report::{Finding, PciGpu, Pcie, PcieRate, Report, Severity};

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
        (&[("HIP_VISIBLE_DEVICES", "0,0,")], Severity::Note, "leaves HIP 1 of the runtime's 2"),
        (&[("HIP_VISIBLE_DEVICES", "GPU-b210")], Severity::Note, "leaves HIP 1 of"),
        (
            &[("HIP_VISIBLE_DEVICES", "2")],
            Severity::Warning,
            "leaves HIP 0 of the runtime's 2 GPUs: \"2\"",
        ),
        // HIP is stricter than ROCr.
        (&[("HIP_VISIBLE_DEVICES", "0, 1")], Severity::Warning, "\" 1\" names none"),
        (&[("HIP_VISIBLE_DEVICES", "01")], Severity::Warning, "\"01\" names none"),
        (&[("HIP_VISIBLE_DEVICES", "GPU-B210")], Severity::Warning, "names none"),
        (&[("CUDA_VISIBLE_DEVICES", "-1")], Severity::Warning, "hides every GPU"),
        (&[("GPU_DEVICE_ORDINAL", "")], Severity::Warning, "leaves OpenCL 0"),
    ] {
        assert_found(&with_variables(variables), "hip-visible-devices", severity, piece);
    }
    let both = with_variables(&[("HIP_VISIBLE_DEVICES", "0"), ("CUDA_VISIBLE_DEVICES", "1")]);
    assert!(find(&both).iter().any(|finding| finding.evidence.contains("disagrees")));
}

#[test]
fn a_list_of_gpus_is_judged_as_it_was_typed() {
    for (value, severity, piece) in [
        ("2,1,0", Severity::Note, "it hides no GPU"),
        ("", Severity::Note, "An empty value hides every GPU"),
        ("\"0,1\"", Severity::Warning, "has a quote in it"),
        ("0 1", Severity::Warning, "lacks its commas"),
        ("08", Severity::Warning, "makes it octal"),
        ("-1", Severity::Warning, "is out of range"),
        ("3", Severity::Warning, "here 0-2"),
    ] {
        assert_found(
            &with_variables(&[("ROCR_VISIBLE_DEVICES", value)]),
            "visible-devices",
            severity,
            piece,
        );
    }
}

#[test]
fn a_slot_that_holds_a_card_back_is_told_from_a_link_that_has_failed() {
    let rate = |lanes, speed_mt_per_s| PcieRate { lanes, speed_mt_per_s };
    for (running, piece) in
        [(rate(8, 8000), "Nothing is broken"), (rate(4, 8000), "ends can do x8 at 8 GT/s Reseat")]
    {
        let mut report = node();
        report.agents[1].pcie =
            Some(Pcie { running, device: rate(16, 16_000), slot: Some(rate(8, 8000)) });
        assert_found(&report, "pcie-link", Severity::Warning, piece);
    }
}

#[test]
fn a_card_without_a_uuid_is_named_by_the_index_that_rocr_counts() {
    let mut report = with_variables(&[("ROCR_VISIBLE_DEVICES", "2,0")]);
    (report.agents[1].uuid, report.agents[1].kfd_node) = (Some("GPU-XX".into()), Some(3));
    (report.agents[2].apu, report.agents[2].kfd_node) = (Some(true), Some(1));
    assert_found(&report, "integrated-gpu", Severity::Warning, "ROCR_VISIBLE_DEVICES=2,");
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
        gpu.shares_host_memory = None;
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
