//! Runs hsa-driver's bundled tests on a compute node.

fn main() {}
