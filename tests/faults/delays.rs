//! How long each kind of wait takes to end, from the moment that the doomed work is let go. No test
//! depends on it.

use std::collections::BTreeMap;
use std::env;
use std::sync::Mutex;
use std::time::Duration;

const MARK: &str = "microseconds until it ended: ";

static DELAYS: Mutex<BTreeMap<&str, Vec<f64>>> = Mutex::new(BTreeMap::new());

/// In a cell's process.
pub fn report(delay: Duration) {
    println!("{MARK}{}", delay.as_micros());
}

/// Takes what a cell of this column has `printed`.
pub fn collect(column: &'static str, printed: &[u8]) {
    for line in String::from_utf8_lossy(printed).lines() {
        if let Some(microseconds) = line.strip_prefix(MARK) {
            let milliseconds = microseconds.parse::<f64>().unwrap() / 1000.0;
            DELAYS.lock().unwrap().entry(column).or_default().push(milliseconds);
        }
    }
}

pub fn print() {
    if env::var_os("HSA_TEST_DELAYS").is_none() {
        return;
    }
    println!(
        "{:<36}{:>8}{:>12}{:>12}",
        "From the fault to the end of", "faults", "median ms", "longest ms"
    );
    for (column, delays) in DELAYS.lock().unwrap().iter_mut() {
        delays.sort_by(f64::total_cmp);
        let count = delays.len();
        println!("{column:<36}{count:>8}{:>12.1}{:>12.1}", delays[count / 2], delays[count - 1]);
    }
}
