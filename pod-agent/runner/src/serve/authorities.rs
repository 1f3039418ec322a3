//! Makes programs trust private certificate authorities, though their container's own files cannot be changed.

use std::path::Path;
use std::{fs, io, process};

const BUNDLE: &str = ".agora-ca.crt";
/// Where Debian and Alpine, and then Fedora, keep the public authorities.
const SYSTEM_BUNDLES: [&str; 2] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
];
/// OpenSSL, Go and rustls read the first. The others are for programs that ignore it.
pub const VARIABLES: [&str; 6] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
];

/// Makes sure that a file in `folder` holds the container's authorities and `pem`, and returns its path.
pub fn bundle(folder: &Path, pem: &str) -> io::Result<std::path::PathBuf> {
    let mut wanted = SYSTEM_BUNDLES
        .iter()
        .find_map(|path| fs::read(path).ok())
        .unwrap_or_default();
    wanted.push(b'\n');
    wanted.extend(pem.as_bytes());
    let path = folder.join(BUNDLE);
    let has_its_size = fs::metadata(&path).is_ok_and(|found| found.len() == wanted.len() as u64);
    if !has_its_size || fs::read(&path)? != wanted {
        // Another program may be reading it, so it is replaced in one step.
        let draft = path.with_extension(process::id().to_string());
        let written = fs::write(&draft, wanted).and_then(|()| fs::rename(&draft, &path));
        written.inspect_err(|_| drop(fs::remove_file(&draft)))?;
    }
    Ok(path)
}
