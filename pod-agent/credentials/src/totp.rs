//! One-time codes from a seed, as in RFC 6238.

use data_encoding::Specification;
use jiff::Timestamp;
use ring::hmac;
use url::Url;

/// Sites give out at least this much. Anything shorter is more likely a code or a password.
const MIN_SEED_BYTES: usize = 10;

#[derive(Clone)]
pub struct Seed {
    key: hmac::Key,
    digits: u32,
    period_seconds: u64,
    /// The secret in Base32, as a site would show it.
    pub base32: String,
}

impl Seed {
    /// Reads a Base32 secret or an `otpauth://` address. An error never quotes it.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim().trim_matches(['"', '\'']);
        if !text.contains("://") {
            return Self::new(text, hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, 6, 30);
        }
        // An address that was copied from a page's source still has its HTML escapes.
        let url = Url::parse(&text.replace("&amp;", "&"));
        let url = url.map_err(|_| "is an address that cannot be read")?;
        let kind = url.host_str().unwrap_or_default();
        if url.scheme() != "otpauth" || !kind.eq_ignore_ascii_case("totp") {
            return Err("is an address that does not begin with otpauth://totp/");
        }
        let parameter = |wanted: &str| {
            let mut pairs = url.query_pairs();
            let (_, value) = pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
            Some(value.trim().to_ascii_uppercase())
        };
        let algorithm = parameter("algorithm").map(|name| name.replace('-', ""));
        let algorithm = match algorithm.as_deref() {
            None | Some("SHA1") => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            Some("SHA256") => hmac::HMAC_SHA256,
            Some("SHA512") => hmac::HMAC_SHA512,
            Some(_) => return Err("has an algorithm other than SHA1, SHA256 and SHA512"),
        };
        let Ok(digits @ 6..=10) = parameter("digits").map_or(Ok(6), |text| text.parse()) else {
            return Err("has digits that are not from 6 to 10");
        };
        let Ok(period @ 1..) = parameter("period").map_or(Ok(30), |text| text.parse()) else {
            return Err("has a period that is not a number of seconds");
        };
        let secret = parameter("secret").ok_or("is an address without secret=")?;
        Self::new(&secret, algorithm, digits, period)
    }

    fn new(
        secret: &str,
        algorithm: hmac::Algorithm,
        digits: u32,
        period_seconds: u64,
    ) -> Result<Self, &'static str> {
        let mut base32 = secret.to_ascii_uppercase();
        base32.retain(|c| !c.is_whitespace() && !"-=".contains(c));
        // Some sites draw the letters at random, so the last one has bits to spare.
        let mut rules = Specification::new();
        rules.symbols.push_str("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567");
        rules.check_trailing_bits = false;
        let encoding = rules.encoding().expect("these are the symbols of Base32");
        let bytes = encoding.decode(base32.as_bytes()).ok();
        let bytes = bytes.filter(|bytes| bytes.len() >= MIN_SEED_BYTES).ok_or(
            "is neither a whole Base32 secret (16 or more of A to Z and 2 to 7) nor an otpauth:// address",
        )?;
        Ok(Self {
            key: hmac::Key::new(algorithm, &bytes),
            digits,
            period_seconds,
            base32,
        })
    }

    pub fn code_at(&self, time: Timestamp) -> String {
        let step = time.as_second().unsigned_abs() / self.period_seconds;
        let tag = hmac::sign(&self.key, &step.to_be_bytes());
        let hash = tag.as_ref();
        let at = usize::from(hash[hash.len() - 1] & 0x0f);
        let number =
            u32::from_be_bytes([hash[at] & 0x7f, hash[at + 1], hash[at + 2], hash[at + 3]]);
        let code = u64::from(number) % 10_u64.pow(self.digits);
        format!("{code:0width$}", width = self.digits as usize)
    }
}

#[cfg(test)]
mod tests {
    use data_encoding::BASE32;

    use super::*;

    fn code(seed: &str, second: i64) -> String {
        let time = Timestamp::from_second(second).unwrap();
        Seed::parse(seed).unwrap().code_at(time)
    }

    #[test]
    fn the_codes_are_those_of_the_rfc() {
        for (algorithm, length, early, late) in [
            ("SHA1", 20, "94287082", "07081804"),
            ("SHA256", 32, "46119246", "68084774"),
            ("SHA512", 64, "90693936", "25091201"),
        ] {
            let secret = BASE32.encode(&b"1234567890".repeat(7)[..length]);
            let seed = format!("otpauth://totp/a?secret={secret}&digits=8&algorithm={algorithm}");
            assert_eq!([code(&seed, 59), code(&seed, 1_111_111_109)], [early, late]);
        }
    }

    #[test]
    fn a_seed_is_read_as_people_paste_it() {
        for seed in [
            "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ\r\n",
            "gezd gnbv gy3t qojq\u{a0}gezd-gnbv-gy3t-qojq====",
            "\"OTPAUTH://TOTP/My Shop:ann@a.test?issuer=A&amp;Secret=gezdgnbv+gy3tqojq%20gezdgnbvgy3tqojq&algorithm=sha-1\"",
        ] {
            assert_eq!(code(seed, 59), "287082", "{seed}");
        }
    }

    #[test]
    fn what_is_no_seed_is_refused() {
        for seed in [
            "",
            "234567",
            "GEZDGNBVGY3TQOJ1",
            "otpauth://hotp/a?secret=GEZDGNBVGY3TQOJQ&counter=1",
            "otpauth-migration://offline?data=x",
            "otpauth://totp/a?issuer=b",
            "otpauth://totp/a?secret=GEZDGNBVGY3TQOJQ&period=0",
            "otpauth://totp/a?secret=GEZDGNBVGY3TQOJQ&digits=40",
            "otpauth://totp/a?secret=GEZDGNBVGY3TQOJQ&algorithm=MD5",
        ] {
            assert!(Seed::parse(seed).is_err(), "{seed}");
        }
    }
}
