//! The framing of snapshots and exports, which streams in constant memory.
//!
//! After a first line that gives the [`Version`] come sections. A section is a run of chunks, each a
//! big-endian `u32` length and as many bytes, then a zero length and the CRC-32 of all its bytes.
//! In place of any length, an export may have [`FAILED`] and one chunk that says what went wrong.

use std::io;

use agora_api::Error;
use bytes::Bytes;
use futures::{Stream, TryStreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt};

const LONGEST_CHUNK: u32 = 8 << 20;
const FAILED: u32 = u32::MAX;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// It has a manifest, and then a tar archive of each root. Snapshots are stored so.
    Archive,
    /// It has rounds of changes, each after its heading, and then a manifest. It is never stored.
    Export,
}

impl Version {
    pub fn magic(self) -> Bytes {
        Bytes::from_static(match self {
            Self::Archive => b"agora archive 1\n",
            Self::Export => b"agora changes 1\n",
        })
    }
}

fn word(value: u32) -> Bytes {
    Bytes::copy_from_slice(&value.to_be_bytes())
}

/// Frames `chunks` as one section. An error in them comes where a length would have.
pub fn section(
    chunks: impl Stream<Item = io::Result<Bytes>>,
) -> impl Stream<Item = io::Result<Bytes>> {
    let chunks = Box::pin(chunks.try_filter(|chunk| std::future::ready(!chunk.is_empty())));
    let unfinished = Some((chunks, crc32fast::Hasher::new()));
    let pairs = stream::try_unfold(unfinished, |unfinished| async move {
        let Some((mut chunks, mut crc)) = unfinished else {
            return io::Result::Ok(None);
        };
        let Some(chunk) = chunks.try_next().await? else {
            return Ok(Some(([word(0), word(crc.finalize())], None)));
        };
        crc.update(&chunk);
        let framed = [word(chunk.len() as u32), chunk];
        Ok(Some((framed, Some((chunks, crc)))))
    });
    pairs
        .map_ok(|pair| stream::iter(pair.map(Ok)))
        .try_flatten()
}

/// Ends an export with the reason that it could not be finished.
pub fn failure(error: &Error) -> Bytes {
    let json = serde_json::to_vec(error).expect("an error is plain data");
    [word(FAILED), word(json.len() as u32), json.into()]
        .concat()
        .into()
}

pub struct Reader<R> {
    source: R,
    version: Version,
}

impl<R: AsyncRead + Unpin + Send> Reader<R> {
    pub async fn open(mut source: R) -> io::Result<Self> {
        let mut magic = [0; 16];
        source.read_exact(&mut magic).await.map_err(cut_short)?;
        let version = [Version::Archive, Version::Export]
            .into_iter()
            .find(|version| version.magic() == magic[..])
            .ok_or_else(|| damaged("it does not start as this version's archives do"))?;
        Ok(Self { source, version })
    }

    pub fn version(&self) -> Version {
        self.version
    }

    /// The next section's bytes. They end in an error, and not before it, if any is wrong.
    pub fn section(&mut self) -> impl Stream<Item = io::Result<Bytes>> + Send {
        let start = (&mut self.source, crc32fast::Hasher::new());
        let chunks = stream::try_unfold(start, |(source, mut crc)| async move {
            match source.read_u32().await? {
                0 if source.read_u32().await? == crc.clone().finalize() => Ok(None),
                FAILED => {
                    let length = source.read_u32().await?;
                    let cause: Error = serde_json::from_slice(&read_chunk(source, length).await?)?;
                    Err(io::Error::other(cause))
                }
                length => {
                    let chunk = read_chunk(source, length).await?;
                    crc.update(&chunk);
                    Ok(Some((chunk, (source, crc))))
                }
            }
        });
        chunks.map_err(cut_short)
    }

    /// The next section, which must be a single chunk.
    pub async fn small_section(&mut self) -> io::Result<Bytes> {
        let mut section = std::pin::pin!(self.section());
        match (section.try_next().await?, section.try_next().await?) {
            (Some(chunk), None) => Ok(chunk),
            _ => Err(damaged("its header is not one chunk")),
        }
    }
}

async fn read_chunk(source: &mut (impl AsyncRead + Unpin), length: u32) -> io::Result<Bytes> {
    if !(1..=LONGEST_CHUNK).contains(&length) {
        return Err(damaged("its checksum does not match"));
    }
    let mut chunk = vec![0; length as usize];
    source.read_exact(&mut chunk).await?;
    Ok(chunk.into())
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

    async fn encode(parts: &'static [&str]) -> Vec<u8> {
        let chunks = stream::iter(parts.iter().map(|part| Ok(Bytes::from(*part))));
        let framed: Vec<_> = section(chunks).try_collect().await.unwrap();
        framed.concat()
    }

    #[tokio::test]
    async fn the_cause_of_a_failed_export_reaches_its_reader() {
        let cause = Error::invalid("could not read notes.txt");
        let export = [
            Version::Export.magic().to_vec(),
            encode(&["{}"]).await,
            failure(&cause).to_vec(),
        ];
        let error = decode(&export.concat()).await.unwrap_err();
        assert_eq!(error.downcast::<Error>().unwrap(), cause);
    }

    #[tokio::test]
    async fn no_cut_or_flipped_bit_goes_unnoticed() {
        let whole = [
            Version::Archive.magic().to_vec(),
            encode(&["{}"]).await,
            encode(&["ab", "", "cd"]).await,
        ]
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
