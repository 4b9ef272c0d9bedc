//! Parses an expression's text, and finds the line and column of a node in it.

use cel::parser::PrattParser;
use cel::{IdedExpr, ParseErrors};

use super::tree::Problem;

const MAX_BYTES: usize = 8192;

pub fn parse(source: &str) -> Result<IdedExpr, String> {
    if source.len() > MAX_BYTES {
        return Err(format!("it exceeds the limit of {MAX_BYTES} bytes"));
    }
    run_parser(source).map_err(|found| {
        // The recursion limit has no position, and causes the errors that have one.
        let too_deep = found.errors.iter().find(|error| error.msg.contains("recursion limit"));
        let first = too_deep.or_else(|| found.errors.iter().min_by_key(|error| (error.pos.0 < 1, error.pos)));
        first.map_or_else(String::new, |error| {
            format!("at {}:{}: {}", error.pos.0.max(1), error.pos.1.max(1), error.msg)
        })
    })
}

/// The problem's message, after its line and column.
pub fn place(source: &str, problem: &Problem) -> String {
    let offset = offset(source, problem.id).unwrap_or(0);
    let (before, rest) = source.split_at_checked(offset).unwrap_or(("", source));
    // The parser places a call at its bracket and a selection at its dot, and a reader looks for the name.
    let before = match rest.chars().next() {
        Some('(' | '{') => before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_'),
        Some('.') => &source[..=before.len()],
        _ => before,
    };
    let line = before.matches('\n').count() + 1;
    let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
    format!("at {line}:{column}: {}", problem.message)
}

/// The parser gives out its positions only with an error, so it gets the text again with a stray bracket at the end.
fn offset(source: &str, id: u64) -> Option<usize> {
    let errors = run_parser(&format!("{source}\n)")).err()?.errors;
    let (start, _) = errors.iter().find_map(|error| error.source_info.as_ref())?.offset_for(id)?;
    start.try_into().ok()
}

fn run_parser(source: &str) -> Result<IdedExpr, ParseErrors> {
    PrattParser::new().enable_optional_syntax(true).enable_ident_escape_syntax(true).parse(source)
}
