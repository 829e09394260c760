"""The words and sentence shapes that `intent` knows.

Patterns match a prompt in lower case, where FILE, PATH and CODE stand for the names in it. They
stay text until first use, to keep the import cheap.
"""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _any(text: str) -> str:
    return f"(?:{'|'.join(text.split())})"


# Names

EXTENSIONS = _words("""
    adoc asm astro bash bat bazel bib bin bzl c cc cfg cjs clj cmake cmd conf cpp crt cs csproj css
    csv cu cxx dart db diff dockerfile docx el elm env erl ex example exs fish fs gemspec gif go
    gql gradle graphql groovy gz h hcl hh hpp hs htm html ini ipynb j2 java jinja jl jpeg jpg js
    json json5 jsonc jsonl jsx key kt kts less lock log lua m md mdx mjs mk ml mm mod mts nim nix
    patch pdf pem php pl plist png po prisma properties proto ps1 py pyi pyx r rb rs rst sass sbt
    scala scss sh sln sol sql sqlite sum svelte svg swift tar tex tf tfvars toml tpl ts tsv tsx txt
    vim vue webp xlsx xml yaml yml zig zip zsh
""")
FILE_NAMES = _words("""
    brewfile caddyfile containerfile dockerfile gemfile jenkinsfile justfile makefile pipfile
    procfile rakefile readme vagrantfile
    AUTHORS CHANGELOG CODEOWNERS CONTRIBUTING COPYING LICENCE LICENSE NOTICE
""")
DOMAINS = _words("com dev edu gov net org")
# An identifier with no shape of its own, which the words beside it give away.
NAMED_CODE = (
    r"(?a)\bthe (\w{3,}) (?:function|method|class|struct|interface|trait|enum|component|macro)\b"
    r"|\b(?:function|method|class|struct|interface|trait|enum) ([A-Z]\w{2,})\b"
    r"|\b[Ww]here(?: is|'s) (\w{3,}) (?:defined|declared|used|called)\b"
    r"|(?<![\w./-])(\w{3,}) ?(?:这个)?(?:函数|方法|类(?![型似别])|结构体)"
)
VAGUE = _words("above base current first last new next old other parent same that this whole")

# English

# These are nouns after a determiner: "the build command", "the last commit".
ACTIONS_OR_NOUNS = _words("""
    archive build change comment commit deploy download format install lint merge patch push release
    run start stash test update upload
""")
ACTIONS = ACTIONS_OR_NOUNS | _words("""
    add adjust amend append apply bump checkout clean clear clone close compile configure convert
    copy correct create delete disable document drop edit enable execute extract fix generate
    implement improve increase inline insert kill launch make migrate modify move optimise optimize
    overwrite publish pull purge put rebase rebuild redo reduce refactor reformat remove rename
    reorder repair replace rerun reset resolve restart restore revert rewrite save send set
    simplify sort split stage stop switch tidy translate undo uninstall upgrade wipe wrap write
    approve hide nuke pin prune regenerate retire retry rip ship silence skip squash swap trash turn
    adding changing creating deleting editing fixing making removing renaming replacing updating
""")
ANALYSIS = _words("""
    analyse analysis analyze assess audit broken bug bugs cause causes compare comparison critique
    debug describe diagnose difference differences evaluate explain explanation interpret
    investigate mean meaning means overview purpose reason reasons recommend review should suggest
    summarise summarize summary understand versus vs why would wrong
    best better bottleneck problem problems caused causing happen happened happens safe think
    reasoning tradeoffs understanding walk worse
""")
DETERMINERS = _words(
    "a all any available each every last latest max my our post pre recent the what which"
)
# Each begins a second clause, or is the object of a second verb.
JOINERS = _words("""
    after afterwards also and because before but else finally if it next once or otherwise plus
    please so them then though to too unless until while
""")
ENGLISH = (ACTIONS | ANALYSIS | DETERMINERS | JOINERS) | _words("""
    about are at can cat continue could count detail details did display do does elaborate find for
    from go has have hello hey hi how i in is list look me more no not of ok on open print read say
    search see show tell thanks that there this us view we when where who with yes you
    git grep ls pwd
""")
# Common in other languages that use these letters, and rare in English.
FOREIGN = _words("""
    alle alles archivo archivos arquivo arquivos auch avec bestand bitte che como cosa dan dann das
    datei dateien degli della dem der des die donde een ein eine el es esta este fichier fichiers
    für gibt het ich il ist las le les los luego meine mir mis moi mostra muestra nicht och oder
    para por pour puis qual que quel quels qui sind sont todos tous uma una und une von welche wie
    yang zeig zeige
""")
# What a tool can list or report. Any other noun has to be a plural in a clearly English sentence.
THINGS = _words("""
    account agent alias branch bucket change cluster command commit container context database
    dependencies diff directories directory environment extension file folder history image issue
    job log model module namespace node package pipeline plugin pod port process profile project
    region release remote repo repositories repository request script server service session
    setting skill stash status table tag task test ticket tool user variable version volume
    workflow workspace
    alerts apps backups bookmarks certificates contacts customers dashboards deployments domains
    endpoints events indexes instances invoices machines meetings members migrations notes orders
    policies products queues reminders reports roles routes secrets snapshots subscriptions teams
    templates todos topics webhooks worktrees
""")
# Words before a noun that leave none of it out. An unknown one may be a filter: "stale branches".
QUALIFIERS = THINGS | _words("""
    available aws cloud conda current docker env git installed kubernetes mcp npm pip pull
    python recent working
""")
# Plurals that take judgement or arithmetic to list.
JUDGEMENTS = _words("""
    advantages alternatives amounts anomalies approaches assumptions averages basics benefits
    bottlenecks candidates cases choices concerns conflicts cons consequences counts defects
    disadvantages downsides drawbacks duplicates errors essentials examples failures fixes flaws
    gaps highlights ideas implications improvements inconsistencies instructions leaks limitations
    mistakes numbers ones options others outliers pitfalls priorities problems pros questions
    recommendations regressions risks similarities smells solutions steps strengths suggestions
    sums takeaways thoughts tips totals tradeoffs typos vulnerabilities weaknesses
""")

EN_POLITE = (
    r"^(?:(?:hey|hi|ok|okay|now|just|please|pls|(?:can|could|would|will) (?:you|u)),? )+"
    r"|(?:,? (?:please|pls|thanks|thank you|for me))+$"
)
EN_CUE = (
    r"(?:what|which|who|whose|how (?:many|much|big|large|long|old|often)"
    r"|(?:where|when) (?:is|are|was|were|do|does|did|can)|is|are|was|were|does|did|has|any"
    r"|(?:do|am|have) (?:i|we)|list|show|display|print|cat|view|let me see|find|search|count"
    r"|tell me|do you know|give me (?:a|the) list|grep|ls|pwd|git (?:status|log|diff))\b"
)
# These begin like a question, but ask for work.
EN_REQUEST = (
    r"^(?:what about|find (?:a|an|some)\b|cat (?!the contents)[a-z])|(?<!^do )\b(?:you|u)\b"
    r"|\b(?:ways?|chance|possible|time (?:to|we)|into|instead|needs?|wants?|let'?s)\b"
    # A statement ("what i meant was"), something to make, or a second verb's object at the end.
    r"|^what (?:i|we)\b|^show (?:me|us) an? (?!list)|^count (?!(?:the|all|of|my|our|\w+s|[A-Z]+)\b)"
    r"|^count (?:comes|goes|shows|looks|seems|returns|gives|stays|keeps|drops|resets)\b"
    r"|\b(?:that|those) (?:out|up|off|down|over)$|\bthose$|\bas well$"
    # The cue is the subject of a complaint: "search is slow", "list view doesn't scroll".
    r"|^(?:list|display|print|view|search|count)(?: \w+)? "
    r"(?:is|are|was|does|has|won|can)(?:n?'?t)?\b"
    # What the program is to show, and where: "display a badge", "print the id in each line".
    r"|^(?:show|display|print|list) (?!me |us )(?:an? (?!list)|.*\b(?:to|when|each|every|in an?) )"
    r"|^(?:show|display|print) (?!me |us ).*\b(?:in|on|at|as|by|with|per|under|above|below) "
    r"(?!FILE|PATH|(?:this|the|my) (?:current )?(?:project|repo|directory|folder|branch))"
    r"|^list .*\b(?:in|on) the (?!(?:current )?(?:project|repo|directory|folder|branch|database))"
)
# These may name a feature ("list items overlap"), so they have to end in something known.
EN_BARE_VERB = (
    r"(?:show|display|print|view) (?!me |us )"
    r"|(?:list|find|search|count) (?!(?:the|all|my|our|only|every|for) )"
)
EN_HOW = r"\bhow\b(?! (?:many|much|big|large|long|old|often)\b)|\bthe point of\b|going on"
_EN_SEE = r"(?:show(?: me| us)?|display|print|cat|view|let me see)"
_EN_WHOLE = r"(?:(?:the )?contents? of )?(?:(?:the|my|our) )?(?:files? )?"
EN_BARE_DISPLAY = rf"{_EN_SEE} {_EN_WHOLE}FILE(?: file)?"
EN_DISPLAY = rf"(?:{_EN_SEE}|what is in|what are(?= the contents)) {_EN_WHOLE}FILE(?: files?)?"
_EN_THING = r"(?P<thing>[a-z]+(?: [a-z]+){0,2}?)"
_EN_PLACE = r"(?: here| (?:in|under) (?:PATH|(?:this|the|my) (?:project|repo|directory|folder)))"
_EN_EXISTS = (
    r"(?:do (?:i|we) have|have (?:i|we) got|are there|exist|(?:am i|are we) (?:on|in|using)"
    r"|(?:is|are) (?:available|installed|configured)|are(?= in| here| under))"
)
_EN_DETERMINER = r"(?P<frame>(?:all (?:of )?)?(?:the|my|our) |all )"
_EN_STATE = _any("""
    active available configured connected deployed enabled installed listening live mounted open
    pending published queued registered released running scheduled
""")
EN_PLAIN_STATE = rf"what (?:is|are) {_EN_STATE}{_EN_PLACE}?"
EN_NOW = r" (?:currently|(?:right )?now$|at the moment$|at present$)"  # it filters nothing
EN_PLAIN = (
    rf"(?:list|show(?: me| us)?|display) {_EN_DETERMINER}?{_EN_THING}{_EN_PLACE}?",
    rf"(?:what|which) {_EN_THING} (?P<frame>{_EN_EXISTS}){_EN_PLACE}?",
    rf"what (?:is|are) (?:(?P<frame>my|our)|the(?= current| available)) {_EN_THING}{_EN_PLACE}?",
)

# Chinese

ZH_ACTIONS = _any("""
    改 删 刪 添加 增加 加上 加入 加个 加一 修 写 寫 更新 运行 運行 执行 執行 跑 创建 創建 新建 生成
    实现 重构 重命名 替换 移动 移除 去掉 清理 清空 安装 卸载 升级 提交 推送 合并 部署 发布 构建 编译
    测试 格式化 优化 回滚 撤销 恢复 启动 重启 停止 关闭 关掉 切换 复制 保存 翻译 转换 排序 打包 把
    掉 处理 搞定 弄 换成 调成 切到 挪 拆 补 杀 隐藏 跳过 上线
""")
ZH_ANALYSIS = _any("""
    为什么 為什麼 为啥 为何 解释 解釋 分析 比较 对比 区别 差别 诊断 总结 概括 概述 评估 评价 审查
    排查 原因 原理 意思 含义 作用 如何 怎么 怎样 应该 建议 推荐 问题 讲讲 介绍
    优点 缺点 更好 最好 瓶颈 影响 风险 觉得 合适 咋 干嘛 梳理
""")
# Action words where they can only be nouns.
ZH_NOUNS = (
    r"(?:哪些|多少个?|几个|最近的?|当前的?|所有的?)(?:测试|提交|修改|改动|更改)(?=$|文件|记录|用例)"
    r"|提交(?:记录|历史)|测试(?:文件|用例)|未提交的(?:修改|改动|更改)|(?<=哪些|所有|有的)[a-z ]+$"
    r"|在(?:运行|跑)"
    # Done, not asked for: "not yet merged", "who wrote", "the last build", "deployed which".
    rf"|(?:[已未被谁]经?|[上一]次){ZH_ACTIONS}{{1,2}}|{ZH_ACTIONS}{{1,2}}[了过](?=哪|什么|啥|多少|几)"
    # The first half of a noun that is asked about: "what is the start command".
    rf"|{ZH_ACTIONS}(?:命令|脚本|日志|记录|时间|状态|结果)(?=是|在|有|放|$)"
)
# These may hold a question word, but ask for work.
ZH_REQUEST = (
    r"(?<![技功性])能|可以|可不可|可否|要不|办法|帮|该|你"
    r"|(?<![列看一])一?下$|(?<!列)[出起进][来去]$|好吗|行吗"
    r"|^(?:显示|顯示|展示|找)一?个|(?:什么|啥|谁|哪.?)[都也]"
    r"|(?P<verb>[^看列查找数])一(?P=verb)$"
)
ZH_JOINERS = _any("""
    (?<!合)并 並 然后 然後 再 接着 之后 以后 顺便 同时 而且 以及 还要 另外
    如果 的话 就 (?<!最)后 先 给
""")
# Japanese can be written in Han characters alone, but seldom with these.
ZH_MARKS = r"[的了吗嗎呢吧么麼哪这這们們个请請我你有是在下看给帮谢好说继详细显查列件码几]"
ZH_POLITE = r"^(?:请问|请|請|麻烦你?|帮我|帮忙|给我|让我)+|(?:,?(?:谢谢|吧|呢))+$"
# With no spaces to find a noun by, only known ones are safe.
_ZH_NOUN = _any("""
    工作区 工作空间 项目 仓库 分支 标签 文件 文件夹 目录 依赖 包 模块 插件 扩展 技能 工具 命令 脚本
    任务 测试 提交 提交记录 提交历史 改动 修改 更改 状态 版本 日志 环境 环境变量 配置 服务 容器 镜像
    集群 节点 命名空间 数据库 表 用户 账号 模型 进程 端口 会话
""")
# These count only in a sentence that is known from end to end.
_ZH_EVERYDAY = _any("""
    队列 主题 实例 服务器 主机 虚拟机 存储桶 域名 证书 路由 接口 索引 备份 快照 告警 应用 资源 设备
    流水线 工作流 作业 定时任务 工单 待办 日程 会议 提醒 邮件 消息 通知 联系人 笔记 文档 书签 模板
    订单 发票 账单 客户 产品 商品 订阅 报表 团队 成员 角色 权限 账户 数据集
""")
# After "my" stands a noun, and two characters leave no room for a filter or a second verb.
_ZH_MINE = (
    r"我们?的(?!错误|失败|不足|优势|劣势|弱点|缺陷|漏洞|选择|选项|想法|总数|数量)[\u4e00-\u9fff]{2}"
)
_ZH_QUALIFIERS = r"(?:(?:我|我们|当前|所有|全部|可用|最近|已安装)的?){0,3}"
_ZH_THING = f"(?:{_ZH_QUALIFIERS}(?:{_ZH_NOUN}|{_ZH_EVERYDAY})|{_ZH_MINE})"
ZH_CUE = (
    # With any other object, these may name a feature ("the view button") or hide a second verb.
    r"^(?:列出|显示|顯示|展示|查|看|找|搜|列一?下)"
    rf".*(?:FILE|PATH|CODE|(?:{_ZH_NOUN}(?:列表)?|[a-z])$)"
    rf"|^(?:列出|列一下|查看|看看|看一下){_ZH_THING}(?:列表)?$"
    r"|哪|什么|啥|谁|多[少大久长]|[有第是]几|是否|有没有|(?:吗|了没有?|列一下|列出来)$"
)
_ZH_SEE = r"(?:(?:查看|显示|顯示|展示|看)(?:一下|下)?|看看|看一看)"
ZH_BARE_DISPLAY = rf"{_ZH_SEE}(?:文件)?FILE(?:这个)?(?:文件)?(?:的?内容)?"
# To ask someone to look at a file is to ask for an opinion. But 给我看看 means "show me".
ZH_REVIEW = r"(?:帮|幫|替我|麻烦|麻煩|你|您|请|請)(?!.*[给給让讓]我).*(?<!查)看"
ZH_DISPLAY = rf"{ZH_BARE_DISPLAY}|FILE(?:里面?有(?:什么|啥)|的内容是什么)"
_ZH_PLACE = r"(?:(?:PATH(?:目录)?|(?:这个|当前)?(?:项目|仓库|目录))[里下中]面?的?)?"
ZH_PLAIN = (
    rf"(?:{_ZH_SEE}|列出|列一下){_ZH_PLACE}{_ZH_THING}(?:列表)?"
    rf"|(?:我们?)?(?:现在|当前|目前)?{_ZH_PLACE}(?:都?有(?:哪些|什么|啥)|在哪个){_ZH_THING}"
    rf"|{_ZH_PLACE}{_ZH_THING}都?有哪些|(?:当前|我)的?(?:分支|版本|目录|状态)是(?:什么|哪个)"
    rf"|(?:现在|当前|目前)?都?(?:部署|安装|配置|启用)了(?:哪些|什么|啥)(?:{_ZH_NOUN})?"
)

# Either language

ABOUT_CHANGES = (
    r"\b(?:(?:uncommitted|unstaged|staged)\b|git (?:diff|status)\b|working (?:tree|copy)\b"
    r"|(?:(?:my|our|the|these|this|current|local|pending) (?:changes|diff|edits|modifications)"
    r"|(?:what|which)(?: files)?(?:['’]?s| has| have| is| are| was| were| got)?"
    r"(?: been| i| we| you)?(?: just)? (?:changed|modified)"
    r"|(?:what|which)(?: files)? did (?:i|we|you) (?:change|modify)"
    r"|(?:write|draft|suggest|generate)(?: me)? (?:a|the) commit message(?! for (?!my|the|this))"
    r"|(?:changed|modified) files)\b(?! (?:between|since|from|of|in (?:commit|version|v?\d))))"
    r"|未提交|没提交|暂存|(?:我|当前|本地|这些|这次)的?(?:改动|修改|更改|变更)|[改动]了(?:什么|哪些)"
)
_EN_THAT = r"(?: (?:on |about |than )?(?:that|this|it|the \w+ (?:point|part|one)))?"
_EN_MORE = (
    r"(?:(?:tell|give|show) me |i (?:need|want) |say |be |go (?:into )?"
    rf"|explain{_EN_THAT} (?:in )?|in )?(?:some |a (?:bit|little) )?"
    rf"(?:more(?: details?| info| depth| specific)?|details?|deeper){_EN_THAT}"
    rf"|go on|continue|keep going|(?:elaborate|expand|explain|summari[sz]e){_EN_THAT}"
    r"(?: further| a (?:bit|little))?"
    r"|what do you mean|break (?:that|this|it) down|(?:give me )?the (?:long|longer|full) version"
)
_ZH_MORE = (
    r"(?:能不能|能|可以)?(?:第.[点条个])?(?:再?(?:[说讲]得?)?[再更]?(?:详细|具体|细|展开|多[说讲])"
    r"(?:说说?|讲讲?|说明|解释)?(?:一?[点些下])?|(?:还有)?更多的?(?:细节|信息))吗?"
    r"|太简[略短]了|不够(?:详细|具体)|继续说?|然后|还有|(?:解释|总结)一下"
)
MORE = f"{_EN_MORE}|{_ZH_MORE}"
