//! Sets our counts beside HIP's.

use anyhow::{Context, Result};

use super::trace::{Arguments, Counts, Heading, Row};

/// The label of HIP's side in `benches/costs`.
const HIP: &str = "HIP";

type Measure = (&'static str, fn(&Counts) -> u32);

const COLUMNS: [Measure; 5] = [
    ("packets", |counts| counts.packets),
    ("barriers", |counts| counts.barriers),
    ("system fences", |counts| counts.system_fences),
    ("signals", |counts| counts.signals),
    ("copy-engine packets", |counts| counts.copy_engine_packets),
];

/// Device memory is nearest to the GPU, and uncached host memory is furthest.
const FAR_ARGUMENTS: [Measure; 2] = [
    ("dispatches with arguments in host memory", |it| it.arguments.cached + it.arguments.uncached),
    ("dispatches with uncached arguments", |it| it.arguments.uncached),
];

pub fn lines(rows: &[Row]) -> Vec<String> {
    let line = |[workload, side, launches]: [&str; 3], cells: [String; 5], arguments: &str| {
        let [a, b, c, d, e] = cells;
        format!(
            "{workload:14}{side:12}{launches:>8}{a:>14}{b:>14}{c:>15}{d:>14}{e:>21}  {arguments}"
        )
    };
    let mut lines = vec![
        "Totals for a step and its wait. In brackets, for each launch.".into(),
        line(["workload", "side", "launches"], COLUMNS.map(|it| it.0.into()), "arguments"),
    ];
    for Row { heading: Heading { workload, side, launches }, least, .. } in rows {
        let cell = |total| format!("{total} ({:.2})", f64::from(total) / f64::from(*launches));
        let cells = COLUMNS.map(|(_, measure)| cell(measure(least)));
        lines.push(line([workload, side, &launches.to_string()], cells, &places(least.arguments)));
    }
    lines
}

fn places(Arguments { device, cached, uncached }: Arguments) -> String {
    let all = [(device, "device"), (cached, "cached"), (uncached, "uncached")];
    let used = all.iter().filter(|(count, _)| *count > 0);
    Vec::from_iter(used.map(|(count, place)| format!("{count} {place}"))).join(", ")
}

/// A line for each count of ours that exceeds HIP's. It fails if a workload lacks HIP's counts.
pub fn excesses(rows: &[Row]) -> Result<Vec<String>> {
    let (hips, ours): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.heading.side == HIP);
    let mut lines = Vec::new();
    for Row { heading: Heading { workload, side, .. }, least, .. } in ours {
        let hip = (hips.iter().find(|hip| hip.heading.workload == *workload))
            .with_context(|| format!("HIP has not run {workload}"))?;
        for (name, measure) in COLUMNS.iter().chain(&FAR_ARGUMENTS) {
            let (count, limit) = (measure(least), measure(&hip.least));
            if count > limit {
                lines.push(format!("{workload}, {side}: {count} {name}, and HIP has {limit}"));
            }
        }
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(side: &str, signals: u32, [device, cached, uncached]: [u32; 3]) -> Row {
        let heading = Heading { workload: "fill".into(), side: side.into(), launches: 1 };
        let arguments = Arguments { device, cached, uncached };
        Row { heading, least: Counts { signals, arguments, ..Default::default() }, steps: vec![] }
    }

    #[test]
    fn only_a_higher_count_or_further_arguments_exceed() {
        let beside_hip = |ours| excesses(&[ours, row(HIP, 1, [0, 1, 0])]).unwrap();
        assert!(beside_hip(row("Rust", 1, [0, 1, 0])).is_empty());
        assert!(beside_hip(row("Rust", 0, [1, 0, 0])).is_empty());
        assert_eq!(beside_hip(row("Rust", 2, [0, 1, 0])), ["fill, Rust: 2 signals, and HIP has 1"]);
        assert_eq!(beside_hip(row("Rust", 1, [0, 0, 1])).len(), 1);
    }

    #[test]
    fn a_workload_that_hip_has_not_run_is_no_pass() {
        assert!(excesses(&[row("Rust", 0, [1, 0, 0])]).is_err());
    }
}
