"""Tables of known programs and their options. options.py explains the notation.

A read-only program lists only options that write nothing and run nothing. With any other option, or
an abbreviation, the command does not count as read-only.
"""

from enum import Enum, auto

from msgspec import Struct


class Use(Enum):
    """What a command does with a path."""

    LIST = auto()  # names and sizes only
    READ = auto()
    SEARCH = auto()  # may read any file below it
    WRITE = auto()  # may change it, or any file below it


class Program(Struct, frozen=True):
    """The options with which a program only reads, and what it does with its operands."""

    options: str = ""
    operands: Use | None = Use.READ  # None: they are not paths
    is_harmless: bool = False  # no argument at all makes it write or run anything
    script: str = ""  # the first operand is a pattern or script, unless one of these is given
    max_operands: int | None = None  # further operands would be written to, or would make something
    lists: str = ""  # options that lift that limit
    searches: str | bool = False  # options that make it read whole folders, or always
    follows: str | bool = False  # the same for following the links in them


HARMLESS = Program(operands=None, is_harmless=True)
CHECKSUM = Program("-bt -a= --tag")
CONTEXT = "-ABCem= -f< --after-context= --before-context= --context= --regexp= --file< --max-count="
MATCHING = (
    f"{CONTEXT} -acFHilnoPqvwx --count --files-with-matches --files-without-match --fixed-strings "
    "--ignore-case --invert-match --line-number --line-regexp --no-filename --null "
    "--only-matching --quiet --text --with-filename --word-regexp"
)
GREP = Program(
    f"{MATCHING} -bEGhILrRsz --binary-files= --color --exclude= --exclude-dir= --extended-regexp "
    "--include= --line-buffered --no-messages --perl-regexp --recursive",
    script="-e -f --regexp --file",
    searches="-r -R --recursive",
    follows="-R",
)

READERS = {
    **dict.fromkeys(("echo", "true", "false", ":", "pwd", "whoami", "id", "uname"), HARMLESS),
    **dict.fromkeys(("basename", "dirname", "seq", "tr", "which", "type", "nproc"), HARMLESS),
    **dict.fromkeys(("cksum", "md5sum", "sha1sum", "sha256sum", "sha512sum", "shasum"), CHECKSUM),
    **dict.fromkeys(("grep", "egrep", "fgrep"), GREP),
    **dict.fromkeys(("cat", "rev"), Program(is_harmless=True)),
    **dict.fromkeys(("readlink", "realpath"), Program("-efmnqs", Use.LIST)),
    "cd": Program("-LP", Use.LIST, max_operands=1),
    "cmp": Program("-bls -n="),
    "column": Program("-tx -cs="),
    "comm": Program(),
    "command": Program("-vV", None),
    "cut": Program("-s -bcdf= --complement --delimiter= --fields="),
    "date": Program("-Ru -I? --iso-8601 --utc", None),
    "df": Program("-hHikPT", Use.LIST),
    "diff": Program(
        "-abBcinNpqrsuwy -CUx= --brief --color --exclude= --recursive --unified",
        searches=True,
        follows=True,
    ),
    "du": Program("-abchkmsx -d= --apparent-size --exclude= --max-depth=", Use.LIST),
    "file": Program("-bhiL --brief --mime --mime-encoding --mime-type"),
    "head": Program("-qv -cn= --bytes= --lines="),
    "ls": Program(
        "-aAbBcCdfFgGhHiklmnopqrRsStuUvxX --all --almost-all --color --full-time "
        "--group-directories-first --human-readable --recursive --sort= --time-style=",
        Use.LIST,
    ),
    "nl": Program("-binsvw="),
    "od": Program("-abcdovx -AjNt="),
    "paste": Program("-s -d="),
    "printf": Program("", None),
    "rg": Program(
        f"{MATCHING} -.ILNpsSuU -dgjMrtT= --case-sensitive --color= --column --count-matches "
        "--files --follow --glob= --heading --hidden --iglob= --json --max-columns= --max-depth= "
        "--multiline --no-heading --no-ignore --no-line-number --no-messages --pcre2 --replace= "
        "--smart-case --sort= --stats --trim --type= --type-not= --vimgrep",
        script="-e -f --regexp --file --files",
        searches=True,
        follows="-L --follow",
    ),
    "sed": Program(
        "-Enrsuz -e= --expression= --quiet --regexp-extended", script="-e -f --expression --file"
    ),
    "sort": Program(
        "-bcdfghMnrsuVz -kt= -o> --key= --numeric-sort --output> --reverse --unique --version-sort"
    ),
    "stat": Program("-Lt -cf= --format= --printf=", Use.LIST),
    "tac": Program(),
    "tail": Program("-qrv -cn= --bytes= --lines="),
    "tree": Program("-aCdfFhips -ILP= --dirsfirst --gitignore --noreport --prune", Use.LIST),
    "uniq": Program("-cdiu -fs= --count --repeated --unique", max_operands=1),
    "wc": Program("-clLmw --bytes --chars --lines --words"),
}

DIFFS = (
    "-abpRsuwWz -BCMU? -GS= --abbrev --binary --cached --check --color --color-words "
    "--compact-summary --diff-filter= --exit-code --find-renames --function-context --histogram "
    "--ignore-all-space --ignore-blank-lines --ignore-space-change --merge-base --minimal "
    "--name-only --name-status --no-color --no-ext-diff --no-patch --no-prefix --no-renames "
    "--no-textconv --numstat --patch --patience --quiet --raw --relative --shortstat --staged "
    "--stat --summary --unified --word-diff"
)
COMMITS = (
    "-i -n= --abbrev-commit --after= --all --author= --before= --branches --committer= --count "
    "--date= --date-order --decorate --first-parent --follow --format --graph --grep= --left-right "
    "--max-count= --merges --no-decorate --no-merges --oneline --parents --pretty --remotes "
    "--reverse --since= --skip= --tags --topo-order --until="
)
REFS = "--contains= --format= --list --merged= --no-merged= --points-at= --sort= --color --no-color"

GIT_OPTIONS = "-P -C= --no-pager --no-optional-locks"
GIT_READERS = {
    "blame": Program("-CelMsw -L= --date= --line-porcelain --porcelain"),
    "branch": Program(
        f"{REFS} -arv --all --remotes --show-current --verbose",
        None,
        max_operands=0,
        lists="--list",
    ),
    "describe": Program("--abbrev --all --always --dirty --long --match= --tags", None),
    "diff": Program(DIFFS, searches=True),
    "grep": Program(f"{MATCHING} -EhILpW --cached --name-only", script=GREP.script, searches=True),
    "log": Program(
        f"{DIFFS} {COMMITS}",
        searches="-p -u -U -W --patch --unified --binary --check --color-words --word-diff "
        "--function-context",
    ),
    "ls-files": Program(
        "-cdimostz --cached --deleted --exclude-standard --ignored --modified --others --stage",
        Use.LIST,
    ),
    "ls-tree": Program("-dlrtz --name-only", Use.LIST),
    "merge-base": Program("--all --is-ancestor", None),
    "reflog": Program(COMMITS, None, max_operands=0),
    "remote": Program("-v --verbose", None, max_operands=0),
    "remote get-url": Program("--all --push", None),
    "rev-list": Program(COMMITS, Use.LIST),
    "rev-parse": Program(
        "-q --abbrev-ref --git-dir --is-inside-work-tree --short --show-prefix --show-toplevel "
        "--symbolic-full-name --verify",
        None,
    ),
    "shortlog": Program(f"{COMMITS} -ens --email --numbered --summary", Use.LIST),
    "show": Program(f"{DIFFS} {COMMITS}", searches=True),
    "show-ref": Program("--heads --tags", None),
    "stash list": Program("--oneline", None),
    "status": Program(
        "-bsvz -u? --branch --ignored --long --porcelain --short --untracked-files",
        Use.LIST,
        searches="-v",
    ),
    "tag": Program(f"{REFS} -l -n?", None, max_operands=0, lists="-l --list"),
    "worktree list": Program("--porcelain", None),
}

# The tests and actions of `find` that only read, by how many values each takes.
FIND_SWITCHES = (
    "( ) ! -a -and -o -or -not -depth -empty -executable -false -ls -print -print0 -prune -quit "
    "-readable -true -writable -xdev"
)
FIND_TESTS = (
    "-atime -ctime -group -iname -ipath -iregex -maxdepth -mindepth -mmin -mtime -name -newer "
    "-path -perm -printf -regex -regextype -size -type -user -wholename"
)

# Never read-only. They are listed so that Read, Edit and WebFetch rules bind them.
OTHER_READERS = (
    ". source awk base64 bat gawk hexdump jq less more nano scp strings tar vi vim xxd yq zcat zip"
)
COPIERS = "cp install ln rsync"  # read every operand but the last, which they write
WRITERS = "chgrp chmod chown mkdir mv rm rmdir shred tee touch truncate unlink"
FETCHERS = "curl wget"
