//! The `stackfleet` binary. Its code is a library, so that the fuzz targets can link it.

/// Loading and planning make many small allocations, and take a quarter less time with it.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    stackfleet::main()
}
