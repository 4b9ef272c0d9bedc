//! The functions that an expression can call: the interpreter's own, Kubernetes' libraries, and `selects`.

mod lists;
mod opaque;
pub mod paths;
mod quantity;
pub mod regex;
pub mod selectors;
mod semver;
mod url;

use cel::{DeclarationError, Env, ExecutionError, extensions};

pub fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::default().with_stdlib();
    let libraries = [
        extensions::bindings,
        extensions::lists,
        extensions::network,
        extensions::sets,
        extensions::strings,
        extensions::two_var_comprehensions,
        lists::add,
        paths::add,
        quantity::add,
        regex::add,
        selectors::add,
        semver::add,
        url::add,
    ];
    libraries.into_iter().try_for_each(|add| add(&mut env))?;
    Ok(env)
}

/// An error's text, which names a function only if the expression does.
pub fn message(error: ExecutionError) -> String {
    match error {
        ExecutionError::FunctionError { function, message } if function == paths::VALUE => message,
        ExecutionError::FunctionError { function, message } => format!("{function}: {message}"),
        other => other.to_string(),
    }
}
