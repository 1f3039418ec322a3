//! TLS without certificates: both sides derive the pod's key pair from the workspace's key.
//!
//! Apps share the pod's ports, and pod addresses are reused. Pinning means that whatever answers
//! in a pod-agent's place learns no token.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, ring, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{
    CertificateDer, PrivatePkcs8KeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::{CertifiedKey, SigningKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};

use crate::token::WorkspaceKey;

/// RFC 8410's PKCS #8 header for a bare Ed25519 seed.
const ED25519_HEADER: [u8; 16] = [
    0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20,
];

/// The cryptography behind all of Agora's TLS.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
)]
pub fn crypto_provider() -> CryptoProvider {
    ring::default_provider()
}

fn key_pair(key: &WorkspaceKey) -> (Arc<dyn SigningKey>, SubjectPublicKeyInfoDer<'static>) {
    let der = PrivatePkcs8KeyDer::from([&ED25519_HEADER[..], &key.subkey("tls")].concat());
    let private = ring::sign::any_eddsa_type(&der).expect("any 32 bytes are an Ed25519 seed");
    let public = private
        .public_key()
        .expect("an Ed25519 key has a public half")
        .into_owned();
    (private, public)
}

pub fn server_config(key: &WorkspaceKey) -> ServerConfig {
    let (private, public) = key_pair(key);
    let identity = CertifiedKey::new(vec![public.to_vec().into()], private);
    ServerConfig::builder_with_provider(crypto_provider().into())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring supports TLS 1.3")
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(
            identity.into(),
        )))
}

pub(super) fn client_config(key: &WorkspaceKey) -> ClientConfig {
    ClientConfig::builder_with_provider(crypto_provider().into())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect("ring supports TLS 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Pinned(key_pair(key).1)))
        .with_no_client_auth()
}

#[derive(Debug)]
struct Pinned(SubjectPublicKeyInfoDer<'static>);

impl ServerCertVerifier for Pinned {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if presented.as_ref() != self.0.as_ref() {
            return Err(Error::General("what answers there has another key".into()));
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = crypto_provider().signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &self.0, signature, &algorithms)
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("the link needs TLS 1.3".into()))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }

    fn requires_raw_public_keys(&self) -> bool {
        true
    }
}
