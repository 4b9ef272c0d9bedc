//! A configuration's wiring: from kinds, through watches, to controllers.

use std::fmt::Write;

use kube_rewire_core::object::Resource;
use kube_rewire_core::text::plain;
use kube_rewire_core::time::go_duration;
use kube_rewire_core::watch::Role;
use serde::Serialize;

use crate::config::{Config, Logic, Predicate, Read, Reconciler};

#[derive(Default, Serialize)]
pub struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
}

#[derive(Serialize)]
struct Node {
    id: String,
    r#type: NodeType,
    name: String,
    /// Further lines of its label.
    details: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum NodeType {
    Informer,
    Watch,
    Shadow,
    Controller,
}

#[derive(Serialize)]
struct Edge {
    from: String,
    to: String,
    /// `for`, `owns` or `watches` for events; `reads`; `shadow`; or `keys`.
    r#type: &'static str,
}

impl Graph {
    pub fn of(config: &Config) -> Self {
        let mut graph = Self::default();
        let mut informers = Vec::<(Resource, String)>::new();
        let mut informer = |graph: &mut Self, resource: &Resource| {
            informers.iter().find(|(known, _)| known == resource).map(|(_, id)| id.clone()).unwrap_or_else(|| {
                let details = resource.to_string()[resource.kind.len()..].trim().to_owned();
                let id = graph.node(NodeType::Informer, &resource.kind, vec![details]);
                informers.push((resource.clone(), id.clone()));
                id
            })
        };
        for controller in &config.controllers {
            let reconciler = if controller.reconciler == Reconciler::Log { "log" } else { "http" };
            let mut details = vec![format!("reconciler: {reconciler}")];
            let min_interval = Some(controller.min_interval).filter(|interval| !interval.is_zero());
            details.extend(min_interval.map(|interval| format!("minInterval: {}", go_duration(interval))));
            let queue = graph.node(NodeType::Controller, &controller.name, details);
            for read in &controller.reads {
                let from = informer(&mut graph, &read.resource);
                graph.edge(&from, &queue, "reads");
            }
            for watch in &controller.watches {
                let mut logic = |graph: &mut Self, r#type, logic: &Logic| {
                    let predicates = controller.predicates.iter().chain(&logic.predicates);
                    let mut details = Vec::from_iter(predicates.map(|predicate| format!("if {}", spell(predicate))));
                    details.push(format!("map {}", logic.mapper_names().join(" + ")));
                    details.extend(watch.debounce.map(|debounce| format!("debounce {}", go_duration(debounce.quiet))));
                    let id = graph.node(r#type, &watch.name, details);
                    let is_new = |read: &&Read| logic.mapper_reads.iter().all(|other| other.resource != read.resource);
                    for read in logic.mapper_reads.iter().chain(logic.predicate_reads.iter().filter(is_new)) {
                        let from = informer(graph, &read.resource);
                        graph.edge(&from, &id, "reads");
                    }
                    (informer(graph, &watch.resource), id)
                };
                let (source, id) = logic(&mut graph, NodeType::Watch, &watch.logic);
                let role = match watch.role {
                    Role::For => "for",
                    Role::Owns => "owns",
                    Role::Watches => "watches",
                };
                graph.edge(&source, &id, role);
                graph.edge(&id, &queue, "keys");
                if let Some(shadow) = &watch.shadow {
                    let (_, id) = logic(&mut graph, NodeType::Shadow, shadow);
                    graph.edge(&source, &id, "shadow");
                }
            }
        }
        graph
    }

    pub fn mermaid(&self) -> String {
        // Whatever could mean something to Mermaid, to Markdown or to HTML becomes an entity.
        let escape = |text: &str| -> String {
            let is_inert = |c: char| c.is_alphanumeric() || " -.,()/=".contains(c);
            plain(text).chars().map(|c| if is_inert(c) { c.to_string() } else { format!("#{};", c as u32) }).collect()
        };
        let mut out = String::from("flowchart LR\n");
        for node in &self.nodes {
            let (open, close) = [("[(", ")]"), ("[", "]"), ("[/", "/]"), ("([", "])")][node.r#type as usize];
            _ = writeln!(out, "  {}{open}\"{}\"{close}", node.id, node.label(escape).join("<br>"));
        }
        for edge in &self.edges {
            let arrow = if edge.is_dashed() { "-.->" } else { "-->" };
            _ = writeln!(out, "  {} {arrow}|{}| {}", edge.from, edge.r#type, edge.to);
        }
        out
    }

    pub fn dot(&self) -> String {
        let escape = |text: &str| plain(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
        let mut out = String::from("digraph rewire {\n  rankdir=LR;\n");
        for node in &self.nodes {
            let shape = ["cylinder", "box", "box, style=dashed", "oval"][node.r#type as usize];
            _ = writeln!(out, "  {} [label=\"{}\", shape={shape}];", node.id, node.label(escape).join("\\n"));
        }
        for edge in &self.edges {
            let style = if edge.is_dashed() { ", style=dashed" } else { "" };
            _ = writeln!(out, "  {} -> {} [label=\"{}\"{style}];", edge.from, edge.to, edge.r#type);
        }
        out + "}\n"
    }

    fn node(&mut self, r#type: NodeType, name: &str, details: Vec<String>) -> String {
        let id = format!("n{}", self.nodes.len());
        self.nodes.push(Node { id: id.clone(), r#type, name: name.to_owned(), details });
        id
    }

    fn edge(&mut self, from: &str, to: &str, r#type: &'static str) {
        self.edges.push(Edge { from: from.to_owned(), to: to.to_owned(), r#type });
    }
}

impl Node {
    fn label(&self, escape: impl Fn(&str) -> String) -> Vec<String> {
        let title = ["", "watch ", "shadow of ", "controller "][self.r#type as usize].to_owned() + &self.name;
        std::iter::once(&title).chain(&self.details).map(|line| escape(line)).collect()
    }
}

impl Edge {
    fn is_dashed(&self) -> bool {
        matches!(self.r#type, "reads" | "shadow")
    }
}

fn spell(predicate: &Predicate) -> String {
    let list = |inner: &[Predicate]| inner.iter().map(spell).collect::<Vec<_>>().join(", ");
    match predicate {
        Predicate::Plugin(used) => used.name.clone(),
        Predicate::All(inner) => format!("all({})", list(inner)),
        Predicate::Any(inner) => format!("any({})", list(inner)),
        Predicate::Not(inner) => format!("not({})", spell(inner)),
    }
}
