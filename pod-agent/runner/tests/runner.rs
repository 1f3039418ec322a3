use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use agora_runner::{Command, Exit, Process, Root, Roots, Runner, User};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};

const LONG: Duration = Duration::from_secs(60);

fn program() -> tokio::process::Command {
    tokio::process::Command::new(env!("CARGO_BIN_EXE_agora-runner"))
}

fn roots(folder: &TempDir) -> Roots {
    Roots {
        home: folder.path().join("home"),
        profile: folder.path().join("profile"),
    }
}

fn start() -> (Runner, TempDir) {
    let folder = tempfile::Builder::new()
        .permissions(PermissionsExt::from_mode(0o755))
        .tempdir()
        .unwrap();
    (
        Runner::child(program(), roots(&folder), User::unprivileged()).unwrap(),
        folder,
    )
}

fn shell(script: &str) -> Command {
    Command::new("sh").args(["-c", script])
}

/// Starts a program that leaves a daemon in another session, and returns the daemon's pid too.
async fn with_daemon(runner: &Runner) -> (Process, String) {
    let (command, out) = shell("(setsid sleep 600 & echo $!); exec sleep 600")
        .pipe_from(&[1])
        .unwrap();
    let process = runner.spawn(command).await.unwrap();
    (
        process,
        BufReader::new(out)
            .lines()
            .next_line()
            .await
            .unwrap()
            .unwrap(),
    )
}

fn state(pid: &str) -> Option<char> {
    std::fs::read_to_string(format!("/proc/{pid}/stat"))
        .ok()?
        .rsplit(") ")
        .next()?
        .chars()
        .next()
}

async fn eventually(what: &str, check: impl Fn() -> bool) {
    let start = Instant::now();
    while !check() {
        assert!(start.elapsed() < LONG, "{what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn a_program_runs_unprivileged_in_home() {
    let (runner, folder) = start();
    let output = runner
        .output(
            shell("id -u; pwd; echo $X >&2; exit 3").env("X", "a b"),
            LONG,
        )
        .await
        .unwrap();
    let (uid, directory) = output.stdout.trim().split_once('\n').unwrap();
    assert_ne!(uid, "0");
    assert_eq!(Path::new(directory), folder.path().join("home"));
    assert_eq!(
        (output.exit, output.stderr.as_str()),
        (Exit::Code(3), "a b\n")
    );
}

#[tokio::test]
async fn a_missing_program_is_an_error_even_with_high_descriptors() {
    let (runner, _folder) = start();
    let (command, _pipe) = Command::new("no-such-program")
        .pipe_from(&[1, 2, 3, 4])
        .unwrap();
    assert_eq!(
        runner.spawn(command).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
}

#[tokio::test]
async fn killing_a_program_takes_its_daemons_and_leaves_no_zombie() {
    let (runner, _folder) = start();
    let (process, daemon) = with_daemon(&runner).await;
    process.kill().await;
    assert_eq!(
        (process.wait().await, state(&daemon)),
        (Exit::Signal(9), None)
    );
}

#[tokio::test]
async fn frozen_programs_stop_while_files_still_work() {
    let (runner, _folder) = start();
    let (_process, daemon) = with_daemon(&runner).await;
    runner.freeze().await.unwrap();
    assert_eq!(state(&daemon), Some('T'));
    runner.write(Root::Home, "a", "b").await.unwrap();
    runner.thaw().await.unwrap();
    eventually("it runs again", || state(&daemon) != Some('T')).await;
}

/// Has the runner fork a worker, which waits until the returned function sends it a request.
fn worker(control: &UnixStream) -> impl FnOnce(&str) {
    let (mut ours, theirs) = UnixStream::pair().unwrap();
    let rights = [ControlMessage::ScmRights(&[theirs.as_raw_fd()])];
    sendmsg::<()>(
        control.as_raw_fd(),
        &[IoSlice::new(&[0])],
        &rights,
        MsgFlags::empty(),
        None,
    )
    .unwrap();
    move |request| {
        ours.write_all(&[&(request.len() as u32).to_be_bytes(), request.as_bytes()].concat())
            .unwrap();
        let mut reply = Vec::new();
        ours.read_to_end(&mut reply).unwrap();
        assert_eq!(&reply[4..], br#"{"Ok":null}"#);
    }
}

#[tokio::test]
async fn a_freeze_that_outlives_its_runner_stops_no_bystander() {
    // An outer runner adopts the orphan in init's place, so a failure stays inside this test.
    let folder = TempDir::new().unwrap();
    let outer = Runner::child(program(), roots(&folder), None).unwrap();
    let listener = UnixListener::bind(folder.path().join("socket")).unwrap();
    let script = r#"setsid "$RUNNER" --socket ../socket --home "$PWD" --profile "$PWD" & echo $! $$; wait; exec sleep 600"#;
    let (command, out) = shell(script)
        .env("RUNNER", env!("CARGO_BIN_EXE_agora-runner"))
        .pipe_from(&[1])
        .unwrap();
    let _shell = outer.spawn(command).await.unwrap();
    let pids = BufReader::new(out)
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap();
    let (inner, bystander) = pids.split_once(' ').unwrap();

    let (control, _) = listener.accept().unwrap();
    let orphan = worker(&control);
    // Workers are forked in order, so once this one has answered, the first exists.
    worker(&control)(r#""Thaw""#);
    assert!(
        outer
            .output(shell(&format!("kill -9 {inner}")), LONG)
            .await
            .unwrap()
            .exit
            .success()
    );
    eventually("the runner is reaped", || state(inner).is_none()).await;

    orphan(r#""Freeze""#);
    assert!(matches!(state(bystander), Some('R' | 'S' | 'D')));
}

#[tokio::test]
async fn a_runner_outlives_sigterm_until_the_pod_agent_leaves() {
    let folder = TempDir::new().unwrap();
    let socket = folder.path().join("socket");
    let runner = Runner::listen(&socket, roots(&folder)).unwrap();
    let mut command = program();
    command
        .arg("--socket")
        .arg(&socket)
        .arg("--home")
        .arg(folder.path())
        .arg("--profile")
        .arg(folder.path());
    let mut child = command.kill_on_drop(true).spawn().unwrap();
    let (process, daemon) = with_daemon(&runner).await;

    nix::sys::signal::kill(
        nix::unistd::Pid::from_raw(child.id().unwrap() as i32),
        agora_runner::Signal::SIGTERM,
    )
    .unwrap();
    assert!(
        runner
            .output(shell("true"), LONG)
            .await
            .unwrap()
            .exit
            .success()
    );
    drop(runner);
    assert!(child.wait().await.unwrap().success());
    process.wait().await;
    assert_eq!(state(&daemon), None);
}

#[tokio::test]
async fn a_socket_is_connected_from_inside() {
    let (runner, folder) = start();
    let path = folder.path().join("socket");
    let listener = UnixListener::bind(&path).unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o777)).unwrap();
    let mut ours = runner.connect(&path).await.unwrap();
    listener.accept().unwrap().0.write_all(b"hi").unwrap();
    let mut heard = String::new();
    ours.read_to_string(&mut heard).unwrap();
    assert_eq!(heard, "hi");
}

#[tokio::test]
async fn no_path_leaves_its_root() {
    let (runner, folder) = start();
    runner.write(Root::Profile, "secret", "s").await.unwrap();
    symlink("../profile", folder.path().join("home/relative")).unwrap();
    symlink(
        folder.path().join("profile"),
        folder.path().join("home/absolute"),
    )
    .unwrap();
    let outside = folder.path().join("profile/secret");
    for path in [
        "../profile/secret",
        "relative/secret",
        "absolute/secret",
        outside.to_str().unwrap(),
    ] {
        assert_eq!(
            runner.read(Root::Home, path).await.unwrap_err().kind(),
            ErrorKind::PermissionDenied,
            "{path}"
        );
        assert!(runner.write(Root::Home, path, "x").await.is_err(), "{path}");
        assert!(runner.remove(Root::Home, path).await.is_err(), "{path}");
    }
    assert_eq!(runner.read(Root::Profile, "secret").await.unwrap(), b"s");
}

#[tokio::test]
async fn a_killed_runner_is_replaced_while_its_programs_run() {
    let (runner, _folder) = start();
    let _held = runner.spawn(shell("exec sleep 600")).await.unwrap();
    let grandparent = async || {
        let output = runner
            .output(shell("cut -d ' ' -f 4 /proc/$PPID/stat"), LONG)
            .await
            .unwrap();
        output.stdout.trim().to_owned()
    };
    let first = grandparent().await;
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &format!("kill -9 {first}")])
            .status()
            .unwrap()
            .success()
    );
    eventually("the runner is reaped", || state(&first).is_none()).await;
    assert_ne!(grandparent().await, first);
}

#[tokio::test]
async fn a_file_that_is_written_again_keeps_its_mode() {
    let (runner, _folder) = start();
    runner
        .output(shell("touch run; chmod 700 run"), LONG)
        .await
        .unwrap();
    runner
        .write(Root::Home, "run", "#!/bin/sh\nstat -c %a run")
        .await
        .unwrap();
    assert_eq!(
        runner.output(shell("./run"), LONG).await.unwrap().stdout,
        "700\n"
    );
}

#[tokio::test]
async fn a_broken_upload_keeps_the_old_file() {
    let (runner, folder) = start();
    runner.write(Root::Home, "a/b/c", "old").await.unwrap();
    let broken = stream::iter([
        Ok(Bytes::from(vec![0; 1 << 20])),
        Err(io::Error::other("cut")),
    ]);
    assert!(runner.upload(Root::Home, "a/b/c", broken).await.is_err());
    eventually("the draft is gone", || {
        folder.path().join("home/a/b").read_dir().unwrap().count() == 1
    })
    .await;
    assert_eq!(runner.read(Root::Home, "a/b/c").await.unwrap(), b"old");
}

#[tokio::test]
async fn an_archive_replaces_a_root_only_when_it_is_whole() {
    let (runner, _folder) = start();
    let large = vec![7; 3 << 20];
    runner.write(Root::Home, "deep/file", &large).await.unwrap();
    runner.write(Root::Home, "cache/file", "x").await.unwrap();
    runner.write(Root::Profile, "old", "x").await.unwrap();
    let chunks: Vec<_> = runner
        .archive(Root::Home, &["cache"])
        .await
        .unwrap()
        .try_collect()
        .await
        .unwrap();
    let archive = || stream::iter(chunks.clone()).map(Ok);

    let disowned = archive().chain(stream::iter([Err(io::Error::other("bad checksum"))]));
    assert!(runner.extract(Root::Profile, disowned).await.is_err());
    assert!(runner.describe(Root::Profile, "old").await.is_ok());

    runner.extract(Root::Profile, archive()).await.unwrap();
    let names: Vec<_> = runner
        .list(Root::Profile, "")
        .await
        .unwrap()
        .into_iter()
        .map(|entry| entry.name)
        .collect();
    assert_eq!(names, ["deep"]);
    assert_eq!(
        runner.read(Root::Profile, "deep/file").await.unwrap(),
        large
    );
}
