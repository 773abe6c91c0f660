//! The `hsa-info` program.

fn main() -> std::process::ExitCode {
    hsa_info::main()
}
