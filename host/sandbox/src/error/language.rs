//! Guesses the language of a file that is not a plugin, so that the advice fits it.

use memchr::memmem;

pub const GO_BUILD: &str = "GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o plugin.wasm .";
const RUST_BUILD: &str = "cargo build --release --target wasm32-wasip2";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Go,
    Python,
    JavaScript,
    Rust,
    C,
    Unknown,
}

/// What each toolchain leaves in its output. The order matters: interpreters hold Rust, and Rust holds C.
const MARKS: [(&str, Language); 10] = [
    ("runtime.gopanic", Language::Go),
    ("TinyGo", Language::Go),
    ("\ngo object ", Language::Go),
    ("componentize-py", Language::Python),
    ("libpython", Language::Python),
    ("ComponentizeJS", Language::JavaScript),
    ("StarlingMonkey", Language::JavaScript),
    ("rustc", Language::Rust),
    ("clang", Language::C),
    ("GCC: (", Language::C),
];

impl Language {
    pub fn of(bytes: &[u8]) -> Self {
        let found = MARKS.iter().find(|(mark, _)| memmem::find(bytes, mark.as_bytes()).is_some());
        found.map_or(Self::Unknown, |(_, language)| *language)
    }

    /// The advice for a file that was built in the wrong way.
    pub fn how_to_build(self) -> String {
        match self {
            Self::Go => format!("build a Go plugin from a package main, with `{GO_BUILD}`"),
            Self::Rust => format!("build a Rust plugin with `{RUST_BUILD}`"),
            _ => self.how_to_start(),
        }
    }

    /// The advice for WebAssembly that was not written as a plugin.
    pub fn how_to_start(self) -> String {
        match self {
            Self::Go => format!("start a Go plugin with `rewire new --lang go NAME`, and build it with `{GO_BUILD}`"),
            Self::Rust => format!(
                "a Rust plugin is a cdylib that calls kube_rewire_sdk::export!, as `rewire new NAME` shows, \
                 built with `{RUST_BUILD}`"
            ),
            Self::Python => {
                "give componentize-py a world of wit/plugin.wit, as `rewire new --lang python NAME` shows".into()
            }
            Self::JavaScript => "give `jco componentize` a world of wit/plugin.wit".into(),
            Self::C => "in C or C++, run `wit-bindgen c` on a world of wit/plugin.wit, and link what it writes".into(),
            Self::Unknown => "`rewire new --lang rust|go|python NAME` starts a plugin, and says how to build it".into(),
        }
    }
}
