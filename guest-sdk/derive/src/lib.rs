//! The `Describe` derive. Use it through `kube-rewire-sdk`, which documents it.
//!
//! schemars builds a schema at run time, with code that every component would have to carry. This derive writes the
//! schema's text at compile time.

mod attributes;
mod schema;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Meta, Result};

use crate::attributes::mentions;

#[allow(missing_docs, reason = "the SDK documents its re-export")]
#[proc_macro_derive(Describe, attributes(describe))]
pub fn describe(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    syn::parse(input).and_then(|input| expand(&input)).unwrap_or_else(Error::into_compile_error).into()
}

/// Expands to this crate's files, for `rewire new`. The SDK cannot include them, because its package lacks them.
#[doc(hidden)]
#[proc_macro]
pub fn sources(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let files = [
        ("Cargo.toml", include_str!("../Cargo.toml")),
        ("src/attributes.rs", include_str!("attributes.rs")),
        ("src/lib.rs", include_str!("lib.rs")),
        ("src/schema.rs", include_str!("schema.rs")),
    ];
    let files = files.map(|(name, content)| quote!((#name, #content)));
    quote!(&[#(#files),*]).into()
}

fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let mut calls = attributes::list(&input.attrs, "describe")?;
    let mut of_types = Vec::new();
    if let Data::Struct(data) = &input.data {
        for (field, member) in data.fields.iter().zip(data.fields.members()) {
            let ty = &field.ty;
            if field.attrs.iter().any(|attribute| attribute.path().is_ident("describe")) {
                calls.extend(attributes::list(&field.attrs, "describe")?);
            } else {
                of_types.push(quote!(<__sdk::Probe<#ty>>::declare(&self.#member, __description);));
            }
        }
    }
    let calls = calls.iter().map(call).collect::<Result<Vec<_>>>()?;
    let (varying, constant): (Vec<_>, Vec<_>) = calls.into_iter().partition(|call| mentions(call, "self"));

    let name = &input.ident;
    let (parameters, arguments, bounds) = input.generics.split_for_impl();
    let purpose = attributes::summary(&input.attrs);
    let schema = schema::writer(input)?;
    Ok(quote! {
        const _: () = {
            use ::kube_rewire_sdk::__private as __sdk;
            #[allow(unused_imports)]
            use __sdk::Undescribed as _;

            #[automatically_derived]
            impl #parameters __sdk::Described for #name #arguments #bounds {
                const PURPOSE: &'static str = #purpose;

                fn schema(__json: &mut ::std::string::String) {
                    #schema
                }

                fn declare_constants(__description: &mut ::kube_rewire_sdk::Description) {
                    #(#constant)*
                }

                fn declare(&self, __description: &mut ::kube_rewire_sdk::Description) {
                    Self::declare_constants(__description);
                    #(#varying)*
                    #(#of_types)*
                }
            }
        };
    })
}

/// Turns `looks_at("/spec")` into a call of that method of `Description`.
fn call(item: &Meta) -> Result<TokenStream> {
    match item {
        Meta::Path(method) => Ok(quote!(__description.#method();)),
        Meta::List(_) => Ok(quote!(__description.#item;)),
        Meta::NameValue(_) => Err(Error::new_spanned(item, "write a call, such as looks_at(\"/spec/replicas\")")),
    }
}
