//! Makes the code that writes the members of a type's JSON Schema.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DataEnum, DeriveInput, Fields, FieldsNamed, Result, Type};

use crate::attributes::{Serde, mentions, summary};

/// With one of these, serde's format cannot be told from the type.
const CUSTOM_FORMAT: [&str; 7] = ["transparent", "from", "try_from", "untagged", "tag", "with", "deserialize_with"];
const SKIPPED: [&str; 2] = ["skip", "skip_deserializing"];
/// The schema of a unit struct.
const NO_SETTINGS: &str = r#""type":"object","properties":{},"required":[],"additionalProperties":false"#;

pub fn writer(input: &DeriveInput) -> Result<TokenStream> {
    let serde = Serde::of(&input.attrs)?;
    match &input.data {
        _ if serde.has_any(&CUSTOM_FORMAT) => Ok(anything()),
        Data::Struct(data) => match &data.fields {
            Fields::Named(fields) => object(input, fields, &serde),
            Fields::Unit => Ok(quote!(__json.push_str(#NO_SETTINGS);)),
            Fields::Unnamed(_) => Ok(anything()),
        },
        Data::Enum(data) => choice(data, &serde),
        Data::Union(_) => Ok(anything()),
    }
}

fn object(input: &DeriveInput, fields: &FieldsNamed, container: &Serde) -> Result<TokenStream> {
    let mut code = TokenStream::new();
    let mut pending = String::from(r#""type":"object","properties":{"#);
    let mut required = Vec::new();
    let mut is_closed = container.has_any(&["deny_unknown_fields"]);
    for field in &fields.named {
        let serde = Serde::of(&field.attrs)?;
        // The schema lists neither aliases nor flattened fields, so it must not forbid them.
        is_closed &= !serde.has_any(&["alias", "flatten"]);
        let Some(ident) = field.ident.as_ref().filter(|_| !serde.has_any(&SKIPPED) && !serde.has_any(&["flatten"]))
        else {
            continue;
        };
        let name = quoted(&serde.field_name(ident, container));
        let separator = if code.is_empty() { "" } else { "," };
        pending += &format!("{separator}{name}:{{");
        let description = summary(&field.attrs);
        if !description.is_empty() {
            pending += &format!(r#""description":{},"#, quoted(&description));
        }

        let ty = &field.ty;
        let is_custom = serde.has_any(&CUSTOM_FORMAT);
        // The schema of a type that holds itself would never end.
        let is_recursive = mentions(ty, "Self") || mentions(ty, &input.ident.to_string());
        let members = if is_custom || is_recursive { anything() } else { quote!(<__sdk::Probe<#ty>>::schema(__json);) };
        code.extend(quote!(__json.push_str(#pending); #members));
        pending = "}".to_owned();
        // serde takes an absent `Option` as `None`, unless a function of the author's decodes it.
        let has_default = container.has_any(&["default"]) || serde.has_any(&["default"]) || is_option(ty) && !is_custom;
        if !has_default {
            required.push(name);
        }
    }
    pending += &format!(r#"}},"required":[{}]"#, required.join(","));
    if is_closed {
        pending += r#","additionalProperties":false"#;
    }
    Ok(quote!(#code __json.push_str(#pending);))
}

fn choice(data: &DataEnum, container: &Serde) -> Result<TokenStream> {
    let mut names = Vec::new();
    for variant in &data.variants {
        let serde = Serde::of(&variant.attrs)?;
        if !matches!(variant.fields, Fields::Unit) || serde.has_any(&["alias", "other", "untagged"]) {
            return Ok(anything());
        } else if !serde.has_any(&SKIPPED) {
            names.push(quoted(&serde.variant_name(&variant.ident, container)));
        }
    }
    let members = format!(r#""enum":[{}]"#, names.join(","));
    Ok(quote!(__json.push_str(#members);))
}

fn anything() -> TokenStream {
    quote!(__json.push_str(__sdk::ANY_VALUE);)
}

fn is_option(ty: &Type) -> bool {
    match ty {
        Type::Path(ty) => ty.path.segments.last().is_some_and(|segment| segment.ident == "Option"),
        Type::Group(ty) => is_option(&ty.elem),
        _ => false,
    }
}

/// `text` as a JSON string.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
