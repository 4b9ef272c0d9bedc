//! Has the linker stop short of making a component.

fn main() {
    if std::env::var("TARGET").is_ok_and(|target| target == "wasm32-wasip2") {
        println!("cargo::rustc-link-arg=--skip-wit-component");
    }
}
