//! The rules of the layout that `docs/architecture.md` describes, and that the compiler does not enforce.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::process::Command;

use rewire_harness::repository;
use syn::visit::{self, Visit};

const CRATES: [&str; 4] = ["host", "host/core", "host/input", "host/sandbox"];

/// A module's path, such as `["k8s", "informer"]`, or a path as the code writes it.
type Segments = Vec<String>;
type Graph = BTreeMap<Segments, BTreeSet<Segments>>;

/// What one file defines, imports and mentions, outside its tests.
#[derive(Default)]
struct File {
    defined: BTreeSet<String>,
    imported: BTreeMap<String, Segments>,
    globs: Vec<Segments>,
    /// Every path in its code, and in each `use` that is no re-export.
    mentioned: Vec<Segments>,
}

impl File {
    fn import(&mut self, tree: &syn::UseTree, mut path: Segments, is_reexport: bool) {
        let (source, name) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.import(&step.tree, path, is_reexport);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(tree, path.clone(), is_reexport));
            }
            syn::UseTree::Glob(_) => return self.globs.push(path),
            syn::UseTree::Name(leaf) => (&leaf.ident, &leaf.ident),
            syn::UseTree::Rename(leaf) => (&leaf.ident, &leaf.rename),
        };
        path.extend((source != "self").then(|| source.to_string()));
        self.mentioned.extend((!is_reexport).then(|| path.clone()));
        self.imported.insert(if name == "self" { path.last().unwrap().clone() } else { name.to_string() }, path);
    }
}

impl Visit<'_> for File {
    fn visit_item(&mut self, item: &syn::Item) {
        match item {
            syn::Item::Mod(module) if module.ident == "tests" => return,
            syn::Item::Mod(syn::ItemMod { content: Some((_, items)), .. }) => {
                let mut inline = File::default();
                items.iter().for_each(|item| inline.visit_item(item));
                // There, `super` is this file.
                let outside = |path: Segments| if path[0] == "super" { path[1..].to_vec() } else { path };
                return self.mentioned.extend(inline.mentioned.into_iter().map(outside));
            }
            syn::Item::Use(it) => return self.import(&it.tree, Vec::new(), it.vis != syn::Visibility::Inherited),
            syn::Item::Struct(syn::ItemStruct { ident, .. }) | syn::Item::Enum(syn::ItemEnum { ident, .. }) => {
                self.defined.insert(ident.to_string());
            }
            _ => {}
        }
        visit::visit_item(self, item);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentioned.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

#[derive(Default)]
struct Crate(BTreeMap<Segments, File>);

impl Crate {
    fn read(source: &Path) -> Self {
        let mut all = Self::default();
        all.add_folder(source, &[]);
        all
    }

    fn add_folder(&mut self, folder: &Path, module: &[String]) {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            assert!(!path.is_symlink(), "{} is a link; share code through a crate", path.display());
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            let own = if name == "mod" || name == "lib" {
                module.to_vec()
            } else {
                [module, std::slice::from_ref(&name)].concat()
            };
            if name == "tests" || name == "main" {
                continue;
            } else if path.is_dir() {
                self.add_folder(&path, &own);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let syntax = syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap();
                self.0.entry(own).or_default().visit_file(&syntax);
            }
        }
    }

    /// The module that `path` leads to from `module`, and whether the path goes on to an item there.
    fn resolve(&self, module: &[String], path: &[String]) -> Option<(Segments, bool)> {
        let Some((first, rest)) = path.split_first() else { return Some((module.to_vec(), false)) };
        let child = [module, std::slice::from_ref(first)].concat();
        let file = self.0.get(module)?;
        match (first.as_str(), file.imported.get(first)) {
            ("crate", _) => self.resolve(&[], rest),
            ("super", _) => self.resolve(module.split_last()?.1, rest),
            ("self", _) if !rest.is_empty() => self.resolve(module, rest),
            (_, None) if self.0.contains_key(&child) => self.resolve(&child, rest),
            (_, Some(source)) if source[0] == *first => self.resolve(&child, &source[1..]),
            (_, Some(source)) if self.0.contains_key(&[module, &source[..1]].concat()) || is_relative(source) => {
                self.resolve(module, &[source, rest].concat())
            }
            (_, Some(_)) => None,
            (_, None) => {
                let is_foreign_type = first.starts_with(char::is_uppercase) && !file.defined.contains(first);
                let mut globbed = file.globs.iter().filter(|_| is_foreign_type);
                let found = globbed.find_map(|glob| self.find_under(module, glob, first));
                Some((found.unwrap_or_else(|| module.to_vec()), true))
            }
        }
    }

    /// The module that defines the type `name`, if `use glob::*` in `module` brings it in.
    fn find_under(&self, module: &[String], glob: &[String], name: &String) -> Option<Segments> {
        let (target, _) = self.resolve(module, glob).filter(|(target, _)| target != module)?;
        let file = &self.0[&target];
        let mut below = file.globs.iter().filter(|glob| !is_relative(glob));
        if file.defined.contains(name) { Some(target) } else { below.find_map(|it| self.find_under(&target, it, name)) }
    }

    /// For each file, the other files whose items it uses.
    fn imports(&self) -> Graph {
        let targets = |module: &Segments, file: &File| {
            let resolved = file.mentioned.iter().filter_map(|path| self.resolve(module, path));
            resolved.filter(|(target, is_item)| *is_item && target != module).map(|(target, _)| target).collect()
        };
        self.0.iter().map(|(module, file)| (module.clone(), targets(module, file))).collect()
    }
}

fn is_relative(path: &[String]) -> bool {
    ["crate", "super", "self"].contains(&path[0].as_str())
}

/// The nodes that lie on a circle, or between two.
fn circles(mut graph: Graph) -> Graph {
    loop {
        let before = graph.clone();
        graph.values_mut().for_each(|targets| targets.retain(|target| before.contains_key(target)));
        graph.retain(|node, targets| !targets.is_empty() && before.values().any(|others| others.contains(node)));
        if graph == before {
            return graph;
        }
    }
}

#[test]
fn a_circle_is_found_through_a_reexport_and_a_reexport_alone_is_none() {
    let folder = tempfile::tempdir().unwrap();
    let circle_with = |b: &str| {
        let files =
            [("lib.rs", "mod a; mod b; pub use a::A; pub use b::*;"), ("a.rs", "struct A(crate::B);"), ("b.rs", b)];
        files.iter().for_each(|(name, code)| fs::write(folder.path().join(name), code).unwrap());
        Vec::from_iter(circles(Crate::read(folder.path()).imports()).into_keys().flatten())
    };
    assert_eq!(circle_with("struct B;"), [""; 0]);
    assert_eq!(circle_with("use super::A; struct B;"), ["a", "b"]);
}

#[test]
fn no_file_and_no_top_level_module_imports_another_in_a_circle() {
    for name in CRATES {
        let files = Crate::read(&repository().join(name).join("src")).imports();
        let mut modules = Graph::new();
        for (from, to) in files.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to))) {
            if let Some((from, to)) = from.first().zip(to.first()).filter(|(from, to)| from != to) {
                modules.entry(vec![from.clone()]).or_default().insert(vec![to.clone()]);
            }
        }
        assert_eq!((circles(files), circles(modules)), Default::default(), "in {name}");
    }
}

#[test]
fn each_crate_has_at_most_a_dozen_modules_and_the_architecture_page_names_them() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    for name in CRATES {
        let Crate(files) = Crate::read(&repository().join(name).join("src"));
        let modules = BTreeSet::from_iter(files.keys().filter_map(|module| module.first()));
        assert!(modules.len() <= 12, "{name} has {modules:?}");
        let section = page.split("\n### ").find(|section| section.starts_with(&format!("`{name}`"))).expect(name);
        modules.iter().for_each(|module| assert!(section.contains(&format!("`{module}`")), "{name}: {module}"));
    }
}

#[test]
fn each_file_that_the_architecture_page_names_exists() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let guide = fs::read_to_string(repository().join("CONTRIBUTING.md")).unwrap();
    let quoted = page.split('`').skip(1).step_by(2).chain(guide.split('`').skip(1).step_by(2));
    let files: Vec<&str> = quoted.filter(|text| text.ends_with(".rs") && text.contains('/')).collect();
    assert!(files.len() > 20, "{files:?}");
    for file in files {
        assert!(["", "host"].iter().any(|root| repository().join(root).join(file).is_file()), "{file}");
    }
}

#[test]
fn the_core_needs_no_cluster_or_server_and_only_the_sandbox_uses_wasmtime() {
    let tree = |arguments: &[&str]| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(repository()).args(["tree", "--locked", "--prefix=none"]).args(arguments);
        let output = cargo.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let lines = String::from_utf8(output.stdout).unwrap();
        BTreeSet::from_iter(lines.lines().filter_map(|line| line.split(' ').next()).map(str::to_owned))
    };
    let core = tree(&["--package=kube-rewire-core"]);
    assert!(core.contains("serde") && ["kube", "wasmtime", "clap", "axum"].iter().all(|name| !core.contains(*name)));
    let mut users = tree(&["--workspace", "--invert=wasmtime", "--depth=1"]);
    users.retain(|name| !name.starts_with("wasmtime") && !name.starts_with("wiggle") && !name.starts_with('['));
    assert_eq!(Vec::from_iter(users), ["kube-rewire-sandbox"]);
}
