//! Runs `hsa-info`, whose source is in `info/`.

fn main() -> std::process::ExitCode {
    hsa_info::main()
}
