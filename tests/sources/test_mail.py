"""Attachments, from a real IMAP server."""

import re
import uuid
from email import message_from_string

import pytest
from conftest import needs
from support.mail_server import PASSWORD, TOKEN, Inbox, dovecot
from support.site import BY_NAME, day, ids
from support.stored_bytes import holding

from appendload import UsageError
from appendload.sources.mail.senders import is_authentic


@pytest.fixture(scope="module")
def server():
    needs("dovecot")
    with dovecot() as found:
        yield found


@pytest.fixture
def inbox(server, monkeypatch):
    monkeypatch.setenv("MAIL_PASSWORD", PASSWORD)
    return Inbox(*server, f"{uuid.uuid4().hex[:8]}@ours.example")


@pytest.mark.slow
def test_the_same_name_every_day_is_a_new_file_and_the_mailbox_is_not_changed(site, inbox):
    site.feed(rule="", source=inbox.source())
    inbox.receive({"Bericht für Köln.CSV": ids(1), "logo.png": "x"})
    inbox.receive({"Bericht für Köln.CSV": ids(2), "../../up.csv": ids(3)}, on=2)
    site.run()
    assert site.rows("select id, _file, _received_at from f order by id") == [
        (1, "2026-01-01T000000Z/Bericht für Köln.CSV", day(1)),
        (2, "2026-01-02T000000Z/Bericht für Köln.CSV", day(2)),
        (3, "2026-01-02T000000Z/.._.._up.csv", day(2)),
    ]
    assert not any(holding(site.lake, secret) for secret in ("secret-body", "secret-subject", "hunter2"))
    inbox.client.select("INBOX", readonly=True)
    assert inbox.client.search(None, "NEW")[1] == [b"1 2"]


@pytest.mark.slow
def test_a_renumbered_or_tidied_mailbox_changes_nothing_and_a_dated_name_is_corrected(site, inbox):
    site.feed(BY_NAME + 'when_removed = "withdraw"', source=inbox.source("Reports/Acme/*.csv"))
    inbox.client.create("Reports.Acme")
    sent = [inbox.receive({f"2026010{on}.csv": ids(on)}, on, folder="Reports.Acme") for on in (1, 2)]
    site.run()
    inbox.client.delete("Reports.Acme")
    inbox.client.create("Reports.Acme")
    for _ in range(2):
        inbox.append(sent[1], 9, "Reports.Acme")
    assert site.run().outcomes == [] and site.rows() == [(1, "x"), (2, "x")]
    inbox.receive({"20260101.csv": ids(7)}, 10, folder="Reports.Acme")
    site.run()
    assert site.rows() == [(2, "x"), (7, "x")]


@pytest.mark.slow
@pytest.mark.parametrize("runs_between", [False, True])
def test_messages_with_one_id_are_told_apart_by_their_bytes(site, inbox, runs_between):
    site.feed('key = ["id"]\nmode = "snapshot"', source=inbox.source())
    headers = "Authentication-Results: mx; dmarc=pass header.from=acme.example\nFrom: ann@acme.example\n"
    headers += "Message-ID: <report@acme.example>\nDate: Thu, 1 Jan 2026 00:00:00 +0000\nMIME-Version: 1.0\n"
    for on, record in [(1, 1), (1, 1), (1, 2), (2, 3), (3, 3), (4, 1)]:
        inbox.append(f"{headers}Content-Disposition: attachment; filename=a.csv\n\n{ids(record)}".encode(), on)
        if runs_between:
            site.run()
    site.run()
    assert site.rows("select id from f_versions order by _file") == [(2,), (1,), (3,), (1,)]
    assert site.rows() == [(1, "x")]


@pytest.mark.slow
def test_only_trusted_and_authentic_senders_count_and_each_is_a_supplier(site, inbox):
    senders = '{ acme = ["*@acme.example"], bolt = "bob@bolt.example" }'
    site.feed(source=inbox.source("INBOX/{supplier}/*.csv", senders), rule='key = ["id"]\nexclude = ["*draft*"]')
    inbox.receive({"a.csv": ids(1), "a draft.csv": ids(9)})
    inbox.receive({"a.csv": ids(2)}, sender="BOB@bolt.example")
    inbox.receive({"a.csv": ids(3)}, sender='"ann@acme.example" <eve@bolt.example>')
    inbox.receive({"a.csv": ids(4)}, on=2, verdicts=[])
    inbox.receive({"a.csv": ids(5)}, on=3, verdicts=["spf=fail", "dmarc=pass header.from=acme.example"])
    stranger, forged = site.run().warnings
    assert "eve@bolt.example" in stranger and "2 messages left out" in forged
    assert "may be forged" in site.call("check", code=1)[0]
    assert site.rows("select _supplier, id from f order by id") == [("acme", 1), ("bolt", 2)]
    site.project.erase("f", {"id": 2}, reason="They asked")
    assert site.run().outcomes == [] and site.rows() == [(1, "x")]
    site.project.status(supplier="acme", html=site.root / "page.html")
    assert "a.csv" in (page := (site.root / "page.html").read_text()) and "bolt" not in page


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        ("filename*0*=utf-8''%C3%A4%20; filename*1=\"long name.csv\"", "ä long name.csv"),
        ("filename*=utf-8''O'Brien.csv", "O'Brien.csv"),
        ('filename="=?utf-8?B?w6QuY3N2?="', "ä.csv"),
        ('filename="ä.csv"', "ä.csv"),
    ],
)
def test_names_and_senders_as_mail_programs_write_them(site, inbox, parameter, name):
    site.feed(source=inbox.source())
    headers = (
        "Authentication-Results: mx; spf=pass smtp.mailfrom=bounce.acme.example\nFrom: Lee, Ann <ann@acme.example>"
    )
    inbox.append(f"{headers}\nMIME-Version: 1.0\nContent-Disposition: attachment; {parameter}\n\n{ids(1)}".encode(), 1)
    site.run()
    assert site.statuses() == [(f"2026-01-01T000000Z/{name}", "loaded")]


@pytest.mark.slow
def test_a_message_that_nobody_vouches_for_fails_a_sync_until_it_is_accepted_or_trusted(site, inbox):
    site.feed(source=inbox.source())
    inbox.receive({"a.csv": ids(1)})
    for on in (2, 3):
        inbox.receive({"a.csv": ids(on)}, on, verdicts=[])
        [finding] = site.project.sync()["findings"]
        assert finding["check_name"] == "refused" and site.rows() == [(1, "x")]
        if on == 2:
            site.project.accept("f", finding["id"], reason="It was forged")
            assert site.project.sync()["exit_code"] == 0
    site.feed(source=inbox.source().replace("senders", "trust_from_line = true, senders"))
    assert site.project.sync()["exit_code"] == 0 and len(site.rows()) == 3


@pytest.mark.slow
@pytest.mark.parametrize("setting", ['mode = "snapshot"', 'snapshots = "*.csv"'])
def test_several_attachments_are_no_snapshots_until_they_are_made_one_batch(site, inbox, setting):
    snapshot = f'key = ["id"]\n{setting}\n'
    site.feed(snapshot, source=inbox.source())
    inbox.receive({"all.csv": ids(1, 2, 3)})
    inbox.receive({"north.csv": ids(1), "south.csv": ids(2)}, on=2)
    [finding] = site.project.sync()["findings"]
    assert len(site.rows()) == 3 and site.project.sync()["findings"] == [finding]
    site.feed(snapshot + re.search('received_at = ".*"', finding["message"])[0], source=inbox.source())
    site.project.reprocess()
    assert site.project.sync()["exit_code"] == 0 and site.rows() == [(1, "x"), (2, "x")]


@pytest.mark.slow
def test_a_dated_name_replaces_neither_another_senders_nor_its_twin(site, inbox):
    senders = '["ann@acme.example", "bob@bolt.example"]'
    site.feed(BY_NAME, source=inbox.source(senders=senders))
    with pytest.raises(UsageError, match="would replace each other"):
        site.run()
    site.feed(BY_NAME, source=inbox.source("INBOX/{supplier}/*.csv", senders))
    message = inbox.receive({"20260101.csv": ids(1)}, folder="INBOX")
    inbox.receive({"20260101.csv": ids(2)}, on=2, sender="bob@bolt.example")
    message.add_attachment(ids(3).encode(), maintype="text", subtype="csv", filename="20260101.csv")
    message.replace_header("Message-ID", "<again@acme.example>")
    inbox.append(message, 3)
    site.run()
    assert site.rows("select id from f order by id") == [(1,), (2,), (3,)]


@pytest.mark.slow
def test_a_strangers_broken_file_name_stops_nothing(site, inbox):
    site.feed(source=inbox.source())
    disposition = "Content-Disposition: attachment; filename*=idna''a%FF.csv"
    inbox.append(f"From: eve@evil.example\nMIME-Version: 1.0\n{disposition}\n\nx".encode(), 1)
    inbox.receive({"a.csv": ids(1)})
    assert site.project.sync()["exit_code"] == 0 and site.rows() == [(1, "x")]


@pytest.mark.slow
def test_tomorrows_file_does_not_hide_a_failure(site, inbox):
    site.feed(source=inbox.source())
    inbox.receive({"a.csv": ids("x")})
    inbox.receive({"a.csv": ids(2)}, on=2)
    site.run(code=1)
    assert site.findings() == ["failed"]


@pytest.mark.slow
def test_a_token_a_wrong_password_and_an_unknown_certificate(site, server, monkeypatch):
    inbox = Inbox(*server, "oauth@ours.example")
    inbox.receive({"a.csv": ids(1)})
    monkeypatch.setenv("MAIL_PASSWORD", "wrong-hunter2")
    site.feed(source=inbox.source())
    assert "login was refused" in (said := site.run(code=3).errors[0]) and "hunter2" not in said
    site.feed(source=inbox.source().replace(f'ca_file = "{inbox.ca_file}", ', ""))
    assert "certificate is not trusted" in site.run(code=3).errors[0]
    monkeypatch.setenv("MAIL_TOKEN", TOKEN)
    site.feed(source=inbox.source(login='token = "${MAIL_TOKEN}"'))
    site.run()
    assert site.rows() == [(1, "x")]


@pytest.mark.slow
def test_init_drafts_a_feed_from_a_mailbox(site, inbox):
    for on in (1, 2, 3):
        inbox.receive({"stock.csv": ids(*range(on, 30))}, on)
    access = [f"ca_file={inbox.ca_file}", "password=${MAIL_PASSWORD}", "senders=ann@acme.example"]
    site.call("init", inbox.url(), "--feed", "f", *(part for setting in access for part in ("--with", setting)))
    assert len(site.run().outcomes) == 3


@pytest.mark.parametrize(
    ("verdict", "is_believed"),
    [
        ("mx.example; dkim=pass header.i=@acme.example header.s=a; spf=none", True),
        ("spf=pass (sender IP is 192.0.2.1) smtp.mailfrom=acme.example; dkim=none", True),
        ("mx.example; dkim=pass header.d=evil.example; spf=pass smtp.mailfrom=x@evil.example", False),
        ("mx.example; dkim=pass header.d=notacme.example", False),
        ("mx.example; spf=none (a (b) ; dmarc=pass header.from=acme.example )", False),
        ('mx.example; spf=none smtp.mailfrom="; dmarc=pass header.from=acme.example "@evil.example', False),
        ("mx.example; spf=pass smtp.mailfrom=acme.example; dmarc=fail header.from=acme.example", False),
        ("mx.example; arc=pass", False),
    ],
)
def test_a_verdict_must_be_about_the_senders_domain(verdict, is_believed):
    assert is_authentic("ann@acme.example", message_from_string(f"Authentication-Results: {verdict}")) == is_believed


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('password = "${P}"', "senders that you trust"),
        ('password = "${P}", senders = ["*"]', "senders that you trust"),
        ('token = "literal", senders = ["a@b"]', "must come from the environment"),
        ('senders = ["a@b"]', "either password"),
    ],
)
def test_a_mailbox_needs_senders_and_a_secret_from_the_environment(site, monkeypatch, settings, said):
    monkeypatch.setenv("P", "x")
    site.feed(source=f'{{ url = "imaps://me@127.0.0.1/INBOX/*.csv", {settings} }}')
    with pytest.raises(UsageError, match=said):
        site.run()
