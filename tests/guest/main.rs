//! The library as a guest in other programs' processes.

fn main() {}
