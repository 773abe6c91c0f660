//! How many samples the benchmarks take, and how they print them.

/// `usual`, or `brief` under `HSA_BENCH_BRIEF`. That shows that a benchmark works where its figures
/// would mean nothing, and take hours.
#[allow(dead_code, reason = "the simulator's benchmark has one size")]
pub fn size<T>(usual: T, brief: T) -> T {
    if std::env::var_os("HSA_BENCH_BRIEF").is_some() { brief } else { usual }
}

/// The median, and the range of the middle half.
pub fn summary(mut samples: Vec<f64>, decimals: usize) -> String {
    samples.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| samples[(samples.len() - 1) * quarter / 4]);
    format!("{median:7.decimals$}  ({low:.decimals$} to {high:.decimals$})")
}
