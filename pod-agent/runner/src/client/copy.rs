//! The two ends of a copy that is made in rounds, from one runner's root to another's.

use std::io;

use bytes::Bytes;
use futures::{Stream, stream};

use super::Runner;
use super::call::Call;
use crate::protocol::{Delivery, Request, Room, Root, Round};

pub struct CopySource {
    call: Call,
    size: u64,
}

/// Dropping it before [`Self::finish`] leaves the root as it was.
pub struct CopyDestination {
    call: Call,
}

impl Runner {
    /// Begins a copy of all of `root`, except paths that start with one of `skip`.
    pub async fn copy_from(&self, root: Root, skip: &[&str]) -> io::Result<CopySource> {
        let skip = skip.iter().map(ToString::to_string).collect();
        let request = Request::SendCopy { root, skip };
        let mut call = self.call(&request, Vec::new()).await?;
        loop {
            if let Some(size) = call.reply().await? {
                return Ok(CopySource { call, size });
            }
        }
    }

    /// Begins a copy that will replace all of `root`.
    pub async fn copy_to(&self, root: Root) -> io::Result<CopyDestination> {
        let call = self.call(&Request::ReceiveCopy(root), Vec::new()).await?;
        Ok(CopyDestination { call })
    }

    pub async fn room(&self, root: Root) -> io::Result<Room> {
        let mut call = self.call(&Request::Room(root), Vec::new()).await?;
        call.reply().await
    }

    /// What a [`Round`] needs to know of this runner's programs.
    pub async fn mapped_inodes(&self) -> io::Result<Vec<u64>> {
        let mut call = self.call(&Request::MappedInodes, Vec::new()).await?;
        call.reply().await
    }
}

impl CopySource {
    /// About how many bytes of a volume the copy will take.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// What has changed since the last round. It must be read to its end before the next.
    pub async fn round(
        &mut self,
        round: &Round,
    ) -> io::Result<impl Stream<Item = io::Result<Bytes>> + Send + use<'_>> {
        self.call.send(round).await?;
        Ok(stream::try_unfold(&mut self.call, |call| async move {
            Ok(call.next_chunk().await?.map(|chunk| (chunk, call)))
        }))
    }
}

impl CopyDestination {
    pub async fn round(&mut self, data: impl Stream<Item = io::Result<Bytes>>) -> io::Result<()> {
        // A runner that could not begin has hung up, and its reply has the reason.
        let _ = self.call.send(&Delivery::Round).await;
        self.call.upload(data).await
    }

    /// Returns once the copy has replaced the root's contents, and is on disk.
    pub async fn finish(mut self) -> io::Result<()> {
        self.call.send(&Delivery::End).await?;
        self.call.reply().await
    }
}
