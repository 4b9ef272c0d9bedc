//! A forward proxy on loopback, which speaks HTTP and SOCKS 5. Whatever a client asks for, it leads to one port here.

use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::task::AbortOnDropHandle;

use crate::RUNTIME;

/// A running forward proxy.
pub struct Tunnel {
    /// `127.0.0.1:PORT`.
    pub address: String,
    seen: Arc<Mutex<Vec<String>>>,
    _task: AbortOnDropHandle<()>,
}

impl Tunnel {
    /// Leads to the port of `url`.
    pub fn to(url: &str) -> Self {
        let port: u16 = url.rsplit(':').next().unwrap().parse().unwrap();
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let seen = Arc::<Mutex<Vec<String>>>::default();
        let log = seen.clone();
        let task = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, log.clone()));
            }
        });
        Self { address, seen, _task: AbortOnDropHandle::new(task) }
    }

    /// Takes how each connection so far began: the head of its request, or `SOCKS` with its account.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.seen.lock())
    }
}

async fn relay(mut client: TcpStream, port: u16, seen: Arc<Mutex<Vec<String>>>) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    let mut head = vec![client.read_u8().await?];
    if head == [5] {
        let account = socks(&mut client).await?;
        seen.lock().push(format!("SOCKS {account}"));
    } else {
        while !head.ends_with(b"\r\n\r\n") {
            head.push(client.read_u8().await?);
        }
        seen.lock().push(String::from_utf8_lossy(&head).into_owned());
        match head.starts_with(b"CONNECT ") {
            true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
            false => server.write_all(&head).await?,
        }
    }
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// Answers the handshake, and gives `USER:PASSWORD` if the client has them.
async fn socks(client: &mut TcpStream) -> io::Result<String> {
    let mut account = Vec::new();
    if counted(client).await?.contains(&2) {
        client.write_all(&[5, 2]).await?;
        client.read_u8().await?;
        account = [counted(client).await?, counted(client).await?].join(&b':');
        client.write_all(&[1, 0]).await?;
    } else {
        client.write_all(&[5, 0]).await?;
    }
    let length = match client.read_u32().await? & 0xff {
        1 => 4,
        4 => 16,
        _ => client.read_u8().await?.into(),
    };
    client.read_exact(&mut vec![0; length + 2]).await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(String::from_utf8_lossy(&account).into_owned())
}

async fn counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}
