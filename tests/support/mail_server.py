"""Dovecot on 127.0.0.1, with TLS. Any user logs in with the password or the token below."""

import grp
import imaplib
import json
import os
import pwd
import ssl
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from email.message import EmailMessage
from email.utils import make_msgid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import trustme

from support.servers import free_port, is_listening, program, wait_until
from support.site import day

PASSWORD, TOKEN = "pässword-hunter2", "token-hunter2"
CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/run
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{folder}/mail/%u
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = 0
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {folder}/oauth.conf
}}
passdb {{
  driver = static
  mechanisms = plain
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={folder}/mail/%u
}}
"""


class Tokens(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path.endswith(TOKEN) else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"email": "oauth@ours.example"} if self.path.endswith(TOKEN) else {}).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def dovecot():
    """Yields its port, and its folder, which has `ca.pem`."""
    owner = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())  # It will not serve as root.
    with tempfile.TemporaryDirectory() as name, ThreadingHTTPServer(("127.0.0.1", 0), Tokens) as tokens:
        threading.Thread(target=tokens.serve_forever, args=[0.02], daemon=True).start()
        folder, port, authority = Path(name), free_port(), trustme.CA()
        folder.chmod(0o755)
        (folder / "mail").mkdir()
        os.chown(folder / "mail", owner.pw_uid, owner.pw_gid)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "oauth.conf").write_text(f"tokeninfo_url = http://127.0.0.1:{tokens.server_port}/?token=\n")
        who = {"user": owner.pw_name, "group": grp.getgrgid(owner.pw_gid).gr_name, "uid": owner.pw_uid}
        (folder / "conf").write_text(
            CONFIG.format(folder=folder, port=port, password=PASSWORD, gid=owner.pw_gid, **who)
        )
        with subprocess.Popen([program("dovecot"), "-F", "-c", folder / "conf"]) as process:
            try:
                wait_until(lambda: is_listening(port))
                yield port, folder
            finally:
                process.terminate()
                tokens.shutdown()


class Inbox:
    def __init__(self, port, folder, user):
        self.port, self.ca_file, self.user = port, folder / "ca.pem", user
        self.client = imaplib.IMAP4_SSL("127.0.0.1", port, ssl_context=ssl.create_default_context(cafile=self.ca_file))
        self.client.authenticate("PLAIN", lambda _: f"\0{user}\0{PASSWORD}".encode())

    def url(self, path="INBOX/*.csv"):
        return f"imaps://{self.user}@127.0.0.1:{self.port}/{path}"

    def source(self, path="INBOX/*.csv", senders='["*@acme.example"]', login='password = "${MAIL_PASSWORD}"'):
        return f'{{ url = "{self.url(path)}", ca_file = "{self.ca_file}", senders = {senders}, {login} }}'

    def receive(self, files, on=1, sender="Ann <ann@acme.example>", verdicts=None, folder="INBOX"):
        """By default the server vouches for the sender. It returns the message."""
        message, domain = EmailMessage(), sender.rstrip(">").rpartition("@")[2]
        for verdict in [f"dmarc=pass (p=none) header.from={domain}"] if verdicts is None else verdicts:
            message["Authentication-Results"] = f"mx.ours.example; {verdict}"
        message["From"], message["Date"], message["Message-ID"] = sender, day(on), make_msgid(domain="acme.example")
        message["Subject"] = "secret-subject"
        message.set_content("secret-body")
        for name, content in files.items():
            message.add_attachment(content.encode(), maintype="application", subtype="octet-stream", filename=name)
        self.append(message, on, folder)
        return message

    def append(self, message, on, folder="INBOX"):
        assert self.client.append(folder, None, day(on), bytes(message))[0] == "OK"
