//! Sets the cfg `corpus` where the labelled corpus is present, so that its tests are ignored elsewhere.

use std::path::Path;

const CORPUS: &str = "../../shared/corpus";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(corpus)");
    println!("cargo::rerun-if-changed=build.rs");
    // Cargo would rebuild every time for a watched path that is absent.
    if Path::new(CORPUS).is_dir() {
        println!("cargo::rerun-if-changed={CORPUS}");
        println!("cargo::rustc-cfg=corpus");
    }
}
