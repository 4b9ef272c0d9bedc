//! Prints each run as one line on standard output.

use std::io::{self, Write};
use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::{Action, Context, Error, Request};

/// How long a stopping host waits for output that nobody may be reading.
const PATIENCE: Duration = Duration::from_secs(1);

type Line = (Vec<u8>, oneshot::Sender<io::Result<()>>);

/// A thread does the writing, so a full pipe holds up the runs that wait for it and nothing else.
static PRINTER: LazyLock<mpsc::Sender<Line>> = LazyLock::new(|| {
    let (printer, mut lines) = mpsc::channel::<Line>(64);
    // Without the thread the channel is closed, and every run fails.
    _ = std::thread::Builder::new().name("stdout".into()).spawn(move || {
        while let Some((line, done)) = lines.blocking_recv() {
            _ = done.send(io::stdout().write_all(&line));
        }
    });
    printer
});

pub async fn print(request: Request, context: Context) -> Result<Action, Error> {
    let mut line = serde_json::to_vec(&request)?;
    line.push(b'\n');
    let printed = async {
        let (done, result) = oneshot::channel();
        _ = PRINTER.send((line, done)).await;
        result.await?.map_err(|error| format!("cannot write to standard output: {error}"))?;
        Ok(Action::Done)
    };
    let abandoned = async {
        context.stopping().await;
        tokio::time::sleep(PATIENCE).await;
        Err("nobody reads standard output".into())
    };
    tokio::select! {
        result = printed => result,
        result = abandoned => result,
    }
}
