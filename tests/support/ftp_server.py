"""An FTP server for the user `loader`. It is a process of its own, since it changes its working folder."""

import argparse
from pathlib import Path

from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler, TLS_FTPHandler
from pyftpdlib.servers import FTPServer

parser = argparse.ArgumentParser()
for name in ("root", "port", "password", "--certificate"):
    parser.add_argument(name)
parser.add_argument("--old", action="store_true", help="It lacks MLSD and MLST, as vsftpd does.")
parser.add_argument("--connections", type=int, default=0, help="The most that it allows.")
parser.add_argument("--once", action="store_true", help="It removes a file once it has been read.")
given = parser.parse_args()

handler = TLS_FTPHandler if given.certificate else FTPHandler
handler.certfile, handler.tls_control_required, handler.tls_data_required = given.certificate, True, True
handler.authorizer, handler.auth_failed_timeout = DummyAuthorizer(), 0
handler.authorizer.add_user("loader", given.password, given.root)
if given.old:
    handler.proto_cmds = {name: one for name, one in handler.proto_cmds.items() if name not in ("MLSD", "MLST")}
if given.once:
    handler.on_file_sent = lambda _, path: Path(path).unlink()
server = FTPServer(("127.0.0.1", int(given.port)), handler)
server.max_cons_per_ip = given.connections
server.serve_forever()
