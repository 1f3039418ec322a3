//! The format of exports and profile snapshots, which streams in constant memory.
//!
//! After [`MAGIC`] come sections. A section is a run of chunks, each a big-endian `u32` length and
//! as many bytes, then a zero length and the CRC-32 of all its bytes.

use std::io;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncReadExt};

const MAGIC: &[u8; 16] = b"agora archive 1\n";
const LONGEST_CHUNK: usize = 8 << 20;

pub type Chunks = BoxStream<'static, io::Result<Bytes>>;

pub fn encode(sections: Vec<Chunks>) -> Chunks {
    stream::iter([Ok(Bytes::from_static(MAGIC))])
        .chain(stream::iter(sections).flat_map(encode_section))
        .boxed()
}

fn encode_section(chunks: Chunks) -> Chunks {
    let word = |value: u32| Bytes::copy_from_slice(&value.to_be_bytes());
    let chunks = chunks.try_filter(|chunk| std::future::ready(!chunk.is_empty()));
    let pairs = stream::try_unfold(
        Some((chunks, crc32fast::Hasher::new())),
        move |state| async move {
            let Some((mut chunks, mut crc)) = state else {
                return io::Result::Ok(None);
            };
            let Some(chunk) = chunks.try_next().await? else {
                return Ok(Some(([word(0), word(crc.finalize())], None)));
            };
            crc.update(&chunk);
            Ok(Some((
                [word(chunk.len() as u32), chunk],
                Some((chunks, crc)),
            )))
        },
    );
    pairs
        .map_ok(|pair| stream::iter(pair.map(Ok)))
        .try_flatten()
        .boxed()
}

pub struct Reader<R>(R);

impl<R: AsyncRead + Unpin + Send> Reader<R> {
    pub async fn open(mut source: R) -> io::Result<Self> {
        let mut magic = [0; MAGIC.len()];
        source.read_exact(&mut magic).await.map_err(cut_short)?;
        if magic != *MAGIC {
            return Err(damaged("it does not start as this version's archives do"));
        }
        Ok(Self(source))
    }

    /// The next section's bytes. They end in an error, and not before it, if any is wrong.
    pub fn section(&mut self) -> impl Stream<Item = io::Result<Bytes>> + Send {
        let chunks = stream::try_unfold(
            (&mut self.0, crc32fast::Hasher::new()),
            |(source, mut crc)| async move {
                let mut chunk = match source.read_u32().await? as usize {
                    0 if source.read_u32().await? == crc.clone().finalize() => return Ok(None),
                    length @ 1..=LONGEST_CHUNK => vec![0; length],
                    _ => return Err(damaged("its checksum does not match")),
                };
                source.read_exact(&mut chunk).await?;
                crc.update(&chunk);
                Ok(Some((Bytes::from(chunk), (source, crc))))
            },
        );
        chunks.map_err(cut_short)
    }

    /// The next section, which must be a single chunk.
    pub async fn small_section(&mut self) -> io::Result<Bytes> {
        let mut chunks: Vec<_> = self.section().take(2).try_collect().await?;
        chunks
            .pop()
            .filter(|_| chunks.is_empty())
            .ok_or_else(|| damaged("its header is not one chunk"))
    }
}

fn damaged(how: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidInput,
        format!("the archive is damaged: {how}"),
    )
}

fn cut_short(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::UnexpectedEof {
        damaged("it ends too soon")
    } else {
        error
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn decode(bytes: &[u8]) -> io::Result<(Bytes, Vec<u8>)> {
        let mut reader = Reader::open(bytes).await?;
        let header = reader.small_section().await?;
        Ok((
            header,
            reader.section().try_collect::<Vec<_>>().await?.concat(),
        ))
    }

    #[tokio::test]
    async fn no_cut_or_flipped_bit_goes_unnoticed() {
        let section = |parts: &'static [&str]| {
            stream::iter(parts)
                .map(|part| Ok(Bytes::from(*part)))
                .boxed()
        };
        let whole = encode(vec![section(&["{}"]), section(&["ab", "", "cd"])])
            .try_collect::<Vec<_>>()
            .await
            .unwrap()
            .concat();
        assert_eq!(
            decode(&whole).await.unwrap(),
            ("{}".into(), b"abcd".to_vec())
        );
        for at in 0..whole.len() {
            assert!(decode(&whole[..at]).await.is_err(), "cut at {at}");
            for bit in 0..8 {
                let mut flipped = whole.clone();
                flipped[at] ^= 1 << bit;
                assert!(decode(&flipped).await.is_err(), "bit {bit} of byte {at}");
            }
        }
    }
}
