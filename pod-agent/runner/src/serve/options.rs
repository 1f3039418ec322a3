//! The runner's command line, parsed by hand to keep the binary small.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use nix::unistd::{Gid, Uid};

use crate::Roots;

const USAGE: &str = "usage: agora-runner --home DIR --profile DIR [--socket PATH] [--user UID:GID]";

pub struct Options {
    pub roots: Roots,
    /// Where the pod-agent listens. Without it, standard input is the connection.
    pub socket: Option<PathBuf>,
    pub user: Option<(Uid, Gid)>,
}

impl Options {
    pub fn parse(args: impl Iterator<Item = OsString>) -> io::Result<Self> {
        Self::try_parse(args).ok_or_else(|| io::Error::other(USAGE))
    }

    fn try_parse(mut args: impl Iterator<Item = OsString>) -> Option<Self> {
        let (mut home, mut profile, mut socket, mut user) = (None, None, None, None);
        while let Some(flag) = args.next() {
            let value = args.next()?;
            match flag.to_str()? {
                "--home" => home = Some(value.into()),
                "--profile" => profile = Some(value.into()),
                "--socket" => socket = Some(value.into()),
                "--user" => {
                    let (uid, gid) = value.to_str()?.split_once(':')?;
                    user = Some((
                        Uid::from_raw(uid.parse().ok()?),
                        Gid::from_raw(gid.parse().ok()?),
                    ));
                }
                _ => return None,
            }
        }
        Some(Self {
            roots: Roots {
                home: home?,
                profile: profile?,
            },
            socket,
            user,
        })
    }
}
