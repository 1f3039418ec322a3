//! Copies between two real runners. Both run as an ordinary user, and `find` and `cksum` judge the result.

use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::pin::pin;
use std::time::{Duration, SystemTime};

use agora_runner::{
    Command, CopyDestination, CopySource, Programs, Root, Roots, Round, Runner, User,
};
use futures::{TryStreamExt, poll, stream};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

/// Long enough for a file's next change to be sure of getting another time.
const SETTLING: Duration = Duration::from_millis(150);

struct Home {
    runner: Runner,
    folder: TempDir,
}

impl Home {
    fn new() -> Self {
        let folder = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o755))
            .tempdir()
            .unwrap();
        let roots = Roots {
            home: folder.path().join("home"),
            profile: folder.path().join("profile"),
        };
        let program = tokio::process::Command::new(env!("CARGO_BIN_EXE_agora-runner"));
        let runner = Runner::child(program, roots, User::unprivileged()).unwrap();
        Self { runner, folder }
    }

    /// Runs a script in home, and gives what it printed.
    async fn shell(&self, script: &str) -> String {
        let script = format!("cd {}/home; {script}", self.folder.path().display());
        let command = Command::new("sh").args(["-c", &script]);
        let (command, mut out) = command.pipe_from(&[1]).unwrap();
        let _process = self.runner.spawn(command).await.unwrap();
        let mut printed = Vec::new();
        out.read_to_end(&mut printed).await.unwrap();
        printed.escape_ascii().to_string().replace("\\n", "\n")
    }

    /// Every name with its kind, mode, time, links and contents. This unlocks the files as it goes.
    async fn inventory(&self) -> String {
        self.shell(
            r"find . -mindepth 1 ! -type l -printf '%p %y %m %T@ %n\n' -exec chmod u+rwx {} \; | sort
              find . -type l -printf '%p -> %l %T@\n' | sort
              find . -type f -exec cksum {} + | sort",
        )
        .await
    }
}

struct Copy<'a> {
    from: &'a Home,
    source: CopySource,
    destination: CopyDestination,
}

impl<'a> Copy<'a> {
    async fn begin(from: &'a Home, to: &Home) -> Self {
        Self {
            from,
            source: from.runner.copy_from(Root::Home, &["cache"]).await.unwrap(),
            destination: to.runner.copy_to(Root::Home).await.unwrap(),
        }
    }

    /// Gives how many bytes the round took.
    async fn round(&mut self, programs: Programs) -> io::Result<usize> {
        let round = Round {
            programs,
            began: SystemTime::now(),
            mapped_inodes: self.from.runner.mapped_inodes().await?,
        };
        let chunks: Vec<_> = self.source.round(&round).await?.try_collect().await?;
        let bytes = chunks.iter().map(|chunk| chunk.len()).sum();
        let data = stream::iter(chunks.into_iter().map(Ok));
        self.destination.round(data).await?;
        Ok(bytes)
    }

    /// Gives how many bytes were sent with the programs stopped.
    async fn finish(mut self) -> usize {
        self.from.runner.freeze().await.unwrap();
        let bytes = self.round(Programs::Stopped).await.unwrap();
        self.from.runner.thaw().await.unwrap();
        self.destination.finish().await.unwrap();
        bytes
    }
}

#[tokio::test]
async fn the_last_round_sends_only_what_changed() {
    let (from, to) = (Home::new(), Home::new());
    from.shell("head -c 5M /dev/urandom >large; echo one >small; echo x >gone")
        .await;
    tokio::time::sleep(SETTLING).await;
    let mut copy = Copy::begin(&from, &to).await;
    assert!(copy.round(Programs::Running).await.unwrap() > 5 << 20);

    // The size and the time of modification are as they were.
    from.shell("cp -p small old; echo two >small; touch -r old small; rm old gone")
        .await;
    assert!(copy.finish().await < 1000);
    assert_eq!(to.inventory().await, from.inventory().await);
}

#[tokio::test]
async fn hard_links_and_holes_take_no_more_room_than_at_the_source() {
    let (from, to) = (Home::new(), Home::new());
    from.shell(
        "head -c 2M /dev/urandom >a; mkdir d; for n in 1 2 3 4 5 6 7 8 9; do ln a d/$n; done
         truncate -s 20M sparse; echo middle >>sparse; truncate -s 40M sparse",
    )
    .await;
    let mut copy = Copy::begin(&from, &to).await;
    assert!((2 << 20..3 << 20).contains(&copy.source.size()));
    assert!(copy.round(Programs::Running).await.unwrap() < 3 << 20);
    copy.finish().await;

    let used: u32 = to.shell("du -sk | cut -f1").await.trim().parse().unwrap();
    assert!(used < 3 << 10, "{used} KiB");
    assert_eq!(to.inventory().await, from.inventory().await);
}

#[tokio::test]
async fn what_its_owner_cannot_read_is_copied_and_stays_locked_on_both_sides() {
    let (from, to) = (Home::new(), Home::new());
    from.shell(
        r#"mkdir -p closed/inner modules/v1 unlisted; echo a >secret; echo b >closed/inner/file
           echo c >modules/v1/file; echo d >unlisted/file; ln secret closed/again
           echo e >"$(printf 'not\377utf8')"; ln -s nowhere dangling; mkfifo pipe
           chmod 0 secret closed/inner/file closed/inner closed; chmod -R a-w modules; chmod 400 unlisted"#,
    )
    .await;
    to.shell("mkdir -p old/deep; touch old/deep/file; chmod 0 old/deep; chmod 500 old")
        .await;
    let mut copy = Copy::begin(&from, &to).await;
    copy.round(Programs::Running).await.unwrap();
    copy.finish().await;

    from.shell("rm pipe").await;
    let copied = to.inventory().await;
    assert!(copied.contains("./closed/inner/file f 0 "), "{copied}");
    assert_eq!(copied, from.inventory().await);
}

#[tokio::test]
async fn a_folder_that_is_locked_during_a_round_waits_for_the_last() {
    let (from, to) = (Home::new(), Home::new());
    from.shell("mkdir -p d/inner; for n in $(seq 200); do echo $n >d/$n; ln -s $n d/link$n; done")
        .await;
    let mut copy = Copy::begin(&from, &to).await;
    let mut locking = pin!(from.shell("for n in $(seq 100); do chmod 0 d; chmod 755 d; done"));
    while poll!(&mut locking).is_pending() {
        copy.round(Programs::Running).await.unwrap();
    }
    copy.finish().await;
    assert_eq!(to.inventory().await, from.inventory().await);
}

#[tokio::test]
async fn a_snapshot_also_has_what_its_owner_cannot_read() {
    let (from, to) = (Home::new(), Home::new());
    from.shell("mkdir closed; echo a >closed/secret; chmod 0 closed/secret closed")
        .await;
    let archive = from.runner.archive(Root::Home, &[]).await.unwrap();
    to.runner.extract(Root::Home, archive).await.unwrap();
    let read =
        "chmod 700 closed; stat -c %a closed/secret; chmod 600 closed/secret; cat closed/secret";
    assert_eq!(to.shell(read).await, "0\na\n");
    assert_eq!(from.shell(read).await, "0\na\n");
}

#[tokio::test]
async fn a_write_through_a_memory_map_is_not_missed() {
    let (from, to) = (Home::new(), Home::new());
    let script = "
import mmap, os, signal, time
file = open('database', 'r+b')
memory = mmap.mmap(file.fileno(), 0)
memory[:3] = b'old'
def write(*_): memory[:3] = b'new'; open('written', 'w')
signal.signal(signal.SIGUSR1, write)
open('mapped', 'w').write(str(os.getpid()))
time.sleep(600)";
    from.shell("head -c 4096 /dev/zero >database").await;
    let python = format!(
        "cd {}/home; exec python3 -c \"{script}\"",
        from.folder.path().display()
    );
    let command = Command::new("sh").args(["-c", &python]);
    let _database = from.runner.spawn(command).await.unwrap();
    let wait_for = |name| format!("timeout 20 sh -c 'until [ -e {name} ]; do sleep 0.05; done'");
    from.shell(&wait_for("mapped")).await;
    tokio::time::sleep(SETTLING).await;

    let mut copy = Copy::begin(&from, &to).await;
    copy.round(Programs::Running).await.unwrap();
    from.shell(&format!(
        "kill -USR1 $(cat mapped); {}",
        wait_for("written")
    ))
    .await;
    copy.finish().await;
    assert_eq!(to.shell("head -c 3 database").await, "new");
}

#[tokio::test]
async fn a_copy_that_is_given_up_leaves_the_destination_as_it_was() {
    let (from, to) = (Home::new(), Home::new());
    from.shell("echo new >file; mkdir cache; echo x >cache/file")
        .await;
    to.shell("echo old >file").await;
    let mut copy = Copy::begin(&from, &to).await;
    copy.round(Programs::Running).await.unwrap();
    drop(copy);
    assert_eq!(to.shell("cat file").await, "old\n");

    Copy::begin(&from, &to).await.finish().await;
    assert_eq!(to.shell("cat file; ls -A").await, "new\nfile\n");
}

#[tokio::test]
async fn what_a_killed_copy_left_is_removed_before_the_room_is_measured() {
    let to = Home::new();
    to.shell("mkdir .agora-incoming; echo half >.agora-incoming/file")
        .await;
    to.runner.room(Root::Home).await.unwrap();
    assert_eq!(to.shell("ls -A").await, "");
}

#[tokio::test]
async fn a_file_that_cannot_be_read_is_named_before_any_program_is_stopped() {
    let (from, to) = (Home::new(), Home::new());
    // Only root can make a file of another user. Anyone can make a path that is too long to open.
    let is_root = from.folder.path().metadata().unwrap().uid() == 0;
    let name = if is_root {
        let foreign = from.folder.path().join("home/foreign");
        std::fs::write(&foreign, "x").unwrap();
        std::fs::set_permissions(foreign, PermissionsExt::from_mode(0o600)).unwrap();
        "foreign: Permission denied"
    } else {
        from.shell("mkdir -p $(printf 'deep/%.0s' $(seq 900))")
            .await;
        "deep/deep"
    };
    let mut copy = Copy::begin(&from, &to).await;
    let error = copy.round(Programs::Running).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    let expected = format!("could not read {name}");
    assert!(error.to_string().starts_with(&expected), "{error}");
}

/// A shell command that changes home in some way, or fails because the names do not suit it.
fn change() -> impl Strategy<Value = String> {
    let name = || select(vec!["a", "b", "c", "a/a", "a/b", "b/a", "a/a/a"]);
    let commands = select(vec![
        "echo $$ >ONE",
        "echo $$ >ONE",
        "echo more >>ONE",
        "mkdir -p ONE",
        "rm -rf ONE",
        "mv -T ONE TWO",
        "ln -fT ONE TWO",
        "ln -fT ONE TWO",
        "ln -sfT TWO ONE",
        "chmod 0 ONE",
        "chmod 755 ONE",
        "truncate -s 300K ONE",
    ]);
    (commands, name(), name())
        .prop_map(|(command, one, two)| command.replace("ONE", one).replace("TWO", two))
}

async fn copy_among_changes(batches: Vec<Vec<String>>) {
    let (from, to) = (Home::new(), Home::new());
    let mut copy = Copy::begin(&from, &to).await;
    for (number, batch) in batches.iter().enumerate() {
        let script = batch.join("\n");
        if number % 2 == 0 {
            from.shell(&script).await;
            tokio::time::sleep(SETTLING).await;
            copy.round(Programs::Running).await.unwrap();
        } else {
            let (_, sent) = tokio::join!(from.shell(&script), copy.round(Programs::Running));
            sent.unwrap();
        }
    }
    copy.finish().await;
    assert_eq!(to.inventory().await, from.inventory().await);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 30,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 100,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_copy_is_exact_whatever_changes_between_and_during_rounds(
        batches in prop::collection::vec(prop::collection::vec(change(), 0..25), 2..5),
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(copy_among_changes(batches));
    }
}
