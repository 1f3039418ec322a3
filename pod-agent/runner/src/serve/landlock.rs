//! A Landlock domain that forbids as little as one can. Its use is that no process in a domain may inspect one outside.

use std::fs::File;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::{io, ptr};

use nix::errno::Errno;
use nix::libc::{self, SYS_landlock_add_rule, SYS_landlock_create_ruleset, c_long, syscall};
use nix::sys::prctl;

const ASK_VERSION: c_long = 1;
/// Before this version, which came with Linux 5.19, no process in a domain could move a file to another folder.
const LOWEST_VERSION: c_long = 2;
const RULE_FOR_FOLDER: c_long = 1;
const MOVE_FILES: u64 = 1 << 13;
const NO_FLAGS: c_long = 0;

#[repr(C, packed)]
struct FolderRule {
    allowed: u64,
    folder: RawFd,
}

pub struct Domain(OwnedFd);

#[expect(unsafe_code)]
impl Domain {
    /// Returns `None` where the kernel or the seccomp profile has no Landlock to offer.
    pub fn new() -> io::Result<Option<Self>> {
        let none = ptr::null::<u64>();
        // SAFETY: with this flag, the call reads no memory.
        let version = unsafe { syscall(SYS_landlock_create_ruleset, none, 0_usize, ASK_VERSION) };
        if version < LOWEST_VERSION {
            return Ok(None);
        }
        // A domain must govern something. This one governs moving files, and then allows that everywhere.
        let governed = MOVE_FILES;
        let size = size_of_val(&governed);
        // SAFETY: the call reads `size` bytes, which outlive it.
        let rules = Errno::result(unsafe {
            syscall(SYS_landlock_create_ruleset, &governed, size, NO_FLAGS)
        })?;
        // SAFETY: the kernel has just opened it for us.
        let domain = Self(unsafe { OwnedFd::from_raw_fd(rules as RawFd) });
        let root = File::open("/")?;
        let rule = FolderRule {
            allowed: MOVE_FILES,
            folder: root.as_raw_fd(),
        };
        // SAFETY: the call only reads the rule, which outlives it.
        Errno::result(unsafe {
            syscall(
                SYS_landlock_add_rule,
                rules,
                RULE_FOR_FOLDER,
                &rule,
                NO_FLAGS,
            )
        })?;
        Ok(Some(domain))
    }

    pub fn enter(&self) -> io::Result<()> {
        prctl::set_no_new_privs()?;
        let rules = c_long::from(self.0.as_raw_fd());
        // SAFETY: this call takes only numbers.
        Errno::result(unsafe { syscall(libc::SYS_landlock_restrict_self, rules, NO_FLAGS) })?;
        Ok(())
    }
}
