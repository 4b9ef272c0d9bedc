//! The `rewire` command.

fn main() -> std::process::ExitCode {
    kube_rewire::__main()
}
