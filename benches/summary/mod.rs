//! How the benchmarks print a series of samples.

/// The median, and the range of the middle half.
pub fn summary(mut samples: Vec<f64>, decimals: usize) -> String {
    samples.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quarter| samples[(samples.len() - 1) * quarter / 4]);
    format!("{median:7.decimals$}  ({low:.decimals$} to {high:.decimals$})")
}
