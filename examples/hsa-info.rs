//! Runs `hsa-info`, whose source is in `info/`.

fn main() {
    hsa_info::main()
}
