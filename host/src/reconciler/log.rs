//! Prints each run as one line on standard output.

use std::io::{self, Write};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Action, Context, Error, Payload};

/// How long a stopping host waits for output that nobody may be reading.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

type Line = (Vec<u8>, oneshot::Sender<io::Result<()>>);

/// Lines that the printer has yet to finish. While there are any, no other may go past them.
static UNPRINTED: Mutex<usize> = Mutex::new(0);

/// A thread writes what cannot be written at once, so a full pipe holds up the runs that wait for it and nothing else.
/// Each of those has one line here, which bounds the channel.
static PRINTER: LazyLock<mpsc::Sender<Line>> = LazyLock::new(|| {
    let (printer, lines) = mpsc::channel::<Line>();
    // Without the thread the channel is closed, and every run fails.
    _ = std::thread::Builder::new().name("stdout".into()).spawn(move || {
        for (line, done) in lines {
            let result = io::stdout().write_all(&line);
            *UNPRINTED.lock() -= 1;
            _ = done.send(result);
        }
    });
    printer
});

pub async fn print(payload: &Payload<'_>, context: &Context) -> Result<Action, Error> {
    let mut line = kube_rewire_core::text::plain_json(payload.json());
    line.push(b'\n');
    let result = {
        let mut unprinted = UNPRINTED.lock();
        let written = if *unprinted == 0 { write_at_once(&line) } else { 0 };
        if written == line.len() {
            return Ok(Action::Done);
        }
        let (done, result) = oneshot::channel();
        PRINTER.send((line.split_off(written), done)).map_err(|_| "cannot start the thread that prints")?;
        *unprinted += 1;
        result
    };
    Box::pin(await_printer(result, context)).await
}

async fn await_printer(result: oneshot::Receiver<io::Result<()>>, context: &Context) -> Result<Action, Error> {
    let printed = async {
        result.await?.map_err(|error| format!("cannot write to standard output: {error}"))?;
        Ok(Action::Done)
    };
    let abandoned = async {
        context.stopping().await;
        tokio::time::sleep(FLUSH_TIMEOUT).await;
        Err("nobody reads standard output".into())
    };
    tokio::select! {
        biased;
        result = printed => result,
        result = abandoned => result,
    }
}

/// How much of `line` standard output took with no wait. That spares a trip to the printer and back.
#[cfg(target_os = "linux")]
fn write_at_once(line: &[u8]) -> usize {
    use rustix::io::{ReadWriteFlags, pwritev2};
    pwritev2(io::stdout(), &[io::IoSlice::new(line)], u64::MAX, ReadWriteFlags::NOWAIT).unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn write_at_once(_: &[u8]) -> usize {
    0
}
