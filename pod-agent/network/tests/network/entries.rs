//! Entries as people write them.

use agora_network::{Entry, entry_pattern};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use regex::Regex;

const TAKEN: [(&str, &str); 14] = [
    ("shop", "shop"),
    ("Shop.Example.", "shop.example"),
    ("*.CORP.example", "*.corp.example"),
    ("db.team:5432", "db.team:5432"),
    ("3scale", "3scale"),
    ("_ldap.corp:65535", "_ldap.corp:65535"),
    ("xn--bcher-kva.example", "xn--bcher-kva.example"),
    ("10.2.0.7", "10.2.0.7"),
    ("10.2.3.4/16", "10.2.0.0/16"),
    ("10.2.0.0/16:443", "10.2.0.0/16:443"),
    ("0.0.0.0/0", "0.0.0.0/0"),
    ("FD00::7", "fd00::7"),
    ("[fd00::7]:443", "[fd00::7]:443"),
    ("[fd00::/64]:443", "[fd00::/64]:443"),
];

const REFUSED: [(&str, &str); 24] = [
    ("https://shop.example/", "is a URL"),
    ("shop.example/cart", "has a path"),
    ("shop, db", "an item of its own"),
    (" shop", "a space"),
    ("", "is not a host"),
    ("*", "only at its start"),
    ("shop.*", "only at its start"),
    ("*shop.example", "only at its start"),
    (".corp.example", "is not a host"),
    ("a..b", "is not a host"),
    ("user@shop", "is not a host"),
    ("sh%6fp", "is not a host"),
    ("bücher.example", "xn--"),
    ("shop:", "port from 1 to 65535"),
    ("shop:0", "port from 1 to 65535"),
    ("shop:65536", "port from 1 to 65535"),
    ("shop:http", "port from 1 to 65535"),
    ("10.2.0.0/33", "a range such as"),
    ("10.2.0", "a range such as"),
    ("10.2.0.256", "a range such as"),
    ("010.2.0.1", "a range such as"),
    ("fd00::/129", "IPv6"),
    ("fd00:::1", "IPv6"),
    ("::ffff:10.0.0.1", "holds an IPv4 address"),
];

#[test]
fn an_entry_is_taken_in_any_case_and_has_one_spelling() {
    let pattern = Regex::new(&entry_pattern()).unwrap();
    for (written, meant) in TAKEN {
        assert_eq!(written.parse::<Entry>().unwrap().to_string(), meant);
        assert!(pattern.is_match(written), "{written}");
    }
}

#[test]
fn a_malformed_entry_is_named_and_explained_and_the_api_server_refuses_it_too() {
    let pattern = Regex::new(&entry_pattern()).unwrap();
    for (written, advice) in REFUSED {
        let message = written.parse::<Entry>().unwrap_err().to_string();
        assert!(
            message.contains(&format!("{written:?}")) && message.contains(advice),
            "{message}"
        );
        assert!(!pattern.is_match(written), "{written}");
    }
}

#[test]
fn whatever_is_taken_can_be_stored_in_a_workspace_and_read_again() {
    let pattern = Regex::new(&entry_pattern()).unwrap();
    let config = Config {
        cases: 20_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let pieces = r"(\*\.|\[)?(a|F|10|0|255|-|\.|\.|::|:|/8|/0|x){1,8}\]?(:80|:0)?";
    proptest!(config, |(written in pieces)| {
        if let Ok(entry) = written.parse::<Entry>() {
            prop_assert!(pattern.is_match(&written));
            prop_assert_eq!(entry.to_string().parse(), Ok(entry));
        }
    });
}

#[test]
fn the_chart_refuses_what_the_api_server_does() {
    let schema = include_str!("../../../../charts/agora/values.schema.json");
    assert!(schema.contains(&entry_pattern().replace('\\', r"\\")));
}

#[test]
fn an_entry_covers_only_what_it_wholly_stands_for() {
    let covers = |outer: &str, inner: &str| {
        outer
            .parse::<Entry>()
            .unwrap()
            .covers(&inner.parse().unwrap())
    };
    assert!(
        covers("*.corp.example", "db.corp.example:5432")
            && covers("*.corp.example", "*.eu.corp.example")
    );
    assert!(covers("10.0.0.0/8", "10.2.0.0/16") && covers("shop", "SHOP:80"));
    assert!(
        !covers("*.corp.example", "corp.example") && !covers("*.corp.example", "evilcorp.example")
    );
    assert!(
        !covers("shop:80", "shop")
            && !covers("10.2.0.0/16", "10.0.0.0/8")
            && !covers("10.0.0.0/8", "shop")
    );
}
