//! The rules as a pure function. Nothing here opens a socket.

use agora_network::{Cluster, Entry, Host, Lists, Machine, Policy, Private, Reason, Target, Zone};

const INTERNET: &str = "203.0.113.7";
const SERVICE: &str = "10.96.4.2";

fn entries(list: &str) -> Vec<Entry> {
    list.split_whitespace()
        .map(|entry| entry.parse().unwrap())
        .collect()
}

fn lists(allow: &str, deny: &str) -> Lists {
    Lists {
        allow: entries(allow),
        deny: entries(deny),
    }
}

fn pod(own: Lists, chart: Lists) -> Policy {
    let cluster = Cluster {
        chart,
        ranges: vec!["198.51.100.0/24".parse().unwrap()],
        api_server: vec![([10, 96, 0, 1], 443).into(), ([192, 0, 2, 1], 443).into()],
        pod: vec![[10, 244, 0, 9].into()],
        link_port: 7789,
        metrics_port: 9090,
    };
    Policy {
        public: true,
        private: Private::IfListed,
        own,
        machine: Machine::Pod(cluster),
    }
}

fn allowing(allow: &str) -> Policy {
    pod(lists(allow, ""), Lists::default())
}

fn target(authority: &str) -> Target {
    Target::parse(authority, Some(80)).unwrap()
}

/// The verdict on a name that was found at `address`.
fn named(policy: &Policy, authority: &str, address: &str) -> Result<Zone, Reason> {
    policy
        .judge(&target(authority), address.parse().unwrap())
        .map_err(|refusal| refusal.reason)
}

fn literal(policy: &Policy, authority: &str) -> Result<Zone, Reason> {
    let Host::Address(address) = target(authority).host else {
        panic!("{authority} is not an address");
    };
    named(policy, authority, &address.to_string())
}

/// Every way to write an IPv4 address that a client or a network would understand.
fn spellings([a, b, c, d]: [u8; 4]) -> Vec<String> {
    let number = u32::from_be_bytes([a, b, c, d]);
    let groups = format!("{:x}:{:x}", number >> 16, number & 0xffff);
    vec![
        format!("{a}.{b}.{c}.{d}"),
        format!("{a}.{b}.{c}.{d}."),
        format!("{number}"),
        format!("{number:#x}"),
        format!("0{a:o}.0{b:o}.0{c:o}.0{d:o}"),
        format!("{a:#x}.{b}.{}", number & 0xffff),
        format!("{a}。{b}。{c}。{d}"),
        format!("[::ffff:{a}.{b}.{c}.{d}]"),
        format!("[::ffff:0:{groups}]"),
        format!("[::{groups}]"),
        format!("[64:ff9b::{groups}]"),
        format!("[64:ff9b:1::{groups}]"),
        format!("[2002:{groups}::1]"),
    ]
}

#[test]
fn by_default_the_internet_and_localhost_are_open_and_nothing_else() {
    let policy = allowing("");
    assert_eq!(named(&policy, "news.example", INTERNET), Ok(Zone::Public));
    assert_eq!(
        named(&policy, "news.example", "2001:db8::1"),
        Ok(Zone::Public)
    );
    assert_eq!(
        named(&policy, "news.example", "64:ff9b::cb00:7107"),
        Ok(Zone::Public)
    );
    for local in [
        "127.0.0.1",
        "127.9.9.9",
        "0.0.0.0",
        "[::1]",
        "[::]",
        "[::ffff:127.0.0.1]",
    ] {
        assert_eq!(literal(&policy, local), Ok(Zone::Localhost), "{local}");
    }
    let private = "10.0.0.1 172.31.255.255 192.168.1.1 100.64.0.1 198.18.0.1 224.0.0.1 255.255.255.255 0.0.0.1 \
        [fd00::1] [fec0::1] [ff02::1] [2001::1] [64:ff9b::7f00:1] 198.51.100.8";
    for address in private.split(' ') {
        assert_eq!(literal(&policy, address), Err(Reason::Private), "{address}");
    }
}

#[test]
fn no_spelling_of_an_address_changes_the_verdict() {
    let denying = pod(lists("", "203.0.113.0/24"), Lists::default());
    for spelling in spellings([10, 96, 4, 2]) {
        assert_eq!(
            literal(&allowing(""), &spelling),
            Err(Reason::Private),
            "{spelling}"
        );
    }
    for spelling in spellings([203, 0, 113, 7]) {
        assert!(
            matches!(literal(&denying, &spelling), Err(Reason::Denied(_))),
            "{spelling}"
        );
    }
    for spelling in spellings([10, 96, 0, 1]) {
        assert_eq!(
            literal(&allowing("0.0.0.0/0 ::/0"), &format!("{spelling}:443")),
            Err(Reason::ApiServer),
            "{spelling}"
        );
    }
}

#[test]
fn no_entry_of_a_workspace_opens_a_metadata_service() {
    let policy = allowing("0.0.0.0/0 ::/0 169.254.169.254 169.254.0.0/16 metadata.google.internal");
    let services = [
        [169, 254, 169, 254],
        [169, 254, 170, 2],
        [100, 100, 100, 200],
        [168, 63, 129, 16],
        [192, 0, 0, 192],
    ];
    let over_ipv6 = ["[fd00:ec2::254]", "[fd20:ce::254]", "[fe80::a9fe:a9fe]"].map(String::from);
    for spelling in services.into_iter().flat_map(spellings).chain(over_ipv6) {
        assert_eq!(
            literal(&policy, &spelling),
            Err(Reason::Metadata),
            "{spelling}"
        );
    }
    assert_eq!(
        named(&policy, "metadata.google.internal", "169.254.169.254"),
        Err(Reason::Metadata)
    );
}

#[test]
fn the_chart_opens_a_protected_place_only_on_purpose() {
    let chart = |allow| pod(Lists::default(), lists(allow, ""));
    let by_accident = chart("0.0.0.0/0 10.0.0.0/8 partner.example *.svc");
    assert_eq!(
        named(&by_accident, "partner.example", "169.254.169.254"),
        Err(Reason::Metadata)
    );
    assert_eq!(
        named(&by_accident, "kubernetes.default.svc:443", "10.96.0.1"),
        Err(Reason::ApiServer)
    );
    assert_eq!(
        literal(&by_accident, "10.244.0.9:9090"),
        Err(Reason::PodAgent)
    );

    let on_purpose = chart("169.254.170.23:80 kubernetes.default.svc 10.244.0.9:9090");
    assert_eq!(literal(&on_purpose, "169.254.170.23"), Ok(Zone::Private));
    assert_eq!(
        literal(&on_purpose, "169.254.169.254"),
        Err(Reason::Metadata)
    );
    assert_eq!(
        named(&on_purpose, "kubernetes.default.svc:443", "10.96.0.1"),
        Ok(Zone::Private)
    );
    assert_eq!(literal(&on_purpose, "10.244.0.9:9090"), Ok(Zone::Private));
    let sandbox = Policy {
        private: Private::Never,
        ..on_purpose
    };
    assert_eq!(literal(&sandbox, "169.254.170.23"), Err(Reason::Metadata));
}

#[test]
fn a_range_opens_neither_the_api_server_nor_any_pod_agent() {
    let policy = allowing("10.0.0.0/8 10.244.0.9 prometheus 10.3.0.0/16:9090");
    assert_eq!(literal(&policy, "192.0.2.1:443"), Err(Reason::ApiServer));
    assert_eq!(literal(&policy, "192.0.2.1:8080"), Ok(Zone::Public));
    for port in ["10.244.0.9:7789", "10.244.0.9:9090", "10.244.0.10:7789"] {
        assert_eq!(literal(&policy, port), Err(Reason::PodAgent), "{port}");
    }
    assert_eq!(literal(&policy, "10.244.0.10:9090"), Err(Reason::Private));
    assert_eq!(
        named(&policy, "prometheus:9090", SERVICE),
        Ok(Zone::Private)
    );
    assert_eq!(literal(&policy, "10.3.0.1:9090"), Ok(Zone::Private));
}

#[test]
fn an_entry_opens_its_own_hosts_and_port_and_no_others() {
    let policy = allowing("shop *.corp.example 10.2.0.0/16 db.team:5432");
    for allowed in ["shop", "SHOP.:8443", "a.b.corp.example", "db.team:5432"] {
        assert_eq!(
            named(&policy, allowed, SERVICE),
            Ok(Zone::Private),
            "{allowed}"
        );
    }
    for refused in [
        "shop.evil.example",
        "myshop",
        "corp.example",
        "evilcorp.example",
        "db.team:22",
    ] {
        assert_eq!(
            named(&policy, refused, SERVICE),
            Err(Reason::Private),
            "{refused}"
        );
    }
    assert_eq!(
        named(&policy, "wiki.example", "10.2.9.9"),
        Ok(Zone::Private)
    );
    assert_eq!(literal(&policy, SERVICE), Err(Reason::Private));
}

#[test]
fn a_denial_wins_and_the_charts_is_named_first() {
    let policy = pod(
        lists("shop *.social.example", "*.social.example shop wiki"),
        lists("wiki", "shop"),
    );
    assert!(matches!(
        named(&policy, "m.Social.example.", INTERNET),
        Err(Reason::Denied(_))
    ));
    assert!(matches!(
        named(&policy, "wiki", SERVICE),
        Err(Reason::Denied(_))
    ));
    assert!(matches!(
        named(&policy, "shop", SERVICE),
        Err(Reason::DeniedByChart(_))
    ));
}

#[test]
fn a_sandbox_reaches_no_private_address_whoever_lists_it() {
    let policy = Policy {
        private: Private::Never,
        public: false,
        ..pod(lists("shop news.example", ""), lists("10.0.0.0/8", ""))
    };
    assert_eq!(named(&policy, "shop", SERVICE), Err(Reason::Sandboxed));
    assert_eq!(literal(&policy, SERVICE), Err(Reason::Sandboxed));
    assert_eq!(named(&policy, "news.example", INTERNET), Ok(Zone::Public));
}

#[test]
fn a_sandbox_without_the_internet_is_offered_no_entry_for_a_private_name() {
    let sandbox = Policy {
        public: false,
        private: Private::Never,
        ..allowing("")
    };
    let remedy = |host| sandbox.judge_name(&target(host)).unwrap_err().remedy();
    assert_eq!(remedy("shop"), None);
    assert!(remedy("news.example").is_some());
}

#[test]
fn without_the_internet_no_name_is_looked_up_that_a_stranger_could_see() {
    let closed = Policy {
        public: false,
        ..allowing("shop 10.2.0.0/16:5432")
    };
    assert_eq!(
        closed
            .judge_name(&target("secret.leak.example"))
            .unwrap_err()
            .reason,
        Reason::NotListed
    );
    assert_eq!(closed.judge_name(&target("shop")), Ok(()));
    assert_eq!(closed.judge_name(&target("db.team.svc:5432")), Ok(()));
    for unlisted in ["secret.leak.example:5432", "db.team.svc:22"] {
        assert!(closed.judge_name(&target(unlisted)).is_err(), "{unlisted}");
    }
}

#[test]
fn a_companys_proxy_is_not_left_to_find_a_name_that_must_be_private() {
    let verdict = |policy: &Policy, name| {
        policy
            .judge_unresolved(&target(name))
            .map_err(|refusal| refusal.reason)
    };
    assert_eq!(verdict(&allowing(""), "news.example"), Ok(()));
    for name in [
        "intranet",
        "hr.corp",
        "metadata.google.internal",
        "shop.team.svc.cluster.local",
    ] {
        assert_eq!(verdict(&allowing(""), name), Err(Reason::Private), "{name}");
    }
    assert_eq!(verdict(&allowing("hr.corp"), "hr.corp"), Ok(()));
}

#[test]
fn standalone_mode_opens_private_addresses_but_not_metadata_and_never_closes_its_own_api() {
    let machine = Machine::Standalone("127.0.0.1:7788".parse().unwrap());
    let policy = Policy {
        public: true,
        private: Private::LikePublic,
        own: Lists::default(),
        machine,
    };
    assert_eq!(literal(&policy, "192.168.1.1"), Ok(Zone::Private));
    assert_eq!(literal(&policy, "169.254.169.254"), Err(Reason::Metadata));
    assert!(policy.opens_localhost());

    let closed = Policy {
        own: lists("", "127.0.0.0/8"),
        ..policy
    };
    assert!(
        matches!(literal(&closed, "127.0.0.1:3000"), Err(Reason::Denied(_)))
            && !closed.opens_localhost()
    );
    assert_eq!(literal(&closed, "127.0.0.1:7788"), Ok(Zone::Localhost));
}

#[test]
fn a_denial_of_loopback_holds_for_every_address_that_leads_there() {
    let machine = Machine::Standalone("127.0.0.1:7788".parse().unwrap());
    let policy = Policy {
        public: true,
        private: Private::LikePublic,
        own: lists("", "127.0.0.1 ::1"),
        machine,
    };
    for address in ["0.0.0.0", "0", "[::]", "[::ffff:0:0]"] {
        assert!(
            matches!(literal(&policy, address), Err(Reason::Denied(_))),
            "{address}"
        );
    }
}

#[test]
fn a_refusal_names_the_host_the_rule_and_an_entry_that_ends_it_but_not_the_address() {
    let policy = allowing("");
    let refusal = policy
        .judge(&target("db.team:5432"), SERVICE.parse().unwrap())
        .unwrap_err();
    let words = refusal.to_string();
    assert!(
        words.contains("private host")
            && words.contains(r#"adding "db.team:5432" to the Workspace's spec.network.allow"#)
    );
    assert!(!words.contains(SERVICE));
    assert_eq!(policy.judge_again(&refusal).as_ref(), Some(&refusal));
    assert_eq!(
        policy
            .allowing(refusal.remedy().unwrap())
            .judge_again(&refusal),
        None
    );
}
