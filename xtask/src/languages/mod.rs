//! Checks the Go and the Python in the repository.

mod go;
mod python;

use anyhow::Result;

pub fn test() -> Result<()> {
    go::test()?;
    python::test()
}

pub fn lint() -> Result<()> {
    go::lint()?;
    python::lint()
}
