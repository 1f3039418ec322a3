//! The proxy, between real sockets on loopback.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use agora_network::{Lists, Machine, Policy, Private, Target};
use agora_proxy::{Aliases, Client, Login, Port, Proxy, Settings, Surroundings, Upstream};
use nix::sys::socket::{SockFlag, SockType, socket};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(20);

/// Names that end in `.test` are at 127.0.0.1, and `both.test` is at 127.0.0.2 first. No other has an address.
struct Fixture {
    proxy: Proxy,
    port: Port,
    lookups: Arc<Mutex<Vec<String>>>,
}

fn settings(allow: &[&str], public: bool) -> Settings {
    let own = Lists {
        allow: allow.iter().map(|entry| entry.parse().unwrap()).collect(),
        deny: Vec::new(),
    };
    let machine = Machine::Standalone("127.0.0.1:1".parse().unwrap());
    Settings {
        policy: Policy {
            public,
            private: Private::IfListed,
            own,
            machine,
        },
        upstream: None,
    }
}

impl Fixture {
    fn new(settings: Settings) -> Self {
        let lookups = Arc::new(Mutex::new(Vec::new()));
        let log = lookups.clone();
        let resolve = move |name: &str| -> Vec<IpAddr> {
            log.lock().push(name.to_owned());
            match name {
                "both.test" => vec![[127, 0, 0, 2].into(), [127, 0, 0, 1].into()],
                _ if name.ends_with(".test") => vec![[127, 0, 0, 1].into()],
                _ => Vec::new(),
            }
        };
        let proxy = Proxy::new(Surroundings {
            localhost: Box::new(|family| {
                Ok(socket(
                    family,
                    SockType::Stream,
                    SockFlag::SOCK_CLOEXEC,
                    None,
                )?)
            }),
            resolver: Arc::new(resolve),
            on_refusal: Box::new(|_| {}),
        });
        proxy.configure(settings);
        Self {
            port: proxy.open(Client::Program).unwrap(),
            proxy,
            lookups,
        }
    }

    async fn send(&self, request: &str) -> TcpStream {
        send(&self.port, request).await
    }

    /// The whole reply to a request that the proxy answers itself.
    async fn refusal(&self, request: &str) -> String {
        rest(&mut self.send(request).await).await
    }
}

async fn send(port: &Port, request: &str) -> TcpStream {
    let mut client = TcpStream::connect(port.url().trim_start_matches("http://"))
        .await
        .unwrap();
    client.write_all(request.as_bytes()).await.unwrap();
    client
}

async fn server(address: &str) -> (TcpListener, u16) {
    let listener = TcpListener::bind(address).await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

async fn accept(listener: &TcpListener) -> TcpStream {
    timeout(PATIENCE, listener.accept())
        .await
        .unwrap()
        .unwrap()
        .0
}

async fn expect(socket: &mut TcpStream, expected: &str) {
    let mut got = vec![0; expected.len()];
    timeout(PATIENCE, socket.read_exact(&mut got))
        .await
        .unwrap()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&got), expected);
}

async fn rest(socket: &mut TcpStream) -> String {
    let mut got = String::new();
    timeout(PATIENCE, socket.read_to_string(&mut got))
        .await
        .unwrap()
        .unwrap();
    got
}

async fn tunnel(port: &Port, listener: &TcpListener, host: &str) -> (TcpStream, TcpStream) {
    let number = listener.local_addr().unwrap().port();
    let mut client = send(port, &format!("CONNECT {host}:{number} HTTP/1.1\r\n\r\n")).await;
    expect(&mut client, "HTTP/1.1 200 Connection established\r\n\r\n").await;
    (client, accept(listener).await)
}

#[tokio::test]
async fn a_request_reaches_its_server_without_the_proxys_headers_and_any_reply_comes_back_as_it_is()
{
    let fixture = Fixture::new(settings(&["shop.test"], true));
    let (listener, port) = server("127.0.0.1:0").await;
    let request = format!(
        "POST http://shop.test:{port}?q=%zz HTTP/1.1\r\nhOST: shop.test\r\nProxy-Connection: keep-alive\r\n\
         Proxy-Authorization: Basic eDp5\r\nContent-Length: 2\r\n\r\nhi"
    );
    let mut client = fixture.send(&request).await;
    let mut shop = accept(&listener).await;
    expect(&mut shop, "POST /?q=%zz HTTP/1.1\r\nhOST: shop.test\r\nConnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi").await;
    let crooked = "HTTP/1.1 200\nbad header\n\nbody";
    shop.write_all(crooked.as_bytes()).await.unwrap();
    drop(shop);
    assert_eq!(rest(&mut client).await, crooked);
}

#[tokio::test]
async fn each_request_on_a_kept_connection_is_judged() {
    let fixture = Fixture::new(settings(&["a.test", "b.test"], true));
    let (listener, port) = server("127.0.0.1:0").await;
    let get = |host: &str| format!("GET http://{host}:{port}/ HTTP/1.1\r\n\r\n");
    let mut client = fixture.send("").await;
    for host in ["a.test", "b.test"] {
        client
            .write_all((get(host) + &get(host)).as_bytes())
            .await
            .unwrap();
        let mut served = accept(&listener).await;
        expect(&mut served, &"GET / HTTP/1.1\r\n\r\n".repeat(2)).await;
        served.write_all(host.as_bytes()).await.unwrap();
        expect(&mut client, host).await;
        tokio::spawn(async move { rest(&mut served).await });
    }
    client.write_all(get("c.test").as_bytes()).await.unwrap();
    let reply = rest(&mut client).await;
    assert!(
        reply.starts_with("HTTP/1.1 403")
            && reply.contains("network_denied: This workspace may not reach c.test")
    );
}

#[tokio::test]
async fn bulk_data_passes_whole_in_both_directions_also_after_one_side_has_closed() {
    let fixture = Fixture::new(settings(&["shop.test"], true));
    let (listener, _) = server("127.0.0.1:0").await;
    let data: String = (0..1_000_000).map(|number| format!("{number},")).collect();
    // There are more transfers than pipes, so both ways of moving data are used.
    let mut transfers = Vec::new();
    for _ in 0..12 {
        let (mut client, mut shop) = tunnel(&fixture.port, &listener, "shop.test").await;
        let data = &data;
        transfers.push(async move {
            let upload = async {
                client.write_all(data.as_bytes()).await.unwrap();
                client.shutdown().await.unwrap();
                rest(&mut client).await
            };
            let echo = async move {
                let got = rest(&mut shop).await;
                shop.write_all(got.as_bytes()).await.unwrap();
            };
            tokio::join!(upload, echo).0 == *data
        });
    }
    assert_eq!(futures::future::join_all(transfers).await, [true; 12]);
}

#[tokio::test]
async fn an_open_connection_is_cut_when_its_host_is_no_longer_allowed_and_others_stay() {
    let fixture = Fixture::new(settings(&["a.test", "b.test"], true));
    let (listener, _) = server("127.0.0.1:0").await;
    let (mut to_a, _a) = tunnel(&fixture.port, &listener, "a.test").await;
    let (mut to_b, mut b) = tunnel(&fixture.port, &listener, "b.test").await;
    fixture.proxy.configure(settings(&["b.test"], true));
    let ending = timeout(PATIENCE, to_a.read(&mut [0])).await.unwrap();
    assert_eq!(
        ending.unwrap_err().kind(),
        std::io::ErrorKind::ConnectionReset
    );
    to_b.write_all(b"still here").await.unwrap();
    expect(&mut b, "still here").await;
}

#[tokio::test]
async fn a_name_is_looked_up_once_and_only_an_address_that_passed_is_tried() {
    let fixture = Fixture::new(settings(&["127.0.0.1"], true));
    let (allowed, port) = server("127.0.0.1:0").await;
    let (_refused, _) = server(&format!("127.0.0.2:{port}")).await;
    tunnel(&fixture.port, &allowed, "both.test").await;
    assert_eq!(*fixture.lookups.lock(), ["both.test"]);
}

#[tokio::test]
async fn a_name_that_is_not_listed_never_reaches_a_name_server() {
    let fixture = Fixture::new(settings(&["shop.test"], false));
    let reply = fixture
        .refusal("CONNECT secret.leak.test:443 HTTP/1.1\r\n\r\n")
        .await;
    assert!(reply.contains("--public is false"), "{reply}");
    assert!(fixture.lookups.lock().is_empty());
    assert_eq!(fixture.port.failures().len(), 1);
}

#[tokio::test]
async fn an_alias_leads_only_where_the_rules_do() {
    let fixture = Fixture::new(settings(&["shop.example", "real.test"], true));
    let (listener, _) = server("127.0.0.1:0").await;
    let rules =
        "MAP shop.example 127.0.0.1, map *.staging.* real.test, MAP * ~NOTFOUND, EXCLUDE real.test";
    fixture.port.set_aliases(Aliases::parse(rules));
    tunnel(&fixture.port, &listener, "www.staging.example").await;
    tunnel(&fixture.port, &listener, "real.test").await;
    assert!(
        fixture
            .refusal("CONNECT shop.example:443 HTTP/1.1\r\n\r\n")
            .await
            .contains("may not reach 127.0.0.1:443")
    );
    assert!(
        fixture
            .refusal("CONNECT other.test:443 HTTP/1.1\r\n\r\n")
            .await
            .contains("other.test has no address")
    );
}

#[tokio::test]
async fn a_malformed_request_is_told_why_and_reaches_nothing() {
    let fixture = Fixture::new(settings(&["shop.test"], true));
    let post = |headers: &str| format!("POST http://shop.test/ HTTP/1.1\r\n{headers}\r\n\r\n");
    for (request, cause) in [
        ("\x05\x01\x00".into(), "is not HTTP"),
        (
            "GET / HTTP/1.1\r\nHost: shop.test\r\n\r\n".into(),
            "whole http:// address",
        ),
        (
            "GET https://shop.test/ HTTP/1.1\r\n\r\n".into(),
            "with CONNECT",
        ),
        (
            "GET http://shop.test@other.test/ HTTP/1.1\r\n\r\n".into(),
            "no valid host",
        ),
        (
            "GET http://other.test\\.shop.test/ HTTP/1.1\r\n\r\n".into(),
            "no valid host",
        ),
        ("CONNECT shop.test HTTP/1.1\r\n\r\n".into(), "no valid host"),
        (
            "CONNECT shop.test:99999 HTTP/1.1\r\n\r\n".into(),
            "no valid host",
        ),
        (
            post("Content-Length: 1\r\nTransfer-Encoding: chunked"),
            "one clear way",
        ),
        (
            post("Content-Length: 1\r\nContent-Length: 2"),
            "one clear way",
        ),
        (post("Content-Length: +1"), "one clear way"),
        (
            post(&format!("Cookie: {}", "a".repeat(300 << 10))),
            "256 KiB",
        ),
    ] {
        let reply = fixture.refusal(&request).await;
        assert!(
            reply.starts_with("HTTP/1.1 400") && reply.contains(cause),
            "{request:.60}: {reply}"
        );
    }
    assert!(fixture.lookups.lock().is_empty());
}

#[tokio::test]
async fn a_flood_is_turned_away_and_leaves_room_for_every_other_client() {
    rlimit::increase_nofile_limit(8192).unwrap();
    let fixture = Fixture::new(settings(&["shop.test"], true));
    // Together they want more than all the connections that are shared.
    let floods: Vec<Port> = (0..5)
        .map(|_| fixture.proxy.open(Client::Program).unwrap())
        .collect();
    let mut held = Vec::new();
    for flood in &floods {
        for _ in 0..512 {
            held.push(send(flood, "").await);
        }
        assert!(
            rest(&mut send(flood, "").await)
                .await
                .starts_with("HTTP/1.1 429")
        );
    }
    let (listener, _) = server("127.0.0.1:0").await;
    tunnel(&fixture.port, &listener, "shop.test").await;
    tunnel(
        &fixture.proxy.open(Client::Browser).unwrap(),
        &listener,
        "shop.test",
    )
    .await;
}

fn behind(company: u16) -> Fixture {
    let upstream = Upstream {
        target: Target::parse("127.0.0.1", Some(company)).unwrap(),
        login: Login::Basic {
            username: "ann".into(),
            password: "p:ss".into(),
        },
        is_judged: false,
    };
    Fixture::new(Settings {
        upstream: Some(upstream),
        ..settings(&[], true)
    })
}

#[tokio::test]
async fn a_companys_proxy_sees_only_requests_that_were_judged_framed_as_they_were_read() {
    let (listener, port) = server("127.0.0.1:0").await;
    let fixture = behind(port);
    let request = "POST http://NEWS.example/a HTTP/1.1\r\nHost: intranet\r\nUpgrade: websocket\r\nTransfer-Encoding: chunked\r\n\r\n\
        02;x=y\r\nhi\r\n0\r\nTrailer: z\r\n\r\nGET http://intranet/ HTTP/1.1\r\n\r\n";
    let mut client = fixture.send(request).await;
    assert_eq!(
        rest(&mut accept(&listener).await).await,
        "POST http://news.example/a HTTP/1.1\r\nHost: news.example\r\nProxy-Authorization: Basic YW5uOnA6c3M=\r\n\
         Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
    );
    assert!(
        rest(&mut client)
            .await
            .contains("may not reach intranet:80")
    );
}

#[tokio::test]
async fn a_header_that_a_companys_proxy_is_told_to_drop_cannot_be_the_bodys_length() {
    let (_listener, port) = server("127.0.0.1:0").await;
    let request = "POST http://news.example/ HTTP/1.1\r\nConnection: close, Content-Length\r\nContent-Length: 2\r\n\r\nhi";
    assert!(
        behind(port)
            .refusal(request)
            .await
            .contains("one clear way")
    );
}

#[tokio::test]
async fn a_companys_proxy_that_refuses_the_login_is_named_as_the_cause() {
    let (listener, port) = server("127.0.0.1:0").await;
    let fixture = behind(port);
    for request in [
        "CONNECT news.example:443 HTTP/1.1\r\n\r\n",
        "GET http://news.example/ HTTP/1.1\r\n\r\n",
    ] {
        let mut client = fixture.send(request).await;
        let mut company = accept(&listener).await;
        company
            .write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            .await
            .unwrap();
        let reply = rest(&mut client).await;
        assert!(
            reply.starts_with("HTTP/1.1 502")
                && reply.contains("refused the username and password"),
            "{reply}"
        );
    }
}
