//! The pod-agent's end of one call, with a bound on every frame and every wait.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::{SinkExt, Stream, StreamExt, stream};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio_util::codec::{Framed, LengthDelimitedCodec};

use crate::protocol::{CHUNK_BYTES, FRAME_BYTES, Reply};

const PATIENCE: Duration = Duration::from_secs(45);

pub async fn within<T>(step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
    let silent = |_| {
        io::Error::new(
            io::ErrorKind::TimedOut,
            "the container that runs programs does not answer",
        )
    };
    tokio::time::timeout(PATIENCE, step).await.map_err(silent)?
}

pub struct Call {
    pub frames: Framed<UnixStream, LengthDelimitedCodec>,
}

impl Call {
    pub fn new(socket: UnixStream) -> Self {
        Self {
            frames: LengthDelimitedCodec::builder()
                .max_frame_length(FRAME_BYTES)
                .new_framed(socket),
        }
    }

    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        within(self.frames.send(Bytes::from(serde_json::to_vec(message)?))).await
    }

    pub async fn reply<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        Ok(serde_json::from_slice::<Reply<T>>(&self.frame().await?)??)
    }

    /// Sends `data` and returns the reply. If `data` fails, the runner discards what it has got.
    pub async fn upload<T: DeserializeOwned>(
        &mut self,
        data: impl Stream<Item = io::Result<Bytes>>,
    ) -> io::Result<T> {
        let mut data = pin!(data);
        while let Some(next) = data.next().await {
            let mut bytes = match next {
                Ok(bytes) => bytes,
                Err(error) => {
                    // Wait for the runner to clear up, so that a retry does not race it.
                    let _ = self.frames.get_mut().shutdown().await;
                    return self.frame().await.and(Err(error));
                }
            };
            while !bytes.is_empty() {
                if within(
                    self.frames
                        .send(bytes.split_to(bytes.len().min(CHUNK_BYTES))),
                )
                .await
                .is_err()
                {
                    // A runner that fails hangs up early, and its reply has the reason.
                    return self.reply().await;
                }
            }
        }
        let _ = within(self.frames.send(Bytes::new())).await;
        self.reply().await
    }

    /// The runner's data, which ends in an error unless all of it came.
    pub fn download(self) -> impl Stream<Item = io::Result<Bytes>> + Send {
        stream::try_unfold(self, |mut call| async move {
            Ok(call.next_chunk().await?.map(|chunk| (chunk, call)))
        })
    }

    /// The next chunk of the runner's data, or `None` once it has said that all of it came.
    pub async fn next_chunk(&mut self) -> io::Result<Option<Bytes>> {
        let chunk = self.frame().await?;
        if chunk.is_empty() {
            return self.reply().await.map(|()| None);
        }
        Ok(Some(chunk))
    }

    async fn frame(&mut self) -> io::Result<Bytes> {
        let gone = || {
            io::Error::new(
                io::ErrorKind::ConnectionReset,
                "the container that runs programs went away",
            )
        };
        within(async { Ok(self.frames.next().await.ok_or_else(gone)??.freeze()) }).await
    }
}
