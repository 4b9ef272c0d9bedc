//! Reads doc comments and serde's attributes.

use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, Ident, Lit, Meta, Result, Token};

type Items = Punctuated<Meta, Token![,]>;

/// The items of every `#[name(…)]`.
pub fn list(attributes: &[Attribute], name: &str) -> Result<Vec<Meta>> {
    let mut items = Vec::new();
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident(name)) {
        items.extend(attribute.parse_args_with(Items::parse_terminated)?);
    }
    Ok(items)
}

/// The first paragraph of a doc comment, on one line and without its last full stop.
pub fn summary(attributes: &[Attribute]) -> String {
    let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    let text = docs.filter_map(|doc| text(&doc.meta)).collect::<Vec<_>>().join("\n");
    let lines: Vec<&str> = text.trim().lines().map(str::trim).take_while(|line| !line.is_empty()).collect();
    let paragraph = lines.join(" ");
    paragraph.strip_suffix('.').unwrap_or(&paragraph).to_owned()
}

/// The `#[serde(…)]` items of a type, a field or a variant.
pub struct Serde(Vec<Meta>);

impl Serde {
    pub fn of(attributes: &[Attribute]) -> Result<Self> {
        list(attributes, "serde").map(Self)
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        self.0.iter().any(|item| names.iter().any(|name| item.path().is_ident(name)))
    }

    /// The name that serde expects for a field of `container`.
    pub fn field_name(&self, ident: &Ident, container: &Self) -> String {
        let name = ident.unraw().to_string();
        self.value("rename").unwrap_or_else(|| match container.value("rename_all") {
            Some(rule) => rename(&name, &name, &rule),
            None => name,
        })
    }

    /// The name that serde expects for a variant of `container`.
    pub fn variant_name(&self, ident: &Ident, container: &Self) -> String {
        let name = ident.unraw().to_string();
        let mut snake = String::new();
        for letter in name.chars() {
            if letter.is_uppercase() && !snake.is_empty() {
                snake.push('_');
            }
            snake.push(letter.to_ascii_lowercase());
        }
        self.value("rename").unwrap_or_else(|| match container.value("rename_all") {
            Some(rule) => rename(&name, &snake, &rule),
            None => name,
        })
    }

    /// The text of `name = "…"` or of `name(deserialize = "…")`.
    fn value(&self, name: &str) -> Option<String> {
        match self.0.iter().find(|item| item.path().is_ident(name))? {
            Meta::List(sides) => {
                Self(sides.parse_args_with(Items::parse_terminated).ok()?.into_iter().collect()).value("deserialize")
            }
            item => text(item),
        }
    }
}

/// Applies one of serde's `rename_all` rules to `name`, whose words are those of `snake`.
fn rename(name: &str, snake: &str, rule: &str) -> String {
    let capitalise = |word: &str| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect::<String>()
    };
    let pascal: String = snake.split('_').map(capitalise).collect();
    match rule {
        "lowercase" => name.to_ascii_lowercase(),
        "UPPERCASE" => name.to_ascii_uppercase(),
        "PascalCase" => pascal,
        "camelCase" => pascal.char_indices().map(|(at, c)| if at == 0 { c.to_ascii_lowercase() } else { c }).collect(),
        "SCREAMING_SNAKE_CASE" => snake.to_ascii_uppercase(),
        "kebab-case" => snake.replace('_', "-"),
        "SCREAMING-KEBAB-CASE" => snake.replace('_', "-").to_ascii_uppercase(),
        _ => snake.to_owned(),
    }
}

fn text(item: &Meta) -> Option<String> {
    match &item.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    }
}

/// Whether the identifier `word` occurs in `tokens`.
pub fn mentions(tokens: &impl ToTokens, word: &str) -> bool {
    tokens.to_token_stream().into_iter().any(|token| match token {
        TokenTree::Ident(ident) => ident == word,
        TokenTree::Group(group) => mentions(&group.stream(), word),
        _ => false,
    })
}
