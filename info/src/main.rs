//! The `hsa-info` program.

fn main() {
    hsa_info::main()
}
