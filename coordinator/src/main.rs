//! The `stackfleet` binary. Its code is a library, so that the fuzz targets can link it.

fn main() -> std::process::ExitCode {
    stackfleet::main()
}
