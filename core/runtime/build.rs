//! Tells the code which kind of Python it is built for, as in `cfg(Py_GIL_DISABLED)`.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    pyo3_build_config::use_pyo3_cfgs();
}
