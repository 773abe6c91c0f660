//! What counts as a report, and which one is taken.

use super::*;

#[test]
fn of_several_reports_the_fullest_is_taken_and_excerpts_do_not_count() {
    let excerpt = "Name: gfx1100\nMarketing Name: Radeon\nName: amdgcn-amd-amdhsa--gfx1100\n\n";
    let failed = "Unable to open /dev/kfd read-write: Permission denied\n\nAs root:\n";
    let (half, failed_json) = (&TEXT[..TEXT.find("Pool 2").unwrap()], json(&report(failed)));
    for (first, second, fullest, warning) in [
        (excerpt, TEXT, TEXT, None),
        (excerpt, failed, failed, None),
        (failed, TEXT, TEXT, Some("2 reports; this is the fullest, from line 4")),
        (TEXT, TEXT, TEXT, Some("2 reports; this is the fullest, from line 1")),
        (half, failed, half, Some("2 reports")),
        (&failed_json, TEXT, TEXT, Some("2 reports")),
        (TEXT, SCHEMA_1, SCHEMA_1, Some("2 reports")),
        (TEXT, r#"{"schema_version": 2, "agents": []}"#, TEXT, Some("schema_version is 2")),
    ] {
        let reading = read(format!("{first}{second}").as_bytes()).unwrap();
        let (case, said) = (format!("{first:.30} and {second:.30}"), reading.warnings.join("\n"));
        assert!(reading.report == report(fullest), "{case}");
        assert!(
            warning.map_or(said.is_empty(), |warning| said.contains(warning)),
            "{case}: {said}"
        );
    }
}

#[test]
fn rocminfos_failures_are_reports() {
    for (text, code, advice) in [
        ("ROCk module is NOT loaded, possibly no GPU devices", "no-driver", "modprobe"),
        ("Unable to open /dev/kfd read-write: Permission denied\n", "permission", "group"),
        (
            "Unable to open /dev/kfd read-write: No such file or directory\n\
             Failed to get user name to check for video group membership\n",
            "no-driver",
            "container",
        ),
        (
            "hsa api call failure at: x.cc:1\nCall returned HSA_STATUS_ERROR: A generic error\n",
            "init",
            "RX 580",
        ),
        (
            "hsa api call failure at: x.cc:1\nCall returned HSA_STATUS_ERROR_OUT_OF_RESOURCES: \n",
            "init",
            "renderD",
        ),
    ] {
        let report = report(text);
        let finding = &report.failure.as_ref().unwrap().finding;
        assert!(
            finding.code == code && finding.remedy.contains(advice) && !report.cut_off,
            "{finding:?}"
        );
        assert_eq!(finding.remedy.contains("Join"), code == "permission");
    }
}

#[test]
fn what_is_no_report_is_refused_with_the_reason() {
    let agents: String = (1..=1025).map(|number| format!("Agent {number}\nName: x\n")).collect();
    for (input, reason) in [
        (&b" \n"[..], "empty"),
        (
            b"Agent 1 reports that my Name: field is wrong\nROCk module is loaded\n",
            "holds no report",
        ),
        (b"\x1f\x8b\x08", "gzip"),
        (
            br#"{"schema_version": 2, "agents": [{"name": 7}]}"#,
            "is 2, and this hsa-info reads up to 1",
        ),
        (br#"{"schema_version": 1, "agents": [{"name": 7}]}"#, "expected a string"),
        (br#"{"schema_version": 1, "differences": []}"#, "holds no report"),
        (agents.as_bytes(), "more than 1024 agents"),
    ] {
        assert!(refusal(input).contains(reason), "{reason}: {}", refusal(input));
    }
    let objects = format!(r#"{{"schema_version": 1, "agents": [{}{{}}]}}"#, "{},".repeat(200_000));
    assert!(refusal(objects).contains("objects"));
}
