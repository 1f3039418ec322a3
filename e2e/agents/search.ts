// Looks for a value as a program in a workspace could.

/** A pattern that matches `text`, and so spelled that a search does not find its own command line. */
const disguised = (text: string) => `[${text[0]}]${text.slice(1)}`;

/** A shell command that lists each file under `folders`, and each process's variables and arguments, that has `text`. */
export const searchFor = (text: string, ...folders: string[]) =>
  `grep -rlsa --devices=skip -e '${disguised(text)}' /proc/[0-9]*/environ /proc/[0-9]*/cmdline ${folders.join(" ")}`;

/** The start of every stand-in for a model's key. Finding one shows that a search could see the program's variables. */
const STAND_IN = "agora-stand-in-";

/** A shell command whose output matches `ONLY_STAND_INS` if it finds a stand-in, and `key` nowhere. */
export const searchForKey = (key: string, ...folders: string[]) =>
  `echo "keys=[$(${searchFor(key, ...folders)})] stand-ins=$(${searchFor(STAND_IN)} | wc -l)"`;
export const ONLY_STAND_INS = /keys=\[\] stand-ins=[1-9]/;
