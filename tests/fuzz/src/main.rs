//! libFuzzer around the target that `FUZZ_TARGET` names.

#![no_main]

use std::{env, os::unix::fs::chroot, sync::LazyLock};

use stackfleet::fuzzing::{TARGETS, Target};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    // A config can name any file, so the scratch folder becomes all there is.
    chroot(".").expect("cannot confine the target");
    let name = env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|(each, _)| *each == name).expect("FUZZ_TARGET names no target").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input).expect("cannot write to the scratch folder"));
