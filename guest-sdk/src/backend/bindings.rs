//! The generated bindings. Each role has a world of its own, and the linker merges those that a plugin
//! exports, so a component declares no interface that it lacks.

#![allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]

pub mod base {
    wit_bindgen::generate!({ path: "wit", world: "base", pub_export_macro: true });
}

pub mod readers {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package rewire:readers-import; world asks { import rewire:plugin/readers@1.0.0; }",
        with: { "rewire:plugin/types@1.0.0": crate::backend::bindings::base::rewire::plugin::types },
        generate_all,
    });
}

pub mod description {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package rewire:description-role; world describes { export rewire:plugin/description@1.0.0; }",
        with: { "rewire:plugin/types@1.0.0": crate::backend::bindings::base::rewire::plugin::types },
        generate_all,
        pub_export_macro: true,
    });
}

pub mod predicate {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package rewire:predicate-role; world filters { export rewire:plugin/predicate@1.0.0; }",
        with: { "rewire:plugin/types@1.0.0": crate::backend::bindings::base::rewire::plugin::types },
        generate_all,
        pub_export_macro: true,
    });
}

pub mod mapper {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package rewire:mapper-role; world maps { export rewire:plugin/mapper@1.0.0; }",
        with: { "rewire:plugin/types@1.0.0": crate::backend::bindings::base::rewire::plugin::types },
        generate_all,
        pub_export_macro: true,
    });
}

pub mod reconciler {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package rewire:reconciler-role; world reconciles { export rewire:plugin/reconciler@1.0.0; }",
        with: { "rewire:plugin/types@1.0.0": crate::backend::bindings::base::rewire::plugin::types },
        generate_all,
        pub_export_macro: true,
    });
}
