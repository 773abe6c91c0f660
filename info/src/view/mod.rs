//! The ways to look at a report, besides rocminfo's and the JSON.

pub mod bandwidth;
pub mod diff;
pub mod summary;
pub mod topology;

/// Stands in a table for what is unknown or does not apply.
fn cell(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
