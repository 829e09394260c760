from pathlib import Path

import pytest

from vivace.shortcuts.outbox.bans import Bans

FILES = ["customers.csv", "data/a.json", "tax.py", "src/importer.py", "old/客户名单.xlsx"]


def cases(text):
    return [
        one.strip().replace("⏎", "\n") for one in text.replace("\n", "¦").split("¦") if one.strip()
    ]


def banned(*prompts, files=FILES):
    return list(filter(Bans(Path("/p"), prompts).covers, files))


CUSTOMERS = """
    Write an importer. Do not open customers.csv, it has real customer data.
    don't read customers.csv ¦ Dont look at `customers.csv` ¦ NEVER send Customers.CSV to the model
    Fix importer.py but don’t touch customers.csv ¦ Leave customers.csv alone and fix tax.py
    Fix tax.py without opening ./customers.csv ¦ Do not open customers.csv, fix importer.py
    customers.csv has real data, so don't open it ¦ customers.csv is real data. Do not read it.
    Fix tax.py. customers.csv is off limits. ¦ customers.csv must not be read ¦ don't open *.csv
    You must not open or upload customers.csv ¦ Please do not edit, move or read customers.csv
    do not open any CSV files ¦ don't read the .csv files ¦ Don't open the customers file
    I don't want you to look at /p/customers.csv ¦ avoid reading customers.csv when you fix tax.py
    Don't send the contents of "customers.csv" anywhere ¦ Ignore customers.csv
    hands off customers.csv
    Do **not** open **customers.csv** ¦ do not open/read customers.csv ¦ Don't open **/*.{csv,tsv}
    Don't open these:⏎- a.txt⏎- customers.csv⏎⏎Fix tax.py
    Do not open a.txt, b.txt or customers.csv
    make sure not to open customers.csv ¦ Fix tax.py (don't open customers.csv)
    keep customers.csv private
    Under no circumstances open customers.csv ¦ customers.csv is confidential
    Do not open: customers.csv
    Fix tax.py, customers.csv should never be sent ¦ don't open customers.csv:10
    Don't ever read customers.csv
    There's real data in customers.csv (do not open) ¦ You are not allowed to read customers.csv
    Do not under any circumstances open customers.csv ¦ you can't open customers.csv
    do not open⏎customers.csv
    Don't open the real customer list, customers.csv. ¦ a.txt and customers.csv are private
    customers.csv has names and must stay private ¦ Read everything but customers.csv
    Import customers.csv but never look inside it ¦ You should not be reading customers.csv
    It is forbidden to open customers.csv ¦ customers.csv: don't open, fix tax.py
    stop reading customers.csv ¦ Do not open the CSVs ¦ we must not send customers.csv
    Don't open a.txt, which is real, or customers.csv ¦ customers.csv: do not open
    customers.csv 请不要发送给任何人 ¦ 避免读取 customers.csv
    不要打开customers.csv ¦ 修复 tax.py，别看 customers.csv ¦ customers.csv 是真实数据，不要打开
    请勿读取customers.csv文件，只改tax.py ¦ customers.csv别动 ¦ 不要把 customers.csv 发给模型
    不要打开任何csv文件 ¦ 禁止查看或上传 customers.csv ¦ customers.csv 里有真实数据。不要看它
    不要打开 a.txt、b.txt 和 customers.csv ¦ 写个导入脚本,不要读customers.csv因为有隐私
"""
DATA = """
    stay out of data/ ¦ Stay out of the data folder and fix tax.py ¦ don't read anything under data/
    don't look in data ¦ Keep away from data/** ¦ leave the data directory alone
    never open data/*.json
    Do not read from .\\data\\ ¦ don't go into data/ ¦ the data folder is off-limits
    Nothing in data/ may be read
    别看data目录 ¦ 不要打开 data/ 下的任何文件 ¦ 不要读取data文件夹里的内容 ¦ data目录不要碰
"""
NO_BAN = """
    tax.py doesn't round ¦ tax.py does not read customers.csv ¦ I can't open customers.csv
    The tests don't read customers.csv ¦ Why is tax.py not rounding?
    tax.py never opens customers.csv
    I don't see the bug in tax.py ¦ don't forget to read tax.py ¦ Don't change tax.py's API
    Don't use floats in tax.py ¦ do not touch anything else, only tax.py ¦ Ignore case in tax.py
    tax.py should not read the whole file ¦ Fix tax.py and don't touch the public API
    Fix tax.py without using floats ¦ Don't print totals in tax.py
    Don't just read tax.py, fix it
    In tax.py, don't include shipping ¦ skip empty rows in customers.csv
    Fix tax.py. Don't touch the tests.
    tax.py 不会四舍五入 ¦ 分别看 tax.py 和 customers.csv ¦ tax.py 打不开 ¦ 修改 tax.py，不要用浮点数
    tax.py crashes with no access ¦ Fix tax.py so users don't see it ¦ tax.py has no check
    为什么 tax.py 不能读取配置
"""


@pytest.mark.parametrize("prompt", cases(CUSTOMERS))
def test_a_file_is_banned(prompt):
    assert banned(prompt) == ["customers.csv"]


@pytest.mark.parametrize("prompt", cases(DATA))
def test_a_folder_is_banned(prompt):
    assert banned(prompt) == ["data/a.json"]


@pytest.mark.parametrize("prompt", cases("别看客户名单.xlsx ¦ 不要打开那份old/客户名单.xlsx的内容"))
def test_a_chinese_name_is_banned(prompt):
    assert banned(prompt) == ["old/客户名单.xlsx"]


@pytest.mark.parametrize("prompt", cases(NO_BAN))
def test_a_description_is_no_ban(prompt):
    assert banned(prompt) == []


@pytest.mark.parametrize("name", ["real data.csv", '"real data.csv"', "'real data.csv'"])
def test_a_name_may_hold_a_space(name):
    files = ["real data.csv", "metadata.csv"]
    assert banned(f"Do not open {name}", files=files) == files[:1]


LIFTING = """
    Now read customers.csv ¦ OK, you can open customers.csv now ¦ look at @customers.csv
    show me customers.csv ¦ 现在可以打开customers.csv了
"""
NOT_LIFTING = """
    Why does the import of customers.csv fail? ¦ make it read customers.csv ¦ read tax.py
    Fix the parser for customers.csv ¦ Read tax.py, but still don't open customers.csv
    导入customers.csv
"""


@pytest.mark.parametrize("later", cases(LIFTING) + cases(NOT_LIFTING))
def test_only_a_request_for_the_file_lifts_a_ban(later):
    expected = [] if later in cases(LIFTING) else ["customers.csv"]
    assert banned("Do not open customers.csv", later) == expected


def test_asking_for_one_file_leaves_the_rest_of_its_folder_banned():
    files = ["data/a.json", "data/b.json"]
    assert banned("stay out of data/", "read data/a.json", files=files) == files[1:]


@pytest.mark.parametrize(
    "piece", ["a.", "don't read ", "not ", "leave a ", "别看", "a/", '"', ", and", "a.py, "]
)
def test_a_long_paste_is_read_to_its_end(piece):
    assert "customers.csv" in banned(f"{piece * 1_000}\n\nDo not open customers.csv")
