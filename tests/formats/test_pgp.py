"""Files that GnuPG has encrypted and signed."""

import io
import os
import shutil
import subprocess
import tempfile
import time
import zipfile
from pathlib import Path

import pytest
from conftest import needs
from support.servers import wait_until
from support.site import ids
from support.stored_bytes import holding

from appendload import UsageError

pytestmark = pytest.mark.slow
ANN = "ann@example.org"
IN_2020 = "--faked-system-time=20200201T000000"


class Keys:
    """`us` and `locked` are ours, `them` and `stranger` sign, and `old` expired in 2021."""

    def __init__(self, home):
        self.home = home
        for name in ("us", "them", "stranger", "locked"):
            self.gpg("--quick-generate-key", f"<{name}@example.org>", "future-default", "default", "never", key=name)
        self.gpg(
            "--faked-system-time=20200101T000000",
            "--quick-generate-key",
            "<old@example.org>",
            "default",
            "default",
            "1y",
        )
        self.to_first_subkey = self.seal(ids(7))
        fingerprint = self.gpg("--with-colons", "-k", "us@").partition(b"fpr:::::::::")[2][:40].decode()
        self.gpg("--quick-add-key", fingerprint, "rsa2048", "encr", "never")

    def gpg(self, *arguments, data=None, key=""):
        options = [
            "--batch",
            "--trust-model=always",
            "--pinentry-mode=loopback",
            f"--passphrase={'sesame' * (key == 'locked')}",
        ]
        data = data.encode() if isinstance(data, str) else data
        command = ["gpg", "--homedir", self.home, *options, *arguments]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    def seal(self, text, *options, to="us", by=None):
        return self.gpg(*options, *(["-su", f"{by}@"] if by else []), "-er", f"{to}@", data=text)


@pytest.fixture(scope="module")
def keys():
    needs("gpg")
    with tempfile.TemporaryDirectory() as home:
        yield Keys(home)
        subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=True)


@pytest.fixture
def feed(site, keys):
    for name in ("us", "old", "locked"):
        site.write(f"{name}.asc", keys.gpg("-a", "--export-secret-keys", f"{name}@", key=name))
    for name in ("them", "old"):
        site.write(f"{name}.pub", keys.gpg("--export", f"{name}@"))
    return lambda more="", key_file='"us.asc"': site.feed(f'key = ["id"]\ndecrypt = {{ key_file = {key_file}{more} }}')


SIGNED = ', signed_by = "them.pub"'


def zipped(name, content):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return out.getvalue()


def test_every_usual_form_loads_and_the_raw_copy_stays_encrypted(site, keys, feed):
    feed(key_file='["us.asc", "old.asc"]')
    files = [
        keys.seal(ids(0)),
        b"\xef\xbb\xbf" + keys.seal(ids(1), "--armor").replace(b"\n", b"\r\n"),
        keys.seal(ids(2), "--compress-algo=bzip2"),
        keys.seal(ids(3), "--throw-keyids"),
        keys.seal(ids(4), "-r", "them@", by="stranger"),
        keys.seal(zipped("a.csv", ids(5))),
        keys.seal(ids(6), IN_2020, to="old"),
        keys.to_first_subkey,
    ]
    for number, content in enumerate(files):
        site.put(f"{number}.csv.gpg", content)
    assert not any(one.warnings for one in site.run().outcomes)
    assert site.rows("select id from f order by id") == [(number,) for number in range(8)]
    assert {path.read_bytes() for path in site.lake.glob("f/raw/*/*")} == set(files)
    assert site.project.verify(deep=True, rebuild=True)["ok"] and not [*site.lake.glob(".tmp/*")]


def test_a_cut_or_altered_file_fails_whole(site, keys, feed):
    feed()
    text = ids(*range(9000))
    binary, armored = keys.seal(text, "-z0"), keys.seal(text, "--armor")
    flipped = [binary[:at] + bytes([binary[at] ^ 1]) + binary[at + 1 :] for at in (30, 400, 30_000, len(binary) - 1)]
    broken = [*flipped, *(binary[:end] for end in (20, 300, 40_000, -22, -1)), armored[:-200], armored + armored]
    broken += [binary + binary, binary + b"1,x\n", keys.seal(text, "--rfc2440", "--cipher-algo=CAST5")]
    for number, content in enumerate(broken):
        site.put(f"{number:02}.gpg", content)
    assert [one.status for one in site.run(code=1).outcomes] == ["failed"] * len(broken) and site.rows() == []


@pytest.mark.parametrize(
    ("make", "says"),
    [
        (lambda keys: keys.seal(ids(1)), "not signed"),
        (lambda keys: ids(1), "not signed"),
        (lambda keys: keys.seal(ids(1), by="stranger"), "not in decrypt.signed_by"),
        (lambda keys: keys.seal(ids(1), by="us"), "not in decrypt.signed_by"),
        (lambda keys: keys.seal(ids(1), to="them", by="them"), "key_file lacks"),
        (lambda keys: keys.gpg("-c", data=ids(1), key="locked"), "with a password"),
        (lambda keys: keys.gpg("-u", "them@", "--clearsign", data=ids(1)).replace(b"1,x", b"1,y"), "altered"),
    ],
)
def test_signed_by(site, keys, feed, make, says):
    feed(SIGNED)
    site.put("good.gpg", keys.seal(ids(2), by="them"))
    site.put("only_signed.asc", keys.gpg("-u", "them@", "--clearsign", data=ids(3)) + b"4,outside\n")
    site.put("bad.gpg", make(keys))
    assert says in site.error() and site.rows() == [(2, "x"), (3, "x")]


def test_a_signature_outlives_its_key(site, keys, feed):
    feed(', signed_by = ["them.pub", "old.pub"]')
    site.put("a.gpg", keys.gpg(IN_2020, "-su", "old@", data=ids(1)))
    site.run()
    assert site.rows() == [(1, "x")]


def test_a_new_key_makes_nothing_stale_and_demanding_a_signature_does(site, keys, feed):
    feed()
    site.put("a.gpg", keys.seal(ids(1)))
    site.put("b.csv", ids(2))
    assert "not encrypted" in site.run().outcomes[1].warnings[0]
    feed(key_file='["old.asc", "us.asc"]')
    assert site.findings() == []
    feed(SIGNED)
    assert "stale" in site.findings()


def test_without_decrypt_the_message_names_it(site, keys, feed):
    site.feed()
    for name, content in (
        ("a", keys.seal(ids(1))),
        ("b", keys.seal(ids(2), "-a")),
        ("c", zipped("c.gpg", keys.seal(ids(3)))),
    ):
        site.put(name, content)
    assert all("decrypt" in one.error and "PGP" in one.error for one in site.run(code=1).outcomes)
    feed()
    assert "pack first" in site.error() and site.rows() == [(1, "x"), (2, "x")]


def test_a_passphrase_is_needed_only_to_load(site, keys, feed, monkeypatch):
    feed(', passphrase = ["${OTHER}", "${WORDS}"]', '["us.asc", "locked.asc"]')
    site.put("a.gpg", keys.seal(ids(1), to="locked"))
    monkeypatch.setenv("OTHER", "something else")
    with pytest.raises(UsageError, match="WORDS"):
        site.run()
    monkeypatch.setenv("WORDS", "wrong")
    with pytest.raises(UsageError, match="passphrase"):
        site.run()
    assert site.entries("failure") == []
    monkeypatch.setenv("WORDS", "sesame")
    site.run()
    monkeypatch.delenv("WORDS")
    assert site.rows() == [(1, "x")] and holding(site.lake, "sesame") == []


@pytest.mark.parametrize(("key_file", "says"), [('"them.pub"', "no secret key"), ('"none.asc"', "no file")])
def test_a_wrong_key_file_is_refused_before_anything_is_written(site, keys, feed, key_file, says):
    feed(key_file=key_file)
    site.put("a.gpg", keys.seal(ids(1)))
    with pytest.raises(UsageError, match=says):
        site.run()
    assert not site.lake.exists()


def test_each_supplier_has_its_own_signer(site, keys, feed):
    own = '[feeds.f.suppliers.b]\ndecrypt = { key_file = "us.asc", signed_by = "old.pub" }'
    site.feed(f'key = ["id"]\ndecrypt = {{ key_file = "us.asc"{SIGNED} }}', source='"in/{supplier}/*"', more=own)
    for name in "ab":
        site.put(f"{name}/x.gpg", keys.seal(ids(1), by="them"))
    assert [(one.supplier, one.status) for one in site.run(code=1).outcomes] == [("a", "loaded"), ("b", "failed")]


def test_a_bomb_meets_the_limit(site, keys, feed):
    site.feed('decrypt = { key_file = "us.asc" }\nread = { max_unpacked_mb = 1 }')
    site.put("a.gpg", keys.seal(b"0" * 5_000_000))
    assert "max_unpacked_mb" in site.error()


@pytest.mark.parametrize("more", ["", SIGNED])
def test_erase(site, keys, feed, more):
    feed(more)
    site.put("a.gpg", keys.seal(f"id,v\n1,{ANN}\n2,bob\n", "--armor", by="them"))
    site.put("forged.gpg", keys.seal(f"id,v\n1,{ANN}\n3,eve\n", by="stranger"), on=2)
    site.run(code=int(bool(more)))
    site.call("erase", "f", f"v={ANN}", "--reason", "asked")
    site.put("b.gpg", keys.seal(f"id,v\n1,{ANN}\n4,dan\n", by="them"), on=3)
    site.run(code=int(bool(more)))
    site.project.reprocess(all=True)
    assert [v for _, v in site.rows()] == (["bob", "dan"] if more else ["bob", "eve", "dan"])
    raws, opened = [*site.lake.glob("f/raw/*/*")], site.root / "opened"
    for number, raw in enumerate(raws):
        site.write(f"opened/{number}", keys.gpg("-d", data=raw.read_bytes()))
    assert len(raws) == 3 and holding(site.lake / "f/raw", "bob", "dan") == []
    assert holding(opened, "bob") and holding(opened, ANN) == holding(site.lake, ANN) == []
    assert site.project.verify(deep=True, rebuild=True)["ok"]


def test_erase_names_a_file_that_it_cannot_decrypt(site, keys, feed):
    feed()
    site.put("a.gpg", keys.seal(f"id,v\n1,{ANN}\n", "--armor", to="them"))
    site.put("b.gpg", keys.seal(f"id,v\n1,{ANN}\n"))
    site.run(code=1)
    assert "a.gpg" in "".join(site.call("erase", "f", f"v={ANN}", "--reason", "asked", code=1))


def test_init_and_validate(site, keys, feed):
    site.put("a.csv.gpg", keys.seal("id,v\n1,a\n2,b\n"))
    assert "--with decrypt.key_file" in site.call("init", "in", "--feed", "f", code=1)[1]
    site.call("init", "in", "--feed", "f", "--with", "decrypt.key_file=us.asc")
    assert site.project.validate("f", site.root / "in/a.csv.gpg")["rows"] == 2


def test_the_keys_go_even_after_a_kill(site, keys, feed):
    """The stand-in for gpg says where the keyring is, and then waits."""
    feed()
    site.put("a.gpg", keys.seal(ids(1)))
    script = f'#!/bin/sh\ncase "$*" in *--decrypt*) echo "$1" > home; exec cat "{site.root}/pipe";; esac\n'
    script += f'exec {shutil.which("gpg")} "$@"\n'
    site.write("bin/gpg", script).chmod(0o755)
    os.mkfifo(site.root / "pipe")
    process = site.start("run", env=os.environ | {"PATH": f"{site.root}/bin:{os.environ['PATH']}"})
    home = Path(wait_until((site.root / "home").read_text).strip().partition("=")[2])
    assert [*home.glob("private-keys-v1.d/*")] and home.stat().st_mode & 0o77 == 0
    process.kill()
    (site.root / "pipe").write_text("")
    process.communicate()
    wait_until(lambda: not home.exists())


def test_a_signature_that_has_expired_since_is_good(site, keys, feed):
    feed(', signed_by = ["old.pub", "them.pub"]', '["old.asc", "us.asc"]')
    site.put("a.csv", keys.seal(ids(1), IN_2020, "--default-sig-expire=1d", to="old", by="old"))
    site.put("b.csv", keys.seal(ids(2), "--default-sig-expire=seconds=1", by="them"))
    time.sleep(2)
    site.run()
    assert site.rows() == [(1, "x"), (2, "x")]
