//! Draws the workloads' host times beside HIP's, for the README.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde_json::Value;

/// Each workload's name in the benchmark, and in the chart.
const ROWS: [(&str, &str); 8] = [
    ("model_step", "A launch in a model's step"),
    ("eager", "The same, with an allocation"),
    ("many_streams", "The same, on eight streams"),
    ("fill", "A fill and a launch"),
    ("write", "A small upload and a launch"),
    ("read_back", "A launch and a read-back"),
    ("model_replay", "A replay"),
    ("pm4_replay", "A replay as PM4"),
];

/// The end of each side's ratio's name, its label and its colour.
const SIDES: [(&str, &str, &str); 2] =
    [("_vs_hip", "Rust", "#c2410c"), ("_c_vs_hip", "C", "#0369a1")];

/// In pixels: where the bars start, the length of HIP's, and the height of a row.
const LEFT: f64 = 210.0;
const WHOLE: f64 = 400.0;
const ROW: usize = 34;

/// An SVG picture of one `run`, in which each bar is a share of HIP's time.
pub fn draw(run: &Value) -> Result<String> {
    let height = ROW * ROWS.len() + 66;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 {height}' width='720' \
         font-family='sans-serif' font-size='12'>\n<rect width='100%' height='100%' fill='white'/>\n\
         <text x='10' y='20' font-size='14' font-weight='bold'>Host time, as a share of HIP's. Shorter \
         is better</text>\n"
    );
    for (row, (name, label)) in ROWS.iter().enumerate() {
        let top = 36 + ROW * row;
        let number =
            |value: &Value| value.as_f64().with_context(|| format!("HIP has not run {name}"));
        let hip = number(&run["figures"][format!("{name}_hip")]["median"])?;
        writeln!(svg, "<text x='10' y='{}'>{label}</text>", top + 18)?;
        writeln!(svg, "<rect x='{LEFT}' y='{top}' width='{WHOLE}' height='28' fill='#e5e7eb'/>")?;
        writeln!(svg, "<text x='{}' y='{}'>HIP {hip:.0} ns</text>", LEFT + WHOLE + 6.0, top + 18)?;
        for (place, (suffix, side, colour)) in SIDES.iter().enumerate() {
            let share = number(&run["ratios"][format!("{name}{suffix}")])?;
            let (y, width) = (top + 14 * place, WHOLE * share);
            writeln!(
                svg,
                "<rect x='{LEFT}' y='{y}' width='{width:.1}' height='14' fill='{colour}'/>"
            )?;
            let (x, parts) = (LEFT + width + 5.0, share.recip());
            writeln!(svg, "<text x='{x:.1}' y='{}'>{side} 1/{parts:.1}</text>", y + 11)?;
        }
    }
    let platform = run["platform"].as_str().context("the run has no platform")?;
    let platform = platform.split(" from ").next().unwrap_or_default();
    let platform = platform.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(
        svg,
        "<text x='10' y='{}' fill='#555'>For each launch, on {platform}</text>\n</svg>",
        height - 12
    )?;
    Ok(svg)
}
