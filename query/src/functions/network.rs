//! IPv4 and IPv6 addresses, and the networks that hold them.

use std::fmt;
use std::net::IpAddr;

/// A number of one family. Every IPv4 address is less than every IPv6 one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    is_v6: bool,
    bits: u128,
}

impl Address {
    /// `::ffff:10.0.0.1` is `10.0.0.1`, as a server that listens on both families logs it. A `%zone` does not count.
    pub fn parse(text: &str) -> Option<Address> {
        let text = text.trim();
        Some(match text.split_once('%').map_or(text, |(address, _)| address).parse::<IpAddr>().ok()?.to_canonical() {
            IpAddr::V4(address) => Address { is_v6: false, bits: address.to_bits().into() },
            IpAddr::V6(address) => Address { is_v6: true, bits: address.to_bits() },
        })
    }

    /// A number in the same order, which neighbouring IPv6 addresses share. Networks are searched by it.
    pub fn rank(self) -> i64 {
        if self.is_v6 { (1 << 32) + (self.bits >> 66) as i64 } else { self.bits as i64 }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Network {
    pub first: Address,
    pub last: Address,
}

impl Network {
    /// `10.0.0.0/8`, or one address.
    pub fn parse(text: &str) -> Option<Network> {
        let width: u32 = if text.contains(':') { 128 } else { 32 };
        let (address, prefix) = match text.split_once('/') {
            Some((address, prefix)) => (Address::parse(address)?, prefix.trim().parse().ok()?),
            None => (Address::parse(text)?, width),
        };
        let host_bits = width.checked_sub(prefix).filter(|bits| address.is_v6 || *bits <= 32)?;
        let host = u128::MAX.checked_shr(128 - host_bits).unwrap_or(0);
        let [first, last] = [address.bits & !host, address.bits | host].map(|bits| Address { bits, ..address });
        Some(Network { first, last })
    }

    pub fn contains(self, address: Address) -> bool {
        (self.first..=self.last).contains(&address)
    }
}

/// In order, with none inside another.
#[derive(Debug)]
pub struct Networks(Vec<Network>);

impl Networks {
    pub fn new(mut networks: Vec<Network>) -> Networks {
        networks.sort_unstable_by_key(|network| (network.first, std::cmp::Reverse(network.last)));
        networks.dedup_by(|inner, outer| outer.contains(inner.first));
        Networks(networks)
    }

    pub fn contain(&self, address: Address) -> bool {
        let after = self.0.partition_point(|network| network.first <= address);
        self.0[..after].last().is_some_and(|network| network.contains(address))
    }
}

impl fmt::Display for Networks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|Network { first, last }| {
            write!(f, "v{}:{:x}-{:x};", if first.is_v6 { 6 } else { 4 }, first.bits, last.bits)
        })
    }
}
