//! `--bandwidth`.

use serde_json::Value;

use crate::run::{Environment, SAMPLE_JSON, agents, gpus_at_least, info, info_reading};

tests! {
    every_way_that_exists_is_measured_and_labelled,
    wrong_data_is_no_bandwidth,
}

fn every_way_that_exists_is_measured_and_labelled() {
    gpus_at_least(2);
    let ran = Environment::simulated("")
        .info(&["--bandwidth", "--json", "--gpu=0", "--gpu=1"])
        .succeeded();
    let report = ran.json();
    let (measured, gpus) = (&report["bandwidth"], agents(&report, "gpu"));
    assert_eq!(
        (&measured["simulated"], &measured["copy_bytes"]),
        (&true.into(), &(256 << 10).into())
    );
    let links = gpus[0]["links"].as_array().unwrap();
    let are_peers = links.iter().any(|it| it["to"] == gpus[1]["number"] && it["access"] != "never");
    for index in [0, 1] {
        let gpu = &measured["gpus"][index];
        let peers = gpu["to_gpus"].as_array().unwrap();
        let expected = if are_peers { vec![0, 1] } else { vec![index] };
        assert!(peers.iter().map(|peer| &peer["gpu_index"]).eq(&expected), "{gpu}");
        let with_host =
            ["from_host", "to_host", "both_ways"].map(|way| &gpu[format!("{way}_mb_per_s")]);
        let mut rates = with_host.into_iter().chain(peers.iter().map(|peer| &peer["mb_per_s"]));
        assert!(rates.all(|rate: &Value| rate.as_u64() > Some(0)), "{gpu}");
    }
    let text = info_reading(&ran.out, &["--from", "-", "--bandwidth"]).succeeded();
    let text = text.prints("simulated, so the figures are meaningless").prints("copies of 256 KiB");
    assert_eq!(
        text.prints("FROM \\ TO GPU 0 GPU 1\nGPU 0 self ").out.contains("cannot reach"),
        !are_peers
    );
    info(&["--from", SAMPLE_JSON, "--bandwidth"]).ended(1).remarks("has no bandwidths");
}

fn wrong_data_is_no_bandwidth() {
    let ran =
        Environment::simulated("--inject 0=corrupt").info(&["--bandwidth", "--gpu=0"]).ended(1);
    assert_eq!(ran.remarks("cannot measure GPU 0").remarks("wrong data").out, "");
}
