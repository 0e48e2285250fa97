//! `pyml-launch`.

fn main() -> std::process::ExitCode {
    pyml_launch::run_program()
}
