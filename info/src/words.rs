//! Sizes, counts and lists as people read them.

use crate::report::{Agent, DriverGpu, Report};

/// Such as `62.8 GiB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        0x4000_0000.. => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
        0x10_0000.. if bytes.is_multiple_of(1 << 20) => format!("{} MiB", bytes >> 20),
        1024.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} B"),
    }
}

/// An environment variable, as `NAME="value"`.
pub fn setting(name: &str, value: &str) -> String {
    format!("{}={value:?}", name.escape_debug())
}

/// Such as `1 GPU` or `2 GPUs`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `0-2,5`.
pub fn ranges(numbers: impl IntoIterator<Item = u64>) -> String {
    let numbers: Vec<u64> = numbers.into_iter().collect();
    let runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Such as `CPU 0 and GPU 0-3`.
pub fn agents<'a>(agents: impl IntoIterator<Item = &'a Agent>) -> String {
    let kinds = group_by(agents.into_iter().map(Agent::designation));
    let names = kinds.into_iter().map(|(word, numbers)| format!("{word} {}", ranges(numbers)));
    names.collect::<Vec<_>>().join(" and ")
}

/// Gathers the values of equal keys, in the order in which the keys first come.
pub fn group_by<K: Eq + std::hash::Hash + Clone, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let mut places = std::collections::HashMap::new();
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        let place = *places.entry(key.clone()).or_insert(groups.len());
        if place == groups.len() {
            groups.push((key, Vec::new()));
        }
        groups[place].1.push(value);
    }
    groups
}

/// Such as `gfx90a at 0000:03:00.0`.
pub fn driver_gpu(gpu: &DriverGpu) -> String {
    let place =
        gpu.pci_address.as_ref().map(|address| format!(" at {address}")).unwrap_or_default();
    format!("{}{place}", gpu.processor.as_deref().unwrap_or("a GPU"))
}

/// Such as `GPU 0 (gfx1100) and GPU 2-3 (gfx90a)`.
pub fn with_processors<'a>(gpus: impl IntoIterator<Item = &'a Agent>) -> String {
    let kinds = group_by(gpus.into_iter().map(|gpu| (gpu.processor(), gpu))).into_iter();
    Vec::from_iter(kinds.map(|(processor, gpus)| format!("{} ({processor})", agents(gpus))))
        .join(" and ")
}

/// The release of ROCm. Where no package tells it, the version of AMD's extensions comes close.
pub fn release(report: &Report) -> Option<String> {
    let by_extensions = || {
        let minor = report.system.extension_version.as_ref()?.strip_prefix("1.")?;
        Some(match minor.parse::<u32>().ok()? {
            ..=4 => "6.1",
            5..=6 => "6.2 or 6.3",
            7 => "6.4",
            8..=11 => "7.0",
            12..=14 => "7.1",
            15 => "7.2",
            _ => "later than 7.2",
        })
    };
    let exact = report.machine.as_ref().and_then(|machine| machine.rocm_version.clone());
    exact.or_else(|| by_extensions().map(String::from))
}

/// The runtime's file and versions, as far as they are known.
pub fn library(report: &Report) -> Option<String> {
    let labelled = |label: &str, value: Option<&String>| Some(format!("{label}{}", value?));
    let parts = [
        labelled("", report.machine.as_ref().and_then(|machine| machine.library.as_ref())),
        labelled("version ", report.system.runtime_version.as_ref()),
        labelled("extensions ", report.system.extension_version.as_ref()),
    ];
    parts.into_iter().flatten().reduce(|text, part| text + ", " + &part)
}

/// The release and the library on one line.
pub fn runtime(report: &Report) -> Option<String> {
    let parts = [release(report).map(|release| format!("ROCm {release}")), library(report)];
    parts.into_iter().flatten().reduce(|text, part| text + ", " + &part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_of_numbers_become_ranges() {
        assert_eq!(ranges([0, 1, 2, 5, 7, 8, u64::MAX]), "0-2,5,7-8,18446744073709551615");
    }

    #[test]
    fn sizes_take_the_unit_that_suits() {
        let sizes = [0, 32 << 10, 512 << 20, 65_829_720 << 10].map(size);
        assert_eq!(sizes, ["0 B", "32 KiB", "512 MiB", "62.8 GiB"]);
    }
}
