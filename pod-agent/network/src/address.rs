//! What kind of place an address is, whichever way it is written.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::LazyLock;

use ipnet::IpNet;

/// Where clouds hand out a machine's credentials: the link-local ranges, and the few services that lie outside them.
pub static METADATA_RANGES: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    ranges(&[
        "169.254.0.0/16",
        "fe80::/10",
        // Alibaba Cloud, Azure, Oracle Cloud, and AWS and Google Cloud over IPv6.
        "100.100.100.200/32",
        "168.63.129.16/32",
        "192.0.0.192/32",
        "fd00:ec2::/32",
        "fd20:ce::254/128",
    ])
});

/// The private, shared and reserved ranges, in which clusters and their nodes live.
pub static PRIVATE_RANGES: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    ranges(&[
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "224.0.0.0/3",
        // Teredo, and other addresses that a protocol has for itself.
        "2001::/23",
    ])
});

/// An IPv6 address outside this range is never public.
pub const GLOBAL_V6: IpNet =
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(0x2000, 0, 0, 0, 0, 0, 0, 0)), 3);

fn ranges(written: &[&str]) -> Vec<IpNet> {
    let parse = |range: &&str| range.parse().expect("a constant is well formed");
    written.iter().map(parse).collect()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Loopback,
    Metadata,
    Private,
    Public,
}

pub fn kind(address: IpAddr) -> Kind {
    let is_in = |ranges: &[IpNet]| {
        ranges
            .iter()
            .any(|range| range.contains(&destination(address)))
    };
    let plain = address.to_canonical();
    if plain.is_loopback() || plain.is_unspecified() {
        Kind::Loopback
    } else if is_in(&METADATA_RANGES) {
        Kind::Metadata
    } else if is_in(&PRIVATE_RANGES)
        || destination(address).is_loopback()
        || destination(address).is_ipv6() && !is_in(&[GLOBAL_V6])
    {
        Kind::Private
    } else {
        Kind::Public
    }
}

/// Where packets for `address` end up. The unspecified address means loopback, and several kinds of IPv6 address only
/// wrap an IPv4 one.
pub fn destination(address: IpAddr) -> IpAddr {
    let wrapper = match address.to_canonical() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => return Ipv4Addr::LOCALHOST.into(),
        IpAddr::V4(plain) => return plain.into(),
        IpAddr::V6(wrapper) => wrapper,
    };
    match wrapper.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Ipv6Addr::LOCALHOST.into(),
        // These are the compatible, translated and NAT64 forms, and then 6to4.
        [0, 0, 0, 0, 0, 0, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
        | [0x64, 0xff9b, 1, _, _, _, high, low]
        | [0x2002, high, low, ..] => Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into(),
        _ => address,
    }
}
