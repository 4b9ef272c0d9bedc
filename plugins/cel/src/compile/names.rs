//! Refuses a call of a function that is not there, or with a wrong number of arguments.

use cel::Env;

use super::macros::MACROS;

/// The global functions that the interpreter does not hold.
const SPECIAL_FORMS: [(&str, &[usize]); 4] =
    [("cache.find", &[3, 4]), ("cache.get", &[4]), ("cel.bind", &[3]), ("has", &[1])];

pub fn is_function(env: &Env, name: &str) -> bool {
    !counts(env, name, false).is_empty()
}

pub fn check_call(env: &Env, name: &str, is_method: bool, arguments: usize) -> Result<(), String> {
    match &counts(env, name, is_method)[..] {
        [] => Err(format!("no {} is named {name}", if is_method { "method" } else { "function" })),
        counts if counts.contains(&arguments) => Ok(()),
        counts => {
            let noun = if counts == [1] { "argument" } else { "arguments" };
            let counts: Vec<_> = counts.iter().map(usize::to_string).collect();
            Err(format!("{name} takes {} {noun}, and has {arguments}", counts.join(" or ")))
        }
    }
}

/// The numbers of arguments that `name` takes, in ascending order.
fn counts(env: &Env, name: &str, is_method: bool) -> Vec<usize> {
    let special = if is_method { &MACROS[..] } else { &SPECIAL_FORMS[..] };
    if let Some((_, counts)) = special.iter().find(|(known, _)| *known == name) {
        return counts.to_vec();
    }
    let overloads = env.function(name).into_iter().flat_map(|function| function.overloads());
    let overloads = overloads.filter(|overload| overload.is_member_function() == is_method);
    let counts: Vec<_> = overloads.map(|overload| overload.arg_types().len() - usize::from(is_method)).collect();
    (0..=counts.iter().copied().max().unwrap_or(0)).filter(|count| counts.contains(count)).collect()
}
