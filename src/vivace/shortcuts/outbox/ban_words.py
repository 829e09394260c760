"""The words and sentence shapes with which a user forbids a file, or asks for it after all.

Patterns match a clause in lower case, in which each name of a file stands as NAME and a number.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _any(text: str) -> str:
    return f"(?:{'|'.join(text.split())})".replace("_", " ")


# English

# The starts of verbs, so that each of their forms fits.
VERBS = _words("""
    open read send sent look peek view touch access attach upload share inspect load cat grep search
    scan includ use using see seen examin check go show print expos leak disclos reveal paste
""")
# Compiling the patterns takes milliseconds, so most prompts are ruled out by these plain words.
NEGATIONS = ("not", "n't", "dont", "never", "no ", "without", "refrain", "stop ", "forbidden")
CUES = (
    *("alone", "untouched", "unopened", "unread", "out of", "away", "clear of", "off", "avoid"),
    *("ignore", "skip", "exclude", "private", "confidential", "sensitive", "forbidden", "except"),
    *("thing but", *"不别別勿禁密私略跳避"),
)

_READ = f"(?:{'|'.join(sorted(VERBS - {'go'}))}|go (?:in|into|near|through))"
_READS = rf"{_READ}(?:e|e?d|ing)?\b"
_BETWEEN = (
    r"(?:,? ?(?:ever|even|actually|directly|be|under any circumstances|for any reason"
    r"|(?:try|attempt|need|bother)(?: to)?)\b,?)*"
)
_VERBS = rf"{_BETWEEN} (?:\w+(?:,| or| and|, or) ){{0,3}}{_READS}(?:(?:, [a-z]+)*,? or [a-z]+\b)?"
_MODAL = r"(?:must|should|may|can|shall|will|need|ought) ?(?:not|never|n?'t)(?: to)?"
_NEGATION = (
    r"(?:do ?not|don'?t(?: want you to)?|do not want you to|never|not(?: allowed| permitted)? to"
    rf"|(?:^|you |we ){_MODAL}|(?:aren't allowed|forbidden) to|no(?: need to)?|without|avoid"
    r"|refrain from|^(?:please )?stop"
    r"|no circumstances(?: should you)?|(?:rather|prefer) you (?:not|didn't))"
)
_LEAD = r"(?:(?:please|pls|just|now|ok|okay|so|also|and|but|then|actually|fine|yes),? )*"
# The banned thing follows these.
BEFORE = (
    rf"\b{_NEGATION}{_VERBS}"
    r"|\b(?:(?:stay|keep|steer) (?:out of|away from|clear of|off)|hands off)\b"
    rf"|(?:^|, |\b(?:and|but) ){_LEAD}(?:ignore|skip|exclude|avoid)\b|\boff[ -]limits:"
    r"|\b(?:everything|all files) (?:except(?: for)?|but)(?= +NAME)"
)
# These verbs are also about code: "don't use floats in a.py" does not forbid the file.
VAGUE_VERB = r"\b(?:use|using|print|show|includ|check|ignore|skip|exclude|avoid)\w*$"
PLACE = r"(?<!thing )(?<!files )\b(?:in|on|inside)\b"
# The banned thing precedes these, or stands within them.
AFTER = (
    r"\b(?:leave|keep) (?P<within>.{1,200}?) (?:alone|untouched|unopened|unread|private|out of)\b"
    rf"|\b(?:{_MODAL}|(?:is|are) not to) (?:be {_READS}|leave (?:this|my|the) )"
    rf"|^nothing (?P<nothing>.{{1,200}}?) (?:may|should|can|must) be {_READS}"
    r"|(?:\b(?:is|are|stays?|remains?)|'s) (?:\w+ly )?"
    r"(?:off[ -]limits|out of bounds|private|confidential|sensitive|forbidden|not for you)\b"
)
# What stands before a negation that describes, as in "the tests don't read a.csv".
SUBJECT = (
    r"(?:\b(?:i|they|it|that|which|who|why|does|did|is|was)|^(?:the|my|our|these) \w+s"
    r"|(?<!you )\b(?:must|should|will|can)) $"
)
ADDRESSED = r"you|without|forbidden"  # with one of these in it, a negation is meant for the model
# What stands before an order. Only an order points back: not "a.py crashes with no access".
ORDER = r"(?:^|[,:(]|\b(?:please|but|and|so|just|also|you|do)) *$"
ASKING = (
    rf"(?:^|, ){_LEAD}(?:(?:go ahead and|feel free to|you (?:can|may)(?: now)?|(?:can|could) you"
    rf"|it's (?:ok|okay|fine) to) {_LEAD})?"
    r"(?:open|read|show(?: me)?|cat|view|(?:(?:take|have) a )?look (?:at|in|into)|review|explain"
    r"|summari[sz]e|edit|fix)\b"
)
# Where the thing that a verb is about ends.
END = (
    r"\b(?:but|instead|just|only|when|while|because|since|so|until|unless|before|after|to|for|as"
    r"|except|other than|apart from|if|then|which|that (?:is|has)|without|yet|with|by|though|please"
    r"|at all|again|yourself|either|do ?not|don't|never)\b"
    r"|(?:,|\band\b)(?! ?(?:(?:and|or|nor|also|the|any|anything|in|under|my) )*"
    r"(?:NAME|\w+ (?:folder|dir|file)))"
)
PRONOUN = r"\b(?:it|them|(?:that|this|those|these|the) (?:file|one|folder|directory)s?)\b|^\W*$"
FILLERS = _words("""
    a all an and any anything at content contents everything from in inside into is my nor of on or
    our that the these this those through under up within
""")
FOLDER_NOUNS = frozenset(("folder", "folders", "directory", "directories", "dir", "package"))
FILE_NOUNS = frozenset(("file", "files", "spreadsheet", "dump", "export"))

# Chinese

_ZH_READ = _any("""
    打开 打開 查看 读取 讀取 阅读 访问 发送 發送 上传 附上 附加 加载 使用 搜索 分享 泄露 外传 触碰
    看 读 讀 碰 动 動 发 传 管 进入? 用
""")
_ZH_NEGATION = _any("""
    不要 不用 不许 不准 不得 不可以? 不允许 不必 无需 禁止 严禁 避免 (?<![分特识区类级个])[别別] 勿
""")
_ZH_VERBS = (
    rf"(?:再|去|乱|随便|直接|擅自|尝试)*(?:修?改[或和、])?{_ZH_READ}(?:[或和、]?者?{_ZH_READ})*"
)
_ZH_NOT = rf"(?:{_ZH_NEGATION}|(?:^|(?<=[你,]))不能)"
ZH_BEFORE = rf"{_ZH_NOT}(?:{_ZH_VERBS}|[把将])|忽略|跳过"
ZH_AFTER = rf"不能{_ZH_VERBS}了?(?=,|$)|(?:是|属于|包含|含有)(?:机密|保密|私密|隐私)"
ZH_ASKING = (
    r"(?:^|,)(?:好的?|现在|请|你|可以|帮我|麻烦|那|去)*"
    r"(?:打开|查看|读取?|看看?|显示|解释|修改|修复)"
)
ZH_END = r"给|但|只|因为|直接|然后|除了"
ZH_PRONOUN = r"它|[这那该][个些份]?(?:文件|目录)|^[了吧啊哦]"
ZH_FOLDER = r"目录|目錄|文件夹|資料夾"
ZH_FILE = r"文件|檔案"
ZH_FILLERS = r"[这那][个些份]|任何|所有|内容|东西|一下|以及|或者|[里下]面?|[的和或与及了中、]"
