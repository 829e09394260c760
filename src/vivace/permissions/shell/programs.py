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
    MAY_READ = auto()  # a word of a command whose effects are unknown
    MAY_WRITE = auto()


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
    **dict.fromkeys(("break", "continue", "arch", "uptime", "groups"), HARMLESS),
    **dict.fromkeys(("awk", "gawk", "mawk"), Program("-Fv= -f<", script="-f")),
    "base64": Program("-d -w= -o> --decode", max_operands=1),
    "cd": Program("-LP", Use.LIST, max_operands=1),
    "cmp": Program("-bls -n="),
    "column": Program("-tx -cs="),
    "comm": Program(),
    "command": Program("-vV", None),
    "cut": Program("-s -bcdf= --complement --delimiter= --fields="),
    "date": Program("-Ru -I? --iso-8601 --utc", None),
    "df": Program("-hHikPT", Use.LIST),
    "diff": Program(
        "-abBcinNpqrsuwy -CIUWx= --brief --color --exclude= --ignore-all-space --recursive "
        "--side-by-side --suppress-common-lines --unified",
        searches=True,
        follows=True,
    ),
    "du": Program("-abchkmsx -d= --apparent-size --exclude= --max-depth=", Use.LIST),
    "file": Program("-bhiL --brief --mime --mime-encoding --mime-type"),
    "fold": Program("-bs -w="),
    "free": Program("-bghkm", None),
    "head": Program("-qv -cn= --bytes= --lines="),
    "hexdump": Program("-bcCdovx -ns="),
    "hostname": Program("-s", None, max_operands=0),
    "jq": Program(
        "-acCejMnrRsS -f< --compact-output --exit-status --from-file< --indent= --null-input "
        "--raw-input --raw-output --slurp --sort-keys --tab",
        script="-f --from-file",
    ),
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
        "--no-config --no-ignore-vcs --type-list "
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
    "strings": Program("-a -nt="),
    "tac": Program(),
    "tail": Program("-qrv -cn= --bytes= --lines="),
    "tree": Program(
        "-aCdfFhips -ILP= --charset= --du --dirsfirst --gitignore --noreport --prune", Use.LIST
    ),
    "uniq": Program("-cdiu -fs= --count --repeated --unique", max_operands=1),
    "wc": Program("-clLmw --bytes --chars --lines --words"),
    "xxd": Program("-cgls=", max_operands=1),
}

DIFFS = (
    "-abpRsuwWz -BCMU? -GS= --abbrev --binary --cached --check --color --color-words "
    "--compact-summary --diff-filter= --exit-code --find-renames --function-context --histogram "
    "--ignore-all-space --ignore-blank-lines --ignore-space-change --merge-base --minimal "
    "--name-only --name-status --no-color --no-ext-diff --no-patch --no-prefix --no-renames "
    "--no-textconv --numstat --patch --patience --quiet --raw --relative --shortstat --staged "
    "--stat --summary --unified --word-diff --color-moved --dirstat --find-copies --full-index "
    "--ignore-cr-at-eol --ignore-space-at-eol --pickaxe-regex"
)
COMMITS = (
    "-i -n= --abbrev-commit --after= --all --author= --before= --branches --committer= --count "
    "--date= --date-order --decorate --first-parent --follow --format --graph --grep= --left-right "
    "--max-count= --merges --no-decorate --no-merges --oneline --parents --pretty --remotes "
    "--reverse --since= --skip= --tags --topo-order --until= -EFg --all-match --ancestry-path "
    "--boundary --cherry-mark --cherry-pick --extended-regexp --full-history --invert-grep "
    "--left-only --no-walk --not --regexp-ignore-case --relative-date --right-only "
    "--simplify-by-decoration --source"
)
REFS = "--contains= --format= --list --merged= --no-merged= --points-at= --sort= --color --no-color"

PATCHES = (
    "-p -u -U -W --patch --unified --binary --check --color-words --word-diff --function-context"
)

GIT_OPTIONS = "-P -C= --no-pager --no-optional-locks"
GIT_READERS = {
    "blame": Program("-CelMsw -L= --date= --line-porcelain --porcelain"),
    "branch": Program(
        f"{REFS} -arv --all --remotes --show-current --verbose",
        None,
        max_operands=0,
        lists="--list",
    ),
    "cat-file": Program("-epst", searches=True),
    "check-ignore": Program("-nqv --no-index --verbose", Use.LIST),
    "cherry": Program("-v", None),
    "config": Program("--get --get-all --global --local --show-origin", None, max_operands=1),
    "count-objects": Program("-Hv", None),
    "describe": Program("--abbrev --all --always --dirty --long --match= --tags", None),
    "diff": Program(DIFFS, searches=True),
    "diff-tree": Program(f"{DIFFS} -r --no-commit-id --root", searches=PATCHES),
    "for-each-ref": Program(f"{REFS} --count=", None),
    "grep": Program(f"{MATCHING} -EhILpW --cached --name-only", script=GREP.script, searches=True),
    "log": Program(f"{DIFFS} {COMMITS} -L=", searches=f"{PATCHES} -L"),
    "ls-files": Program(
        "-cdimostz --cached --deleted --exclude-standard --ignored --modified --others --stage "
        "-u --directory --error-unmatch --full-name --unmerged",
        Use.LIST,
    ),
    "ls-tree": Program("-dlrtz --full-tree --long --name-only", Use.LIST),
    "merge-base": Program("--all --is-ancestor", None),
    "name-rev": Program("--name-only --tags", None),
    "reflog": Program(COMMITS, None, max_operands=0),
    "reflog show": Program(COMMITS, None),
    "remote": Program("-v --verbose", None, max_operands=0),
    "remote get-url": Program("--all --push", None),
    "rev-list": Program(COMMITS, Use.LIST),
    "rev-parse": Program(
        "-q --abbrev-ref --git-dir --is-inside-work-tree --short --show-prefix --show-toplevel "
        "--symbolic-full-name --verify --absolute-git-dir --git-common-dir --git-path= --quiet",
        None,
    ),
    "shortlog": Program(f"{COMMITS} -ens --email --numbered --summary", Use.LIST),
    "show": Program(f"{DIFFS} {COMMITS}", searches=True),
    "show-ref": Program("-q --heads --quiet --tags --verify", None),
    "stash list": Program("-n= --date= --format --oneline --pretty", None),
    "stash show": Program(DIFFS, searches=True),
    "status": Program(
        "-bsvz -u? --branch --ignored --long --porcelain --short --untracked-files",
        Use.LIST,
        searches="-v",
    ),
    "symbolic-ref": Program("-q --quiet --short", None, max_operands=1),
    "tag": Program(f"{REFS} -l -n?", None, max_operands=0, lists="-l --list"),
    "worktree list": Program("--porcelain", None),
}

# These print their version without loading the project's code, which yarn, cargo or mvn may do.
VERSIONED = (
    "bash bun clang cmake curl deno docker g++ gcc gh git jq make node npm perl pip pip3 psql "
    "python python3 rg ruby sqlite3 uv"
)
QUERIES = ("go version", "java -version", "node -v", "npm -v", "python -V", "python3 -V", "ruby -v")
# Variables that change only how a read-only program prints, with a pattern for their values.
DISPLAY_VARIABLES = r"(?:LANG|LC_[A-Z]+|NO_COLOR|COLUMNS)=[\w.-]*|TZ=UTC|(?:GIT_)?PAGER=cat"

# The tests and actions of `find` that only read, by how many values each takes.
FIND_SWITCHES = (
    "( ) ! -a -and -o -or -not -depth -empty -executable -false -ls -print -print0 -prune -quit "
    "-readable -true -writable -xdev"
)
FIND_TESTS = (
    "-atime -ctime -group -iname -ipath -iregex -maxdepth -mindepth -mmin -mtime -name -newer "
    "-lname -newermt -path -perm -printf -regex -regextype -size -type -user -wholename"
)

# Never read-only. They are listed so that Read, Edit and WebFetch rules bind them.
OTHER_READERS = ". source bat less more nano scp tar vi vim yq zcat zip"
EDITING_READERS = "nano scp tar vi vim yq zip"  # those that can also write
COPIERS = "cp install ln rsync"  # read every operand but the last, which they write
WRITERS = "chgrp chmod chown mkdir mv rm rmdir shred tee touch truncate unlink"
FETCHERS = "curl wget"
